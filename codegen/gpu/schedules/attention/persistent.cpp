// Attention by wgmma in one persistent block for each multiprocessor. Its producer warpgroup finds each
// task's sweep and brings all tiles, through a ring for each streamed matrix, one for the statistics, and one
// for the block's own rows. Two consumer warpgroups share those tiles, and take turns at the tensor cores.

#include "gpu/mma/ring.h"
#include "gpu/mma/roles.h"
#include "gpu/schedules/attention/warpgroups.h"

namespace weft::codegen::gpu {
namespace {

constexpr int producer_barrier = 2, first_turn_barrier = 3;

/// The numbers of a sweep, which the producer passes on.
constexpr Number Sweep::* sweep_numbers[] = {&Sweep::begin, &Sweep::end, &Sweep::limit, &Sweep::mark};

class Persistent : public WarpgroupProducts {
 public:
  explicit Persistent(const BlockContext& context)
      : WarpgroupProducts(context),
        producer_(whole, block.grid.threads, warpgroup_threads, producer_barrier),
        task_(whole),
        step_(whole),
        own_ring_(whole, tiling.resident_stages, std::ssize(operands.resident), block),
        statistics_ring_(whole, tiling.stages, warps_of(producer_), block),
        sweeps_(whole.shared("sweeps", i32, tiling.resident_stages * std::ssize(sweep_numbers))) {
    for (size_t i = 0; i < operands.streamed.size(); ++i) rings_.emplace_back(whole, tiling.stages, 1, block);
    share_mbarriers(whole);
    const auto add = [&](std::deque<SharedTile>& tiles, bool is_streamed) {
      for (auto [position, matrix] : llvm::enumerate(is_streamed ? operands.streamed : operands.resident))
        tiles
            .emplace_back(producer_, is_streamed ? "streamed" : "resident", matrix_of(head, matrix), dtype_,
                          is_streamed ? tile_ : tiling.scores.rows(),
                          tile_columns(operands, tiling.sums, position, is_streamed),
                          is_streamed ? tiling.stages : tiling.resident_stages)
            .try_tensor_map();
    };
    add(resident_, /*is_streamed=*/false);
    add(streamed_tiles_, /*is_streamed=*/true);
    for (const SharedTile& tile : streamed_tiles_) streamed_.push_back(&tile);
  }

  void work(Block&, Survey survey, llvm::function_ref<void(const Sweep&)> body) override {
    // Its numbers are the producer's, and only tell the consumers which there are.
    Sweep found;
    const auto produce = [&] { for_own_tasks([&] { bring(found = survey(producer_)); }); };
    const auto consume = [&] {
      turns_ = std::make_unique<Turns>(block, first_turn_barrier);
      for_own_tasks([&] {
        own_stage_ = own_ring_.stage(uniform(task_.use()));
        own_ring_.await_full(task_.use());
        body(received(found));
        if (operands.chunks(tiling.sums) > 1) own_ring_.release(task_.use());
      });
    };
    const AttentionRegisters registers(operands, tiling);
    specialize(whole, {{producer_, registers.producer, produce}, {block, registers.consumer, consume}});
  }

  void for_tiles(const Sweep& sweep, Block::Body body) override {
    const auto [begin, end] = steps_of(sweep);
    const auto visit = [&](Number step) {
      use_ = uniform(step_.use());
      if (sweep.statistics) read_statistics_from(statistics_ring_.stage(use_));
      has_statistics_ = sweep.statistics != nullptr;
      body(first_of(step));
      if (sweep.statistics) statistics_ring_.release(use_);
      if (!tiling.overlaps) await_sums();
      step_.advance();
    };
    if (tiling.overlaps) {
      // The first tile has no sums of an earlier one to start, and those of the last are left over.
      when(begin < end, [&] {
        visit(begin);
        block.rolled_range(begin + 1, end, visit);
        use_ = uniform(step_.use());
        start_deferred();
        await_sums();
      });
    } else {
      block.rolled_range(begin, end, visit);
    }
    if (operands.chunks(tiling.sums) == 1) own_ring_.release(task_.use());
  }

  void dots(const Fragment& tile, int position) override {
    const Number use = use_;
    rings_[position].await_full(use);
    if (position == 0) turns_->take();
    start_dots(tile, position, own_stage_, rings_[position].stage(use));
    dotted_.push_back(tile.sums);
    if (dotted_.size() < operands.resident.size()) return;
    start_deferred();
    turns_->pass();
    if (has_statistics_) statistics_ring_.await_full(use);
    wgmma_wait(block, busy_.size(), std::exchange(dotted_, {}));
    for (int each = 0; each <= position; ++each)
      if (!llvm::is_contained(operands.summed, each)) rings_[each].release(use);
  }

  void add_weighted(const Fragment& sums, const Fragment& weights, int position,
                    const Index& chunk) override {
    if (tiling.overlaps) await_sums();
    Buffer& pairs = pairs_[position];
    if (!pairs.memref) pairs = block.registers("pairs", u32, weights.sums.size / 2);
    round_into(pairs, weights);
    const Sum sum{sums.sums, position, chunk};
    tiling.overlaps ? deferred_.push_back(sum) : start(sum, use_);
  }

  void await_sums() override {
    if (busy_.empty()) return;
    if (tiling.overlaps) {
      // Nothing ties the softmax to the wait, and ptxas would put it after. It moves neither across this
      // loop, which ends at once.
      pin(block, scores.sums);
      rings_[operands.summed[0]].await_full(busy_use_);
    }
    wgmma_wait(block, 0, std::exchange(busy_, {}));
    for (const int position : operands.summed) rings_[position].release(busy_use_);
  }

  void row_barrier(const Block&) const override { warp_barrier(kernel_); }

 private:
  struct Sum {
    Buffer sums;
    int position;
    Index chunk;
  };

  std::pair<Number, Number> steps_of(const Sweep& sweep) const {
    return {sweep.begin / tile_, (sweep.end + (tile_ - 1)) / tile_};
  }

  void for_own_tasks(llvm::function_ref<void()> body) const {
    const int64_t per_head = whole.grid.blocks / head.heads;
    const auto from_both_ends = [&](Number place) {
      const Number within = place % per_head;
      return place - within + select(equal(within % 2, 0), within / 2, per_head - 1 - within / 2);
    };
    const auto perform = [&] {
      body();
      task_.advance();
    };
    tiling.mirrors ? for_tasks(whole, perform, 2, from_both_ends) : for_tasks(whole, perform);
  }

  void start(const Sum& sum, Number use) {
    const Ring& ring = rings_[sum.position];
    if (sum.position >= std::ssize(resident_)) ring.await_full(use);
    start_sums(sum.sums, pairs_[sum.position], sum.position, ring.stage(use), sum.chunk);
    busy_.push_back(sum.sums);
    busy_use_ = use;
  }

  /// Those of the tile before the one in hand.
  void start_deferred() {
    const Number use = use_ - 1;
    for (const Sum& sum : std::exchange(deferred_, {})) start(sum, use);
  }

  Index sweep_place(size_t i) const { return own_ring_.stage(task_.use()) * std::ssize(sweep_numbers) + i; }

  Sweep received(Sweep sweep) const {
    for (auto [i, member] : llvm::enumerate(sweep_numbers))
      if (sweep.*member) sweep.*member = uniform(kernel_.load(sweeps_, sweep_place(i), 1));
    return sweep;
  }

  // The rest is the producer's. Only its first thread follows the rings of tiles.

  void lead(llvm::function_ref<void()> action) const {
    producer_.within(producer_.thread, 1, [&](const Index&) { action(); });
  }

  void bring(const Sweep& sweep) {
    lead([&] {
      own_ring_.await_empty(task_.use());
      for (auto [i, member] : llvm::enumerate(sweep_numbers))
        if (sweep.*member) kernel_.store(sweeps_, sweep_place(i), 1, sweep.*member);
    });
    for (const SharedTile& tile : resident_) fill(own_ring_, task_.use(), tile, first_row, {});
    if (sweep.statistics) make_room_for_statistics(producer_, tiling.stages);
    const auto [begin, end] = steps_of(sweep);
    producer_.rolled(operands.chunks(tiling.sums), [&](const Index&) {
      producer_.rolled_range(uniform(begin), end, [&](Number step) {
        const Number use = step_.use();

        for (auto [ring, tile] : llvm::zip_equal(rings_, streamed_tiles_)) {
          lead([&] { ring.await_empty(use); });
          fill(ring, use, tile, first_of(step), sweep.limit);
        }
        if (sweep.statistics) {
          load_statistics(sweep, step);
          statistics_ring_.await_empty(use);
          publish_statistics(statistics_ring_.stage(use));
          statistics_ring_.publish_by_warps(producer_, use, /*has_copies=*/false);
        }
        step_.advance();
      });
    });
  }

  /// Once the first thread has seen the stage empty. It makes one arrival.
  void fill(const Ring& ring, Number use, const SharedTile& tile, const Index& first, Number limit) const {
    const Index stage = ring.stage(use);
    const auto by_boxes = [&] {
      lead([&] { tile.load_boxes(stage, {first, 0}, ring.expect(use, tile.bytes())); });
    };
    const auto by_threads = [&] {
      producer_.barrier();
      tile.load_frugally(stage, {first, 0}, limit);
      cp_async_wait(kernel_);
      proxy_fence(kernel_);
      producer_.barrier();
      lead([&] { ring.publish(use); });
    };
    if (!tile.has_tensor_map()) return by_threads();
    if (!limit) return by_boxes();
    // A tensor map knows only where the matrix ends.
    const Number is_cut = limit < lesser(kernel_.evaluate(first + tile_), operands.streamed_rows());
    when(~is_cut, by_boxes);
    when(is_cut, by_threads);
  }

  Block producer_;
  const Cursor task_, step_;  // of the ring of the block's own rows, and of the others
  const Ring own_ring_, statistics_ring_;
  const Buffer sweeps_;
  std::deque<Ring> rings_;
  std::deque<SharedTile> streamed_tiles_;

  std::unique_ptr<Turns> turns_;
  Index own_stage_;
  Number use_;                                  // of the tiles in hand
  std::array<Buffer, 2> pairs_;                 // the rounded weights for each position
  llvm::SmallVector<Buffer, 2> dotted_, busy_;  // the scores and the sums whose products are under way
  Number busy_use_;                             // of the tiles that those sums read
  llvm::SmallVector<Sum, 2> deferred_;
  bool has_statistics_ = false;
};

}  // namespace

std::unique_ptr<Products> persistent_products(const BlockContext& context) {
  return std::make_unique<Persistent>(context);
}

}  // namespace weft::codegen::gpu
