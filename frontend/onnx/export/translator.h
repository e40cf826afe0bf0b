#pragma once

#include "weft/ir/module.h"
#include "weft/onnx/export.h"
#include "writer.h"

namespace weft::onnx::exporter {

/// Writes the nodes for the ops of an entry that `lower` has left.
///
/// A value's wire is *compact*: it need only broadcast to the value's shape. So a broadcast is no node, and a
/// splat is a scalar, until an op that cannot broadcast asks for more.
class Translator {
 public:
  Translator(const ir::Module& module, ir::Function entry, const Signature& signature,
             const SaveOptions& options);
  Draft run() &&;

  Writer& writer() { return writer_; }
  const SaveOptions& options() const { return options_; }

  Wire compact(mlir::Value value) const { return wires_.at(value); }
  /// In the value's rank, and with its extents along `axes` at least.
  Wire along(mlir::Value value, Extents axes) const;
  /// In the value's shape.
  Wire full(mlir::Value value) const { return expand(compact(value), ir::shape_of(value)); }

 private:
  Wires full(mlir::ValueRange values) const;
  /// Translates a body, and returns what it yields in full.
  Wires inline_body(mlir::Region& body, const Wires& arguments);
  Wires translate(mlir::Operation* op);
  Wire read(ir::ReadOp op);
  void check(ir::CheckOp op);
  Wires scan(ir::ScanOp op);
  Wires loop(ir::WhileOp op);
  Wires branch(ir::CondOp op);

  const ir::Module& module_;
  ir::Function entry_;
  const Signature& signature_;
  const SaveOptions& options_;
  Writer writer_;
  llvm::DenseMap<mlir::Value, Wire> wires_;
};

// The rules for ops with one result, each family in the file of its name.

Wire translate_pointwise(Translator& translator, mlir::Operation* op);
/// Also generators and updates.
Wire translate_movement(Translator& translator, mlir::Operation* op);
/// Reductions, products, sorts and composites.
Wire translate_combining(Translator& translator, mlir::Operation* op);
Wire translate_convolution(Translator& translator, mlir::Operation* op);

// Rules for several ops that are one standard node, given the last of them. They return nothing for others.

std::optional<Wire> as_biased_convolution(Translator& translator, ir::AddOp op);
std::optional<Wire> as_layer_norm(Translator& translator, ir::AddOp op);
std::optional<Wire> as_mean(Translator& translator, ir::DivOp op);
/// The largest element of each window, or for a sum their mean, in the shape [batch, channels, outputs...].
std::optional<Wire> as_pool(Translator& translator, ir::ReduceOp op);

}  // namespace weft::onnx::exporter
