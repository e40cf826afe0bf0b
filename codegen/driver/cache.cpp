// An entry of the cache is an artifact that holds only code.

#include "driver/cache.h"

#include <llvm/Config/llvm-config.h>

#include "build_id.h"
#include "weft/runtime/cache.h"
#include "weft/runtime/fail.h"

namespace weft::codegen {

artifact::Code cached_code(std::string_view kernels, const Target& target,
                           llvm::function_ref<artifact::Code()> generate) {
  const CacheEntry entry(fmt::format("{} {} {} {} {} {}\n{}", build_id, LLVM_VERSION_STRING, target.triple,
                                     target.level, target.tuning, target.vector_bytes, kernels));
  artifact::Code code;
  const auto read = [&](std::string_view bytes) {
    const Executable kept = Executable::from_memory(std::as_bytes(std::span(bytes)));
    if (artifact::contents(kept).code.size() != 1) fail("an entry holds something other than code");
    code = artifact::contents(kept).code[0];
  };
  if (entry.load(read)) return code;
  code = generate();
  entry.store([&] { return artifact::serialize({.artifact = {.code = {code}}}); });
  return code;
}

}  // namespace weft::codegen
