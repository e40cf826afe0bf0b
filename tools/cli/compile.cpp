#include "weft/compile.h"

#include "model.h"

namespace weft::cli {

void compile_command(const ModelOptions& source, const std::filesystem::path& output) {
  const Model model(source);
  model.protect_from(output);
  compile(model.graph("compile"), source.compile).save(output);
}

}  // namespace weft::cli
