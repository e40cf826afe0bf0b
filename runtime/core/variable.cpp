#include "weft/variable.h"

#include <atomic>
#include <cstring>
#include <utility>

#include "weft/runtime/fail.h"

namespace weft {

struct Variable::State {
  State(std::string name, Tensor storage, VariableOptions options)
      : name(std::move(name)), storage(std::move(storage)), options(options) {}

  std::string name;
  const Tensor storage;
  VariableOptions options;
  std::atomic<uint64_t> version = 0;
};

Variable::Variable(std::shared_ptr<State> state) : state_(std::move(state)) {}

Variable::Variable(std::string name, const Tensor& initial, VariableOptions options)
    : Variable(adopt(std::move(name), initial.clone(), options)) {}

Variable Variable::adopt(std::string name, Tensor storage, VariableOptions options) {
  return Variable(std::make_shared<State>(std::move(name), std::move(storage), options));
}

const std::string& Variable::name() const { return state_->name; }
void Variable::rename(std::string name) const { state_->name = std::move(name); }

const TensorType& Variable::type() const { return state_->storage.type(); }

bool Variable::trainable() const { return state_->options.trainable; }
void Variable::set_trainable(bool trainable) const { state_->options.trainable = trainable; }
bool Variable::writable() const { return state_->options.writable; }

Tensor Variable::value() const { return storage().clone(); }

void Variable::set(const Tensor& value) const {
  if (value.type() != type())
    fail("cannot set variable '{}': expected {}, found {}", name(), to_string(type()),
         to_string(value.type()));
  std::memmove(storage().raw(), value.raw(), value.bytes());
  touch();
}

uint64_t Variable::version() const { return state_->version.load(std::memory_order_acquire); }
const Tensor& Variable::storage() const { return state_->storage; }
void Variable::touch() const { state_->version.fetch_add(1, std::memory_order_release); }

}  // namespace weft
