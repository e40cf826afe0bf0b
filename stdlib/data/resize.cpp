// Resizing is separable: each result is a weighted sum along the rows of weighted sums down the columns.

#include "weft/data/transforms.h"
#include "weft/runtime/fail.h"

namespace weft::data {
namespace {

constexpr int64_t max_result_elements = int64_t{1} << 30;

/// The positions `[first, first + count)` of an axis.
struct Range {
  int64_t first, count;
};

double weight_at(double distance, Filter filter) {
  const double x = std::abs(distance);
  if (filter == Filter::bilinear) return std::max(1 - x, 0.0);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

/// For each position of a resized axis, the weights of a run of the original's.
template <class T>
class Taps {
 public:
  Taps(int64_t from, int64_t to, Filter filter) {
    const double scale = static_cast<double>(from) / to, width = std::max(scale, 1.0);
    const double support = (filter == Filter::bilinear ? 1 : 2) * width;
    runs_.reserve(to);
    for (int64_t i = 0; i < to; ++i) {
      const double centre = (i + 0.5) * scale;
      const auto weight = [&](int64_t at) { return weight_at((at + 0.5 - centre) / width, filter); };
      int64_t first = std::max<int64_t>(std::llround(centre - support), 0);
      int64_t end = std::min<int64_t>(std::llround(centre + support), from);
      // A weight of 0 would still spread a NaN.
      while (weight(first) == 0) ++first;
      while (weight(end - 1) == 0) --end;
      double total = 0;
      for (int64_t at = first; at < end; ++at) total += weight(at);
      runs_.push_back({first, end - first, weights_.size()});
      for (int64_t at = first; at < end; ++at) weights_.push_back(weight(at) / total);
    }
  }

  int64_t first(int64_t i) const { return runs_[i].first; }
  std::span<const T> weights(int64_t i) const {
    return std::span(weights_).subspan(runs_[i].offset, runs_[i].count);
  }

 private:
  struct Run {
    int64_t first, count;
    size_t offset;
  };
  std::vector<Run> runs_;
  std::vector<T> weights_;
};

template <class Element, class Sum>
Element stored(Sum sum) {
  if constexpr (std::floating_point<Element>) {
    return sum;
  } else {
    using Limits = std::numeric_limits<Element>;
    return static_cast<Element>(std::clamp<Sum>(std::floor(sum + Sum(0.5)), Limits::min(), Limits::max()));
  }
}

template <class From, class To, class Sum>
void weigh(const Tensor& image, Range rows, Range columns, const Tensor& result, Filter filter) {
  const int64_t height = image.shape()[image.rank() - 2], width = image.shape().back();
  const int64_t new_height = result.shape()[result.rank() - 2], new_width = result.shape().back();
  const Taps<Sum> down(rows.count, new_height, filter), across(columns.count, new_width, filter);
  std::vector<Sum> sums(columns.count);
  To* next = result.data<To>();
  for (int64_t line = 0; line < result.size() / new_width; ++line) {
    const int64_t row = line % new_height, top = line / new_height * height + rows.first + down.first(row);
    const From* source = image.data<From>() + top * width + columns.first;
    std::ranges::fill(sums, 0);
    for (const Sum weight : down.weights(row)) {
      for (int64_t column = 0; column < columns.count; ++column) sums[column] += weight * source[column];
      source += width;
    }
    for (int64_t column = 0; column < new_width; ++column) {
      const std::span<const Sum> weights = across.weights(column);
      *next++ = stored<To>(
          std::inner_product(weights.begin(), weights.end(), sums.begin() + across.first(column), Sum(0)));
    }
  }
}

template <class Element, class Sum>
void resample(const Tensor& image, Range rows, Range columns, const Tensor& result, Filter filter) {
  Shape shape = result.shape();
  if (shape[shape.size() - 2] <= rows.count || shape.back() >= columns.count)
    return weigh<Element, Element, Sum>(image, rows, columns, result, filter);
  // Each new row would pass over all the old columns, so those are made fewer first.
  shape[shape.size() - 2] = rows.count;
  const Tensor narrow = Tensor::uninitialized({dtype_of<Sum>(), shape});
  weigh<Element, Sum, Sum>(image, rows, columns, narrow, filter);
  weigh<Sum, Element, Sum>(narrow, {0, rows.count}, {0, shape.back()}, result, filter);
}

/// All rows and all columns of an image.
std::pair<Range, Range> whole(const Tensor& image) {
  if (image.rank() < 2 || image.shape().back() == 0 || image.shape()[image.rank() - 2] == 0)
    fail("resize: expected an image of [..., rows, columns], found {}", to_string(image.type()));
  return {{0, image.shape()[image.rank() - 2]}, {0, image.shape().back()}};
}

Tensor resized(const Tensor& image, std::pair<Range, Range> window, int64_t rows, int64_t columns,
               Filter filter) {
  if (is_narrow_float(image.dtype()))
    return resized(image.to(f32), window, rows, columns, filter).to(image.dtype());
  TensorType type = image.type();
  type.shape[type.shape.size() - 2] = rows;
  type.shape.back() = columns;
  if (std::max({type.size(), rows, columns}) > max_result_elements)
    fail("resize: {} would become {}, which has more than {} elements", to_string(image.type()),
         to_string(type), max_result_elements);
  const Tensor result = Tensor::uninitialized(type);
  const auto [down, across] = window;
  switch (image.dtype()) {
    case u8: resample<uint8_t, float>(image, down, across, result, filter); break;
    case u16: resample<uint16_t, double>(image, down, across, result, filter); break;
    case f32: resample<float, float>(image, down, across, result, filter); break;
    case f64: resample<double, double>(image, down, across, result, filter); break;
    default: fail("resize: expected floats, u8 or u16, found {}", to_string(image.type()));
  }
  return result;
}

void expect_size(int64_t rows, int64_t columns) {
  if (std::min(rows, columns) < 1 || std::max(rows, columns) > max_result_elements)
    fail("resize: cannot make an image of {} by {}", rows, columns);
}

/// Tries some windows, as torchvision does, and then takes the largest in the middle whose shape is allowed.
std::pair<Range, Range> random_window(int64_t rows, int64_t columns, const ResizedCropOptions& options,
                                      Random& random) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area =
        static_cast<double>(rows) * columns * random.uniform(options.least_area, options.most_area);
    const double aspect =
        std::exp(random.uniform(std::log(options.least_aspect), std::log(options.most_aspect)));
    const int64_t height = std::llround(std::sqrt(area / aspect)),
                  width = std::llround(std::sqrt(area * aspect));
    if (height >= 1 && height <= rows && width >= 1 && width <= columns)
      return {{random.below(rows - height + 1), height}, {random.below(columns - width + 1), width}};
  }
  const int64_t height = std::llround(std::clamp<double>(columns / options.least_aspect, 1, rows));
  const int64_t width = std::llround(std::clamp<double>(rows * options.most_aspect, 1, columns));
  return {{(rows - height) / 2, height}, {(columns - width) / 2, width}};
}

}  // namespace

Transform resize(int64_t rows, int64_t columns, Filter filter) {
  expect_size(rows, columns);
  return [=](const Tensor& image, Random&) { return resized(image, whole(image), rows, columns, filter); };
}

Transform resize_shorter(int64_t side, Filter filter) {
  expect_size(side, side);
  return [=](const Tensor& image, Random&) {
    const auto [rows, columns] = whole(image);
    // The longer side is rounded down, as in torchvision.
    const auto scaled = [&, shorter = std::min(rows.count, columns.count)](int64_t count) {
      return static_cast<int64_t>(std::min(static_cast<double>(side) * count / shorter, 0x1p62));
    };
    return resized(image, {rows, columns}, scaled(rows.count), scaled(columns.count), filter);
  };
}

Transform random_resized_crop(int64_t rows, int64_t columns, const ResizedCropOptions& options) {
  expect_size(rows, columns);
  const bool is_valid = options.least_area > 0 && options.least_area <= options.most_area &&
                        options.most_area <= 1 && options.least_aspect > 0 &&
                        options.least_aspect <= options.most_aspect && std::isfinite(options.most_aspect);
  if (!is_valid)
    fail(
        "random_resized_crop: expected 0 < least_area <= most_area <= 1, and 0 < least_aspect <= "
        "most_aspect");
  return [=](const Tensor& image, Random& random) {
    const auto [down, across] = whole(image);
    return resized(image, random_window(down.count, across.count, options, random), rows, columns,
                   options.filter);
  };
}

}  // namespace weft::data
