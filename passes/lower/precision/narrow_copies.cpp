// A step would begin by rounding each weight, right after the step before has had it in registers. So the
// rounded copy is kept as a prepared variable, which the update writes too. Its prepare program runs only
// when something else has changed the weight.

#include <llvm/ADT/StringMap.h>

#include "weft/ir/narrow.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

/// Whether a product reads it from memory as it is. A copy in another order would take a kernel all the same.
bool is_read_as_stored(mlir::Value value, bool is_in_order = true) {
  return llvm::any_of(value.getUsers(), [&](mlir::Operation* user) {
    if (llvm::isa<LibraryOp, MatmulOp>(user)) return true;
    if (llvm::isa<MaterializeOp>(user)) return is_in_order && is_read_as_stored(user->getResult(0));
    return llvm::isa<ReshapeOp, TransposeOp, SliceOp, BroadcastOp>(user) &&
           is_read_as_stored(user->getResult(0), is_in_order && llvm::isa<ReshapeOp>(user));
  });
}

void keep_copy(Module& module, CastOp rounded, AssignOp assign) {
  const VariableOp weight = module.variable(assign.getVariable());
  const VariableOp copy =
      module.declare(assign.getVariable().str() + ".rounded", rounded.getType(), {"prepared"});
  const DType narrow = dtype_of(rounded);

  Builder b(rounded);
  Function prepare = module.add_function("prepare", b.getLoc());
  prepare->setAttr(prepare_marker, b.getUnitAttr());
  rounded.replaceAllUsesWith(mlir::Value(b.read(copy)));
  b.setInsertionPointToStart(&prepare.front());
  b.assign(copy, cast(b.read(weight), narrow));

  b.setInsertionPoint(assign);
  b.setLoc(assign.getValue().getLoc());
  b.assign(copy, cast(b(assign.getValue()), narrow));
}

}  // namespace

void keep_narrow_copies(Module& module) {
  for (Function entry : module.entries()) {
    llvm::StringMap<AssignOp> assigns;
    for (AssignOp assign : entry.getOps<AssignOp>()) assigns[assign.getVariable()] = assign;
    for (CastOp cast : llvm::to_vector(entry.getOps<CastOp>())) {
      auto read = cast.getInput().getDefiningOp<ReadOp>();
      if (read && dtype_of(read) == f32 && is_half(dtype_of(cast)) && assigns.contains(read.getVariable()) &&
          is_read_as_stored(cast))
        keep_copy(module, cast, assigns.at(read.getVariable()));
    }
  }
}

}  // namespace weft::passes
