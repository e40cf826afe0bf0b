#include "lower/precision/overflow.h"

#include <limits>

#include "weft/ir/traversal.h"

namespace weft::passes {

using namespace ir;

void note_variables(mlir::Value weight, Rounded& rounded) {
  dependency_order(weight, [&](mlir::Value value) {
    mlir::Operation* op = value.getDefiningOp();
    if (auto read = llvm::dyn_cast_or_null<ReadOp>(op)) rounded.insert(read.getVariable().str());
    if (auto cast = llvm::dyn_cast_or_null<CastOp>(op))
      return is_float(dtype_of(cast.getInput())) &&
             size_of(dtype_of(cast.getInput())) < size_of(dtype_of(value));
    return llvm::isa_and_nonnull<ReshapeOp, TransposeOp, BroadcastOp, ConcatOp, MaterializeOp, PackOp>(op);
  });
}

void check_fits_f16(mlir::Value weight) {
  ReadOp source;
  for (mlir::Operation* op : dependency_order(weight, [](mlir::Value) { return true; }))
    if (auto read = llvm::dyn_cast<ReadOp>(op); read && (!source || size_of(read) > size_of(source)))
      source = read;
  if (!source) return;

  Builder b(weight.getDefiningOp());
  // At the start it is ahead of every write to a variable, which can then be made in place.
  mlir::Block& entry = source->getParentOfType<Function>().front();
  b.setInsertionPointToStart(&entry);
  mlir::IRMapping copies;
  for (mlir::Operation* op : dependency_order(weight, [](mlir::Value) { return true; })) b.clone(*op, copies);
  weight = copies.lookup(weight);
  // The midpoint between the largest f16 and 2^16 already rounds up.
  const Expr size = apply<AbsOp>(reshape(b(weight), size_of(weight)));
  const Expr overflows =
      less_equal(size.like(65520), size) & less(size, size.like(std::numeric_limits<double>::infinity()));
  b.check(
      apply<NotOp>(reshape(reduce(Reduction::max, overflows, 0), {})),
      fmt::format("the weight '{}' has a number beyond 65504, the largest in f16; store the weights as bf16",
                  source.getVariable().str()));
}

}  // namespace weft::passes
