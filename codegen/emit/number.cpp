#include "emit/number.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>

#include <array>

#include "weft/ir/diagnostics.h"

namespace weft::codegen {
namespace {

namespace arith = mlir::arith;

unsigned bit_width(DType dtype) { return dtype == boolean ? 1 : 8 * size_of(dtype); }

mlir::TypedAttr attribute(mlir::MLIRContext* context, DType dtype, Scalar value) {
  const mlir::Type type = number_type(context, dtype, 0);
  const llvm::APInt bits(bit_width(dtype), value.bits(dtype));
  if (auto floats = llvm::dyn_cast<mlir::FloatType>(type))
    return mlir::FloatAttr::get(type, llvm::APFloat(floats.getFloatSemantics(), bits));
  return mlir::IntegerAttr::get(type, bits);
}

/// The terms as numbers of one type and one count of lanes.
template <class... Terms>
std::array<Number, sizeof...(Terms)> unify(const Terms&... terms) {
  Number model;
  for (const Number& number : {terms.number()...}) {
    if (!number) continue;
    if (model && (model.dtype() != number.dtype() ||
                  (model.lanes() && number.lanes() && model.lanes() != number.lanes())))
      ir::internal_error("a kernel mixes numbers of different types");
    if (!model || number.lanes() > 0) model = number;
  }
  return {terms.as(model).splat(model.lanes())...};
}

template <class Op>
Number unary(Number x) {
  return x.with(Op::create(x.builder(), x.value()));
}

template <class Op>
Number binary(const Term& a, const Term& b) {
  const auto [x, y] = unify(a, b);
  return x.with(Op::create(x.builder(), x.value(), y.value()));
}

template <class FloatOp, class SignedOp, class UnsignedOp = SignedOp>
Number arithmetic(const Term& a, const Term& b) {
  const DType dtype = (a.number() ? a : b).number().dtype();
  if (is_float(dtype)) return binary<FloatOp>(a, b);
  return is_signed(dtype) ? binary<SignedOp>(a, b) : binary<UnsignedOp>(a, b);
}

Number compare(const Term& a, const Term& b, arith::CmpFPredicate floats,
               arith::CmpIPredicate signed_integers, arith::CmpIPredicate unsigned_integers) {
  const auto [x, y] = unify(a, b);
  auto& builder = x.builder();
  if (is_float(x.dtype()))
    return {builder, arith::CmpFOp::create(builder, floats, x.value(), y.value()), boolean};
  const auto predicate = is_signed(x.dtype()) ? signed_integers : unsigned_integers;
  return {builder, arith::CmpIOp::create(builder, predicate, x.value(), y.value()), boolean};
}

template <class Op>
Number cast_with(Number x, DType dtype) {
  return {x.builder(),
          Op::create(x.builder(), number_type(x.builder().getContext(), dtype, x.lanes()), x.value()), dtype};
}

mlir::OpFoldResult as_index(Number x) {
  return arith::IndexCastOp::create(x.builder(), x.builder().getIndexType(), x.value()).getResult();
}

using F = arith::CmpFPredicate;
using I = arith::CmpIPredicate;

}  // namespace

mlir::Type number_type(mlir::MLIRContext* context, DType dtype, int lanes) {
  const mlir::Type scalar =
      is_float(dtype) ? ir::element_type(context, dtype) : mlir::IntegerType::get(context, bit_width(dtype));
  return lanes > 0 ? mlir::VectorType::get({lanes}, scalar) : scalar;
}

Number Number::constant(mlir::ImplicitLocOpBuilder& builder, DType dtype, Scalar value) {
  return {builder, arith::ConstantOp::create(builder, attribute(builder.getContext(), dtype, value)), dtype};
}

Number Number::constants(mlir::ImplicitLocOpBuilder& builder, DType dtype, llvm::ArrayRef<Scalar> values) {
  llvm::SmallVector<mlir::Attribute> elements;
  for (Scalar value : values) elements.push_back(attribute(builder.getContext(), dtype, value));
  const auto type =
      llvm::cast<mlir::ShapedType>(number_type(builder.getContext(), dtype, std::ssize(values)));
  return {builder, arith::ConstantOp::create(builder, mlir::DenseElementsAttr::get(type, elements)), dtype};
}

int Number::lanes() const {
  const auto vector = llvm::dyn_cast<mlir::VectorType>(value_.getType());
  return vector ? vector.getNumElements() : 0;
}

Number Number::splat(int count) const {
  if (count == 0 || lanes() > 0) return *this;
  const auto type = llvm::cast<mlir::VectorType>(number_type(builder().getContext(), dtype_, count));
  if (auto scalar = value_.getDefiningOp<arith::ConstantOp>())
    return with(arith::ConstantOp::create(builder(), mlir::DenseElementsAttr::get(type, scalar.getValue())));
  return with(mlir::vector::BroadcastOp::create(builder(), type, value_));
}

Number Number::lane(int position) const {
  return lanes() > 0 ? with(mlir::vector::ExtractOp::create(builder(), value_, int64_t{position})) : *this;
}

Number Number::lane(Number position) const {
  return lanes() > 0 ? with(mlir::vector::ExtractOp::create(builder(), value_, as_index(position))) : *this;
}

Number Number::with_lane(Number position, Number scalar) const {
  if (lanes() == 0) return scalar;
  return with(mlir::vector::InsertOp::create(builder(), scalar.value(), value_, as_index(position)));
}

Number operator-(Number x) { return is_float(x.dtype()) ? unary<arith::NegFOp>(x) : 0 - x; }
Number operator~(Number x) { return x ^ -1; }
Number operator+(const Term& a, const Term& b) { return arithmetic<arith::AddFOp, arith::AddIOp>(a, b); }
Number operator-(const Term& a, const Term& b) { return arithmetic<arith::SubFOp, arith::SubIOp>(a, b); }
Number operator*(const Term& a, const Term& b) { return arithmetic<arith::MulFOp, arith::MulIOp>(a, b); }
Number operator/(const Term& a, const Term& b) {
  return arithmetic<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(a, b);
}
Number operator%(const Term& a, const Term& b) {
  return arithmetic<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(a, b);
}
Number operator&(const Term& a, const Term& b) { return binary<arith::AndIOp>(a, b); }
Number operator|(const Term& a, const Term& b) { return binary<arith::OrIOp>(a, b); }
Number operator^(const Term& a, const Term& b) { return binary<arith::XOrIOp>(a, b); }
Number operator<<(const Term& a, const Term& b) { return binary<arith::ShLIOp>(a, b); }
Number operator>>(const Term& a, const Term& b) {
  return arithmetic<arith::ShRUIOp, arith::ShRSIOp, arith::ShRUIOp>(a, b);
}

Number equal(const Term& a, const Term& b) { return compare(a, b, F::OEQ, I::eq, I::eq); }
Number unequal(const Term& a, const Term& b) { return compare(a, b, F::UNE, I::ne, I::ne); }
Number operator<(const Term& a, const Term& b) { return compare(a, b, F::OLT, I::slt, I::ult); }
Number operator<=(const Term& a, const Term& b) { return compare(a, b, F::OLE, I::sle, I::ule); }

Number select(Number condition, const Term& if_true, const Term& if_false) {
  const auto [x, y] = unify(if_true, if_false);
  const int lanes = std::max(condition.lanes(), x.lanes());
  return x.with(arith::SelectOp::create(x.builder(), condition.value(), x.splat(lanes).value(),
                                        y.splat(lanes).value()));
}

Number fma(const Term& a, const Term& b, const Term& c) {
  const auto [x, y, z] = unify(a, b, c);
  if (!is_float(x.dtype())) return x * y + z;
  return x.with(mlir::math::FmaOp::create(x.builder(), x.value(), y.value(), z.value()));
}

Number multiply_add(const Term& a, const Term& b, const Term& c) {
  const Number sum = fma(a, b, c);
  if (is_float(sum.dtype()))
    sum.value().getDefiningOp()->setAttr(may_round_marker, sum.builder().getUnitAttr());
  return sum;
}

Number multiply_high(const Term& a, const Term& b) {
  const auto [x, y] = unify(a, b);
  return x.with(arith::MulUIExtendedOp::create(x.builder(), x.value(), y.value()).getHigh());
}

Number abs(Number x) {
  if (is_float(x.dtype())) return unary<mlir::math::AbsFOp>(x);
  return is_signed(x.dtype()) ? select(x < 0, -x, x) : x;
}

Number copysign(const Term& magnitude, const Term& sign) {
  return binary<mlir::math::CopySignOp>(magnitude, sign);
}
Number sqrt(Number x) { return unary<mlir::math::SqrtOp>(x); }
Number floor(Number x) { return unary<mlir::math::FloorOp>(x); }
Number ceil(Number x) { return unary<mlir::math::CeilOp>(x); }
Number trunc(Number x) { return unary<mlir::math::TruncOp>(x); }
Number round_even(Number x) { return unary<mlir::math::RoundEvenOp>(x); }

Number convert(Number x, DType dtype) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  if (dtype == boolean) return unequal(x, 0);
  const bool widens = bit_width(dtype) > bit_width(from);
  if (is_float(from) && is_float(dtype))
    return widens ? cast_with<arith::ExtFOp>(x, dtype) : cast_with<arith::TruncFOp>(x, dtype);
  if (is_float(from))
    return is_signed(dtype) ? cast_with<arith::FPToSIOp>(x, dtype) : cast_with<arith::FPToUIOp>(x, dtype);
  if (is_float(dtype))
    return is_signed(from) ? cast_with<arith::SIToFPOp>(x, dtype) : cast_with<arith::UIToFPOp>(x, dtype);
  if (widens)
    return is_signed(from) ? cast_with<arith::ExtSIOp>(x, dtype) : cast_with<arith::ExtUIOp>(x, dtype);
  return bit_width(dtype) < bit_width(from) ? cast_with<arith::TruncIOp>(x, dtype) : bitcast(x, dtype);
}

Number bitcast(Number x, DType dtype) {
  if (number_type(x.builder().getContext(), dtype, x.lanes()) == x.value().getType())
    return {x.builder(), x.value(), dtype};
  return cast_with<arith::BitcastOp>(x, dtype);
}

Number shuffle(Number a, Number b, llvm::ArrayRef<int64_t> picks) {
  return a.with(mlir::vector::ShuffleOp::create(a.builder(), a.value(), b.value(), picks));
}

Number take_lanes(Number x, int first, int count) {
  if (first == 0 && count == x.lanes()) return x;
  llvm::SmallVector<int64_t> picks;
  for (int lane = first; lane < first + count; ++lane) picks.push_back(lane < x.lanes() ? lane : -1);
  return codegen::shuffle(x, x, picks);
}

Number pack_lanes(llvm::ArrayRef<Number> scalars) {
  const Number& first = scalars.front();
  const auto values = llvm::map_to_vector(scalars, [](const Number& scalar) { return scalar.value(); });
  const mlir::Type type = number_type(first.builder().getContext(), first.dtype(), std::ssize(scalars));
  return first.with(mlir::vector::FromElementsOp::create(first.builder(), type, values));
}

Number any(Number condition) {
  if (condition.lanes() == 0) return condition;
  return condition.with(mlir::vector::ReductionOp::create(
      condition.builder(), mlir::vector::CombiningKind::OR, condition.value()));
}

}  // namespace weft::codegen
