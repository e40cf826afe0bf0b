// A tile of scores is computed in registers, and becomes weights in shared memory.

#include <bit>

#include "emit/schedule.h"
#include "gpu/schedules/attention/products.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

class Slabs : public Products, BlockContext {
 public:
  explicit Slabs(const BlockContext& context)
      : BlockContext(context),
        multiplier_(block, head.dtype, tiling.slab, tiling.scores.rows(),
                    std::max(tiling.scores.columns(), tiling.sums.columns())),
        weights_(block, "weights", head.dtype, tiling.scores.columns(), tiling.scores.rows()) {
    note_schedule(head.kernel, "{} heads of {} queries and {} keys; tiles of {}x{} scores, {} deep",
                  head.heads, head.queries, head.keys, tiling.scores.rows(), tiling.scores.columns(),
                  tiling.slab);
  }

  void for_tiles(const Sweep& sweep, Block::Body body) override {
    const int tile = tiling.scores.columns();
    sweep_ = sweep;
    for_range(sweep.begin / tile, (sweep.end + (tile - 1)) / tile, [&](Number step) {
      first_streamed_ = head.kernel.bind(step, llvm::divideCeil(operands.streamed_rows(), tile)) * tile;
      body(first_streamed_);
    });
  }

  void dots(const Fragment& tile, int position) override {
    const auto rows_of = [&](mlir::Value value, const Index& first) -> Factor {
      return {value, shape_of(value).back(), shape_of(value).end()[-2],
              [=, this](const Index& k, const Index& row) { return head.position(value, row, k); }, first};
    };
    tile.clear();
    multiplier_.add(tile, rows_of(operands.resident[position], first_row),
                    rows_of(operands.streamed[position], first_streamed_),
                    shape_of(operands.resident[position]).back());
  }

  void add_weighted(const Fragment& sums, const Fragment& weights, int position,
                    const Index& chunk) override {
    block.barrier();
    weights.for_each([&](const Index& i, const Index& j) {
      head.kernel.store(weights_.buffer, weights.vector(j) * weights_.pitch + weights.row(i), 1,
                        weights.get(i, j));
    });
    const mlir::Value streamed = operands.streamed[position];
    const Factor rows{
        streamed,
        operands.streamed_rows(),
        shape_of(streamed).back(),
        [&](const Index& row, const Index& column) { return head.position(streamed, row, column); },
        chunk * tiling.sums.columns(),
        first_streamed_,
        sweep_.limit};
    multiplier_.add(sums, weights_, rows, tiling.scores.columns());
  }

  Numbers statistics(const Index& row) const override { return sweep_.statistics(first_streamed_ + row); }

 private:
  const Multiplier multiplier_;
  const Panel weights_;
  Sweep sweep_;
  Index first_streamed_;
};

}  // namespace

AttentionTiling tiling_for_slabs(const AttentionSizes& head, const AttentionOperands& operands,
                                 const Target& target) {
  const int64_t resident = operands.resident_rows(), streamed = operands.streamed_rows(),
                width = operands.width();

  const auto share = [](int64_t extent, int threads, int most) -> int {
    return std::clamp<int64_t>(std::bit_ceil(llvm::divideCeil(extent, threads)), 1, std::max(most, 1));
  };
  // With few rows, as in decoding, the threads lie across the streamed rows.
  const int down = share(resident, 1, target.block_threads / 16);
  const int across = std::min(std::max(64, down * 16), target.block_threads) / down;
  Tiling scores{down, across, share(resident, down, 4), share(streamed, across, 64 / across)};
  Tiling sums{down, across, scores.rows_each, share(width, across, head.dtype == f64 ? 4 : 8)};
  int slab = 16;

  const auto bytes = [&] {
    const int64_t weights = scores.columns() * Panel::pitch_for(scores.rows()),
                  exchanged = scores.threads() * (scores.rows_each + 1);
    return Multiplier::shared_bytes(head.dtype, slab, scores.rows(),
                                    std::max(scores.columns(), sums.columns())) +
           (weights + exchanged) * static_cast<int64_t>(size_of(head.dtype)) + cache_line;
  };
  while (bytes() > target.shared_bytes && slab > 1) {
    if (slab == 16 || (scores.columns_each == 1 && scores.rows_each == 1))
      slab /= 2;
    else if (scores.columns_each >= scores.rows_each)
      scores.columns_each /= 2;
    else
      sums.rows_each = scores.rows_each /= 2;
  }
  return {.scores = scores, .sums = sums, .slab = slab};
}

std::unique_ptr<Products> products_of_slabs(const BlockContext& context) {
  return std::make_unique<Slabs>(context);
}

}  // namespace weft::codegen::gpu
