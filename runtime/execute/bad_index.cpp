#include "execute/bad_index.h"

#include <fmt/format.h>

namespace weft {
namespace {

Shape coordinates_of(int64_t position, std::span<const int64_t> shape) {
  Shape coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    coordinates[axis] = position % shape[axis];
  return coordinates;
}

}  // namespace

std::string message_of_status(const artifact::Program& entry, uint32_t status,
                              const std::function<Tensor(size_t input)>& input_at) {
  const uint32_t check = status - 1;
  if (check >= entry.checks.size())
    return fmt::format("{}: a kernel reported the unknown check {}", entry.signature.name, check);
  for (const artifact::IndexCheck& each : entry.index_checks) {
    if (each.check != check) continue;
    const Tensor input = input_at(each.input);
    for (int64_t position = 0; position < input.size(); ++position) {
      const Scalar element = input.get(position);
      const auto index = element.to(i64).as<int64_t>();
      if ((index >= 0 && index < each.bound) || index == each.ignored) continue;
      return fmt::format(
          "{}; input '{}' has {}{}", entry.checks[check], entry.signature.inputs[each.input].name,
          to_string(element),
          input.rank() == 0 ? "" : " at " + to_string(coordinates_of(position, input.shape())));
    }
  }
  return entry.checks[check];
}

}  // namespace weft
