#include "weft/compile.h"

#include "trace.h"
#include "weft/codegen/inspection.h"
#include "weft/codegen/pipeline.h"
#include "weft/codegen/tune.h"
#include "weft/ir/decompose.h"
#include "weft/ir/interpreter.h"
#include "weft/passes/passes.h"
#include "weft/tune.h"

namespace weft {

Executable compile(const Graph& graph, const CompileOptions& options) {
  return detail::Trace::of(graph).with_module(
      [&](ir::Module module) { return codegen::compile(std::move(module), options); });
}

void compile_object(const Graph& graph, const std::filesystem::path& path, const ObjectOptions& object,
                    const CompileOptions& options) {
  detail::Trace::of(graph).with_module(
      [&](ir::Module module) { codegen::compile_object(std::move(module), path, object, options); });
}

TuningReport tune(const Graph& graph, const std::vector<Tensor>& inputs, const CompileOptions& options,
                  std::string_view entry) {
  return detail::Trace::of(graph).with_module(
      [&](ir::Module module) { return codegen::tune(std::move(module), entry, inputs, options); });
}

std::string inspect(const Graph& graph, Stage stage, const CompileOptions& options) {
  return detail::Trace::of(graph).with_module(
      [&](ir::Module module) { return codegen::print_stage(std::move(module), stage, options); });
}

std::vector<std::string> remarks(const Graph& graph, const CompileOptions& options) {
  return detail::Trace::of(graph).with_module(
      [&](ir::Module module) { return codegen::remarks_on(std::move(module), options); });
}

std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs, std::string_view entry) {
  return detail::Trace::of(graph).with_module([&](ir::Module module) {
    passes::differentiate(module);
    ir::decompose(module.op());
    std::vector<TensorType> types(inputs.size());
    std::ranges::transform(inputs, types.begin(), &Tensor::type);
    return ir::interpret(module, module.entry(entry, types), inputs);
  });
}

}  // namespace weft
