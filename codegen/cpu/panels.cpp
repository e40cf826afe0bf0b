#include "cpu/panels.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

/// The element of the largest operand of the kernel that this one is computed from.
std::optional<Access> main_load(const Access& element) {
  AccessWalker walker;
  walker.walk(element);
  const auto is_indexed = [](const Access& each) {
    return llvm::isa<GatherOp, DynamicSliceOp, ConcatOp>(each.value.getDefiningOp());
  };
  if (walker.leaves().empty() || llvm::any_of(walker.computed(), is_indexed)) return std::nullopt;
  return *std::ranges::max_element(walker.leaves(), {},
                                   [](const Access& leaf) { return size_of(leaf.value); });
}

}  // namespace

PanelMatrix::PanelMatrix(const KernelView& view)
    : op(llvm::cast<MatmulOp>(view.dominant.front())),
      value(op.getRhs()),
      depth(shape_of(value).end()[-2]),
      columns(shape_of(value).back()) {}

bool PanelMatrix::is_packed() const {
  if (columns <= panel_columns) return false;
  const auto last = main_load(at(depth - 1, panel_columns - 1)), next = main_load(at(0, panel_columns));
  return last && next && next->position.constant() > last->position.constant();
}

void PanelMatrix::look_ahead(KernelBuilder& kernel, const Index& first_k, int steps, const Index& column,
                             int64_t bytes_ahead) const {
  const auto first = main_load(at(first_k, column)), start = main_load(at(0, 0)),
             next = main_load(at(0, panel_columns));
  if (!first || !start || !next) return;
  const Buffer& buffer = kernel.input(llvm::cast<mlir::BlockArgument>(first->value).getArgNumber());
  const int64_t bytes = size_of(buffer.dtype),
                elements = (next->position - start->position).constant() * steps / depth;
  for (int64_t offset = 0; offset < elements; offset += cache_line / bytes)
    kernel.prefetch(buffer, first->position + offset + bytes_ahead / bytes, Cache::level1);
}

}  // namespace weft::codegen::cpu
