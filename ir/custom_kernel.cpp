#include "weft/ir/custom_kernel.h"

#include <llvm/ADT/StringExtras.h>

namespace weft::ir {

Implementation Implementation::of(mlir::DictionaryAttr attribute) {
  const auto number = [&](llvm::StringRef name, int64_t otherwise) {
    const auto found = attribute.getAs<mlir::IntegerAttr>(name);
    return found ? found.getValue().trySExtValue().value_or(-1) : otherwise;
  };
  const auto text = [&](llvm::StringRef name) {
    const auto found = attribute.getAs<mlir::StringAttr>(name);
    return found ? found.str() : "";
  };
  return {number("tasks", 1), number("scratch_bytes", 0), number("threads", 1), text("source"),
          text("helpers")};
}

mlir::DictionaryAttr Implementation::attribute(Builder& b) const {
  if (source.empty())
    return b.getDictionaryAttr({b.integer("tasks", tasks), b.integer("scratch_bytes", scratch_bytes)});
  return b.getDictionaryAttr({b.integer("tasks", tasks),
                              b.integer("threads", threads),
                              {"source", b.getStringAttr(source)},
                              {"helpers", b.getStringAttr(helpers)}});
}

std::string Implementation::fault() const {
  constexpr int64_t most_threads = 1024, most_scratch = 1 << 30;
  if (tasks < 1 || tasks > INT32_MAX)
    return fmt::format("it has {} {}, but needs from 1 to {}", tasks, source.empty() ? "tasks" : "blocks",
                       INT32_MAX);
  if (threads < 1 || threads > most_threads)
    return fmt::format("a block has {} threads, but needs from 1 to {}", threads, most_threads);
  if (scratch_bytes < 0 || scratch_bytes > most_scratch)
    return fmt::format("it asks for {} bytes of scratch, but can have from 0 to {}", scratch_bytes,
                       most_scratch);
  return "";
}

bool is_kernel_name(llvm::StringRef name) {
  return !name.empty() &&
         llvm::all_of(name, [](char letter) { return llvm::isAlnum(letter) || letter == '_'; });
}

}  // namespace weft::ir
