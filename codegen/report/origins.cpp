#include "weft/codegen/origins.h"

#include <llvm/Support/Path.h>
#include <mlir/IR/AsmState.h>

#include "weft/ir/traversal.h"

namespace weft::codegen {

using namespace ir;

llvm::DenseMap<mlir::Value, std::string> value_names(Function function) {
  mlir::AsmState state(function, mlir::OpPrintingFlags().useLocalScope().assumeVerified());
  llvm::DenseMap<mlir::Value, std::string> names;
  const auto add = [&](mlir::ValueRange values) {
    for (const mlir::Value value : values) {
      llvm::raw_string_ostream stream(names[value]);
      value.printAsOperand(stream, state);
    }
  };
  add(function.getArguments());
  for (mlir::Operation* op : ops_within(function)) add(op->getResults());
  return names;
}

std::string title_of(mlir::Operation* op) {
  if (auto reduce = llvm::dyn_cast<ReduceOp>(op)) return "reduce " + stringifyEnum(reduce.getKind()).str();
  if (auto compare = llvm::dyn_cast<CompareOp>(op))
    return "compare " + stringifyEnum(compare.getComparison()).str();
  return std::string(mnemonic(op));
}

Origin origin_at(mlir::Location location) {
  Origin origin;
  if (auto line = location->findInstanceOf<mlir::FileLineColLoc>()) {
    origin.file = llvm::sys::path::filename(line.getFilename()).str();
    origin.line = line.getLine();
  }
  if (auto name = location->findInstanceOf<mlir::NameLoc>()) origin.name = name.getName().str();
  return origin;
}

std::vector<Origin> number_origins(const Module& module) {
  std::vector<Origin> origins;
  mlir::Builder builder(module.context());
  for (const Function entry : module.entries()) {
    const auto names = value_names(entry);
    for (mlir::Operation* op : ops_within(entry)) {
      const mlir::Location location = op->getLoc();
      const mlir::Location numbered =
          mlir::FusedLoc::get(module.context(), location, builder.getIndexAttr(std::ssize(origins)));
      op->setLoc(is_backward(location) ? backward_location(numbered) : numbered);
      Origin& origin = origins.emplace_back(origin_at(location));
      origin.op = title_of(op);
      if (op->getNumResults() > 0) origin.value = names.at(op->getResult(0));
    }
  }
  return origins;
}

std::optional<size_t> origin_number(mlir::Location location) {
  const auto numbered = location->findInstanceOf<mlir::FusedLocWith<mlir::IntegerAttr>>();
  if (!numbered) return std::nullopt;
  return numbered.getMetadata().getValue().getLimitedValue();
}

}  // namespace weft::codegen
