// A large matmul on Hopper. Each multiprocessor has one block, whose warpgroups have three roles. The
// producer brings the factors' tiles into a ring. Two consumers multiply them by wgmma, and put the sums in
// shared memory. The finishers apply the epilogue to those while the consumers are at the next tile, so the
// tensor cores wait neither for a tile's first loads nor for its last stores.

#include "gpu/mma/persistent_matmul.h"

#include "emit/live_rows.h"
#include "gpu/mma/epilogue.h"
#include "gpu/mma/ring.h"
#include "gpu/mma/roles.h"

namespace weft::codegen::gpu {
namespace {

using namespace ir;

constexpr int consumer_threads = 2 * warpgroup_threads;

class PersistentMatmul {
 public:
  PersistentMatmul(const KernelView& view, KernelBuilder& kernel, const MatmulTiling& t,
                   const Factors& factors)
      : view_(view),
        kernel_(kernel),
        shape_(factors.shape()),
        t_(t),
        mma_(mma_named(t.instruction, factors.op)),
        steps_(llvm::divideCeil(shape_.depth, step_depth_for(mma_.factors))),
        whole_(kernel, {.blocks = t.tiles(shape_),
                        .threads = t.threads(),
                        .has_dynamic_scratch = true,
                        .is_persistent = true}),
        consumers_(whole_, 0, consumer_threads, 1),
        finishers_(whole_, consumer_threads, t.finishers * warpgroup_threads, 2),
        producer_(whole_, t.threads() - warpgroup_threads, warpgroup_threads, 3),
        tile_(whole_, shape_, t),
        left_(factors.left, tile_, t, mma_),
        right_(factors.right, tile_, t, mma_),
        left_tile_(room_for(left_)),
        right_tile_(room_for(right_)),
        epilogue_(view, finishers_, shape_, t, tile_, nullptr),
        factors_(whole_, t.stages, (boxed_bytes() > 0) + (is_filled_by_threads() ? warps_of(producer_) : 0),
                 consumers_),
        products_(whole_, 1, warps_of(consumers_), finishers_),
        step_(whole_),
        task_(whole_) {
    note_schedule(kernel,
                  "[{0},{1},{2}] x [{0},{2},{3}] in {4}; tiles of {5}x{6} by wgmma, {7} stages; persistent",
                  shape_.batches, shape_.rows, shape_.depth, shape_.columns, name_of(mma_.factors), t.rows,
                  t.columns, t.stages);
  }

  Grid emit() {
    share_mbarriers(whole_);
    const MatmulRegisters registers = t_.registers(is_filled_by_threads());
    specialize(whole_, {{consumers_, registers.consumer, [&] { consume(); }},
                        {finishers_, registers.finisher, [&] { finish(); }},
                        {producer_, registers.producer, [&] { produce(); }}});
    return whole_.grid;
  }

 private:
  SharedTile room_for(const FactorTiles& factor) const {
    SharedTile tile(producer_, factor.name, factor.matrix, factor.dtype, factor.rows(), factor.columns(),
                    t_.stages);
    tile.try_tensor_map();
    return tile;
  }

  bool is_filled_by_threads() const { return !left_tile_.has_tensor_map() || !right_tile_.has_tensor_map(); }
  int boxed_bytes() const {
    return (left_tile_.has_tensor_map() ? left_tile_.bytes() : 0) +
           (right_tile_.has_tensor_map() ? right_tile_.bytes() : 0);
  }

  void for_live_tiles(llvm::function_ref<void()> body) const {
    const LiveRows live(kernel_, view_.limits.unneeded, shape_.batches * shape_.rows, shape_.rows, t_.rows);
    for_tasks(whole_, [&] {
      const Number is_live = live.reaches(tile_.batch * shape_.rows + tile_.first_row);
      is_live ? when(is_live, body) : body();
    });
  }

  void produce() const {
    const auto ask_for_boxes = [&](Number use, const Index& step) {
      const Place mbarrier = factors_.expect(use, boxed_bytes());
      left_tile_.load_boxes(factors_.stage(use), left_.corner(step), mbarrier);
      right_tile_.load_boxes(factors_.stage(use), right_.corner(step), mbarrier);
    };
    const auto for_steps = [&](llvm::function_ref<void(Number, const Index&)> load) {
      for_live_tiles([&] {
        producer_.rolled(steps_, [&](const Index& step) {
          factors_.await_empty(step_.use());
          load(step_.use(), step);
          step_.advance();
        });
      });
    };
    if (!is_filled_by_threads())
      return producer_.within(producer_.thread, 1, [&](const Index&) { for_steps(ask_for_boxes); });
    for_steps([&](Number use, const Index& step) {
      if (boxed_bytes() > 0)
        producer_.within(producer_.thread, 1, [&](const Index&) { ask_for_boxes(use, step); });
      if (!left_tile_.has_tensor_map()) left_tile_.load(factors_.stage(use), left_.corner(step));
      if (!right_tile_.has_tensor_map()) right_tile_.load(factors_.stage(use), right_.corner(step));
      factors_.publish_by_warps(producer_, use, /*has_copies=*/true);
    });
    cp_async_wait(kernel_);
  }

  /// A consumer has an array of sums for each *strip* of 64 rows.
  llvm::SmallVector<Buffer, 2> strips(llvm::StringRef name) const {
    llvm::SmallVector<Buffer, 2> arrays;
    for (int row = 0; row < t_.rows / 2; row += warpgroup_rows)
      arrays.push_back(consumers_.registers(name, f32, t_.columns / 2));
    return arrays;
  }

  void consume() const {
    // Tensor cores keep too few bits of a long sum of FP8, so each step's is added in f32.
    const bool promotes = size_of(mma_.factors) == 1;
    const llvm::SmallVector<Buffer, 2> sums = strips("sums"), parts = promotes ? strips("parts") : sums;
    const Index first_row = first_row_of_warpgroup(consumers_) * std::ssize(sums);
    for_live_tiles([&] {
      for (const Buffer& strip : sums)
        consumers_.unrolled(strip.size,
                            [&](const Index& i) { kernel_.store(strip, i, 1, kernel_.constant(f32, 0)); });
      consumers_.rolled(steps_, [&](const Index&) {
        multiply_step(parts, first_row, /*adds=*/!promotes);
        if (!promotes) return;
        for (size_t strip = 0; strip < sums.size(); ++strip)
          consumers_.unrolled(sums[strip].size, [&](const Index& i) {
            kernel_.store(sums[strip], i, 1,
                          kernel_.load(sums[strip], i, 1) + kernel_.load(parts[strip], i, 1));
          });
      });
      products_.await_empty(task_.use());
      for (auto [strip, array] : llvm::enumerate(sums))
        epilogue_.put(consumers_, array,
                      {first_row + strip * warpgroup_rows + consumers_.thread / min_threads % 4 * 16, 0}, 16);
      products_.publish_by_warps(consumers_, task_.use(), /*has_copies=*/false);
      task_.advance();
    });
  }

  // While one consumer waits for its products and releases the stage, the tensor cores have the other's.
  void multiply_step(llvm::ArrayRef<Buffer> sums, const Index& first_row, bool adds) const {
    const Number use = uniform(step_.use());
    const Index stage = factors_.stage(use);
    const int widest =
        t_.columns / 2 + wgmma_reserved_registers <= registers_at_launch(t_.threads() / warpgroup_threads)
            ? t_.columns
            : 128;
    factors_.await_full(use);
    if (is_filled_by_threads()) proxy_fence(kernel_);
    wgmma_batch(consumers_, sums, [&] {
      for (int k = 0; k < left_tile_.panel; k += left_tile_.panel / 4)
        for (auto [strip, array] : llvm::enumerate(sums))
          for (int column = 0; column < t_.columns; column += widest)
            wgmma(kernel_, array, std::min(widest, t_.columns - column),
                  left_.from(left_tile_, stage, first_row + strip * warpgroup_rows, k),
                  right_.from(right_tile_, stage, column, k), adds || k > 0, column);
    });
    wgmma_wait(consumers_, 0, sums);
    factors_.release(use);
    step_.advance();
  }

  void finish() const {
    for_live_tiles([&] {
      epilogue_.prefetch();
      products_.await_full(task_.use());
      epilogue_.finish();
      products_.release(task_.use());
      task_.advance();
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  const MatmulShape shape_;
  const MatmulTiling& t_;
  const MmaShape& mma_;
  const int64_t steps_;
  const Block whole_, consumers_, finishers_, producer_;
  const ResultTile tile_;
  const FactorTiles left_, right_;
  const SharedTile left_tile_, right_tile_;
  const Epilogue epilogue_;
  const Ring factors_, products_;
  const Cursor step_, task_;  // for those two
};

}  // namespace

Grid emit_persistent_matmul(const KernelView& view, KernelBuilder& kernel, const MatmulTiling& tiling) {
  return PersistentMatmul(view, kernel, tiling, Factors(view)).emit();
}

}  // namespace weft::codegen::gpu
