// Attention by wgmma in blocks of one warpgroup, which loads its own tiles. A multiprocessor runs several, so
// that the softmax of one meets the products of another.

#include "gpu/schedules/attention/warpgroups.h"

#include "gpu/mma/stages.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

constexpr int panel = 64;

int padded(mlir::Value matrix, int step) { return llvm::alignTo(shape_of(matrix).back(), step); }

class OneWarpgroup : public WarpgroupProducts {
 public:
  explicit OneWarpgroup(const BlockContext& context)
      : WarpgroupProducts(context),
        stages_(block, tiling.stages, llvm::divideCeil(operands.streamed_rows(), tile_), /*for_wgmma=*/true) {
    if (operands.chunks(tiling.sums) > 1)
      fail_at(head.op->getLoc(),
              "the kernel's schedule must be persistent, or have room for whole rows of sums");
    for (auto [position, matrix] : llvm::enumerate(operands.streamed))
      streamed_.push_back(&stages_.add("streamed", matrix_of(head, matrix), dtype_, tile_,
                                       tile_columns(operands, tiling.sums, position, true)));
    for (auto [position, matrix] : llvm::enumerate(operands.resident))
      resident_
          .emplace_back(block, "resident", matrix_of(head, matrix), dtype_, tiling.scores.rows(),
                        tile_columns(operands, tiling.sums, position, false), 1)
          .load(0, {first_row, 0});
  }

  void for_tiles(const Sweep& sweep, Block::Body body) override {
    const Number begin = uniform(sweep.begin / tile_), end = uniform((sweep.end + (tile_ - 1)) / tile_);
    stages_.start([&](Number step) { return llvm::SmallVector<Corner, 2>(2, {first_of(begin + step), 0}); },
                  end - begin, sweep.limit ? uniform(sweep.limit) : Number());
    const auto with_statistics = [&](Number tile, llvm::function_ref<void()> action) {
      if (sweep.statistics) when(tile < end, action);
    };
    if (sweep.statistics) make_room_for_statistics(block);
    with_statistics(begin, [&] {
      load_statistics(sweep, begin);
      publish_statistics(half_of(begin));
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
      read_statistics_from(half_of(tile));
      body(first_of(tile));
      with_statistics(tile + 1, [&] { publish_statistics(half_of(tile + 1)); });
      wgmma_wait(block, 0, std::exchange(busy_, {}));
    });
  }

  void dots(const Fragment& tile, int position) override {
    start_dots(tile, position, 0, stage_);
    busy_.push_back(tile.sums);
    if (busy_.size() < operands.resident.size()) return;
    load_ahead_();
    wgmma_wait(block, 0, std::exchange(busy_, {}));
  }

  void add_weighted(const Fragment& sums, const Fragment& weights, int position,
                    const Index& chunk) override {
    start_sums(sums.sums, rounded(weights), position, stage_, chunk);
    busy_.push_back(sums.sums);
  }

 private:
  Stages stages_;
  llvm::SmallVector<Buffer, 2> busy_;  // the sums of the products that are under way
  Index stage_;
  std::function<void()> load_ahead_;  // which is done while the tensor cores work
};

}  // namespace

int tile_columns(const AttentionOperands& operands, const Tiling& sums, int position, bool is_streamed) {
  const int64_t chunks = operands.chunks(sums);
  if (is_streamed && chunks > 1) return chunks * sums.columns();
  return padded((is_streamed ? operands.streamed : operands.resident)[position], panel);
}

Matrix matrix_of(const AttentionSizes& head, mlir::Value matrix) {
  const Extents shape = shape_of(matrix).take_back(2);
  return {matrix, shape[0], shape[1], [&head, matrix](const Index& row, const Index& column) {
            return head.position(matrix, row, column);
          }};
}

WarpgroupProducts::WarpgroupProducts(const BlockContext& context)
    : FragmentProducts(context), own_first_row_(first_row_of_warpgroup(block)) {
  note_schedule(kernel_,
                "{} heads of {} queries and {} keys; tiles of {}x{} scores by wgmma, {}on tensor cores in {}",
                head.heads, head.queries, head.keys, tiling.scores.rows(), tile_,
                tiling.is_persistent ? "persistent, " : "", name_of(dtype_));
}

void WarpgroupProducts::start_dots(const Fragment& tile, int position, const Index& resident_stage,
                                   const Index& stage) const {
  wgmma_batch(block, {}, [&] {
    for (int k = 0; k < padded(operands.resident[position], wgmma_depth); k += wgmma_depth)
      wgmma(kernel_, tile.sums, tile_,
            TileFactor{resident_[position], resident_stage, own_first_row_, k, false},
            {*streamed_[position], stage, 0, k, false}, /*adds=*/k > 0);
  });
}

void WarpgroupProducts::start_sums(const Buffer& sums, const Buffer& pairs, int position, const Index& stage,
                                   const Index& chunk) const {
  const int columns = operands.chunks(tiling.sums) > 1 ? tiling.sums.columns()
                                                       : padded(operands.streamed[position], wgmma_depth);
  wgmma_batch(block, {pairs, sums}, [&] {
    for (int k = 0; k < tile_; k += wgmma_depth) {
      // The left factor from column `k` on, of two rows of words.
      Numbers left;
      for (int i = 0; i < 4; ++i)
        left.push_back(kernel_.load(pairs, i % 2 * pairs.size / 2 + k / 8 + i / 2, 1));
      wgmma(kernel_, sums, columns, left, {*streamed_[position], stage, k, chunk * columns, true},
            /*adds=*/true);
    }
  });
}

std::unique_ptr<Products> products_of_warpgroups(const BlockContext& context) {
  return std::make_unique<OneWarpgroup>(context);
}

}  // namespace weft::codegen::gpu
