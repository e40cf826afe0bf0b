#include "call.h"

#include "weft/ops/arithmetic.h"

namespace weft::detail {
namespace {

/// Bools, integers and floats, in the order in which they absorb one another.
int category(DType dtype) { return is_float(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

mlir::Operation* last_op(ir::Builder& builder) {
  const auto position = builder.getInsertionPoint();
  return position == builder.getBlock()->begin() ? nullptr : &*std::prev(position);
}

}  // namespace

Call::Call(std::string_view name, Location where) : Scope(name, where), trace_(Trace::current()) {
  if (trace_ == nullptr)
    fail("no graph is being built; ops belong inside jit() or evaluate(), or after a Graph");
  last_before_ = last_op(builder());
}

Bounded Call::bounded(const Operand& operand) const {
  const mlir::Value value = trace_->unwrap(*this, operand.value());
  return {builder()(value), trace_->spans_of(value)};
}

Bounded Call::bounded(const Operand& operand, DType dtype) const {
  if (operand.number() != nullptr) return {as(operand, dtype)};
  Bounded x = bounded(operand);
  x.value = cast(x.value, dtype);
  return x;
}

std::vector<Bounded> Call::elementwise(llvm::ArrayRef<std::pair<const Operand*, DType>> operands) const {
  const auto all = llvm::to_vector(llvm::make_first_range(operands));
  std::vector<Bounded> values;
  values.reserve(operands.size());
  if (llvm::none_of(all, [&](const Operand* each) {
        return each->is_traced() && each->variable() == nullptr && !bounded(*each).spans.empty();
      })) {
    const Shape shape = common_shape(all);
    for (const auto& [operand, dtype] : operands) values.push_back({broadcast(as(*operand, dtype), shape)});
    return values;
  }
  for (const auto& [operand, dtype] : operands) values.push_back(bounded(*operand, dtype));
  align_for_broadcast(*this, values);
  Shape shape;
  for (const Bounded& x : values) {
    const std::optional<Shape> joint = broadcast_shapes(shape, x.shape());
    shape = joint ? *joint : common_shape(all);
  }
  expect_valid(shape);
  const Spans spans = joined(*this, llvm::map_to_vector(values, std::mem_fn(&Bounded::spans)));
  for (Bounded& x : values) x = covered(x, shape, spans);
  return values;
}

ir::Expr Call::operator()(const Operand& operand) const {
  const Bounded x = bounded(operand);
  if (x.is_bounded())
    reject("it needs a fixed size for its operand {}, which has a bounded axis; call padded first",
           to_string(operand.type()));
  return x.value;
}

ir::Expr Call::as(const Operand& operand, DType dtype) const {
  const Scalar* number = operand.number();
  if (number == nullptr) return cast((*this)(operand), dtype);
  const Scalar converted = number->to(dtype);
  if (is_integer(dtype) && is_integer(number->kind()) && to_string(converted) != to_string(*number))
    reject("{} does not fit in {}", to_string(*number), name_of(dtype));
  return builder().constant(dtype, {}, converted);
}

ir::Expr Call::as_float(const Operand& operand) const {
  const DType dtype = operand.type().dtype;
  return as(operand, is_float(dtype) ? dtype : f32);
}

DType Call::common_type(llvm::ArrayRef<const Operand*> operands) const {
  std::optional<DType> of_tensors;
  DType of_numbers = boolean;
  for (const Operand* operand : operands) {
    const DType dtype = operand->type().dtype;
    if (operand->number() != nullptr) {
      of_numbers = std::max(of_numbers, dtype);
      continue;
    }
    try {
      of_tensors = promote_types(of_tensors.value_or(dtype), dtype);
    } catch (const Error& error) {
      fail(error.what());
    }
  }
  return of_tensors && category(*of_tensors) >= category(of_numbers) ? *of_tensors : of_numbers;
}

std::optional<Shape> Call::broadcast_shapes(ir::Extents a, ir::Extents b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape shape = a.vec();
  for (auto [extent, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(b))) {
    if (extent != other && extent != 1 && other != 1) return std::nullopt;
    if (extent == 1) extent = other;
  }
  return shape;
}

Shape Call::common_shape(llvm::ArrayRef<const Operand*> operands) const {
  Shape shape;
  for (const Operand* operand : operands) {
    const auto joint = broadcast_shapes(shape, operand->type().shape);
    if (!joint)
      reject("cannot broadcast {}",
             fmt::join(llvm::map_range(operands, [](const Operand* each) { return to_string(each->type()); }),
                       " with "));
    shape = *joint;
  }
  expect_valid(shape);
  return shape;
}

void Call::expect_valid(ir::Extents shape) const {
  try {
    element_count(shape);
  } catch (const Error& error) {
    fail(error.what());
  }
}

Value Call::result(Bounded x) const {
  ir::Expr value = x.value;
  expect_valid(value.shape());
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr || op == last_before_ || op != last_op(builder()) || llvm::isa<ir::ReadOp>(op) ||
      !trace_->spans_of(value).empty())
    value = builder().value<ir::ReshapeOp>(value.dtype(), value.shape(), value);
  return trace_->wrap(value, std::move(x.spans));
}

}  // namespace weft::detail
