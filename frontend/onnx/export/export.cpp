// The way out: choose the entry, refuse what ONNX cannot express, lower, translate, write.

#include "weft/onnx/export.h"

#include "dynamic_axes.h"
#include "file.h"
#include "lower.h"
#include "trace.h"
#include "translator.h"
#include "weft/ops/random.h"

namespace weft::onnx {
namespace {

/// Removes the other entries.
ir::Function isolate_entry(const ir::Module& module, std::string_view name) {
  const ir::Function entry = module.entry(name, {});
  const std::string chosen = ir::signature_of(entry).name;
  for (ir::Function other : module.entries()) {
    if (other == entry) continue;
    if (ir::signature_of(other).name == chosen)
      fail("cannot export '{}' to ONNX: it has several shapes; choose one with Graph::with_entries", chosen);
    other.erase();
  }
  return entry;
}

/// Each reason why the entry has no faithful ONNX form.
std::vector<std::string> obstacles_in(const ir::Module& module, ir::Function entry) {
  std::vector<std::string> obstacles;
  const auto note = [&](mlir::Location location, std::string_view reason) {
    if (const std::string line = ir::located(location, reason); !llvm::is_contained(obstacles, line))
      obstacles.push_back(line);
  };
  // A generator's counter is part of its draws, and needs no line of its own.
  const auto is_counter = [&](ir::AssignOp assign) {
    return module.data(assign.getVariable()).name() == Generator::global().draws().name();
  };
  entry.walk([&](mlir::Operation* op) {
    if (llvm::isa<ir::RandomBitsOp>(op))
      note(op->getLoc(),
           "draws random numbers, which ONNX cannot repeat; turn training off, or pass them in");
    else if (ir::has<ir::trait::Collective>(op))
      note(op->getLoc(),
           fmt::format("{} involves the ranks of a job, which ONNX does not have", ir::mnemonic(op)));
    else if (llvm::isa<ir::BitcastOp>(op) && (exporter::is_fp8(ir::dtype_of(op->getOperand(0))) ||
                                              exporter::is_fp8(ir::dtype_of(op->getResult(0)))))
      note(op->getLoc(), "casts the bits of FP8, for which ONNX Runtime has no kernel");
    else if (auto assign = llvm::dyn_cast<ir::AssignOp>(op); assign && !is_counter(assign))
      note(op->getLoc(),
           fmt::format("assigns the variable '{}', but ONNX has no state; make it an input and an output",
                       assign.getVariable().str()));
  });

  const Signature signature = ir::signature_of(entry);
  if (signature.outputs.empty()) note(entry.getLoc(), "the entry has no output");
  for (auto [output, result] : llvm::zip(signature.outputs, ir::yielded(entry.getBody())))
    for (auto [input, argument] : llvm::zip(signature.inputs, entry.getArguments()))
      if (input.name == output.name && argument != result)
        note(result.getLoc(),
             fmt::format("an input and an output are both named '{}'; rename one", input.name));
  return obstacles;
}

}  // namespace

void save(const Graph& graph, const std::filesystem::path& path, const SaveOptions& options) {
  exporter::Draft draft = detail::Trace::of(graph).with_module([&](ir::Module module) {
    const ir::Function entry = isolate_entry(module, options.entry);
    if (const std::vector<std::string> obstacles = obstacles_in(module, entry); !obstacles.empty())
      fail("cannot export '{}' to ONNX:\n  {}", ir::signature_of(entry).name, fmt::join(obstacles, "\n  "));
    const Signature signature = exporter::return_lengths(entry);
    exporter::lower(module);
    return exporter::Translator(module, entry, signature, options).run();
  });
  exporter::write_files(std::move(draft), path, options.external_data);
}

}  // namespace weft::onnx
