#include "weft/compile.h"

#include "calibration.h"
#include "load.h"
#include "progress.h"
#include "weft/onnx/export.h"

namespace weft::cli {

void compile_command(const ModelOptions& source, const EmitOptions& emit) {
  const Model model = load_model(source);
  model.protect_from(emit.path);
  if (emit.form == "onnx")
    model.protect_from(emit.path.string() + ".data");
  else if (emit.form != "artifact")
    model.protect_from(std::filesystem::path(emit.path).replace_extension(".h"));

  const Graph graph = emit.samples.empty()
                          ? model.graph("compile")
                          : calibrated(model, {.model = source, .inputs = emit.samples}, emit.keep_float);
  const Progress progress("compiling");
  if (emit.form == "artifact") return compile(graph, source.compile).save(emit.path);
  if (emit.form == "onnx") return onnx::save(graph, emit.path, {.entry = model.entry().name});
  compile_object(graph, emit.path, {emit.name, emit.form == "shared"}, source.compile);
}

}  // namespace weft::cli
