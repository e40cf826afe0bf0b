#include "weft/quantize.h"

#include "call.h"
#include "weft/codegen/weight_types.h"
#include "weft/ir/blocks.h"

namespace weft {

using detail::Call;
using detail::stopping;

namespace {

ir::Expr fixed(const Call& call, const Operand& x, DType dtype) {
  const detail::Bounded own = call.bounded(x, dtype);
  if (!own.spans.empty()) call.reject("all axes of {} must have fixed sizes", to_string(x.type()));
  return own.value;
}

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

QuantizedBlocks quantize_blocks(const Operand& x, int64_t bits, const std::optional<Operand>& importance) {
  const Call call("quantize_blocks", x);
  const TensorType& given = x.type();
  if (!is_float(given.dtype) || given.shape.empty() || given.size() == 0)
    call.reject("expected channels of floats along a last axis, found {}", to_string(given));
  const TensorType scales{f32, ir::with_extent(given.shape, std::ssize(given.shape) - 1, 1)};
  if (const std::string problem = ir::blocks_problem({u8, given.shape}, scales, {}, bits); !problem.empty())
    call.reject("{}", problem);
  if (importance && importance->type().shape != Shape{given.shape.back()})
    call.reject("expected an importance for each of {} positions, found {}", given.shape.back(),
                to_string(importance->type()));
  const ir::Blocks blocks =
      ir::quantize_blocks(fixed(call, x, f32), bits, importance ? fixed(call, *importance, f32) : ir::Expr());
  return {call.result(blocks.levels), bits, call.result(blocks.scales), call.result(blocks.offsets)};
}

Value dequantize(const QuantizedBlocks& blocks) {
  const auto& [levels, bits, scales, offsets] = blocks;
  const Call call("dequantize", levels);
  const std::string problem = ir::blocks_problem(
      levels.type(), scales.type(), offsets ? std::optional(offsets->type()) : std::nullopt, bits);
  if (!problem.empty()) call.reject("{}", problem);
  const auto own = [&](const Value& x) { return fixed(call, x, x.dtype()); };
  return call.result(ir::dequantize({own(levels), own(scales), offsets ? own(*offsets) : ir::Expr(), bits}));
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
