#include "tables.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace weft::onnx {
namespace {

// Swin's masks hold -100, and BERT's -10,000, which is -9,984 in bf16.
constexpr double least_mask = 100, least_unlearned = 9000;

double at(const Tensor& data, int64_t position) { return data.get(position).as<double>(); }

/// The other number of a tensor that holds zeros and just one more.
std::optional<double> beside_zeros(const Tensor& data) {
  std::optional<double> other;
  bool has_zero = false;
  for (int64_t i = 0; i < data.size(); ++i) {
    const double x = at(data, i);
    if (x == 0)
      has_zero = true;
    else if (x != other.value_or(x))
      return std::nullopt;
    else
      other = x;
  }
  return has_zero ? other : std::nullopt;
}

/// Whether each line along the axis pairs sines with cosines, in whatever order, so that its squares average
/// a half. The line of a padding or class token may be zeros.
bool pairs_up(const Tensor& data, int64_t axis, double tolerance) {
  const int64_t width = data.shape()[axis];
  const int64_t stride = element_count(Shape(data.shape().begin() + axis + 1, data.shape().end()));
  int64_t lines = 0;
  for (int64_t line = 0; line < data.size() / width; ++line) {
    double squares = 0;
    for (int64_t i = 0; i < width; ++i)
      squares += std::pow(at(data, (line / stride * width + i) * stride + line % stride), 2);
    if (squares == 0) continue;
    if (std::isnan(squares) || std::abs(squares / width - 0.5) > tolerance) return false;
    ++lines;
  }
  return width >= 4 && lines >= 2;
}

/// Whether the first row holds sines and cosines of 0, and the first column those of the row's number, which
/// is the usual highest frequency.
bool starts_with_wave(const Tensor& data, double tolerance) {
  const int64_t width = data.shape().back(), rows = std::min<int64_t>(data.size() / width, 16);
  for (int64_t i = 0; i < width; ++i)
    if (at(data, i) != 0 && at(data, i) != 1) return false;
  bool is_sine = true, is_cosine = true;
  for (int64_t row = 0; row < rows; ++row) {
    is_sine &= std::abs(at(data, row * width) - std::sin(row)) <= tolerance;
    is_cosine &= std::abs(at(data, row * width) - std::cos(row)) <= tolerance;
  }
  return width > 1 && rows >= 3 && (is_sine || is_cosine);
}

}  // namespace

bool is_additive_mask(const Tensor& data) {
  if (std::abs(beside_zeros(data).value_or(0)) >= least_mask) return true;
  const auto is_unlearned = [&](int64_t i) { return std::abs(at(data, i)) >= least_unlearned; };
  // A learned bias may rule out some classes. A mask's first element, if it is seen, has no distance to
  // weigh.
  if (data.rank() < 2 || (at(data, 0) != 0 && !is_unlearned(0))) return false;
  for (int64_t i = 0; i < data.size(); ++i)
    if (is_unlearned(i)) return true;
  return false;
}

bool is_binary_mask(const Tensor& data) { return data.rank() >= 2 && beside_zeros(data) == 1.0; }

bool is_sinusoidal(const Tensor& data) {
  if (data.rank() < 2) return false;
  const double tolerance = size_of(data.dtype()) >= 4 ? 1e-4 : 4e-3;
  for (int64_t axis = 0; axis < data.rank(); ++axis)
    if (data.shape()[axis] > 1 && pairs_up(data, axis, tolerance)) return true;
  return starts_with_wave(data, tolerance);
}

}  // namespace weft::onnx
