#pragma once

#include <cstdint>
#include <initializer_list>
#include <source_location>

#ifndef __cpp_lib_source_location
#error "weft needs std::source_location: use C++20 with g++ 12 or a recent clang"
#endif

#include <variant>
#include <vector>

#include "weft/tensor.h"
#include "weft/variable.h"

namespace weft {

/// A place in the user's source. Leave such parameters to their default.
using Location = std::source_location;

namespace detail {
class Trace;
}
class ValueSubscript;

/// A node of the graph that is being built. It has a type and a shape, but no data.
class Value {
 public:
  /// A placeholder, which must be assigned before it is used.
  Value() = default;
  /// What the variable holds at this point of the graph.
  Value(const Variable& variable, Location where = Location::current());

  /// The element type and the shape together.
  const TensorType& type() const { return type_; }
  /// The type of the elements.
  DType dtype() const { return type_.dtype; }
  /// The extent of each axis, outermost first. Of a bounded axis that is its bound, and `length` gives its
  /// size.
  const Shape& shape() const { return type_.shape; }
  /// The extent of one axis.
  int64_t shape(int64_t axis, Location where = Location::current()) const;
  /// The number of axes.
  int64_t rank() const { return static_cast<int64_t>(type_.shape.size()); }
  /// The number of elements.
  int64_t size() const { return type_.size(); }

  /// A part, as PyTorch's brackets choose it. Several subscripts go in braces. Integers of the graph may be
  /// negative, and fail the run if they are out of range. Bools are a mask, and give a bounded axis.
  ///
  ///     Value last = x[-1], even_columns = x[{ellipsis, Slice{.step = 2}}], chosen = x[{arange(8), labels}];
  ///
  /// The result is const because assigning to it would not change this value.
  const Value operator[](const ValueSubscript& subscript) const;
  const Value operator[](std::initializer_list<ValueSubscript> subscripts) const;

  /// Only turns `if (value)` into a compile error that says what to write instead.
  template <std::same_as<bool> T>
  explicit operator T() const {
    static_assert(!std::same_as<T, bool>,
                  "a weft::Value has no data while the graph is built, so it cannot be a C++ condition: "
                  "use where(), cond() or while_loop()");
    return false;
  }

 private:
  friend detail::Trace;
  void* node_ = nullptr;
  uint64_t graph_ = 0, body_ = 0;
  TensorType type_;
};

/// An argument of an op: a value, a variable, a tensor (which becomes a constant) or a C++ number. It notes
/// the line that it was made on, which is how errors, dumps and profiles point at the caller.
class Operand {
 public:
  /// Implicit from each of those kinds, so that an op's caller never names this class.
  Operand(Value value, Location where = Location::current()) : source_(std::move(value)), where_(where) {}
  Operand(Variable variable, Location where = Location::current())
      : source_(std::move(variable)), where_(where) {}
  Operand(Tensor tensor, Location where = Location::current()) : source_(std::move(tensor)), where_(where) {}
  Operand(Scalar number, Location where = Location::current()) : source_(number), where_(where) {}
  template <Element T>
  Operand(T number, Location where = Location::current()) : source_(Scalar(number)), where_(where) {}

  /// The operand in the current graph. A number on its own is a bool, an i64 or an f32.
  Value value() const;
  /// The C++ number, if it is one.
  const Scalar* number() const { return std::get_if<Scalar>(&source_); }
  /// The variable, if it is one.
  const Variable* variable() const { return std::get_if<Variable>(&source_); }
  /// Whether it is a value or a variable, not data that becomes a constant.
  bool is_traced() const { return source_.index() < 2; }
  /// The type of `value()`.
  TensorType type() const;
  /// Where it was made.
  Location location() const { return where_; }

 private:
  std::variant<Value, Variable, Tensor, Scalar> source_;
  Location where_;
};

/// What stands in the brackets of a `Value`: a `Subscript`, or an array of integers or bools.
class ValueSubscript {
 public:
  /// Implicit from each of those kinds, so that a caller never names this class.
  template <std::convertible_to<Subscript> T>
  ValueSubscript(T basic, Location where = Location::current()) : kind_(Subscript(basic)), where_(where) {}
  template <class T>
    requires std::same_as<T, Value> || std::same_as<T, Variable> || std::same_as<T, Tensor>
  ValueSubscript(T array, Location where = Location::current())
      : kind_(Operand(std::move(array), where)), where_(where) {}

  /// The `Subscript`, if it is one.
  const Subscript* basic() const { return std::get_if<Subscript>(&kind_); }
  /// The array, if it is one.
  const Operand* array() const { return std::get_if<Operand>(&kind_); }
  /// Where it was made.
  Location location() const { return where_; }

 private:
  std::variant<Subscript, Operand> kind_;
  Location where_;
};

/// Several operands: a list in braces, or a vector of values or variables.
class Operands : public std::vector<Operand> {
 public:
  /// Implicit from each of those forms.
  Operands(std::initializer_list<Operand> operands, Location where = Location::current())
      : vector(operands), where_(where) {}
  template <std::convertible_to<Operand> T>
  Operands(const std::vector<T>& operands, Location where = Location::current()) : where_(where) {
    for (const T& operand : operands) emplace_back(operand);
  }
  /// Where the list was made.
  Location location() const { return where_; }

 private:
  Location where_;
};

/// Gives a variable a new value, of its own type and shape. Later reads in the graph see it, and the variable
/// itself changes when a run ends without an error. Where the value has padding, the variable stays as it is.
void assign(const Variable& variable, const Operand& value);

/// Makes a run throw `message`, and change no variable, unless every element of `condition` is true.
void check(const Operand& condition, std::string_view message);

}  // namespace weft
