#include "numeric/statistics.h"

#include "core/host.h"
#include "numeric/blocks.h"
#include "weft/data/random.h"
#include "weft/ops.h"
#include "weft/runtime/parallel.h"

namespace weft::ml {
namespace {

constexpr int64_t max_chunks = 64, min_chunk_elements = 1 << 16;
// A Gram matrix loses as many digits as its condition number has. Beyond this, a second pass gets them back.
constexpr double max_gram_condition = 1e6;
// Deep enough that adding up a block's product costs little beside computing it.
constexpr int64_t min_gram_rows = 2048;
// From this width on, the columns are cut into panels to save the products that symmetry gives.
constexpr int64_t min_panelled_width = 256, panels = 7;
// So many multiplications take the host less time than compiling a kernel for them would.
constexpr double max_host_products = 5e8;

/// Calls `add(row, weight, sums)` for each row, and returns the total of the sums. These passes only read the
/// data once, which takes less time than compiling a kernel would.
template <class Add>
Vector sum_over_rows(const Tensor& x, const Tensor& weights, int64_t sums, const JitOptions& options,
                     Add add) {
  const int64_t rows = x.shape()[0], width = x.shape()[1];
  const int64_t chunks = std::clamp<int64_t>(x.size() / min_chunk_elements, 1, std::min(max_chunks, rows));
  const double* factors = weights.size() > 0 ? weights.data<double>() : nullptr;
  std::vector<Vector> partial(chunks);
  run_in_parallel(chunks, options.threads, options.parallel_for, [&](int64_t chunk, int) {
    partial[chunk].resize(sums);
    with_floats(x, [&](auto all) {
      for (int64_t i = rows * chunk / chunks; i < rows * (chunk + 1) / chunks; ++i)
        add(all.subspan(i * width, width), factors != nullptr ? factors[i] : 1.0, partial[chunk].data());
    });
  });
  for (int64_t chunk = 1; chunk < chunks; ++chunk) add_scaled(partial[0], 1, partial[chunk]);
  return partial[0];
}

/// The Gram matrix of what `features` makes of each block. Each panel of columns is multiplied with itself
/// and with half of the others: those that follow it in a circle.
Matrix gram_of(const std::vector<Tensor>& data, int64_t width, const Tensor& weights,
               const JitOptions& options, const std::function<Value(const Values&)>& features) {
  const bool is_whole = width < min_panelled_width;
  const int64_t panel = is_whole ? width : (width + panels - 1) / panels;
  const auto product = [&](const BlockPass::Block& block) -> BlockPass::Results<Value> {
    const Value z = features(block.data), weighted = z * unsqueeze(block.weights, 1);
    if (is_whole) return {{matmul(transpose(z), weighted)}};
    const auto cut = [&](const Value& rows, int64_t size) {
      return transpose(slice(windows(tile(rows, {1, 2}), 1, size, panel), 1, 0, panels), 0, 1);
    };
    return {{flatten(matmul(transpose(cut(z, panel)), cut(weighted, (panels + 1) / 2 * panel)), 0, 1)}};
  };
  const Matrix bands(BlockPass(data, weights, min_gram_rows, product, options).run().sums[0]);
  Matrix gram(width, width);
  for (int64_t i = 0; i < width; ++i)
    for (int64_t k = 0, j = i / panel * panel; k < bands.columns; ++k, j = j + 1 < width ? j + 1 : 0)
      gram(i, j) = gram(j, i) = bands(i, k);
  return gram;
}

Matrix gram_on_host(const Tensor& x, const Tensor& center, const JitOptions& options) {
  const int64_t rows = x.shape()[0], width = x.shape()[1];
  std::vector<Matrix> parts(std::clamp<int64_t>(rows / min_gram_rows, 1, max_chunks), Matrix(width, width));
  const int64_t chunks = std::ssize(parts);
  run_in_parallel(chunks, options.threads, options.parallel_for, [&](int64_t chunk, int) {
    add_outer_products(parts[chunk], x.rows(rows * chunk / chunks, rows * (chunk + 1) / chunks), center);
  });
  Matrix gram(width, width);
  for (const Matrix& part : parts) add_scaled(gram.data, 1, part.data);
  for (int64_t i = 0; i < width; ++i)
    for (int64_t j = 0; j < i; ++j) gram(i, j) = gram(j, i);
  return gram;
}

Matrix centered_rows(const std::vector<Tensor>& data, const Vector& center, const Tensor& weights) {
  Matrix rows(data[0].shape()[0], std::ssize(center));
  int64_t offset = 0;
  for (const Tensor& tensor : data) {
    const Matrix part(tensor);
    for (int64_t i = 0; i < rows.rows; ++i) std::ranges::copy(part.row(i), rows.row(i).begin() + offset);
    offset += part.columns;
  }
  for (int64_t i = 0; i < rows.rows; ++i) {
    add_scaled(rows.row(i), -1, center);
    if (weights.size() > 0) scale(rows.row(i), std::sqrt(weights.data<double>()[i]));
  }
  return rows;
}

/// The rows `sqrt(value) * vector`.
Matrix square_root(Spectrum spectrum) {
  for (int64_t i = 0; i < spectrum.vectors.rows; ++i)
    scale(spectrum.vectors.row(i), std::sqrt(std::max(spectrum.values[i], 0.0)));
  return std::move(spectrum.vectors);
}

double trace(const Matrix& a) {
  double total = 0;
  for (int64_t i = 0; i < a.rows; ++i) total += a(i, i);
  return total;
}

}  // namespace

double total_weight(const Tensor& weights, int64_t rows) {
  return weights.size() == 0 ? rows : std::reduce(weights.data<double>(), weights.data<double>() + rows);
}

std::vector<std::vector<int64_t>> rows_by_class(const Tensor& labels, int64_t classes) {
  std::vector<std::vector<int64_t>> rows(classes);
  int64_t row = 0;
  for (const int64_t label : labels.span<int64_t>()) rows[label].push_back(row++);
  return rows;
}

// Taken from the first row, so that the mean of a constant column is exact.
Vector column_means(const Tensor& x, const Tensor& weights, const JitOptions& options) {
  Vector mean = to_doubles(x.rows(0, 1));
  const double* first = mean.data();
  const Vector sums =
      sum_over_rows(x, weights, x.shape()[1], options, [first](auto row, double weight, double* totals) {
        for (size_t j = 0; j < row.size(); ++j) totals[j] += weight * (row[j] - first[j]);
      });
  add_scaled(mean, 1 / total_weight(weights, x.shape()[0]), sums);
  return mean;
}

// The second pass also corrects the mean of the first.
Moments column_moments(const Tensor& x, const Tensor& weights, const JitOptions& options) {
  const int64_t width = x.shape()[1];
  Moments moments{Vector(width, total_weight(weights, x.shape()[0])), column_means(x, weights, options),
                  Vector(width)};
  if (std::ranges::any_of(moments.mean, [](double mean) { return std::isnan(mean); })) {
    const Vector sums =
        sum_over_rows(x, weights, 2 * width, options, [width](auto row, double weight, double* totals) {
          for (int64_t j = 0; j < width; ++j) {
            totals[j] += std::isnan(row[j]) ? 0 : weight;
            totals[width + j] += std::isnan(row[j]) ? 0 : weight * row[j];
          }
        });
    for (int64_t j = 0; j < width; ++j) moments.mean[j] = sums[width + j] / (moments.count[j] = sums[j]);
  }
  const double* mean = moments.mean.data();
  const Vector sums =
      sum_over_rows(x, weights, 2 * width, options, [width, mean](auto row, double weight, double* totals) {
        for (int64_t j = 0; j < width; ++j) {
          const double difference = row[j] - mean[j], deviation = std::isnan(difference) ? 0 : difference;
          totals[j] += weight * deviation;
          totals[width + j] += weight * deviation * deviation;
        }
      });
  for (int64_t j = 0; j < width; ++j) {
    const double correction = sums[j] / moments.count[j];
    moments.mean[j] += correction;
    moments.variance[j] = std::max(sums[width + j] / moments.count[j] - correction * correction, 0.0);
  }
  return moments;
}

Matrix gram_matrix(const Tensor& x, const Vector& center, const JitOptions& options) {
  const Tensor rounded = tensor_of(center, x.dtype());
  const int64_t width = x.shape()[1];
  Matrix gram = options.compile.target == "cpu" && static_cast<double>(x.size()) * width <= max_host_products
                    ? gram_on_host(x, rounded, options)
                    : gram_of({x}, width, {}, options, [&](const Values& data) { return data[0] - rounded; });
  // Where the center is the mean, this undoes its rounding.
  Vector error = to_doubles(rounded);
  add_scaled(error, -1, center);
  for (int64_t i = 0; i < width; ++i) add_scaled(gram.row(i), -error[i] * x.shape()[0], error);
  return gram;
}

Matrix compress_rows(const std::vector<Tensor>& data, const Vector& center, const Tensor& weights,
                     const JitOptions& options) {
  const int64_t width = std::ssize(center);
  if (data[0].shape()[0] <= width) return centered_rows(data, center, weights);
  const auto centered = [&](const Values& parts) {
    return cast(concat(parts, 1), f64) - tensor_of(center, f64);
  };

  Matrix gram = gram_of(data, width, weights, options, centered);
  Vector norms(width);
  for (int64_t i = 0; i < width; ++i) norms[i] = std::sqrt(gram(i, i));
  const auto inverse = [&](int64_t i) { return norms[i] > 0 ? 1 / norms[i] : 0; };
  for (int64_t i = 0; i < width; ++i) {
    for (int64_t j = 0; j < width; ++j) gram(i, j) *= inverse(i) * inverse(j);
    gram(i, i) = 1;  // also for a column of zeros, which its norm makes zeros again
  }
  Spectrum spectrum = eigen_decomposition(gram);
  const bool is_ill_conditioned = spectrum.values.back() * max_gram_condition < spectrum.values[0];
  for (double& value : spectrum.values) value = std::max(value, epsilon_of(f64));
  Matrix factor = square_root(spectrum);

  if (is_ill_conditioned) {
    // The data times the inverse of the factor has nearly orthonormal columns, whose Gram matrix is accurate.
    Matrix whitening(width, width);
    for (int64_t i = 0; i < width; ++i)
      for (int64_t j = 0; j < width; ++j) whitening(j, i) = factor(i, j) * inverse(j) / spectrum.values[i];
    const auto whitened = [&](const Values& parts) { return matmul(centered(parts), whitening.tensor(f64)); };
    factor = square_root(eigen_decomposition(gram_of(data, width, weights, options, whitened))) * factor;
  }
  for (int64_t i = 0; i < width; ++i)
    for (int64_t j = 0; j < width; ++j) factor(i, j) *= norms[j];
  return factor;
}

std::pair<Spectrum, double> principal_axes(const Tensor& x, const Vector& center, int64_t count,
                                           const JitOptions& options) {
  if (x.shape()[0] >= x.shape()[1]) {
    const Matrix gram = gram_matrix(x, center, options);
    return {leading_eigenpairs(gram, count), trace(gram)};
  }
  const Matrix rows = centered_rows({x}, center, {});
  const Matrix gram = gram_matrix(rows.transposed().tensor(f64), Vector(rows.rows), options);
  Spectrum spectrum = leading_eigenpairs(gram, count);
  Matrix& axes = spectrum.vectors = spectrum.vectors * rows;
  data::Random random(0);
  for (int64_t i = 0; i < count; ++i) {
    // The data says nothing of an axis without variance: any that is orthogonal to the others will do.
    if (!(spectrum.values[i] > 1e-14 * spectrum.values[0]))
      for (double& element : axes.row(i)) element = random.normal();
    for (int64_t j = 0; j < i; ++j) add_scaled(axes.row(i), -dot(axes.row(i), axes.row(j)), axes.row(j));
    scale(axes.row(i), 1 / std::sqrt(dot(axes.row(i), axes.row(i))));
  }
  return {std::move(spectrum), trace(gram)};
}

}  // namespace weft::ml
