#include <fmt/format.h>

#include <functional>
#include <ostream>

#include "weft/tensor.h"

namespace weft {
namespace {

/// How many positions are shown at each end of a long axis.
constexpr int64_t edge = 3;
/// In lines, a tensor of up to so many elements is shown whole if its rows fit.
constexpr int64_t most_shown_whole = 1000;
constexpr int64_t longest_row = 16;

/// Writes elements in nested brackets.
struct Printer {
  /// Appends the block of extents `shape` that starts at row-major position `first`.
  void print(std::span<const int64_t> shape, int64_t first) {
    if (shape.empty()) {
      text += element(tensor.get(first));
      return;
    }
    // As in NumPy, matrices are a blank line apart.
    const std::string separator = has_lines && shape.size() > 1
                                      ? ',' + std::string(shape.size() > 2 ? 2 : 1, '\n') +
                                            std::string(tensor.rank() - shape.size() + 1, ' ')
                                      : ", ";
    const bool is_cut = has_lines && tensor.size() <= most_shown_whole
                            ? shape.size() == 1 && shape[0] > longest_row
                            : shape[0] > 3 * edge;
    const int64_t stride = element_count(shape.subspan(1));
    text += '[';
    for (int64_t i = 0; i < shape[0]; ++i) {
      if (i > 0) text += separator;
      if (i == edge && is_cut) {
        text += "..." + separator;
        i = shape[0] - edge;
      }
      print(shape.subspan(1), first + i * stride);
    }
    text += ']';
  }

  Tensor tensor;
  bool has_lines = false;
  std::function<std::string(Scalar)> element;
  std::string text;
};

std::string bracketed(const Tensor& host, bool has_lines, std::function<std::string(Scalar)> element) {
  if (host.size() == 0) return "[]";
  Printer printer{host, has_lines, std::move(element)};
  printer.print(host.shape(), 0);
  return printer.text;
}

}  // namespace

std::string to_string(const Tensor& tensor) {
  const bool fits_f32 = is_float(tensor.dtype()) && tensor.dtype() != f64;
  return to_string(tensor.type()) + ' ' + bracketed(tensor.to("cpu"), false, [&](Scalar element) {
           return fits_f32 ? fmt::format("{}", element.as<float>()) : to_string(element);
         });
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  const Tensor host = tensor.to("cpu");
  const bool is_fixed = (stream.flags() & std::ios::floatfield) == std::ios::fixed;
  const auto digits = static_cast<int>(std::clamp<std::streamsize>(stream.precision(), 0, 17));
  size_t width = 0;
  const auto aligned = [&](Scalar element) {
    const std::string text = !is_float(host.dtype()) ? to_string(element)
                             : is_fixed              ? fmt::format("{:.{}f}", element.as<double>(), digits)
                                                     : fmt::format("{:.{}g}", element.as<double>(), digits);
    if (host.rank() > 1) width = std::max(width, text.size());
    return fmt::format("{:>{}}", text, width);
  };
  bracketed(host, true, aligned);  // which finds the width
  return stream << to_string(host.type()) + (host.rank() > 1 && host.size() > 0 ? '\n' : ' ') +
                       bracketed(host, true, aligned);
}

}  // namespace weft
