// The ops of movement.h and creation.h that are one op of the dialect.

#include "bounded/movement.h"
#include "call.h"
#include "formulas/formula.h"
#include "weft/ops.h"

namespace weft {

using detail::Bounded;
using detail::Call;
using detail::Size;
using detail::slice_of;
using namespace ir;

Value constant(const Tensor& data, Location where) {
  const Call call("constant", where);
  return call.result(call(data));
}

Value full(Shape shape, Scalar value, std::optional<DType> dtype, Location where) {
  const Call call("full", where);
  call.expect_valid(shape);
  const DType type = dtype.value_or(Operand(value).type().dtype);
  if (is_integer(type) && is_integer(value.kind()) && to_string(value.to(type)) != to_string(value))
    call.reject("{} does not fit in {}", to_string(value), name_of(type));
  return call.result(call.builder().constant(type, shape, value));
}

Value arange(int64_t count, Location where) {
  const Call call("arange", where);
  call.expect_valid(count);
  return call.result(call.builder().iota(count, 0));
}

Value random_bits(Shape shape, const Generator& generator, Location where) {
  const Call call("random_bits", where);
  call.expect_valid(shape);
  const Expr key = call(generator.seed()), stream = call(generator.draws());
  call.trace().assign(generator.draws(), stream + 1);
  return call.result(call.builder().value<RandomBitsOp>(u32, shape, {key, stream}));
}

Value reshape(const Operand& x, Shape shape) {
  const Call call("reshape", x);
  const Bounded whole = call.bounded(x);
  const Expr input = whole.value;
  const std::string asked = to_string(shape);
  const auto free = llvm::find(shape, -1);
  if (free != shape.end()) *free = 1;
  if (llvm::is_contained(shape, -1)) call.reject("only one extent may be -1, but the shape is {}", asked);
  call.expect_valid(shape);
  const int64_t known = element_count(shape);
  if (free != shape.end() && known > 0) *free = size_of(input) / known;
  if (element_count(shape) != size_of(input) || (free != shape.end() && known == 0))
    call.reject("cannot reshape {} to {}", to_string(x.type()), asked);
  if (free != shape.end() && *free > 1) {
    const int64_t reach = element_count(Shape(free, shape.end()));
    for (const auto& span : whole.spans)
      if (const int64_t stride = span.inner * element_count(input.shape().drop_front(span.axis + 1));
          span.is_bounded() && stride < reach && reach < stride * span.extent)
        call.reject(
            "in {}, the length of axis {} could go to the -1 or to the extent before it; use dynamic_reshape",
            asked, span.axis);
  }
  return call.result(reshape(call, whole, shape));
}

Value expand(const Operand& x, Shape shape) {
  const Call call("expand", x);
  const auto [input, spans] = call.bounded(x);
  for (auto [extent, own] : llvm::zip(llvm::reverse(shape), llvm::reverse(input.shape())))
    if (extent == -1) extent = own;
  call.expect_valid(shape);
  if (Call::broadcast_shapes(input.shape(), shape) != shape)
    call.reject("cannot broadcast {} to {}", to_string(x.type()), to_string(shape));
  return call.result({broadcast(input, shape), shifted(spans, 0, std::ssize(shape) - input.rank())});
}

Value permute(const Operand& x, std::vector<int64_t> axes) {
  const Call call("permute", x);
  if (Axes(axes).resolve(call, x.type()).size() != x.type().shape.size())
    call.reject("expected all axes of {}, found {}", to_string(x.type()), to_string(axes));
  for (int64_t& axis : axes) axis = call.axis(x.type(), axis);
  return call.result(transpose(call.bounded(x), axes));
}

Value slice(const Operand& x, int64_t axis, std::optional<int64_t> start, std::optional<int64_t> stop,
            int64_t step) {
  const Call call("slice", x);
  axis = call.axis(x.type(), axis);
  if (step == 0) call.reject("the step is 0");
  step = std::clamp(step, -max_elements, max_elements);
  const Bounded input = call.bounded(x);
  if (!input.on(axis).empty())
    return call.result(part_of(
        call, input, axis, [&](const Size& length) { return slice_of(length, start, stop, step); }, step));
  const int64_t extent = x.type().shape[axis];
  const auto part = slice_of(extent, start, stop, step);
  const int64_t first = std::min(part.start.constant().value_or(0), extent),
                count = part.count.constant().value_or(0);
  return call.result({ir::slice(input.value, axis, first, count, step), input.spans});
}

Value windows(const Operand& x, int64_t axis, int64_t size, int64_t step, int64_t dilation) {
  const Call call("windows", x);
  axis = call.axis(x.type(), axis);
  const int64_t extent = x.type().shape[axis];
  if (std::min({size, step, dilation}) < 1)
    call.reject("the size {}, the step {} and the dilation {} must be positive", size, step, dilation);
  if (extent == 0 || size - 1 > (extent - 1) / dilation)
    call.reject("a window of {} with a dilation of {} does not fit in axis {} of {}", size, dilation, axis,
                to_string(x.type()));
  const int64_t count = (extent - 1 - (size - 1) * dilation) / step + 1;
  Shape shape = with_extent(x.type().shape, axis, count);
  shape.push_back(size);
  call.expect_valid(shape);
  const Bounded input = compact(call, call.bounded(x), axis);
  const Bounded y{window(input.value, axis, count, size, step, dilation), shifted(input.spans, axis + 1, 1)};
  if (input.on(axis).empty()) return call.result(y);
  const int64_t span = (size - 1) * dilation + 1;
  expect_at_most(call, input, span, input.each(axis),
                 fmt::format("a window that spans {} does not fit in axis {}", span, axis));
  const auto count_in = [&](const Size& length) { return greater(length - span + step, 0) / step; };
  return call.result(
      starting(with_span(call, y, axis, count, count_in(input.length(axis)), count_in(input.each(axis)))));
}

Value concat(const Operands& parts, int64_t axis) {
  const Call call("concat", parts.location());
  if (parts.empty()) call.reject("there is nothing to join");
  const TensorType first = parts.front().type();
  axis = call.axis(first, axis);
  const DType dtype = call.common_type(llvm::to_vector(llvm::make_pointer_range(parts)));
  std::vector<Bounded> inputs;
  for (const Operand& part : parts) {
    const Shape shape = part.type().shape;
    if (shape.size() != first.shape.size())
      call.reject("cannot join {} with {} along axis {}", to_string(first), to_string(part.type()), axis);
    inputs.push_back(call.bounded(part, dtype));
  }
  return call.result(concat(call, inputs, axis));
}

}  // namespace weft

namespace weft::detail {

Value slice_at(const Value& x, int64_t axis, const Value& position) {
  const Call call("dynamic_slice", Location::current());
  axis = call.axis(x.type(), axis);
  const Bounded input = call.bounded(x);
  return call.result({ir::dynamic_slice(input.value, call(position), axis, 1), input.spans});
}

}  // namespace weft::detail
