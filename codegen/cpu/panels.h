#pragma once

// A matmul's weight that lies in panels, for the schedules that read it once and in order.

#include "emit/kernel_view.h"

namespace weft::codegen::cpu {

inline constexpr int panel_columns = ir::panel_width(f32);

struct PanelMatrix {
  explicit PanelMatrix(const KernelView& view);

  ir::Access at(const Index& k, const Index& column) const { return {value, k * columns + column}; }
  int64_t panels() const { return llvm::divideCeil(columns, panel_columns); }
  /// Whether there are several panels, and the whole of the first lies before the second.
  bool is_packed() const;
  /// Asks for the lines that lie so many bytes past those of some steps of a panel.
  void look_ahead(KernelBuilder& kernel, const Index& first_k, int steps, const Index& column,
                  int64_t bytes_ahead) const;

  ir::MatmulOp op;
  mlir::Value value;
  int64_t depth, columns;
};

}  // namespace weft::codegen::cpu
