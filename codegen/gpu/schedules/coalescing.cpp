#include "gpu/schedules/coalescing.h"

#include <bit>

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
    for (const Access& read : here.leaves()) {
      int64_t nearest = far;
      for (const Access& other : next.leaves())
        if (other.value == read.value)
          nearest = std::min(nearest, std::abs((other.position - read.position).constant()));
      total += static_cast<double>(nearest) * size_of(read.value);
    }
  }
  return total;
}

int64_t power_of_two(int64_t at_least) { return std::bit_ceil<uint64_t>(at_least); }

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

RowLayout::RowLayout(bool is_along, int64_t rows, int team, int most_threads) : is_along(is_along) {
  const int threads =
      std::clamp<int64_t>(power_of_two(rows * team), min_threads, std::max(team, most_threads));
  grid = {llvm::divideCeilSigned(rows * team, threads), threads};
  teams = {team, is_along ? 1 : threads / team};
}

RowLayout::RowLayout(const Plane& plane, int elements_each, int most_threads, const Target& target)
    : is_along(plane.is_by_rows()) {
  // Eight threads read a whole sector, and a thread that adds up fewer than four has no gain.
  const int64_t along = std::max(power_of_two(llvm::divideCeil(plane.columns, elements_each)),
                                 std::min<int64_t>(power_of_two(plane.columns / 4), 8));
  const int64_t across =
      std::min({power_of_two(target.resident_threads() / plane.rows), power_of_two(plane.columns / 8),
                target.block_threads / std::min<int64_t>(power_of_two(plane.rows), min_threads)});
  teams.size = std::min<int64_t>({is_along ? along : across, most_threads, target.block_threads});
  grid = Grid::covering(plane.rows * teams.size, target);
  teams.stride = is_along ? 1 : grid.threads / teams.size;
}

}  // namespace weft::codegen::gpu
