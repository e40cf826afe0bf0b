#pragma once

// The ops of a float graph that can be quantised, and how their operands are.

#include <set>
#include <string>
#include <vector>

#include "weft/ir/builder.h"
#include "weft/ir/module.h"

namespace weft::passes {

/// A convolution, a matmul or a gather with a weight that its entry does not assign.
struct Layer {
  std::string name;  ///< of its weight, with a number from that one's second use on
  mlir::Operation* op;
  mlir::OpOperand* weight;  ///< before any broadcast
  /// The weight as [a, b, c, d], with a scale for each position of `a` and `c`.
  Shape channels;
  /// Where its input is quantised, before any padding. Null if only the weight is: for an embedding, and in a
  /// loop or a branch.
  mlir::OpOperand* input = nullptr;
  /// Whether other readers of the input take the codes too, so that no floats need be stored.
  bool shares_codes = false;
};

std::vector<Layer> layers_of(const ir::Module& module, ir::Function entry,
                             const std::set<std::string>& except = {});

/// The i8 codes and the scales of the layer's weight, which is `weight` here.
std::pair<ir::Expr, ir::Expr> encode_weight(const Layer& layer, ir::Expr weight);
ir::Expr decode_weight(const Layer& layer, ir::Expr codes, ir::Expr scales);

/// The codes of an activation: u8 over a range that holds zero, which has a code of its own.
struct Grid {
  Grid(double least, double most);

  /// `x` as its nearest code gives it back.
  ir::Expr rounded(ir::Expr x) const;

  float scale;
  double zero_point;
};

/// The operands from which a value is only picked, by a maximum or a concat. Rounding those instead gives the
/// same result, and lets the layers before store bytes.
std::vector<mlir::OpOperand*> picked_from(mlir::Value value);

}  // namespace weft::passes
