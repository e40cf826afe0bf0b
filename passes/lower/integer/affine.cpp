#include "lower/integer/affine.h"

#include "weft/ir/index_map.h"
#include "weft/ir/narrow.h"
#include "weft/ir/quantize.h"

namespace weft::passes {

using namespace ir;

namespace {

// The windows of a transposed convolution along three axes take about half as many.
constexpr size_t max_steps = 64;

bool is_repeated(mlir::Value value) { return splat_of(value) || value.getDefiningOp<BroadcastOp>(); }

/// The operand that the codes come through, if the op may lie between them and the value.
mlir::OpOperand* data_of(mlir::Operation* op) {
  if (llvm::isa<ConcatOp>(op)) {
    const auto is_data = [](const mlir::OpOperand& part) { return !splat_of(part.get()); };
    return llvm::count_if(op->getOpOperands(), is_data) == 1 ? llvm::find_if(op->getOpOperands(), is_data)
                                                             : nullptr;
  }
  if (llvm::isa<SelectOp>(op)) return splat_of(op->getOperand(2)) ? &op->getOpOperand(1) : nullptr;
  if (llvm::isa<MulOp>(op)) return &op->getOpOperand(is_repeated(op->getOperand(0)) ? 1 : 0);
  return has<trait::Movement>(op) || llvm::isa<CastOp, SubOp, MaterializeOp>(op) ? &op->getOpOperand(0)
                                                                                 : nullptr;
}

/// The operands on the way down to bytes, the last first.
std::optional<llvm::SmallVector<mlir::OpOperand*>> steps_to_bytes(mlir::Value value) {
  llvm::SmallVector<mlir::OpOperand*> steps;
  while (!is_byte(dtype_of(value))) {
    mlir::Operation* op = value.getDefiningOp();
    // Any other type would round or wrap.
    const bool is_wide = llvm::is_contained({i16, i32, i64, f32, f64}, dtype_of(value));
    mlir::OpOperand* data = op != nullptr && is_wide && steps.size() < max_steps ? data_of(op) : nullptr;
    if (data == nullptr) return std::nullopt;
    steps.push_back(data);
    value = data->get();
  }
  return steps;
}

/// Whether each element is a number of this type of bytes.
bool holds_bytes(mlir::Value value, DType dtype) {
  if (const auto splat = splat_of(value)) return splat->to(dtype).as<double>() == splat->as<double>();
  const auto steps = steps_to_bytes(value);
  return steps && !steps->empty() && dtype_of(steps->back()->get()) == dtype &&
         llvm::none_of(*steps, [](mlir::OpOperand* step) {
           return llvm::isa<SubOp, MulOp, ConcatOp, SelectOp>(step->getOwner());
         });
}

/// As `cast`, but a constant stays one.
Expr converted(Expr x, DType dtype) {
  const auto splat = splat_of(x);
  return splat ? x.builder().constant(dtype, x.shape(), splat->to(dtype)) : cast(x, dtype);
}

/// A parameter in another shape, along whose other extents it does not vary.
Expr stretched(Expr parameter, Extents shape) {
  const auto splat = splat_of(parameter);
  return splat ? parameter.builder().constant(parameter.dtype(), shape, *splat) : broadcast(parameter, shape);
}

/// The op of a step, on other data. `margin` stands in for each of its constants.
Expr again(mlir::OpOperand& step, Expr data, llvm::function_ref<Expr(Extents)> margin = nullptr) {
  Builder& b = data.builder();
  mlir::Operation* op = step.getOwner();
  Values operands(op->getOperands());
  for (mlir::Value& operand : llvm::drop_begin(operands, llvm::isa<SelectOp>(op) ? 1 : 0))
    if (margin && operand != step.get()) operand = margin(shape_of(operand));
  operands[step.getOperandNumber()] = data;
  mlir::Operation* copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(b.type(data.dtype(), shape_of(op->getResult(0))));
  return b(copy->getResult(0));
}

/// Takes a concat with constants, or a select of one.
bool pad(Affine& x, mlir::OpOperand& step, double margin) {
  mlir::Operation* op = step.getOwner();
  auto joined = llvm::dyn_cast<ConcatOp>(op);
  for (const mlir::Value part : op->getOperands().drop_front(joined ? 0 : 1))
    if (part != step.get() && splat_of(part).value_or(1).as<double>() != margin) return false;
  for (Expr* parameter : {&x.zero_point, &x.scale}) {
    if (!joined || !*parameter) continue;
    *parameter = same_along(*parameter, joined.getAxis());
    if (!*parameter) return false;
  }

  if (margin != 0) x.codes = cast(x.codes, i32);
  x.codes = again(step, x.codes, [&](Extents shape) {
    return margin != 0 ? x.codes.builder().constant(i32, shape, Affine::margin_code)
                       : stretched(converted(x.zero_point, x.codes.dtype()), shape);
  });
  for (Expr* parameter : {&x.zero_point, &x.scale})
    if (*parameter) *parameter = stretched(*parameter, x.codes.shape());
  return true;
}

bool take(Affine& x, mlir::OpOperand& step, const Invariants& invariants, double margin) {
  Builder& b = x.codes.builder();
  mlir::Operation* op = step.getOwner();
  const DType dtype = dtype_of(op->getResult(0));
  if (llvm::isa<CastOp>(op)) return !x.scale || (dtype == f64);
  if (llvm::isa<ConcatOp, SelectOp>(op)) return pad(x, step, margin);
  if (llvm::isa<SubOp>(op)) {
    if (x.scale || x.has_zero_point() || !holds_bytes(op->getOperand(1), x.codes.dtype())) return false;
    x.zero_point = converted(b(op->getOperand(1)), i32);
    return true;
  }
  if (llvm::isa<MulOp>(op)) {
    const Expr factor = b(op->getOperand(1 - step.getOperandNumber()));
    const auto splat = splat_of(factor);
    if (!is_float(dtype) || !is_byte(x.codes.dtype()) ||
        !(splat ? std::isfinite(splat->as<double>()) : invariants.contains(factor)))
      return false;
    x.scale = x.scale ? cast(x.scale, dtype) * factor : factor;
    return true;
  }
  x.codes = again(step, x.codes);
  for (Expr* parameter : {&x.zero_point, &x.scale})
    if (*parameter && !llvm::isa<MaterializeOp>(op))
      *parameter = splat_of(*parameter) ? stretched(*parameter, x.codes.shape()) : again(step, *parameter);
  return true;
}

}  // namespace

bool is_made_of_bytes(mlir::Value value) { return steps_to_bytes(value).has_value(); }

std::optional<Affine> Affine::of(Expr value, const Invariants& invariants, double margin) {
  const auto steps = steps_to_bytes(value);
  if (!steps) return std::nullopt;
  Builder& b = value.builder();
  const Expr codes = steps->empty() ? value : b(steps->back()->get());
  Affine x{codes, b.constant(i32, codes.shape(), 0)};
  for (mlir::OpOperand* step : llvm::reverse(*steps))
    if (!take(x, *step, invariants, margin)) return std::nullopt;
  return x;
}

Affine Affine::with_codes(DType dtype) const {
  if (codes.dtype() == dtype) return *this;
  const Expr flipped = decoding(apply<XorOp>(codes, codes.like(Scalar::from_bits(codes.dtype(), 0x80))));
  const int shift = dtype == u8 ? 128 : -128;
  const auto splat = splat_of(zero_point);
  return {decoding(codes.builder().value<BitcastOp>(dtype, codes.shape(), flipped)),
          splat ? zero_point.like(splat->as<int32_t>() + shift) : zero_point + shift, scale};
}

Expr without_repeats(Expr x, Extents kept) {
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    if (x.shape()[axis] > 1 && !llvm::is_contained(kept, axis) && !varies_along(x, axis))
      x = slice(x, axis, 0, 1);
  return x;
}

// Arithmetic on a broadcast is done before it, so what is made of parameters stays as small as they are.
Expr same_along(Expr parameter, Extents axes) {
  const Expr few = splat_of(parameter) ? parameter : without_repeats(parameter);
  if (!splat_of(few) && reduced_size(few.shape(), axes) > 1) return {};
  return stretched(few, reduced_shape(parameter.shape(), axes));
}

Expr decoding(Expr x) {
  x.getDefiningOp()->setAttr(decoding_marker, x.builder().getUnitAttr());
  return x;
}

}  // namespace weft::passes
