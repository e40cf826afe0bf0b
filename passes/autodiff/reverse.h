#pragma once

#include "weft/ir/builder.h"

namespace weft::passes {

/// One reverse sweep: sends cotangents from outputs back to inputs, adding ordinary ops as it goes.
class Reverse {
 public:
  /// Ops that a sweep has replaced. They stay in place, unused, until every sweep is over.
  using Retired = std::vector<mlir::Operation*>;

  /// Whether the inputs are independent, as a body's arguments and captures are, or one may lead to another.
  enum class Inputs : uint8_t { independent, connected };

  /// The cotangent of each input, with zeros where no output depends on it. A null cotangent stands for
  /// zeros.
  static ir::Values pull_back(ir::Builder& builder, mlir::ValueRange outputs,
                              llvm::ArrayRef<mlir::Value> cotangents, mlir::ValueRange inputs,
                              Inputs relation, Retired& retired);

  // For the rules of ops:

  ir::Builder& builder() const { return builder_; }
  Retired& retired() const { return retired_; }
  /// Whether a cotangent for this value leads to an input.
  bool wants(mlir::Value value) const { return active_.contains(value); }
  /// The sum of what was sent to a value so far, or null.
  mlir::Value cotangent(mlir::Value value) const { return cotangents_.lookup(value); }
  /// Adds to a value's cotangent, which is computed only if it is wanted.
  void send(mlir::Value value, llvm::function_ref<ir::Expr()> cotangent);
  void send(mlir::Value value, mlir::Value cotangent) {
    send(value, [&] { return builder_(cotangent); });
  }
  /// Once the sweep is over, gives the uses of `op` to the first results of `replacement`.
  void replace_later(mlir::Operation* op, mlir::Operation* replacement) {
    replacements_.emplace_back(op, replacement);
  }

 private:
  Reverse(ir::Builder& builder, Retired& retired) : builder_(builder), retired_(retired) {}

  ir::Builder& builder_;
  Retired& retired_;
  llvm::DenseSet<mlir::Value> active_;
  llvm::DenseMap<mlir::Value, mlir::Value> cotangents_;
  std::vector<std::pair<mlir::Operation*, mlir::Operation*>> replacements_;
};

/// Whether the op has a reverse rule. A composite without one is differentiated through its definition.
bool has_reverse_rule(mlir::Operation* op);

/// Sends the cotangents of the op's results to its operands.
void apply_reverse_rule(mlir::Operation* op, Reverse& sweep);

// The rules of ops with several results or a body, and of collectives.
void reverse(ir::ScanOp op, Reverse& sweep);
void reverse(ir::WhileOp op, Reverse& sweep);
void reverse(ir::CondOp op, Reverse& sweep);
void reverse(ir::CheckpointOp op, Reverse& sweep);
void reverse(ir::CustomGradientOp op, Reverse& sweep);
void reverse(ir::CustomKernelOp op, Reverse& sweep);
void reverse(ir::BarrierOp op, Reverse& sweep);
void reverse(ir::AllReduceOp op, Reverse& sweep);
void reverse(ir::AllGatherOp op, Reverse& sweep);
void reverse(ir::BroadcastFromOp op, Reverse& sweep);
void reverse(ir::AttentionOp op, Reverse& sweep);
void reverse(ir::AttentionGradientOp op, Reverse& sweep);

}  // namespace weft::passes
