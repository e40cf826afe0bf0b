#include "gpu/schedules/coalescing.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

// Elements farther apart than this share no transaction.
constexpr int64_t far = 32;

AccessWalker walked(const Plane& plane, const Index& row, const Index& column) {
  AccessWalker walker;
  for (const Access& access : plane.at(row, column)) walker.walk(access);
  return walker;
}

/// How far the reads move from one column to the next, weighed by the size of what is read. Samples serve
/// where positions are too irregular for a stride, as in the windows of a convolution; there are several,
/// at no simple fraction, because one may lie in padding.
double distance_along_rows(const Plane& plane) {
  double total = 0;
  for (const double fraction : {0.3819, 0.6181, 0.8541}) {
    const auto part_of = [&](int64_t extent) {
      return static_cast<int64_t>(fraction * static_cast<double>(extent));
    };
    const int64_t row = part_of(plane.rows), column = part_of(plane.columns - 1) / far * far;
    const AccessWalker here = walked(plane, row, column), next = walked(plane, row, column + 1);
    const auto distance_of = [&](const Access& read) {
      int64_t nearest = far;
      for (const Access& other : next.leaves())
        if (other.value == read.value)
          nearest = std::min(nearest, std::abs((other.position - read.position).constant()));
      return nearest;
    };
    // What is gathered may lie anywhere once its indices are others.
    const bool has_other_indices = llvm::any_of(here.leaves(), [&](const Access& read) {
      return !is_float(dtype_of(read.value)) && size_of(dtype_of(read.value)) >= 4 && distance_of(read) > 0;
    });
    for (const Access& read : here.leaves())
      total +=
          static_cast<double>(has_other_indices && !read.position.terms().empty() ? far : distance_of(read)) *
          size_of(read.value);
  }
  return total;
}

}  // namespace

Plane Plane::transposed() const {
  return {columns, rows, [at = at](const Index& row, const Index& column) { return at(column, row); }};
}

bool Plane::is_by_rows() const {
  if (rows == 1 || columns == 1) return columns > 1;
  return distance_along_rows(*this) <= distance_along_rows(transposed());
}

int Plane::lanes(int most) const {
  for (; most > 1; most /= 2) {
    if (columns % most != 0) continue;
    const AccessWalker walker = walked(*this, Index::variable(0, rows),
                                       Index::variable(1, columns / most) * most + Index::lane(most));
    const auto is_regular = [](const Access& read) {
      return std::abs(read.position.lane_stride().value_or(far)) <= 1;
    };
    if (!walker.has_split_lanes() && llvm::all_of(walker.leaves(), is_regular)) break;
  }
  return most;
}

int Plane::lanes_in_memory(DType otherwise) const {
  const AccessWalker walker = walked(*this, Index::variable(0, rows), Index::variable(1, columns));
  const auto largest = llvm::max_element(
      walker.leaves(), [](const Access& a, const Access& b) { return size_of(a.value) < size_of(b.value); });
  return 16 / size_of(largest == walker.leaves().end() ? otherwise : dtype_of(largest->value));
}

int most_lanes(const KernelView& view) {
  const auto is_f64 = [](mlir::Value value) { return dtype_of(value) == f64; };
  if (llvm::any_of(view.op->getOperands(), is_f64) || llvm::any_of(view.outputs, is_f64)) return 2;
  // What is repeated stays in the cache.
  const auto is_stream = [&](mlir::Value value) { return 4 * size_of(value) > view.domain.size(); };
  const auto is_wide = [&](mlir::Value value) { return is_stream(value) && size_of(dtype_of(value)) > 2; };
  const auto operands = view.op->getOperands();
  const bool is_narrow = llvm::any_of(operands, is_stream) && llvm::none_of(operands, is_wide) &&
                         llvm::none_of(view.outputs, is_wide);
  return is_narrow ? 8 : 4;
}

}  // namespace weft::codegen::gpu
