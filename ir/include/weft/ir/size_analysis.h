#pragma once

// Between the integers of a graph and sizes.

#include <map>

#include "weft/ir/builder.h"
#include "weft/ir/module.h"
#include "weft/ir/size.h"

namespace weft::ir {

/// Reads elements of values as sizes, through the arithmetic and the movement that make them.
class SizeAnalysis {
 public:
  explicit SizeAnalysis(const Module& module) : module_(module) {}

  /// An element of integers or bools.
  Size size_at(mlir::Value value, int64_t position = 0);
  /// An element of any type, if it is the same in every run.
  std::optional<Scalar> constant_at(mlir::Value value, int64_t position);

  /// Says that an element lies in a range, and that it is not to be looked into. `bound` is as in
  /// `Size::Unknown`.
  Size declare(mlir::Value value, int64_t position, Range range, int bound = -1);
  /// Declares the lengths of an entry's given bounds.
  void declare_lengths(Function entry);
  /// For the values of a block that may be destroyed, or with null for all.
  void forget(mlir::Block* block);

 private:
  /// A float that may not be whole has only its range.
  struct Element {
    std::optional<Size> size;
    Range range;
  };
  using Key = std::pair<const void*, int64_t>;
  using Found = std::map<Key, Element>;

  Element element(mlir::Value value, int64_t position, Found& found, int depth);
  std::optional<Element> look_into(mlir::Operation* op, int64_t position, Found& found, int depth);
  static std::optional<Element> pointwise(mlir::Operation* op, llvm::ArrayRef<Element> operands);

  const Module& module_;
  std::map<Key, Size> unknowns_;
  uint64_t count_ = 0;
};

/// Ops that compute a size, as an i64 of rank 0 or, if it differs by example, as a vector.
Expr build(Builder& builder, const Size& size);

/// Whether a size needs a value of this block, and so cannot be computed outside it.
bool is_made_in(const Size& size, mlir::Block* block);

}  // namespace weft::ir
