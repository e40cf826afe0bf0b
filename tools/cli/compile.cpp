#include "weft/compile.h"

#include "load.h"
#include "progress.h"
#include "weft/onnx/export.h"

namespace weft::cli {

void compile_command(const ModelOptions& source, const EmitOptions& emit) {
  const Model model = load_model(source);
  model.protect_from(emit.path);
  const Progress progress("compiling");
  if (emit.form == "artifact") return compile(model.graph("compile"), source.compile).save(emit.path);
  if (emit.form == "onnx") {
    model.protect_from(emit.path.string() + ".data");
    const Graph& graph = model.graph("compile");
    return onnx::save(graph, emit.path, {.entry = model.entry().name});
  }
  model.protect_from(std::filesystem::path(emit.path).replace_extension(".h"));
  compile_object(model.graph("compile"), emit.path, {emit.name, emit.form == "shared"}, source.compile);
}

}  // namespace weft::cli
