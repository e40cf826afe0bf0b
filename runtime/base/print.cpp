#include <fmt/format.h>

#include <ostream>

#include "weft/tensor.h"

namespace weft {
namespace {

/// How many positions are shown at each end of a long axis.
constexpr int64_t edge = 3;

/// Appends the block of extents `shape` that starts at row-major position `first`.
void print(std::string& text, const Tensor& tensor, std::span<const int64_t> shape, int64_t first) {
  if (shape.empty()) {
    const Scalar element = tensor.get(first);
    const bool fits_f32 = is_float(tensor.dtype()) && tensor.dtype() != f64;
    text += fits_f32 ? fmt::format("{}", element.as<float>()) : to_string(element);
    return;
  }
  const int64_t stride = element_count(shape.subspan(1));
  text += '[';
  for (int64_t i = 0; i < shape[0]; ++i) {
    if (i > 0) text += ", ";
    if (i == edge && shape[0] > 3 * edge) {
      text += "..., ";
      i = shape[0] - edge;
    }
    print(text, tensor, shape.subspan(1), first + i * stride);
  }
  text += ']';
}

}  // namespace

std::string to_string(const Tensor& tensor) {
  std::string text = to_string(tensor.type()) + ' ';
  if (tensor.size() == 0) return text + "[]";
  print(text, tensor.to("cpu"), tensor.shape(), 0);
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) { return stream << to_string(tensor); }

}  // namespace weft
