// A matmul or a convolution of f16, bf16 or bytes on tensor cores. A block takes one tile of the result. Its
// factors pass through a ring of stages, and its sums then through the same memory, so that the epilogue
// reads and writes whole vectors along the rows.

#include "emit/live_rows.h"
#include "gpu/mma/epilogue.h"
#include "gpu/mma/persistent_matmul.h"
#include "gpu/mma/stages.h"
#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {
namespace {

using namespace ir;

constexpr int warp = 32;

class Matmul {
 public:
  Matmul(const KernelView& view, KernelBuilder& kernel, const MatmulTiling& t, const Factors& factors)
      : view_(view),
        kernel_(kernel),
        shape_(factors.shape()),
        t_(t),
        mma_(mma_named(t.instruction, factors.op)),
        are_unsigned_(factors.are_unsigned(mma_)),
        steps_(llvm::divideCeil(shape_.depth, step_depth_for(mma_.factors))),
        warp_rows_(t.rows / t.warps_down),
        warp_columns_(t.columns / t.warps_across),

        block_(kernel, {.blocks = t.tiles(shape_),
                        .threads = t.threads(),
                        .resident_blocks = t.resident_blocks,
                        .has_dynamic_scratch = true}),
        tile_(block_, shape_, t),
        stages_(block_, t.stages, steps_, t.by_warpgroups),
        left_(factors.left, tile_, t, mma_),
        right_(factors.right, tile_, t, mma_),
        left_tile_(room_for(left_)),
        right_tile_(room_for(right_)),
        epilogue_(view, block_, shape_, t, tile_, &left_tile_.buffer()),
        sums_(block_.registers("sums", mma_.sums, warp_rows_ * warp_columns_ / warp)) {
    note_schedule(kernel, "[{0},{1},{2}] x [{0},{2},{3}] in {4}; tiles of {5}x{6} by {7}, {8} stages",
                  shape_.batches, shape_.rows, shape_.depth, shape_.columns, name_of(mma_.factors), t.rows,
                  t.columns, t.by_warpgroups ? "wgmma" : "mma.sync", std::min<int64_t>(t.stages, steps_));
  }

  Grid emit() {
    const LiveRows live(kernel_, view_.limits.unneeded, shape_.batches * shape_.rows, shape_.rows, t_.rows);
    block_.if_live(live.reaches(tile_.batch * shape_.rows + tile_.first_row), /*has_barriers=*/true,
                   [&] { emit_tile(); });
    return block_.grid;
  }

 private:
  const SharedTile& room_for(const FactorTiles& factor) {
    return stages_.add(factor.name, factor.matrix, factor.dtype, factor.rows(), factor.columns());
  }

  /// Four matrices of 8 rows, of which each lane names the one at `x` and `k` that holds its row.
  Numbers matrices(const FactorTiles& factor, const SharedTile& tile, const Index& stage, const Index& x,
                   const Index& k) const {
    const auto [row, column] = factor.oriented(x, k);
    return ldmatrix(kernel_, {tile.buffer(), tile.place_of(stage, row + block_.thread % 8, column)},
                    factor.is_transposed);
  }

  void emit_tile() {
    stages_.start([&](Number number) {
      const Index step = kernel_.bind(number, steps_);
      return llvm::SmallVector<Corner, 2>{left_.corner(step), right_.corner(step)};
    });
    block_.unrolled(sums_.size,
                    [&](const Index& i) { kernel_.store(sums_, i, 1, kernel_.constant(mma_.sums, 0)); });
    t_.by_warpgroups ? multiply_by_warpgroups() : multiply_by_warps();
    block_.barrier();
    epilogue_.put(block_, sums_, {first_row_of_warp(), first_column_of_warp()}, warp_rows_);
    block_.barrier();
    epilogue_.finish();
  }

  Index first_row_of_warp() const { return block_.thread / warp / t_.warps_across * warp_rows_; }
  Index first_column_of_warp() const { return block_.thread / warp % t_.warps_across * warp_columns_; }
  /// Of every 8 rows a thread has one, and of every 8 columns two.
  Index sum_at(const Index& rows, const Index& columns) const {
    return rows * (warp_columns_ / 4) + columns * 2;
  }

  void multiply_by_warpgroups() const {
    epilogue_.prefetch();
    const Index first_row = first_row_of_warpgroup(block_);
    block_.rolled(steps_, [&](const Index& number) {
      const Number step = kernel_.evaluate(number);
      const Index stage = stages_.stage_of(step);
      stages_.await(step);
      if (stages_.is_filled_by_threads()) {
        // One barrier says both that this stage is full and that the one before is free.
        wgmma_wait(block_, 0);
        block_.barrier();
      }
      wgmma_batch(block_, {}, [&] {
        for (int k = 0; k < left_tile_.panel; k += wgmma_depth)
          wgmma(kernel_, sums_, t_.columns, left_.from(left_tile_, stage, first_row, k),
                right_.from(right_tile_, stage, 0, k),
                /*adds=*/true);
      });
      if (stages_.is_filled_by_threads()) return stages_.refill(step);
      // The tensor cores go straight on from the step before, whose stage is then free.
      wgmma_wait(block_, 1);
      block_.barrier();
      stages_.refill(step);
    });
    wgmma_wait(block_, 0, sums_);
  }

  void multiply_by_warps() const {
    // Which half of 16 rows, or of an instruction's depth, a lane names.
    const Index low = block_.thread / 8 % 2, high = block_.thread / 16 % 2;
    const int half = mma_.depth / 2;
    block_.rolled(steps_, [&](const Index& number) {
      const Number step = kernel_.evaluate(number);
      const Index stage = stages_.stage_of(step);
      stages_.await(step);
      block_.barrier();
      stages_.refill(step);
      block_.unrolled(left_tile_.panel / mma_.depth, [&](const Index& k) {
        std::vector<Numbers> right;
        for (int column = 0; column < warp_columns_; column += 16)
          right.push_back(matrices(right_, right_tile_, stage, first_column_of_warp() + column + high * 8,
                                   k * mma_.depth + low * half));
        block_.unrolled(warp_rows_ / 16, [&](const Index& strip) {
          const Numbers left = matrices(left_, left_tile_, stage, first_row_of_warp() + strip * 16 + low * 8,
                                        k * mma_.depth + high * half);
          for (int j = 0; j < warp_columns_ / 8; ++j) {
            const auto place = [&](int c) { return sum_at(strip * 2 + c / 2, j) + c % 2; };
            Numbers sums;
            for (int c = 0; c < 4; ++c) sums.push_back(kernel_.load(sums_, place(c), 1));
            sums = mma(kernel_, mma_, left, {right[j / 2][j % 2 * 2], right[j / 2][j % 2 * 2 + 1]}, sums,
                       are_unsigned_);
            for (int c = 0; c < 4; ++c) kernel_.store(sums_, place(c), 1, sums[c]);
          }
        });
      });
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  const MatmulShape shape_;
  const MatmulTiling& t_;
  const MmaShape& mma_;
  const std::array<bool, 2> are_unsigned_;
  const int64_t steps_;
  const int warp_rows_, warp_columns_;
  const Block block_;
  const ResultTile tile_;
  Stages stages_;
  const FactorTiles left_, right_;
  const SharedTile &left_tile_, &right_tile_;
  const Epilogue epilogue_;
  const Buffer sums_;
};

std::vector<MatmulTiling> tilings_with(const MmaShape& instruction, const KernelView& view,
                                       const Target& target) {
  const Factors factors(view);
  MatmulProblem problem{factors.shape(), &instruction};
  const MatmulShape& shape = problem.shape;
  // Smaller matrices would be mostly padding.
  if (shape.depth < instruction.depth || shape.rows * shape.columns < 256) return {};
  for (const Side& side : {factors.left, factors.right}) {
    // No instruction transposes bytes.
    const bool is_transposed = size_of(instruction.factors) > 1 && !side.plane().is_by_rows();
    problem.is_transposed[side.is_right] = is_transposed;
    const bool is_decoded = dtype_of(unrounded(side.value)) != side.dtype_for(instruction);
    problem.is_decoded[side.is_right] = is_decoded;
    problem.comes_by_tma[side.is_right] =
        !is_decoded && TmaMatrix::suits(side.matrix(Index::variable(2, shape.batches), is_transposed));
  }
  problem.epilogue_ops = epilogue_ops(view);
  problem.staged_bytes = size_of(dtype_of(staged_value(view)));
  return matmul_tilings(problem, target);
}

/// With the one that should take least time first.
std::vector<MatmulTiling> tilings_for(const KernelView& view, const Target& target) {
  const Factors factors(view);
  const MmaShape* instruction = factors.instruction(target);
  if (instruction == nullptr) return {};
  std::vector<MatmulTiling> all;
  if (target.allows_fp8 && is_fp8(dtype_of(factors.left.value)) && is_fp8(dtype_of(factors.right.value)))
    all = tilings_with(*MmaShape::of(f8e4m3fn), view, target);
  return all.empty() ? tilings_with(*instruction, view, target) : all;
}

std::optional<MatmulTiling> choose(const KernelView& view, const Target& target) {
  const std::vector<MatmulTiling> all = tilings_for(view, target);
  return all.empty() ? std::nullopt : std::optional(all[0]);
}

std::vector<MatmulTiling> vary(const KernelView& view, const Target& target, const MatmulTiling&) {
  return tilings_for(view, target);
}

Grid emit(const KernelView& view, KernelBuilder& kernel, const MatmulTiling& tiling) {
  if (tiling.finishers > 0) return emit_persistent_matmul(view, kernel, tiling);
  return Matmul(view, kernel, tiling, Factors(view)).emit();
}

}  // namespace

const Algorithm mma_matmul = Algorithm::of<MatmulTiling, choose, emit, vary>("mma_matmul");

}  // namespace weft::codegen::gpu
