// Each warpgroup multiplies 64 rows by wgmma, which reads the streamed rows straight from a ring of stages in
// shared memory. A multiprocessor runs several warpgroups, so that the softmax of one meets the products of
// another.
//
// The block's own rows lie in shared memory too. Registers would be no faster, and the ptxas of CUDA 13.0
// overwrites a left factor that stays in them from turn to turn of a loop.

#include <deque>

#include "gpu/mma/stages.h"
#include "gpu/mma/wgmma.h"
#include "gpu/schedules/attention/fragments.h"
#include "weft/ir/narrow.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

constexpr int panel = 64, thread_registers = 255, multiprocessor_registers = 64 << 10;

int padded(mlir::Value matrix, int step) { return llvm::alignTo(shape_of(matrix).back(), step); }

class Warpgroups : public FragmentProducts {
 public:
  explicit Warpgroups(const BlockContext& context)
      : FragmentProducts(context),
        stages_(block, tiling.stages, llvm::divideCeil(operands.streamed_rows(), tile_), /*for_wgmma=*/true),
        own_first_row_(first_row_of_warpgroup(block)) {
    note_schedule(kernel_,
                  "{} heads of {} queries and {} keys; tiles of {}x{} scores by wgmma, on tensor cores in {}",
                  head.heads, head.queries, head.keys, tiling.scores.rows(), tile_, name_of(dtype_));
    for (const mlir::Value matrix : operands.streamed)
      streamed_.push_back(&stages_.add("streamed", as_matrix(matrix), dtype_, tile_, padded(matrix, panel)));
    for (const mlir::Value matrix : operands.resident)

      resident_
          .emplace_back(block, "resident", as_matrix(matrix), dtype_, tiling.scores.rows(),
                        padded(matrix, panel), 1)
          .load(0, {first_row, 0});
  }

  void for_tiles(const Sweep& sweep, Block::Body body) override {
    const Number begin = uniform(sweep.begin / tile_), end = uniform((sweep.end + (tile_ - 1)) / tile_);
    stages_.start([&](Number step) { return llvm::SmallVector<Corner, 2>(2, {first_of(begin + step), 0}); },
                  end - begin, sweep.limit ? uniform(sweep.limit) : Number());
    const auto with_statistics = [&](Number tile, llvm::function_ref<void()> action) {
      if (sweep.statistics) when(tile < end, action);
    };
    if (sweep.statistics) make_room_for_statistics();
    with_statistics(begin, [&] {
      load_statistics(sweep, begin);
      publish_statistics(begin);
    });
    cp_async_wait(kernel_);
    proxy_fence(kernel_);
    for_range(begin, end, [&](Number tile) {
      stages_.await(tile - begin);
      block.barrier();
      stage_ = stages_.stage_of(tile - begin);
      load_ahead_ = [&] {
        stages_.refill(tile - begin);
        with_statistics(tile + 1, [&] { load_statistics(sweep, tile + 1); });
      };
      read_statistics_of(tile);
      body(first_of(tile));
      with_statistics(tile + 1, [&] { publish_statistics(tile + 1); });
      wgmma_wait(block, 0, std::exchange(busy_, {}));
    });
  }

  void dots(const Fragment& tile, int position) override {
    wgmma_batch(block, {}, [&] {
      for (int k = 0; k < padded(operands.resident[position], wgmma_depth); k += wgmma_depth)
        wgmma(kernel_, tile.sums, tile_, TileFactor{resident_[position], 0, own_first_row_, k, false},
              {*streamed_[position], stage_, 0, k, false},
              /*adds=*/k > 0);
    });
    busy_.push_back(tile.sums);
    if (busy_.size() < operands.resident.size()) return;
    load_ahead_();
    wgmma_wait(block, 0, std::exchange(busy_, {}));
  }

  void add_weighted(const Fragment& sums, const Fragment& weights, int position,
                    const Index& /*chunk*/) override {
    const Buffer pairs = rounded(weights);
    wgmma_batch(block, {pairs, sums.sums}, [&] {
      for (int k = 0; k < tile_; k += wgmma_depth)
        wgmma(kernel_, sums.sums, padded(operands.streamed[position], wgmma_depth), registers_at(pairs, k),
              {*streamed_[position], stage_, k, 0, true}, /*adds=*/true);
    });
    busy_.push_back(sums.sums);
  }

 private:
  Matrix as_matrix(mlir::Value matrix) const {
    const Extents shape = shape_of(matrix).take_back(2);
    return {matrix, shape[0], shape[1], [this, matrix](const Index& row, const Index& column) {
              return head.position(matrix, row, column);
            }};
  }

  /// The left factor from column `k` on, of two rows of words.
  Numbers registers_at(const Buffer& words, int k) const {
    Numbers registers;
    for (int i = 0; i < 4; ++i)
      registers.push_back(kernel_.load(words, i % 2 * words.size / 2 + k / 8 + i / 2, 1));
    return registers;
  }

  Stages stages_;
  const Index own_first_row_;  // of the warpgroup, within the block
  llvm::SmallVector<const SharedTile*, 2> streamed_;
  std::deque<SharedTile> resident_;

  llvm::SmallVector<Buffer, 2> busy_;  // the sums of the products that are under way
  Index stage_;
  std::function<void()> load_ahead_;  // which is done while the tensor cores work
};

}  // namespace

std::optional<AttentionTiling> tiling_for_warpgroups(const AttentionSizes& head,
                                                     const AttentionOperands& operands,
                                                     const Target& target) {
  const DType dtype = dtype_of(operands.resident[0]);
  if (!target.has_wgmma() || !is_half(dtype) || !head.operands.fits_tensor_cores(target) ||
      operands.resident_rows() <= warpgroup_rows / 2)
    return std::nullopt;
  const int columns = llvm::alignTo(operands.width(), wgmma_depth);
  // A thread has scores, sums with their rounded weights, and some 32 registers for addresses and the like.
  const auto registers = [&](int tile) {
    return static_cast<int>(32 + operands.resident.size() * tile / 2 +
                            operands.summed.size() * (columns / 2 + tile / 4));
  };
  // On an H100, blocks of one warpgroup with tiles of 64 in two stages beat larger ones, of which fewer fit.
  const int tile = registers(64) <= thread_registers ? 64 : 48, down = warpgroup_threads / quad;
  AttentionTiling t{.scores = {down, quad, 2, tile / quad},
                    .sums = {down, quad, 2, columns / quad},
                    .sum_lanes = 2,
                    .instruction = MmaShape::of(dtype)->name(),
                    .by_warpgroups = true,
                    .stages = 2};
  int bytes = 4 << 10;  // for barriers and statistics
  for (const mlir::Value matrix : operands.resident) bytes += warpgroup_rows * padded(matrix, panel) * 2;
  for (const mlir::Value matrix : operands.streamed) bytes += t.stages * tile * padded(matrix, panel) * 2;
  t.resident_blocks = multiprocessor_registers / warpgroup_threads / registers(tile);
  while (t.resident_blocks > 0 && bytes > shared_bytes_for_each(t.resident_blocks, target))
    --t.resident_blocks;
  return t.resident_blocks > 0 ? std::optional(t) : std::nullopt;
}

std::unique_ptr<Products> products_of_warpgroups(const BlockContext& context) {
  return std::make_unique<Warpgroups>(context);
}

}  // namespace weft::codegen::gpu
