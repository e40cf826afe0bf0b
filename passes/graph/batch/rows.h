#pragma once

#include <llvm/ADT/DenseSet.h>

#include <set>

#include "graph/batch/constants.h"
#include "weft/passes/batch.h"

namespace weft::passes {

/// Follows the rows of a batch through a body, to prove that each row of a value is one and the same function
/// of that row of the arguments.
class RowAnalysis {
 public:
  /// `arguments` has the place of the rows in each of the body's arguments that has them.
  RowAnalysis(mlir::Region& body, int64_t rows, llvm::ArrayRef<std::optional<Place>> arguments,
              Constants& constants);

  /// What stands in the way of the proof, for yielded values with their rows at these places. Checks are
  /// included, so that a call fails whole exactly if one of its pieces does.
  std::optional<Obstacle> obstacle(llvm::ArrayRef<Place> results);

 private:
  /// What is known of a value. It only ever moves down this list.
  struct Fact {
    enum Kind : uint8_t {
      shared,  ///< it does not depend on the batch
      rows,    ///< each row at `place` depends on that row alone
      blocks,  ///< so too, but the rows are spread over the first two axes, for a scan
      lost,    ///< the batch has one row, whose axis cannot be told from others
      mixed,   ///< nothing is proved, because of `culprit`
    };
    Kind kind = shared;
    Place place;
    mlir::Operation* culprit = nullptr;
    const char* reason = nullptr;

    bool operator==(const Fact&) const = default;
  };

  Fact fact(mlir::Value value) const { return facts_.lookup(value); }
  Fact give_up(mlir::Operation* op, const char* reason) const;
  void propagate();
  void update(mlir::Value value, const Fact& next);
  void visit(mlir::Operation* op);

  Fact passed_on(mlir::Value value, mlir::Operation* op);
  Fact computed(mlir::OpResult result);
  Fact by_rule(mlir::OpResult result, mlir::OpOperand& first);
  Fact reshaped(ir::ReshapeOp op) const;
  Fact indexed(mlir::Operation* op, Place target);
  Fact differentiated(ir::GradOp op, unsigned position);
  Fact mapped_over_blocks(ir::ScanOp op);

  /// Whether a value has its rows at this place, or is the same for all rows there.
  bool fits(mlir::Value value, Place place);
  bool is_repeated(mlir::Value value, Place place);
  /// The first value that is not proved, among those that `value` adds up or requires all of.
  Fact of_terms(mlir::Value value) const;
  Fact of_requirements(mlir::Value condition) const;

  mlir::Region& body_;
  const int64_t rows_;
  Constants& constants_;
  const std::vector<mlir::Operation*> ops_;
  llvm::DenseMap<mlir::Operation*, size_t> numbers_;
  std::set<size_t> pending_;
  llvm::DenseMap<mlir::Value, Fact> facts_;
  /// Whether shared values are taken to fit anywhere, as they are until the places in loops are known.
  bool is_trusting_ = true;
  llvm::DenseSet<std::tuple<mlir::Value, int64_t, int64_t>> repeated_;
};

}  // namespace weft::passes
