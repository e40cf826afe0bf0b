#include "weft/variable.h"

#include <cstring>
#include <utility>

#include "base/variable_state.h"
#include "weft/runtime/fail.h"

namespace weft {

Variable::Variable(std::shared_ptr<VariableState> state) : state_(std::move(state)) {}

Variable::Variable(std::string name, const Tensor& initial, VariableOptions options)
    : Variable(adopt(std::move(name), initial.is_on_host() ? initial.clone() : initial, options)) {}

Variable Variable::adopt(std::string name, Tensor storage, VariableOptions options) {
  if (options.sparse && (storage.rank() == 0 || storage.size() == 0))
    fail("the variable '{}' is {}, but a sparse one needs rows of elements", name, to_string(storage.type()));
  return Variable(std::make_shared<VariableState>(std::move(name), storage.to("cpu"), options));
}

const std::string& Variable::name() const { return state_->name; }
void Variable::rename(std::string name) const { state_->name = std::move(name); }

const TensorType& Variable::type() const { return state_->storage.type(); }

bool Variable::trainable() const { return state_->options.trainable; }
void Variable::set_trainable(bool trainable) const { state_->options.trainable = trainable; }
bool Variable::writable() const { return state_->options.writable; }
bool Variable::sparse() const { return state_->options.sparse; }

Tensor Variable::value() const {
  expect_outside_jit("value() of the variable", *this, "use the variable itself as an operand");
  return storage().clone();
}

void Variable::set(const Tensor& value) const {
  expect_outside_jit("set() of the variable", *this,
                     "write assign(variable, value), or set it between the calls");
  if (value.type() != type())
    fail("cannot set variable '{}': expected {}, found {}", name(), to_string(type()),
         to_string(value.type()));
  std::memmove(state_->storage.raw(), value.to("cpu").raw(), value.bytes());
  touch();
}

uint64_t Variable::version() const { return state_->version.load(std::memory_order_acquire); }

const Tensor& Variable::storage() const {
  if (state_->ahead.load(std::memory_order_acquire) != nullptr) gpu::Replica::fetch(*state_);
  return state_->storage;
}

void Variable::touch() const {
  state_->ahead.store(nullptr, std::memory_order_release);
  state_->version.fetch_add(1, std::memory_order_release);
}

}  // namespace weft
