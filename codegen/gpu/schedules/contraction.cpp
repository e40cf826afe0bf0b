// A matmul with its prologues and its epilogue. A block takes one tile of the result. A convolution's windows
// are found as they are loaded.

#include <bit>
#include <numeric>

#include "emit/live_rows.h"
#include "emit/schedule.h"
#include "gpu/schedules/product.h"
#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

// In multiply-adds: a load from shared memory, and one from global memory with its address and its store to a
// panel.
constexpr double shared_cost = 1, global_cost = 16;

/// The tiling at which the slowest thread has least to do for each step of the depth.
Tiling choose_tiling(int64_t batches, int64_t rows, int64_t columns, DType dtype, int slab,
                     const Target& target) {
  const int most_each = size_of(dtype) == 8 ? 4 : 8;  // 64 words of sums leave registers for the rest
  Tiling best{};
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](const Tiling& t) {
    if (t.threads() < min_threads ||
        Multiplier::shared_bytes(dtype, slab, t.rows(), t.columns()) > target.shared_bytes)
      return;
    const double blocks = static_cast<double>(batches) * llvm::divideCeil(rows, t.rows()) *
                          llvm::divideCeil(columns, t.columns());
    const double work = t.rows_each * t.columns_each + shared_cost * (t.rows_each + t.columns_each) +
                        global_cost * (t.rows() + t.columns()) / t.threads();
    const double time = work * std::max(1.0, blocks * t.threads() / target.resident_threads());
    if (time < least) std::tie(least, best) = std::pair(time, t);
  };
  for (int down = 1; down <= target.block_threads; down *= 2)
    for (int across = target.block_threads / down; across >= 1; across /= 2)
      for (int rows_each = 1; rows_each <= most_each; rows_each *= 2)
        for (int columns_each = 1; columns_each <= most_each; columns_each *= 2)
          consider({down, across, rows_each, columns_each});
  return best;
}

struct Schedule {
  void members(ScheduleFields& field) {
    tiling.members(field);
    field("slab", slab);
  }

  Tiling tiling;
  int slab;
};

Schedule choose(const KernelView& view, const Target& target) {
  auto op = llvm::cast<MatmulOp>(view.dominant.front());
  const auto [batches, rows, depth] = split_at(shape_of(op.getLhs()), std::ssize(shape_of(op)) - 2);
  const int slab = std::min<int64_t>(16, std::bit_ceil<uint64_t>(depth));
  return {choose_tiling(batches, rows, shape_of(op).back(), dtype_of(op), slab, target), slab};
}

Grid emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  auto op = llvm::cast<MatmulOp>(view.dominant.front());
  const auto [batches, rows, depth] = split_at(shape_of(op.getLhs()), std::ssize(shape_of(op)) - 2);
  const int64_t columns = shape_of(op).back();
  const DType dtype = dtype_of(op);
  const auto& [tiling, slab] = schedule;
  const int64_t down = llvm::divideCeil(rows, tiling.rows()),
                across = llvm::divideCeil(columns, tiling.columns());

  note_schedule(kernel,
                "[{0},{1},{2}] x [{0},{2},{3}]; tiles of {4}x{5}, {6} deep; {7}x{8} sums for each thread",
                batches, rows, depth, columns, tiling.rows(), tiling.columns(), slab, tiling.rows_each,
                tiling.columns_each);

  const Block block(kernel, {batches * down * across, tiling.threads()});
  const Index batch = block.number / (down * across);
  const Index first_row = block.number / across % down * tiling.rows(),
              first_column = block.number % across * tiling.columns();
  const Factor left{op.getLhs(), depth, rows,
                    [&](const Index& k, const Index& row) { return (batch * rows + row) * depth + k; },
                    first_row};
  const Factor right{
      op.getRhs(), depth, columns,
      [&](const Index& k, const Index& column) { return (batch * depth + k) * columns + column; },
      first_column};

  const Fragment sums(block, "sums", dtype, tiling, std::gcd(columns, 4));
  sums.clear();
  const Number is_live = LiveRows(kernel, view.limits.unneeded, batches * rows, rows, tiling.rows())
                             .reaches(batch * rows + first_row);
  const LiveRows terms(kernel, view.limits.zero_depth, depth, depth, slab);
  Number slabs = terms.skips() || is_live ? terms.count() : Number();
  if (is_live) slabs = select(is_live, slabs, 0);
  // A loop that may not run is a branch around its barriers, which PoCL miscompiles.
  if (slabs && kernel.target().warp_threads == 0) slabs = greater(slabs, 1);
  Multiplier(block, dtype, slab, tiling.rows(), tiling.columns()).add(sums, left, right, depth, slabs);
  const auto finish = [&](const Index& i, const Index& j) {
    block.within(first_row + sums.row(i), rows, [&](const Index& row) {
      block.within(
          first_column / sums.lanes + sums.vector(j), columns / sums.lanes, [&](const Index& vector) {
            Elements elements(kernel, sums.lanes);
            elements.provide(op, sums.get(i, j));
            view.emit_outputs(kernel, elements,
                              (batch * rows + row) * columns + vector * sums.lanes + Index::lane(sums.lanes),
                              0, sums.lanes);
          });
    });
  };
  block.if_live(is_live, /*has_barriers=*/true, [&] { sums.for_each(finish); });
  return block.grid;
}

}  // namespace

const Algorithm fma_matmul = Algorithm::of<Schedule, choose, emit>("fma_matmul");

}  // namespace weft::codegen::gpu
