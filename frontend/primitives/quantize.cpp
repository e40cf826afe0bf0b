#include "weft/quantize.h"

#include "call.h"
#include "weft/codegen/weight_types.h"

namespace weft {

using detail::Call;
using detail::stopping;

namespace {

detail::Bounded channels_of(const Call& call, const Operand& x, DType dtype) {
  const detail::Bounded own = call.bounded(x, dtype);
  if (own.is_bounded(own.rank() - 1))
    call.reject("the last axis of {} must have a fixed size", to_string(x.type()));
  return own;
}

}  // namespace

Quantized quantize(const Operand& x, WeightType type) {
  const Call call("quantize", x);
  const TensorType& given = x.type();
  const std::optional<ir::Encoding> encoding = codegen::encoding_of(type);
  if (!encoding) call.reject("expected a type to store in, found {}", name_of(type));
  if (!is_float(given.dtype) || given.shape.empty() || given.shape.back() == 0)
    call.reject("expected channels of floats along a last axis, found {}", to_string(given));
  if (encoding->block > 0 && given.shape.back() % encoding->block != 0)
    call.reject("{} has blocks of {}, which do not divide the last axis of {}", name_of(type),
                encoding->block, to_string(given));
  const auto [input, spans] = channels_of(call, x, f32);
  const auto [codes, scales] = ir::quantize(input, *encoding);
  return {call.result({codes, spans}), call.result({scales, spans})};
}

Value dequantize(const Operand& codes, const Operand& scales) {
  const Call call("dequantize", codes);
  if (const std::string problem = ir::dequantize_problem(codes.type(), scales.type()); !problem.empty())
    call.reject("{}", problem);
  call.expect_valid(ir::dequantized_shape(codes.type()));
  detail::Bounded both[] = {channels_of(call, codes, codes.type().dtype),
                            channels_of(call, scales, scales.type().dtype)};
  align_for_broadcast(call, both, 1);
  const detail::Spans spans = joined(call, {both[0].spans, both[1].spans});
  return call.result(stopping({ir::dequantize(both[0].value, both[1].value), spans}));
}

}  // namespace weft
