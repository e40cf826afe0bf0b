// A matmul or a convolution of f16, bf16 or bytes on tensor cores. A block takes one tile of the result. Its
// factors pass through a ring of stages, and its sums then through the same memory, so that the epilogue
// reads and writes whole vectors along the rows.

#include <numeric>

#include "emit/live_rows.h"
#include "emit/schedule.h"
#include "gpu/intrinsics.h"
#include "gpu/mma/factors.h"
#include "gpu/mma/stages.h"
#include "gpu/mma/tiling.h"
#include "gpu/mma/wgmma.h"

#include "gpu/schedules/schedules.h"

#include "weft/ir/traversal.h"

namespace weft::codegen::gpu {
namespace {

using namespace ir;

constexpr int warp = 32;
// The vectors of the epilogue whose loads a thread has under way at once.
constexpr int vectors_at_once = 4;

/// A factor's tiles in shared memory.
class Factor {
 public:
  Factor(Stages& stages, const Side& side, const Index& batch, const Index& first, int size, DType dtype,
         bool is_transposed)
      : is_transposed(is_transposed), tile(add_to(stages, side, batch, size, dtype)), first_(first) {}

  Corner corner(const Index& step) const { return oriented(first_, step * tile.panel); }

  /// Four matrices of 8 rows, of which each lane names the one at `x` and `k` that holds its row.
  Numbers matrices(const Block& block, const Index& stage, const Index& x, const Index& k) const {
    const auto [row, column] = oriented(x, k);
    return ldmatrix(block.kernel, {tile.buffer(), tile.place_of(stage, row + block.thread % 8, column)},
                    is_transposed);
  }

  /// For an instruction of a warpgroup.
  TileFactor from(const Index& stage, const Index& x, const Index& k) const {
    const auto [row, column] = oriented(x, k);
    return {tile, stage, row, column, is_transposed};
  }

  const bool is_transposed;
  const SharedTile& tile;

 private:
  Corner oriented(const Index& x, const Index& k) const {
    return is_transposed ? Corner{k, x} : Corner{x, k};
  }

  const SharedTile& add_to(Stages& stages, const Side& side, const Index& batch, int size,
                           DType dtype) const {
    const char* name = side.is_right ? "right" : "left";
    const int step_depth = step_depth_for(dtype);
    if (is_transposed)
      return stages.add(name,
                        {side.value, side.depth, side.extent,
                         [=](const Index& k, const Index& x) { return side.position(batch, x, k); }},
                        dtype, step_depth, size);
    return stages.add(name,
                      {side.value, side.extent, side.depth,
                       [=](const Index& x, const Index& k) { return side.position(batch, x, k); }},
                      dtype, size, step_depth);
  }

  Index first_;
};

/// Where a block's tile lies. Blocks that run together take a band of up to 16 rows of tiles, so that the
/// cache holds the parts of both factors that they read.
struct Tile {
  Tile(const Block& block, const MatmulShape& shape, const MatmulTiling& t) {
    const int64_t down = llvm::divideCeil(shape.rows, t.rows),
                  across = llvm::divideCeil(shape.columns, t.columns);
    int64_t band = across > 8 ? 16 : 1;
    while (down % band != 0) --band;
    batch = block.number / (down * across);
    first_row = (block.number / (band * across) % (down / band) * band + block.number % band) * t.rows;
    first_column = block.number / band % across * t.columns;
  }

  Index batch, first_row, first_column;
};

class Matmul {
 public:
  Matmul(const KernelView& view, KernelBuilder& kernel, const MatmulTiling& t, const Factors& factors,
         const MatmulShape& shape)
      : view_(view),
        kernel_(kernel),
        shape_(shape),
        t_(t),
        mma_(mma_named(t.instruction, factors.op)),
        are_unsigned_(factors.are_unsigned(mma_)),
        steps_(llvm::divideCeil(shape.depth, step_depth_for(mma_.factors))),
        warp_rows_(t.rows / t.warps_down),
        warp_columns_(t.columns / t.warps_across),
        lanes_(std::gcd(shape.columns, 8)),
        block_(kernel, {.blocks = shape.batches * llvm::divideCeilSigned(shape.rows, t.rows) *
                                  llvm::divideCeilSigned(shape.columns, t.columns),
                        .threads = t.threads(),
                        .resident_blocks = t.resident_blocks,
                        .has_dynamic_scratch = true}),
        tile_(block_, shape, t),
        stages_(block_, t.stages, steps_, t.by_warpgroups),
        left_(stages_, factors.left, tile_.batch, tile_.first_row, t.rows, factors.left.dtype_for(mma_),
              t.is_left_transposed),
        right_(stages_, factors.right, tile_.batch, tile_.first_column, t.columns,
               factors.right.dtype_for(mma_), t.is_right_transposed),
        sums_(block_.registers("sums", mma_.sums, warp_rows_ * warp_columns_ / warp)) {
    note_schedule(kernel, "[{0},{1},{2}] x [{0},{2},{3}] in {4}; tiles of {5}x{6} by {7}, {8} stages",
                  shape.batches, shape.rows, shape.depth, shape.columns, name_of(mma_.factors), t.rows,
                  t.columns, t.by_warpgroups ? "wgmma" : "mma.sync", std::min<int64_t>(t.stages, steps_));
  }

  Grid emit() {
    const LiveRows live(kernel_, view_.limits.unneeded, shape_.batches * shape_.rows, shape_.rows, t_.rows);
    block_.if_live(live.reaches(tile_.batch * shape_.rows + tile_.first_row), /*has_barriers=*/true,
                   [&] { emit_tile(); });
    return block_.grid;
  }

 private:
  void emit_tile() {
    stages_.start([&](Number number) {
      const Index step = kernel_.bind(number, steps_);
      return llvm::SmallVector<Corner, 2>{left_.corner(step), right_.corner(step)};
    });
    block_.unrolled(sums_.size,
                    [&](const Index& i) { kernel_.store(sums_, i, 1, kernel_.constant(mma_.sums, 0)); });
    t_.by_warpgroups ? multiply_by_warpgroups() : multiply_by_warps();
    block_.barrier();
    finish(share_sums());
  }

  Index first_row_of_warp() const { return block_.thread / warp / t_.warps_across * warp_rows_; }
  Index first_column_of_warp() const { return block_.thread / warp % t_.warps_across * warp_columns_; }
  /// Of every 8 rows a thread has one, and of every 8 columns two.
  Index sum_at(const Index& rows, const Index& columns) const {
    return rows * (warp_columns_ / 4) + columns * 2;
  }

  void multiply_by_warpgroups() const {
    // What the epilogue reads comes into the cache meanwhile.

    block_.rolled(vectors_each(), [&](const Index& turn) {
      prefetch(kernel_, outputs_at(vector_at(turn).position), Cache::level2);
    });
    const Index first_row = first_row_of_warpgroup(block_);
    block_.rolled(steps_, [&](const Index& number) {
      const Number step = kernel_.evaluate(number);
      const Index stage = stages_.stage_of(step);
      stages_.await(step);
      if (stages_.is_filled_by_threads()) block_.barrier();
      wgmma_batch(block_, {}, [&] {
        for (int k = 0; k < left_.tile.panel; k += wgmma_depth)
          wgmma(kernel_, sums_, t_.columns, left_.from(stage, first_row, k), right_.from(stage, 0, k),
                /*adds=*/true);
      });
      if (stages_.is_filled_by_threads()) {
        stages_.refill(step);
        return wgmma_wait(block_, 0);
      }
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
      block_.unrolled(left_.tile.panel / mma_.depth, [&](const Index& k) {
        std::vector<Numbers> right;
        for (int column = 0; column < warp_columns_; column += 16)
          right.push_back(right_.matrices(block_, stage, first_column_of_warp() + column + high * 8,
                                          k * mma_.depth + low * half));
        block_.unrolled(warp_rows_ / 16, [&](const Index& strip) {
          const Numbers left = left_.matrices(block_, stage, first_row_of_warp() + strip * 16 + low * 8,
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

  Buffer share_sums() const {
    const Buffer shared =
        block_.reuse(left_.tile.buffer(), "product", mma_.sums, int64_t{t_.rows} * t_.pitch());
    block_.unrolled(warp_rows_ / 8, [&](const Index& i) {
      block_.unrolled(warp_columns_ / 8, [&](const Index& j) {
        const Index row = first_row_of_warp() + i * 8 + block_.thread % warp / 4;
        const Index column = first_column_of_warp() + j * 8 + block_.thread % 4 * 2;
        kernel_.store(shared, row * t_.pitch() + column + Index::lane(2), 2,
                      kernel_.load(sums_, sum_at(i, j) + Index::lane(2), 2));
      });
    });
    block_.barrier();
    return shared;
  }

  /// One of a thread's vectors of the tile.
  struct Vector {
    Index in_tile;
    Index position;  ///< of its first element in the result, or of another's unless it is inside
    Number is_inside;
  };

  int vectors_each() const { return t_.rows * t_.columns / lanes_ / t_.threads(); }

  Vector vector_at(const Index& turn) const {
    const Index number = turn * t_.threads() + block_.thread;
    const Index i = number / (t_.columns / lanes_), j = number % (t_.columns / lanes_);
    const Index row = tile_.first_row + i, vector = tile_.first_column / lanes_ + j;
    return {i * t_.pitch() + j * lanes_,
            (tile_.batch * shape_.rows + row.clamped(shape_.rows)) * shape_.columns +
                vector.clamped(shape_.columns / lanes_) * lanes_,
            both(block_.is_below(row, shape_.rows), block_.is_below(vector, shape_.columns / lanes_))};
  }

  std::vector<Access> outputs_at(const Index& position) const {
    std::vector<Access> outputs;
    outputs.reserve(view_.outputs.size());
    for (const mlir::Value output : view_.outputs) outputs.push_back({output, position});
    return outputs;
  }

  void finish(const Buffer& product) const {
    const int together = std::min(vectors_at_once, vectors_each());
    const Index lanes = Index::lane(lanes_);
    block_.rolled(vectors_each() / together, [&](const Index& group) {
      Elements loaded(kernel_, lanes_);
      std::vector<Vector> vectors;
      for (int i = 0; i < together; ++i) {
        vectors.push_back(vector_at(group * together + i));
        loaded.preload(outputs_at(vectors.back().position + lanes));
      }
      for (const Vector& vector : vectors) {
        const auto emit = [&] {
          Elements elements = loaded;
          elements.provide(view_.dominant.front()->getResult(0),
                           kernel_.load(product, vector.in_tile + lanes, lanes_));
          view_.emit_outputs(kernel_, elements, vector.position + lanes, 0, lanes_);
        };
        vector.is_inside ? when(vector.is_inside, emit) : emit();
      }
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  const MatmulShape shape_;
  const MatmulTiling& t_;
  const MmaShape& mma_;
  const std::array<bool, 2> are_unsigned_;
  const int64_t steps_;
  const int warp_rows_, warp_columns_, lanes_;
  const Block block_;
  const Tile tile_;
  Stages stages_;
  const Factor left_, right_;
  const Buffer sums_;
};

int epilogue_ops(const KernelView& view) {
  constexpr int costly_op = 8;
  int ops = 0;
  for (mlir::Operation* op :
       dependency_order(view.outputs, [](mlir::Value value) { return is_inlinable(value.getDefiningOp()); }))
    ops += has<trait::Costly>(op) ? costly_op : has<trait::Pointwise>(op);
  return ops;
}

MatmulShape sizes_of(const Factors& factors) {
  return {factors.batches, factors.left.extent, factors.right.extent, factors.left.depth};
}

std::optional<MatmulTiling> choose(const KernelView& view, const Target& target) {
  const Factors factors(view);
  const MatmulShape shape = sizes_of(factors);
  const MmaShape* instruction = factors.instruction(target);
  // Smaller matrices would be mostly padding.
  if (instruction == nullptr || shape.depth < instruction->depth || shape.rows * shape.columns < 256)
    return std::nullopt;
  // ldmatrix cannot transpose bytes.
  const auto is_transposed = [&](const Side& side) {
    return instruction->factors != i8 && !side.plane().is_by_rows();
  };
  return choose_matmul_tiling(shape, *instruction,
                              {is_transposed(factors.left), is_transposed(factors.right)}, epilogue_ops(view),
                              target);
}

Grid emit(const KernelView& view, KernelBuilder& kernel, const MatmulTiling& tiling) {
  const Factors factors(view);
  return Matmul(view, kernel, tiling, factors, sizes_of(factors)).emit();
}

}  // namespace

const Algorithm mma_matmul = Algorithm::of<MatmulTiling, choose, emit>("mma_matmul");

}  // namespace weft::codegen::gpu
