#include "weft/nn/init.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "weft/data/random.h"
#include "weft/host.h"
#include "weft/ops/random.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/parallel.h"

namespace weft::nn::init {
namespace {

/// One draw from the global generator, made on the host: compiling a graph for each parameter would be slow.
data::Random next_stream() {
  const Generator& generator = Generator::global();
  const weft::detail::JitTracing at_once(false);  // a layer may be made while a function is traced
  const auto draw = generator.draws().value().item<uint64_t>();
  generator.draws().set(Tensor::scalar(draw + 1));
  return data::Random(generator.seed().value().item<uint64_t>()).fork(draw);
}

/// Sets the elements in place, in blocks that threads share. `from(position)` makes a function that returns
/// the elements from there on.
void fill(const Variable& variable, const auto& from) {
  if (!is_float(variable.dtype()))
    fail("init: '{}' is {}, but must be floats", variable.name(), to_string(variable.type()));
  expect_outside_jit("initialising", variable, "do it between the calls");
  constexpr int64_t block = 1 << 20;
  const Tensor all = variable.storage().reshape({variable.size()});
  const auto fill_block = [&](int64_t index, int /*thread*/) {
    const Tensor part = all.rows(index * block, std::min((index + 1) * block, all.size()));
    auto next = from(index * block);
    if (part.dtype() == f64)
      std::ranges::generate(part.span<double>(), next);
    else if (part.dtype() == f32)
      std::ranges::generate(part.span<float>(), [&] { return static_cast<float>(next()); });
    else
      for (int64_t i = 0; i < part.size(); ++i) part.set(i, static_cast<float>(next()));
  };
  const int64_t blocks = (all.size() + block - 1) / block;
  run_in_parallel(blocks, blocks > 1 ? 0 : 1, {}, fill_block);
  variable.touch();
}

double fan(const Variable& variable, Fan mode) {
  const Shape& shape = variable.shape();
  if (shape.size() < 2)
    fail("init: '{}' is {}, but must have two axes or more", variable.name(), to_string(variable.type()));
  return std::max<int64_t>(shape[mode == Fan::in ? 1 : 0] * element_count(std::span(shape).subspan(2)), 1);
}

double xavier_stddev(const Variable& variable, double gain) {
  return gain * std::sqrt(2 / (fan(variable, Fan::in) + fan(variable, Fan::out)));
}

double kaiming_stddev(const Variable& variable, const KaimingOptions& options) {
  return calculate_gain(options.nonlinearity, options.a) / std::sqrt(fan(variable, options.mode));
}

void uniform_of(const Variable& variable, double stddev) {
  uniform(variable, -std::numbers::sqrt3 * stddev, std::numbers::sqrt3 * stddev);
}

/// Gram-Schmidt on normal rows, which gives every orthonormal set the same chance. The second sweep removes
/// what rounding left of the first.
std::vector<double> orthonormal_rows(int64_t count, int64_t length) {
  std::vector<double> rows(count * length);
  std::ranges::generate(rows, [random = next_stream()]() mutable { return random.normal(); });
  const auto dot = [&](const double* a, const double* b) {
    return std::transform_reduce(a, a + length, b, 0.0);
  };
  for (int64_t i = 0; i < count; ++i) {
    double* row = &rows[i * length];
    for (int64_t j = 0; j < 2 * i; ++j) {
      const double *earlier = &rows[j % i * length], share = dot(row, earlier);
      for (int64_t k = 0; k < length; ++k) row[k] -= share * earlier[k];
    }
    const double norm = std::sqrt(dot(row, row));
    for (int64_t k = 0; k < length; ++k) row[k] /= norm;
  }
  return rows;
}

}  // namespace

void constant(const Variable& variable, double value) { variable.set(Tensor::full(variable.type(), value)); }

void uniform(const Variable& variable, double low, double high) {
  if (!std::isfinite(high - low) || low > high) fail("init: [{}, {}) is no range", low, high);
  fill(variable, [&, stream = next_stream()](int64_t position) {
    return [=, random = stream.skip(position)]() mutable { return random.uniform(low, high); };
  });
}

void normal(const Variable& variable, double mean, double stddev) {
  if (!std::isfinite(stddev) || stddev < 0) fail("init: the deviation is {}, but must be 0 or more", stddev);
  fill(variable, [&, stream = next_stream()](int64_t position) {
    return [=, random = stream.skip(2 * position)]() mutable { return mean + stddev * random.normal(); };
  });
}

double calculate_gain(Nonlinearity nonlinearity, double negative_slope) {
  switch (nonlinearity) {
    case Nonlinearity::tanh: return 5.0 / 3;
    case Nonlinearity::relu: return std::numbers::sqrt2;
    case Nonlinearity::leaky_relu: return std::sqrt(2 / (1 + negative_slope * negative_slope));
    case Nonlinearity::selu: return 0.75;
    default: return 1;
  }
}

void xavier_uniform(const Variable& variable, double gain) {
  uniform_of(variable, xavier_stddev(variable, gain));
}

void xavier_normal(const Variable& variable, double gain) {
  normal(variable, 0, xavier_stddev(variable, gain));
}

void kaiming_uniform(const Variable& variable, const KaimingOptions& options) {
  uniform_of(variable, kaiming_stddev(variable, options));
}

void kaiming_normal(const Variable& variable, const KaimingOptions& options) {
  normal(variable, 0, kaiming_stddev(variable, options));
}

void orthogonal(const Variable& variable, double gain) {
  const auto columns = static_cast<int64_t>(fan(variable, Fan::in));
  if (variable.type().size() == 0) return;
  const int64_t rows = variable.shape()[0];
  const std::vector<double> basis = orthonormal_rows(std::min(rows, columns), std::max(rows, columns));
  fill(variable, [&](int64_t position) {
    return [&, position]() mutable {
      const int64_t at = position++;
      return gain * basis[rows <= columns ? at : at % columns * rows + at / columns];
    };
  });
}

}  // namespace weft::nn::init
