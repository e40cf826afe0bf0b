#include "weft/compile.h"

#include "calibration.h"
#include "escape.h"
#include "inputs.h"
#include "load.h"
#include "progress.h"
#include "weft/onnx/export.h"

#include "weft/tune.h"

namespace weft::cli {

namespace {

void tune_entries(const Model& model, const Graph& graph, const RunOptions& options,
                  const CompileOptions& tuned) {
  const TensorMap given = read_inputs(options);
  Context context(during("compiling", [&] { return compile(graph, options.model.compile); }));
  for (const Signature& entry : model.entries()) {
    // A profile leaves the variables as they are.
    const std::vector<Tensor> inputs =
        complete_inputs(entry, given, options.model,
                        [&](const std::vector<Tensor>& trial) { context.profile(entry.name, trial); });
    const TuningReport report = during("tuning", [&] { return tune(graph, inputs, tuned, entry.name); });
    fmt::print("{}\n{}", printable(to_string(entry)), report.table());
  }
}

}  // namespace

void compile_command(const RunOptions& options, const EmitOptions& emit) {
  ModelOptions source = options.model;
  const Model model = load_model(source);
  model.protect_from(emit.path);
  if (emit.form == "onnx")
    model.protect_from(emit.path.string() + ".data");
  else if (emit.form != "artifact")
    model.protect_from(std::filesystem::path(emit.path).replace_extension(".h"));

  const Graph graph = emit.samples.empty()
                          ? model.graph("compile")
                          : calibrated(model, {.model = source, .inputs = emit.samples}, emit.keep_float);
  if (!emit.tuning.empty()) {
    source.compile.tuning = emit.tuning;
    tune_entries(model, graph, options, source.compile);
  }
  const Progress progress("compiling");
  if (emit.form == "artifact") return compile(graph, source.compile).save(emit.path);
  if (emit.form == "onnx") return onnx::save(graph, emit.path, {.entry = model.entry().name});
  compile_object(graph, emit.path, {emit.name, emit.form == "shared"}, source.compile);
}

}  // namespace weft::cli
