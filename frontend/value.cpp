#include "weft/value.h"

#include "call.h"

namespace weft {

using detail::Call;

Value::Value(const Variable& variable, Location where) {
  const Call call("read", where);
  detail::tell_module_of(call, variable);
  *this = call.trace().wrap(call.trace().read(variable));
}

int64_t Value::shape(int64_t axis, Location where) const {
  return shape()[Scope("shape", where).axis(type_, axis)];
}

Value Operand::value() const {
  if (const auto* value = std::get_if<Value>(&source_)) return *value;
  if (const auto* variable = std::get_if<Variable>(&source_)) return {*variable, where_};
  const Call call("constant", where_);
  const auto* tensor = std::get_if<Tensor>(&source_);
  return call.trace().wrap(tensor != nullptr ? call.trace().constant(*tensor) : call.as(*this, type().dtype));
}

TensorType Operand::type() const {
  return std::visit(
      []<class T>(const T& source) -> TensorType {
        if constexpr (std::same_as<T, Scalar>)
          return {source.kind() == f64 ? f32 : source.kind() == boolean ? boolean : i64, {}};
        else
          return source.type();
      },
      source_);
}

void assign(const Variable& variable, const Operand& value) {
  const Call call("assign", value);
  detail::Bounded given = value.number() != nullptr
                              ? detail::Bounded{broadcast(call.as(value, variable.dtype()), variable.shape())}
                              : call.bounded(value);
  for (int64_t axis = 0; axis < given.rank() && given.is_bounded(); ++axis)
    given = compact(call, given, axis);
  ir::Expr next = given.value;
  if (ir::type_of(next) != variable.type())
    call.reject("'{}' is {}, but was given {}", variable.name(), to_string(variable.type()),
                to_string(value.type()));
  if (const ir::Expr holds = is_real(given, given.spans))
    next = select(broadcast(holds, next.shape()), next, call(variable));
  // A node of its own, so that a gradient for the variable counts no other use of the value.
  call.trace().assign(variable, call.builder().value<ir::ReshapeOp>(next.dtype(), next.shape(), next));
}

void check(const Operand& condition, std::string_view message) {
  const Call call("check", condition);
  if (condition.type().dtype != boolean) call.reject("expected bools, found {}", to_string(condition.type()));
  check_real(call.bounded(condition), message);
}

void ModuleScope::forbid_saving_unless_training(std::string_view reason) {
  const Scope scope("save", call());
  if (detail::Trace* trace = detail::Trace::current()) trace->forbid_saving_unless_training(reason);
}

Mode::Mode(bool is_on) : state_(std::make_shared<std::atomic<bool>>(is_on)) {}

bool Mode::get() const {
  const bool is_on = *state_;
  if (detail::Trace* trace = detail::Trace::current())
    trace->guard([state = state_, is_on] { return *state == is_on; });
  return is_on;
}

void Mode::set(bool is_on) const { *state_ = is_on; }

}  // namespace weft
