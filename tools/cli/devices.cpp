#include <fmt/core.h>

#include "commands.h"
#include "weft/codegen/target.h"

namespace weft::cli {

void devices_command() {
  const codegen::Target host = codegen::Target::from({});
  fmt::print("cpu  {}, {}-bit vectors\n", host.level, 8 * host.vector_bytes);
}

}  // namespace weft::cli
