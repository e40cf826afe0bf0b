#include "ops/contrib/common.h"

namespace weft::onnx {

Results apply_op(const Node& node, const std::string& op, Data inputs, Attributes attributes) {
  const Invocation& outer = Invocation::of(node);
  const Operation operation{.name = outer.operation.name,
                            .op = op,
                            .inputs = std::vector<std::string>(inputs.size()),
                            .outputs = {op},
                            .attributes = std::move(attributes)};
  const Invocation step{outer.importer, outer.frame, operation, std::move(inputs)};
  return find_op(op)->lowering(step.node());
}

void refuse_input(const Node& node, size_t input, std::string_view name) {
  if (node.has_input(input)) fail("weft lacks its input '{}'", name);
}

void refuse_unless(const Node& node, const std::string& attribute, int64_t usual) {
  if (const int64_t given = node.integer(attribute, usual); given != usual)
    fail("{} is {}, but weft has only {}", attribute, given, usual);
}

Value with_bias(const Value& x, const Node& node, size_t input) {
  return node.has_input(input) ? x + as(node[input], x.dtype()) : x;
}

}  // namespace weft::onnx
