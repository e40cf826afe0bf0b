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

  /// The element as memory holds it. Movement, selects and bitcasts pass the bits of a narrow float on as
  /// they are, which a conversion to f32 and back does not do for a NaN.
  Number bits(mlir::Value value, const Index& position);

  /// Loads now what these elements will need. A GPU's compiler moves no load above a store, so a thread that
  /// is to have several under way must ask for them first.
  void preload(llvm::ArrayRef<ir::Access> elements);

  /// Gives the element of a reduction or a matmul. Fusion has made sure that no other is asked for.
  void provide(mlir::Value value, Number element) { provided_[value] = element; }
  /// Gives one element of a value that could also be computed.
  void remember(const ir::Access& access, Number element) { emitted_[access] = element; }
  void remember_bits(const ir::Access& access, Number stored) { bits_[access] = stored; }

  /// An `ir::IndexReader`.
  Index read_index(const ir::Access& access, int64_t extent);

 private:
  Number compute(mlir::Value value, const Index& position);
  Number find_bits(mlir::Value value, const Index& position);
  Number move(mlir::Operation* op, const Index& position, bool as_bits);

  KernelBuilder& kernel_;
  int lanes_;
  llvm::SmallDenseMap<mlir::Value, Number> provided_;
  std::map<ir::Access, Number> emitted_, bits_;
};

/// The elements of operands that these are computed from, or none if finding them takes a load.
std::vector<ir::Access> loads_for(llvm::ArrayRef<ir::Access> elements);

/// The same memory, with the bits of its elements for numbers.
Buffer as_stored(const Buffer& buffer);

/// Asks for the cache lines that these elements would be loaded from, unless finding them takes a
/// load.
void prefetch(KernelBuilder& kernel, llvm::ArrayRef<ir::Access> elements, Cache cache);

/// Asks for the cache line of an element that is only moved and cast, and loads the indices that lead to it.
void prefetch_gathered(KernelBuilder& kernel, ir::Access element, Cache cache);

}  // namespace weft::codegen
