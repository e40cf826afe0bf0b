#include "common_lengths.h"

#include "ops/common.h"

namespace weft::onnx {
namespace {

using detail::Size;

const Value* value_in(const Datum& datum) { return std::get_if<Value>(&datum.content); }

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

/// Whether this input gives the size of an axis.
bool is_extent(std::string_view op, size_t input) {
  return input == (op == "ConstantOfShape" ? 0
                   : op == "Slice"         ? 2
                                           : 1) &&
         is_among(op, {"ConstantOfShape", "Expand", "Range", "Reshape", "Slice"});
}

[[noreturn]] void refuse() {
  fail(
      "it computes with the length of an axis along which each example has its own; run the examples one by "
      "one");
}

}  // namespace

CommonLengths::CommonLengths(const Data& inputs) {
  for (const Datum& input : inputs)
    for (int64_t axis = 0; value_in(input) != nullptr && axis < value_in(input)->rank(); ++axis)
      if (detail::is_ragged(input.value(), axis)) lengths_.push_back(detail::length_of(input.value(), axis));
}

bool CommonLengths::is_mentioned_by(const Size& size) const {
  return std::ranges::any_of(lengths_, [&](const Size& length) { return size.shares_unknown_with(length); });
}

bool CommonLengths::is_common(const Datum& datum, int64_t axis) const {
  const Value* x = value_in(datum);
  return x != nullptr && !detail::is_ragged(*x, axis) && is_mentioned_by(detail::length_of(*x, axis));
}

bool CommonLengths::has_common_axis(const Datum& datum) const {
  const Value* x = value_in(datum);
  return x != nullptr &&
         std::ranges::any_of(count_up(0, x->rank()), [&](int64_t axis) { return is_common(datum, axis); });
}

bool CommonLengths::slices_first_parts(const Invocation& invocation) const {
  const Node node = invocation.node();
  const Dims starts = sizes_of(node, 1, "starts"), ends = sizes_of(node, 2, "ends");
  const Shape axes = listed(node, "axes", 3).value_or(count_up(0, std::ssize(starts))),
              steps = listed(node, "steps", 4).value_or(Shape(starts.size(), 1));
  const Value x = node[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool ends_there = node.has_input(2) && invocation.input(2).is_common_length && !ends[i].constant();
    if (detail::is_ragged(x, axes[i])) {
      if (ends_there && ends[i] != detail::length_of(x, axes[i])) return false;
    } else if (ends_there || is_common(invocation.input(0), axes[i])) {
      if (steps[i] < 0 || !is_at_most(0, starts[i]) || (ends_there && !is_at_most(0, ends[i] + 1)))
        return false;
    }
  }
  return true;
}

bool CommonLengths::keeps_first_parts(const Invocation& invocation) const {
  const std::string& op = invocation.operation.op;
  const Data& inputs = invocation.inputs;
  if (op == "Slice") return slices_first_parts(invocation);
  if (std::ranges::none_of(inputs, [&](const Datum& input) { return has_common_axis(input); })) return true;
  if (is_elementwise(op) || is_among(op, {"Dropout", "Expand", "Flatten", "Identity", "Reshape", "Shape",
                                          "Size", "Squeeze", "Transpose", "Trilu", "Unsqueeze"}))
    return true;
  if (op == "Concat")
    return std::ranges::none_of(
        inputs, [&](const Datum& input) { return is_common(input, invocation.node().integer("axis", 1)); });
  if (op == "Gather") return !is_common(inputs[0], invocation.node().integer("axis", 0));
  if (op == "MatMul")
    return !is_common(inputs[0], -1) || !is_common(inputs[1], inputs[1].type().shape.size() > 1 ? -2 : -1);
  // Their other inputs are masks and positions.
  if (op == "Attention") return !has_common_axis(inputs[1]);
  return is_among(op, {"GatherElements", "RotaryEmbedding"}) && !has_common_axis(inputs[0]);
}

void CommonLengths::follow(const Invocation& invocation, Data& results) const {
  if (lengths_.empty()) return;
  if (!keeps_first_parts(invocation)) refuse();
  const std::string& op = invocation.operation.op;
  bool reads_length = false;
  for (size_t i = 0; i < invocation.inputs.size(); ++i)
    reads_length |= invocation.inputs[i].is_common_length && !is_extent(op, i);
  if (op == "Shape" || op == "Size") {
    const Value* x = value_in(invocation.inputs[0]);
    reads_length = x != nullptr;
    for (int64_t axis = 0; x != nullptr && axis < x->rank(); ++axis)
      if (detail::is_ragged(*x, axis) && detail::length_of(*x, axis).constant())
        fail("the examples have lengths of their own along axis {}, which must then be bounded", axis);
  }
  for (Datum& result : results) {
    const Value* y = value_in(result);
    if (!reads_length || result.known() != nullptr || result.is_absent()) continue;
    if (y == nullptr || !result.is_size || is_bounded(*y)) refuse();
    const auto is_other = [&](const Size& size) { return size.formula() && !is_mentioned_by(size); };
    result.is_common_length = !is_integer(y->dtype()) || std::cmp_greater(y->size(), max_rank) ||
                              !std::ranges::all_of(detail::sizes_in(*y), is_other);
  }
}

}  // namespace weft::onnx
