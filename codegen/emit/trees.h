#pragma once

#include "emit/kernel_view.h"
#include "weft/ir/trees.h"

namespace weft::codegen {

/// Reads the tables of a kernel's `weft.tree_ensemble`, for the schedules of every back end.
class Trees : public ir::TreeEnsemble {
 public:
  Trees(const KernelView& view, KernelBuilder& kernel)
      : TreeEnsemble(llvm::cast<ir::TreeEnsembleOp>(view.dominant.front())), kernel_(kernel) {}

  Number element(mlir::Value operand, const Index& position, int lanes = 1) const {
    return Elements(kernel_, lanes).get(operand, position);
  }
  Number of_tree(const Index& tree, TreeField field) const {
    return element(trees, tree * tree_fields + field);
  }
  Number of_node(const Index& node, NodeField field) const {
    return element(nodes, node * node_fields + field);
  }

  /// An i32 from a table, brought below `extent`. Read as unsigned, it takes one comparison.
  static Number confined(Number number, int64_t extent) {
    return lesser(bitcast(number, u32), std::min<int64_t>(extent - 1, INT32_MAX));
  }
  /// The same as an index.
  Index index(Number number, int64_t extent) const { return kernel_.bind(confined(number, extent), extent); }

  /// The node after this one, as an i32, for a row with these features.
  Number step(const Index& node, llvm::function_ref<Number(const Index& column)> feature) const {
    const Number value = feature(index(of_node(node, column), columns));
    const Number is_greater = value > element(thresholds, node);
    return of_node(node, first_child) + convert(is_greater, i32);
  }

 private:
  KernelBuilder& kernel_;
};

}  // namespace weft::codegen
