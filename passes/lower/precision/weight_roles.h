#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/StringSet.h>

#include "weft/ir/module.h"

namespace weft::passes {

/// What the weights of a module are used for. A weight has one role in all entries, so that they share its
/// codes.
class WeightRoles {
 public:
  explicit WeightRoles(const ir::Module& module, llvm::ArrayRef<std::string> sensitive = {});

  /// Whether it makes a network's last product: other weights come before it, and no product follows. Nothing
  /// averages its errors out.
  bool is_head(mlir::Value weight) const;
  /// Whether its rows stand for tokens or classes: it is a head, or they are gathered.
  bool is_vocabulary(mlir::Value weight) const;
  /// Whether any part of it was named as needing more than four bits.
  bool is_sensitive(mlir::Value weight) const;
  /// Whether gathered rows reach attention without passing a weight, as masks, rotations and position biases
  /// do.
  bool steers_attention(ir::GatherOp lookup) const { return steering_.contains(lookup); }

 private:
  void add(ir::Function entry);

  /// The names of variables.
  llvm::StringSet<> gathered_, after_weights_, before_products_, sensitive_;
  llvm::DenseSet<mlir::Operation*> steering_;
};

/// The variables that a weight is made of, in order.
llvm::SmallVector<llvm::StringRef> variables_of(mlir::Value weight);

}  // namespace weft::passes
