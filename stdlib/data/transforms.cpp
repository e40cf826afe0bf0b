#include "weft/data/transforms.h"

#include <cstring>

#include "weft/runtime/fail.h"

namespace weft::data {
namespace {

struct Extents {
  int64_t rows, columns;
};

Extents extents_of(const Tensor& image, std::string_view transform) {
  if (image.rank() < 2)
    fail("{}: expected an image of [..., rows, columns], found {}", transform, to_string(image.type()));
  return {image.shape()[image.rank() - 2], image.shape().back()};
}

/// How far a window of `size` can move within the padded image.
Extents slack_of(const Tensor& image, Extents size, int64_t padding, std::string_view transform) {
  const auto [rows, columns] = extents_of(image, transform);
  const Extents slack{rows + 2 * padding - size.rows, columns + 2 * padding - size.columns};
  if (size.rows < 1 || size.columns < 1 || padding < 0 || slack.rows < 0 || slack.columns < 0)
    fail("{}: cannot cut {} by {} from {} with a padding of {}", transform, size.rows, size.columns,
         to_string(image.type()), padding);
  return slack;
}

/// What lies outside the image is zeros.
Tensor window(const Tensor& image, int64_t top, int64_t left, Extents size) {
  const auto [rows, columns] = extents_of(image, "crop");
  Shape shape = image.shape();
  shape[shape.size() - 2] = size.rows;
  shape.back() = size.columns;
  Tensor result(image.dtype(), shape);
  const int64_t bytes = size_of(image.dtype()), first = std::max<int64_t>(left, 0),
                count = std::min(left + size.columns, columns) - first;
  for (int64_t line = 0; count > 0 && line < result.size() / size.columns; ++line)
    if (const int64_t row = top + line % size.rows; row >= 0 && row < rows)
      std::memcpy(result.raw() + (line * size.columns + first - left) * bytes,
                  image.raw() + ((line / size.rows * rows + row) * columns + first) * bytes, count * bytes);
  return result;
}

/// Reverses each run of `count` blocks.
Tensor mirrored(const Tensor& image, int64_t count, size_t block_bytes) {
  Tensor result = Tensor::uninitialized(image.type());
  for (size_t start = 0; start < image.bytes(); start += count * block_bytes)
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(result.raw() + start + i * block_bytes, image.raw() + start + (count - 1 - i) * block_bytes,
                  block_bytes);
  return result;
}

Transform random_flip(double p, bool is_vertical) {
  const bool is_valid = p >= 0 && p <= 1;
  if (!is_valid) fail("the probability of a flip is {}, but must be in [0, 1]", p);
  return [=](const Tensor& image, Random& random) {
    const auto [rows, columns] = extents_of(image, "flip");
    if (random.uniform() >= p) return image;
    return is_vertical ? mirrored(image, rows, columns * size_of(image.dtype()))
                       : mirrored(image, columns, size_of(image.dtype()));
  };
}

template <class T>
void standardize(std::span<T> elements, const std::vector<double>& mean, const std::vector<double>& stddev) {
  const size_t length = elements.size() / mean.size();
  for (size_t channel = 0; channel < mean.size(); ++channel)
    for (const T centre = mean[channel], spread = stddev[channel];
         T& element : elements.subspan(channel * length, length))
      element = (element - centre) / spread;
}

}  // namespace

Transform compose(std::vector<Transform> transforms) {
  return [transforms = std::move(transforms)](Tensor input, Random& random) {
    for (const Transform& transform : transforms) input = transform(input, random);
    return input;
  };
}

Transform normalize(std::vector<double> mean, std::vector<double> stddev) {
  if (mean.empty() || mean.size() != stddev.size() || std::ranges::count(stddev, 0.0) > 0)
    fail("normalize: expected a deviation other than 0 for each mean");
  return [mean = std::move(mean), stddev = std::move(stddev)](const Tensor& input, Random&) {
    if (!is_float(input.dtype()) ||
        (mean.size() > 1 && (input.rank() == 0 || input.shape()[0] != std::ssize(mean))))
      fail("normalize: expected floats with {} channels first, found {}", mean.size(),
           to_string(input.type()));
    const Tensor result = is_narrow_float(input.dtype()) ? input.to(f32) : input.clone();
    if (result.dtype() == f64)
      standardize(result.span<double>(), mean, stddev);
    else
      standardize(result.span<float>(), mean, stddev);
    return is_narrow_float(input.dtype()) ? result.to(input.dtype()) : result;
  };
}

Transform random_crop(int64_t rows, int64_t columns, int64_t padding) {
  return [=](const Tensor& image, Random& random) {
    const Extents slack = slack_of(image, {rows, columns}, padding, "random_crop");
    const int64_t top = random.below(slack.rows + 1) - padding;
    return window(image, top, random.below(slack.columns + 1) - padding, {rows, columns});
  };
}

Transform center_crop(int64_t rows, int64_t columns) {
  return [=](const Tensor& image, Random&) {
    const Extents slack = slack_of(image, {rows, columns}, 0, "center_crop");
    // A half rounds to even, as in torchvision.
    return window(image, std::llrint(slack.rows / 2.0), std::llrint(slack.columns / 2.0), {rows, columns});
  };
}

Transform random_horizontal_flip(double p) { return random_flip(p, false); }

Transform random_vertical_flip(double p) { return random_flip(p, true); }

}  // namespace weft::data
