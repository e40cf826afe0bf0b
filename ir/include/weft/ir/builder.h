#pragma once

// Writes weft ops as formulas: `g * y * (1 - y)`. Nothing here checks its arguments or folds; the front end
// checks what users wrote, and the verifier what passes made.

#include <mlir/IR/IRMapping.h>

#include "weft/ir/ops.h"

namespace weft::ir {

class Builder;

/// A value, with the builder that ops on it are added to.
class Expr : public mlir::Value {
 public:
  Expr() = default;
  Expr(Builder& builder, mlir::Value value) : Value(value), builder_(&builder) {}

  Builder& builder() const { return *builder_; }
  DType dtype() const { return dtype_of(*this); }
  Extents shape() const { return shape_of(*this); }
  int64_t rank() const { return std::ssize(shape()); }
  /// A constant of this type and shape.
  Expr like(Scalar value) const;

 private:
  Builder* builder_ = nullptr;
};

using Values = llvm::SmallVector<mlir::Value>;
using Attributes = llvm::ArrayRef<mlir::NamedAttribute>;

class Builder : public mlir::ImplicitLocOpBuilder {
 public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  /// Adds ops in front of `op`, with its location.
  explicit Builder(mlir::Operation* op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Expr operator()(mlir::Value value) { return {*this, value}; }
  mlir::RankedTensorType type(DType dtype, Extents shape) { return tensor_type(getContext(), dtype, shape); }

  mlir::NamedAttribute integer(llvm::StringRef name, int64_t value) {
    return {name, getI64IntegerAttr(value)};
  }
  mlir::NamedAttribute integers(llvm::StringRef name, Extents values) {
    return {name, getDenseI64ArrayAttr(values)};
  }
  template <class Enum>
  mlir::NamedAttribute choice(llvm::StringRef name, Enum value) {
    return {name, getI32IntegerAttr(static_cast<int32_t>(value))};
  }

  /// Adds any op. Its regions start without a block.
  template <class Op>
  Op add(mlir::TypeRange types, mlir::ValueRange operands, Attributes attributes = {}) {
    constexpr unsigned regions = std::same_as<Op, CondOp> ? 2 : Has<Op, mlir::OpTrait::OneRegion> ? 1 : 0;
    return Op(add(mlir::TypeID::get<Op>(), types, operands, attributes, regions));
  }
  /// Adds an op with one result.
  template <class Op>
  Expr value(DType dtype, Extents shape, mlir::ValueRange operands, Attributes attributes = {}) {
    return {*this, add<Op>(type(dtype, shape), operands, attributes)->getResult(0)};
  }

  Expr constant(DType dtype, Extents shape, Scalar value);
  Expr zeros_like(mlir::Value model) { return constant(dtype_of(model), shape_of(model), 0); }
  /// Each element's position along `axis`.
  Expr iota(Extents shape, int64_t axis);
  Expr read(VariableOp variable);
  AssignOp assign(VariableOp variable, mlir::Value value);
  void check(mlir::Value condition, std::string_view message);

  /// Gives `region` a block with these arguments, which `fill` fills and whose results it returns.
  void fill(mlir::Region& region, mlir::TypeRange arguments,
            llvm::function_ref<Values(mlir::ValueRange)> fill);
  /// Adds a copy of a body's ops with `arguments` for its own, and returns what it yields.
  Values copy_body(mlir::Region& body, mlir::ValueRange arguments, mlir::IRMapping& mapping);

 private:
  mlir::Operation* add(mlir::TypeID op, mlir::TypeRange types, mlir::ValueRange operands,
                       Attributes attributes, unsigned regions);
};

/// Adds an op whose operands and result have one type.
template <class Op, class... Others>
Expr apply(Expr first, Others... others) {
  const mlir::Value operands[] = {first, others...};
  return first.builder().value<Op>(first.dtype(), first.shape(), llvm::ArrayRef(operands));
}

inline Expr operator-(Expr x) { return apply<NegOp>(x); }
inline Expr operator+(Expr a, Expr b) { return apply<AddOp>(a, b); }
inline Expr operator-(Expr a, Expr b) { return apply<SubOp>(a, b); }
inline Expr operator*(Expr a, Expr b) { return apply<MulOp>(a, b); }
inline Expr operator/(Expr a, Expr b) { return apply<DivOp>(a, b); }
inline Expr operator&(Expr a, Expr b) { return apply<AndOp>(a, b); }
inline Expr operator|(Expr a, Expr b) { return apply<OrOp>(a, b); }
inline Expr operator+(Expr a, Scalar b) { return a + a.like(b); }
inline Expr operator-(Expr a, Scalar b) { return a - a.like(b); }
inline Expr operator*(Expr a, Scalar b) { return a * a.like(b); }
inline Expr operator/(Expr a, Scalar b) { return a / a.like(b); }
inline Expr operator-(Scalar a, Expr b) { return b.like(a) - b; }
inline Expr operator/(Scalar a, Expr b) { return b.like(a) / b; }

Expr compare(Comparison comparison, Expr a, Expr b);
inline Expr equal(Expr a, Expr b) { return compare(Comparison::eq, a, b); }
inline Expr less(Expr a, Expr b) { return compare(Comparison::lt, a, b); }
inline Expr less_equal(Expr a, Expr b) { return compare(Comparison::le, a, b); }
inline Expr is_nan(Expr x) { return compare(Comparison::ne, x, x); }
Expr select(Expr condition, Expr if_true, Expr if_false);
/// `x` where the condition holds, and 0 elsewhere.
inline Expr keep(Expr condition, Expr x) { return select(condition, x, x.like(0)); }
/// `x` itself if it has that type.
Expr cast(Expr x, DType dtype);
/// `x` in the type that it is computed in.
inline Expr widen(Expr x) { return cast(x, compute_type(x.dtype())); }

/// `x` itself if it has that shape.
Expr broadcast(Expr x, Extents shape);
Expr reshape(Expr x, Extents shape);
Expr transpose(Expr x, Extents permutation);
/// Takes one axis out, and puts it back in at position `to`.
Expr move_axis(Expr x, int64_t from, int64_t to);
/// Swaps the last two axes.
Expr transpose(Expr x);
Expr slice(Expr x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
Expr flip(Expr x, int64_t axis);
Expr concat(llvm::ArrayRef<Expr> parts, int64_t axis);
Expr pad(Expr x, int64_t axis, int64_t before, int64_t after, Scalar value = 0);
/// Moves the elements one position up the axis, or down if `distance` is -1, and fills the gap with `value`.
Expr shift(Expr x, int64_t axis, int distance, Scalar value);
/// `extent` positions of which position `i` is position `i - before` of `x`, or 0 where there is none.
Expr reframe(Expr x, int64_t axis, int64_t before, int64_t extent);
/// Puts `step - 1` zeros between neighbours.
Expr dilate(Expr x, int64_t axis, int64_t step);
/// `count` windows of `size` along one axis, which becomes those two.
Expr window(Expr x, int64_t axis, int64_t count, int64_t size, int64_t stride, int64_t dilation);
Expr gather(Expr x, Expr indices, int64_t axis);
Expr scatter(Expr x, Expr indices, Expr updates, int64_t axis, bool add);
Expr dynamic_slice(Expr x, Expr start, int64_t axis, int64_t count);
Expr dynamic_update(Expr x, Expr start, Expr updates, int64_t axis);

/// `x` in memory, in this shape.
inline Expr materialize(Expr x) { return apply<MaterializeOp>(x); }

Expr reduce(Reduction kind, Expr x, Extents axes);
/// A reduction, broadcast back to the shape of `x`.
inline Expr spread(Reduction kind, Expr x, Extents axes) {
  return broadcast(reduce(kind, x, axes), x.shape());
}
/// The factors may be narrower than the sums.
Expr matmul(Expr a, Expr b, DType sums);
inline Expr matmul(Expr a, Expr b) { return matmul(a, b, a.dtype()); }
Expr recurrence(Expr factors, Expr terms, int64_t axis);
Expr cumulative_product(Expr x, int64_t axis);

}  // namespace weft::ir
