#pragma once

// Arithmetic in a kernel, written as C++: `fma(x, y, 1) / sqrt(z)` adds those ops to the kernel.

#include <mlir/IR/Builders.h>

#include "weft/ir/types.h"

namespace weft::codegen {

/// A run-time scalar or vector. Its type is never a narrow float: those exist only in memory.
class Number {
 public:
  Number() = default;
  Number(mlir::ImplicitLocOpBuilder& builder, mlir::Value value, DType dtype)
      : builder_(&builder), value_(value), dtype_(dtype) {}
  /// A scalar constant.
  static Number constant(mlir::ImplicitLocOpBuilder& builder, DType dtype, Scalar value);
  /// A vector constant.
  static Number constants(mlir::ImplicitLocOpBuilder& builder, DType dtype, llvm::ArrayRef<Scalar> values);

  explicit operator bool() const { return static_cast<bool>(value_); }
  mlir::ImplicitLocOpBuilder& builder() const { return *builder_; }
  mlir::Value value() const { return value_; }
  DType dtype() const { return dtype_; }
  /// 0 for a scalar.
  int lanes() const;

  /// A scalar constant of this type. Like every scalar, it is repeated when it meets a vector.
  Number like(Scalar value) const { return constant(builder(), dtype_, value); }
  /// Another value of this type.
  Number with(mlir::Value value) const { return {builder(), value, dtype_}; }
  /// A scalar repeated in every lane; a vector as it is.
  Number splat(int count) const;
  /// One lane of a vector; a scalar as it is.
  Number lane(int position) const;
  /// The lane at a run-time position, which is a 64-bit scalar and in range.
  Number lane(Number position) const;
  /// A copy with `scalar` in that lane.
  Number with_lane(Number position, Number scalar) const;

 private:
  mlir::ImplicitLocOpBuilder* builder_ = nullptr;
  mlir::Value value_;
  DType dtype_ = f32;
};

using Numbers = llvm::SmallVector<Number, 4>;

/// The MLIR type of a number; `lanes` is 0 for a scalar.
mlir::Type number_type(mlir::MLIRContext* context, DType dtype, int lanes);

/// A number, or a C++ constant that takes the type of the number beside it.
class Term {
 public:
  Term(Number number) : number_(number) {}
  template <Element T>
  Term(T constant) : constant_(constant) {}

  const Number& number() const { return number_; }
  Number as(const Number& model) const { return number_ ? number_ : model.like(constant_); }

 private:
  Number number_;
  Scalar constant_;
};

// These are the machine's operations. Each rounds once and none is contracted, so a formula gives the same
// bits wherever it is emitted. Integer division by zero and shifts past the width are the caller's to avoid.
Number operator-(Number x);
Number operator~(Number x);
Number operator+(const Term& a, const Term& b);
Number operator-(const Term& a, const Term& b);
Number operator*(const Term& a, const Term& b);
Number operator/(const Term& a, const Term& b);
Number operator%(const Term& a, const Term& b);  ///< of floats only where there is a library
Number operator&(const Term& a, const Term& b);
Number operator|(const Term& a, const Term& b);
Number operator^(const Term& a, const Term& b);
Number operator<<(const Term& a, const Term& b);
Number operator>>(const Term& a, const Term& b);

// With a NaN, only != is true.
Number equal(const Term& a, const Term& b);
Number unequal(const Term& a, const Term& b);
Number operator<(const Term& a, const Term& b);
Number operator<=(const Term& a, const Term& b);
inline Number operator>(const Term& a, const Term& b) { return b < a; }
inline Number operator>=(const Term& a, const Term& b) { return b <= a; }
inline Number is_nan(Number x) { return unequal(x, x); }

/// At least one of the two choices is a number.
Number select(Number condition, const Term& if_true, const Term& if_false);
/// `a < b ? a : b`, one instruction. It is `b` if either is NaN.
inline Number lesser(const Term& a, const Term& b) { return select(a < b, a, b); }
/// `a > b ? a : b`, one instruction. It is `b` if either is NaN.
inline Number greater(const Term& a, const Term& b) { return select(a > b, a, b); }
/// Keeps a NaN.
inline Number clamp(Number x, const Term& low, const Term& high) { return lesser(high, greater(low, x)); }

/// `a * b + c`, rounded once.
Number fma(const Term& a, const Term& b, const Term& c);
/// The same for a term of a sum, whose product may be rounded too where the machine has no `fma`.
Number multiply_add(const Term& a, const Term& b, const Term& c);
/// The attribute that tells its op from that of `fma`.
inline constexpr llvm::StringLiteral may_round_marker = "may_round";
/// The upper half of the full product of unsigned integers.
Number multiply_high(const Term& a, const Term& b);
Number abs(Number x);
Number copysign(const Term& magnitude, const Term& sign);
Number sqrt(Number x);
Number floor(Number x);
Number ceil(Number x);
Number trunc(Number x);
Number round_even(Number x);

/// The machine's conversion: a float must fit the integer type, and a bool target means "not zero".
Number convert(Number x, DType dtype);
Number bitcast(Number x, DType dtype);

/// Lanes picked from `a` followed by `b`; -1 leaves a lane unspecified.
Number shuffle(Number a, Number b, llvm::ArrayRef<int64_t> picks);
/// `count` lanes of `x` from `first` on. Those past its end are unspecified.
Number take_lanes(Number x, int first, int count);
/// A vector of scalars.
Number pack_lanes(llvm::ArrayRef<Number> scalars);
/// Whether any lane of a bool is true, as a scalar.
Number any(Number condition);

}  // namespace weft::codegen
