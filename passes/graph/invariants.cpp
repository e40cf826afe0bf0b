#include "graph/invariants.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Support/MathExtras.h>

#include "weft/ir/quantize.h"

namespace weft::passes {

using namespace ir;

namespace {

// A table made from positions alone, such as of sines, is kept up to this size. Larger ones would bloat
// artifacts, and loading them from memory is no faster than computing them.
constexpr size_t max_table_bytes = 4 << 20;

}  // namespace

Invariants::Invariants(Function entry) {
  llvm::StringSet<> assigned;
  for (AssignOp assign : entry.getOps<AssignOp>()) assigned.insert(assign.getVariable());
  for (mlir::Operation& op : entry.front()) {
    if (op.getNumResults() != 1 || op.getNumRegions() > 0 || has<trait::Collective>(&op) ||
        llvm::isa<BlankOp, CustomCallOp>(op))
      continue;
    if (auto read = llvm::dyn_cast<ReadOp>(op)) {
      if (!assigned.contains(read.getVariable())) values_[read] = {type_of(read).bytes()};
    } else if (llvm::all_of(op.getOperands(), [&](mlir::Value operand) { return contains(operand); })) {
      Origin origin{0, has<trait::Costly>(&op) || !is_inlinable(&op)};
      for (mlir::Value operand : op.getOperands()) {
        // Only a concat is as large as its sources together.
        const size_t bytes = values_.at(operand).source_bytes;
        origin.source_bytes = llvm::isa<ConcatOp>(op) ? llvm::SaturatingAdd(origin.source_bytes, bytes)
                                                      : std::max(origin.source_bytes, bytes);
        origin.is_costly |= values_.at(operand).is_costly;
      }
      values_[op.getResult(0)] = origin;
    }
  }
}

bool Invariants::is_compact(mlir::Value value) const {
  return contains(value) && type_of(value).bytes() <= values_.at(value).source_bytes;
}

bool Invariants::is_worth_keeping(mlir::Value value) const {
  mlir::Operation* op = value.getDefiningOp();
  if (llvm::isa<MaterializeOp, PackOp>(op)) return true;
  if (llvm::isa<ReadOp>(op) || has<trait::Movement>(op) || has<trait::Generator>(op) || is_decoding(op))
    return false;
  return is_compact(value) || (values_.at(value).is_costly && type_of(value).bytes() <= max_table_bytes);
}

}  // namespace weft::passes
