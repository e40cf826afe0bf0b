#pragma once

#include <llvm/ADT/DenseMap.h>

#include "graph/batch/place.h"
#include "weft/ir/module.h"

namespace weft::passes {

/// Computes the values that depend only on constants, where the ops that made them do not show enough. An
/// importer folds positions and masks into tables with a row for each of the batch.
class Constants {
 public:
  explicit Constants(const ir::Module& module) : module_(module) {}

  /// Nothing if the value depends on anything else, or would take too long.
  std::optional<Tensor> evaluate(mlir::Value value);
  /// Whether `evaluate` has given the value.
  bool has_evaluated(mlir::Value value) const { return values_.lookup(value).has_value(); }

 private:
  const ir::Module& module_;
  llvm::DenseMap<mlir::Value, std::optional<Tensor>> values_;
};

/// Whether all rows have the same bits.
bool has_equal_rows(const Tensor& tensor, Place place, int64_t rows);

/// For indices into an axis of `extent` that holds rows at `target`: the place of rows among the indices
/// themselves, if each row's indices point into that row, and all rows' to the same elements of theirs.
std::optional<Place> place_of_indices(const Tensor& indices, Place target, int64_t extent, int64_t rows);

}  // namespace weft::passes
