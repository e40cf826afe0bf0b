#include "lower/libraries/decoded.h"

#include "weft/ir/quantize.h"
#include "weft/ir/traversal.h"

namespace weft::passes {

using namespace ir;

bool is_decoded_weight(mlir::Value value, DType dtype, const Invariants& invariants) {
  bool has_codes = false, has_others = false;
  dependency_order(value, [&](mlir::Value part) {
    mlir::Operation* op = part.getDefiningOp();
    const bool is_weight = llvm::isa_and_nonnull<ReadOp>(op) || invariants.contains(part);
    const bool is_narrower = dtype_of(part) != boolean && size_of(dtype_of(part)) < size_of(dtype);
    if (llvm::isa_and_nonnull<DequantizeOp>(op) || is_decoding(op) || (is_weight && is_narrower)) {
      has_codes = true;
      return false;
    }
    has_others |= !is_weight && !is_inlinable(op);
    return !has_others && is_inlinable(op);
  });
  return has_codes && !has_others;
}

}  // namespace weft::passes
