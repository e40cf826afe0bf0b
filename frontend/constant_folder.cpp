#include "constant_folder.h"

#include "trace.h"

namespace weft::detail {

ConstantFolder::ConstantFolder() : trace_(std::make_shared<Trace>()) {}

std::optional<std::vector<Tensor>> ConstantFolder::operator()(
    const std::function<std::vector<Value>()>& build, int64_t most) const {
  return trace_->fold(build, most);
}

Tensor ConstantFolder::value_of(const Variable& variable) {
  if (Trace* trace = Trace::current())
    trace->guard([variable, version = variable.version(), trains = variable.trainable()] {
      return variable.version() == version && variable.trainable() == trains;
    });
  return variable.storage().clone();
}

}  // namespace weft::detail
