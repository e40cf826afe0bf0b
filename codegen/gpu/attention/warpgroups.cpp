// Each warpgroup multiplies 64 of the block's rows by wgmma, and the others pass through a ring of stages.
// The weighted sum of one tile and the dot products of the next are under way together, and the blocks that
// share a multiprocessor hide each other's softmax.

#include "emit/schedule_note.h"
#include "gpu/attention/fragments.h"
#include "gpu/intrinsics.h"
#include "gpu/mma/stages.h"
#include "weft/passes/tensor_cores.h"

namespace weft::codegen::gpu {
namespace {

using namespace ir;

int padded(mlir::Value matrix) { return llvm::alignTo(shape_of(matrix).back(), SharedTile::panel); }

class Warpgroups : public FragmentProducts {
 public:
  explicit Warpgroups(const Setting& setting)
      : FragmentProducts(setting),
        stages_(block, tiling.stages, llvm::divideCeil(sides.other_rows(), tile_), true) {
    block.grid.resident_blocks = tiling.resident_blocks;
    for (const mlir::Value matrix : sides.others)
      others_.push_back(&stages_.add("others", matrix_of(matrix), dtype_, tile_, padded(matrix)));
    // Not in registers: ptxas 13.0 reuses those of a left factor that is the same in each round of a loop.
    for (const mlir::Value matrix : sides.owned)
      own_.emplace_back(block, "own", matrix_of(matrix), dtype_, tiling.scores.rows(), padded(matrix), 1,
                        false)
          .load_by_threads(0, {first_row, 0}, {});
    first_of_group_ = kernel_.bind(warp_uniform(kernel_, kernel_.evaluate(block.thread / warpgroup)),
                                   block.grid.threads / warpgroup) *
                      64;
    note_schedule(
        kernel_,
        "{} heads of {} queries and {} keys; tiles of {}x{} scores by wgmma{}, on tensor cores in {}",
        head.heads, head.queries, head.keys, tiling.scores.rows(), tile_,
        stages_.uses_tma() ? " and TMA" : "", name_of(dtype_));
  }

  void for_tiles(const Sweep& sweep, Block::Body body) override {
    const Number begin = warp_uniform(kernel_, sweep.begin / tile_);
    const Number steps = warp_uniform(kernel_, (sweep.end + (tile_ - 1)) / tile_) - begin;
    stages_.start(
        steps,
        [&](Number step) {
          return llvm::SmallVector<Corner, 2>(others_.size(), {first_of(begin + step), 0});
        },
        sweep.limit);
    has_notes_ = sweep.notes != nullptr;
    if (has_notes_) {
      make_room_for_notes();
      load_notes(sweep, lesser(begin, last_step()));
      publish_notes(begin);
    }
    wait_for_copies(kernel_);
    fence_proxy_async(kernel_);
    block.barrier();
    // Without the branch, ptxas finds sums that no product has written at the last wait, and waits after
    // each.
    when(steps > 0, [&] {
      for_range(0, steps, [&](Number step) {
        if (has_notes_) load_notes(sweep, lesser(begin + step + 1, last_step()));
        step_ = step;
        stage_ = stages_.stage_of(step);
        read_notes_of(begin + step);
        stages_.await(step);
        body(first_of(begin + step));
        if (has_notes_) publish_notes(begin + step + 1);
      });
      wgmma_wait(kernel_, 0);
      for (const Buffer& sums : sums_) pin_registers(kernel_, sums);
    });
  }

  void dots(const Fragment& tile, int position) const override {
    wgmma_fence(kernel_);
    for (int k = 0; k < shape_of(sides.owned[position]).back(); k += 16)
      wgmma(kernel_, dtype_, tile.sums, own_[position].factor(0, first_of_group_, k, false),
            others_[position]->factor(stage_, 0, k, false), k == 0);
    wgmma_commit(kernel_);
  }

  void settle(llvm::ArrayRef<const Fragment*> fragments) const override {
    wgmma_wait(kernel_, 0);
    for (const Fragment* fragment : fragments) pin_registers(kernel_, fragment->sums);
    if (stages_.is_refilled() || has_notes_) block.barrier();
    stages_.refill(step_);
  }

  void add_weighted(const Fragment& sums, const Fragment& weights, int position,
                    const Index& /*chunk*/) const override {
    const Buffer pairs = rounded(weights);
    pin_registers(kernel_, pairs);
    pin_registers(kernel_, sums.sums);
    wgmma_fence(kernel_);
    for (int k = 0; k < tile_ / 16; ++k)
      wgmma(kernel_, dtype_, sums.sums, left_factor(pairs, k),
            others_[position]->factor(stage_, k * 16, 0, true));
    wgmma_commit(kernel_);
    sums_.push_back(sums.sums);
  }

 private:
  Number last_step() const { return block.word((sides.other_rows() - 1) / tile_); }

  Matrix matrix_of(mlir::Value operand) const {
    return {passes::unscaled(operand).value, shape_of(operand).end()[-2], shape_of(operand).back(),
            [this, operand](const Index& row, const Index& column) {
              return head.position(operand, row, column);
            }};
  }

  /// Step `k` of the depth, from a thread's two rows of words.
  Numbers left_factor(const Buffer& words, int k) const {
    Numbers four;
    for (int i = 0; i < 4; ++i)
      four.push_back(kernel_.load(words, i % 2 * words.size / 2 + k * 2 + i / 2, 1));
    return four;
  }

  Stages stages_;
  llvm::SmallVector<const SharedTile*, 2> others_;
  std::deque<SharedTile> own_;
  Index first_of_group_;                       // among the rows of the block
  mutable llvm::SmallVector<Buffer, 2> sums_;  // that a product may still be adding to when the sweep ends
  bool has_notes_ = false;
  Number step_;
  Index stage_;
};

}  // namespace

std::optional<AttentionTiling> tiling_for_warpgroups(const AttentionHead& head, const Sides& sides) {
  const Target& target = head.kernel.target();
  const std::optional<DType> dtype = tensor_core_type(head, sides);
  const int columns = padded(sides.others[0]);
  // Fewer rows or columns would be mostly padding.
  if (!target.has_wgmma || !dtype || dtype == f64 ||
      std::min({head.depth, head.width, sides.owned_rows()}) <= 32 || padded(sides.others[1]) != columns)
    return std::nullopt;

  // A multiprocessor's, and those of a thread that hold no tile.
  constexpr int registers = 65536, spare_registers = 36, most_registers = 255;
  const int dots = static_cast<int>(sides.owned.size()), sums = static_cast<int>(sides.summed.size());
  const int tile = columns * sums > 128 ? 32 : 64;
  const bool is_busy = head.heads * llvm::divideCeilSigned(sides.owned_rows(), 128) >= target.multiprocessors;
  const int groups =
      dots == 1 && columns == 64 && is_busy && sides.owned_rows() > 64 && target.block_threads >= 256 ? 2 : 1;

  const int words = dots * tile / 2 + sums * (tile / 4 + columns / 2) + spare_registers;
  const int own_bytes = 4 * Stages::own_bytes + 2 * tile * note_lanes * 4 + dots * groups * 64 * columns * 2;
  for (int resident = registers / (groups * warpgroup * std::min(words, most_registers)); resident > 0;
       --resident) {
    const int stages =
        std::min((target.dynamic_shared_bytes / resident - own_bytes) / (2 * tile * columns * 2), 4);
    if (stages < 2) continue;
    return AttentionTiling{.scores = {32 * groups, quad, 2, tile / quad, true},
                           .sums = {32 * groups, quad, 2, columns / quad, true},
                           .sum_lanes = 2,
                           .stages = stages,
                           .resident_blocks = resident};
  }
  return std::nullopt;
}

std::unique_ptr<Products> products_of_warpgroups(const Setting& setting) {
  return std::make_unique<Warpgroups>(setting);
}

}  // namespace weft::codegen::gpu
