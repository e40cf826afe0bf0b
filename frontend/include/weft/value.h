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
