#pragma once

#include <functional>
#include <map>

#include "emit/kernel_builder.h"
#include "weft/ir/index_map.h"

namespace weft::codegen {

/// The element emitter: "this value of the kernel at this position". A schedule makes one for each loop body,
/// tells it the values that the schedule computes itself, and asks for the others. Each element is emitted
/// once.
class Elements {
 public:
  /// `lanes` is the extent of the lane variable in the positions that will be asked for.
  Elements(KernelBuilder& kernel, int lanes) : kernel_(kernel), lanes_(lanes) {}

  /// A scalar if it is the same in every lane.
  Number get(mlir::Value value, const Index& position);

  /// Gives the element of a reduction or a matmul. Fusion has made sure that no other is asked for.
  void provide(mlir::Value value, Number element) { provided_[value] = element; }
  /// Gives one element of a value that could also be computed.
  void remember(const ir::Access& access, Number element) { emitted_[access] = element; }

  /// An `ir::IndexReader`.
  Index read_index(const ir::Access& access, int64_t extent);

 private:
  Number compute(mlir::Value value, const Index& position);
  Number move(mlir::Operation* op, const Index& position);

  KernelBuilder& kernel_;
  int lanes_;
  llvm::SmallDenseMap<mlir::Value, Number> provided_;
  std::map<ir::Access, Number> emitted_;
};

/// Asks for the cache lines that these elements would be loaded from, unless finding them takes a
/// load.
void prefetch(KernelBuilder& kernel, llvm::ArrayRef<ir::Access> elements, Cache cache);

}  // namespace weft::codegen
