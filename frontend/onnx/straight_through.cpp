#include "straight_through.h"

#include "ops/common.h"

namespace weft::onnx {
namespace {

/// Exporters narrow the range of codes with a Clip, and change their type with a Cast. A code that this
/// changes has saturated.
void pass_where_unchanged(const Datum& codes, const Value& levels, Datum& result) {
  const Value y = result.value();
  if (is_float(y.dtype()))
    result.content = with_gradient_of(y, as(levels, y.dtype()));
  else if (is_integer(y.dtype()))
    result.levels = where(widened(y) == widened(codes.value()), levels, 0);
}

/// The node's results if its inputs of this type were floats, or none if it takes only integers.
Data redone_in_floats(Invocation invocation, const Op& op, DType dtype) {
  for (Datum& input : invocation.inputs)
    if (!input.is_absent() && input.type().dtype == dtype)
      input = input.known() != nullptr ? Datum{input.known()->to(f32)} : Datum{as_levels(input)};
  try {
    return invocation.importer.run_own(op, invocation);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

Value as_levels(const Datum& codes) {
  const Value floats = widened(codes.value());
  return codes.levels ? with_gradient_of(floats, as(*codes.levels, floats.dtype())) : floats;
}

void pass_levels(const Invocation& invocation, Data& results) {
  const Op& op = *find_op(invocation.operation.op);
  const auto codes =
      std::ranges::find_if(invocation.inputs, [](const Datum& x) { return x.levels.has_value(); });
  if (codes == invocation.inputs.end() || results.empty() ||
      !std::holds_alternative<Value>(results[0].content) || results[0].levels)
    return;
  if (const std::optional<Value>& levels = invocation.inputs[0].levels;
      levels && (op.name == "Cast" || op.name == "CastLike" || op.name == "Clip" || op.name == "Identity"))
    return pass_where_unchanged(*codes, *levels, results[0]);
  const DType dtype = codes->type().dtype;
  if (!op.lowering || results[0].type().dtype != dtype) return;
  const Data floats = redone_in_floats(invocation, op, dtype);
  for (size_t i = 0; i < std::min(floats.size(), results.size()); ++i)
    if (results[i].type().dtype == dtype && floats[i].type() == TensorType{f32, results[i].type().shape})
      results[i].levels = floats[i].value();
}

}  // namespace weft::onnx
