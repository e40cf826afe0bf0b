#include "execute/bad_index.h"

#include <fmt/format.h>

#include <cstring>

namespace weft {
namespace {

Scalar element_of(const TensorView& view, int64_t position) {
  uint64_t bits = 0;
  const size_t width = size_of(view.dtype);
  std::memcpy(&bits, static_cast<const std::byte*>(view.data) + position * width, width);
  return Scalar::from_bits(view.dtype, bits);
}

Shape coordinates_of(int64_t position, std::span<const int64_t> shape) {
  Shape coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    coordinates[axis] = position % shape[axis];
  return coordinates;
}

}  // namespace

std::string message_of_check(const artifact::Program& entry, uint32_t check,
                             std::span<const TensorView> inputs) {
  for (const artifact::IndexCheck& each : entry.index_checks) {
    if (each.check != check) continue;
    const TensorView& view = inputs[each.input];
    for (int64_t position = 0, size = element_count(view.shape); position < size; ++position) {
      const Scalar element = element_of(view, position);
      const auto index = element.to(i64).as<int64_t>();
      if ((index >= 0 && index < each.bound) || index == each.ignored) continue;
      return fmt::format("{}; input '{}' has {}{}", entry.checks[check],
                         entry.signature.inputs[each.input].name, to_string(element),
                         view.shape.empty() ? "" : " at " + to_string(coordinates_of(position, view.shape)));
    }
  }
  return entry.checks[check];
}

}  // namespace weft
