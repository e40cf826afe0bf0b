#include "folder.h"

#include "trace.h"

namespace weft::detail {

Folder::Folder() : trace_(std::make_shared<Trace>()) {}

std::optional<std::vector<Tensor>> Folder::operator()(const std::function<std::vector<Value>()>& build,
                                                      int64_t most) const {
  return trace_->fold(build, most);
}

}  // namespace weft::detail
