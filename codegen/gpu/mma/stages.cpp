#include "gpu/mma/stages.h"

#include "gpu/intrinsics.h"

namespace weft::codegen::gpu {

Stages::Stages(Block& block, int stages, int64_t most_steps, bool is_for_wgmma)
    : block_(block),
      kernel_(block.kernel),
      most_steps_(most_steps),
      count_(static_cast<int>(std::min<int64_t>(stages, most_steps))),
      ahead_(most_steps <= stages ? count_ : stages - 1),
      is_for_wgmma_(is_for_wgmma) {
  if (is_for_wgmma) barriers_ = block.shared("full", u64, own_bytes / sizeof(uint64_t));
}

const SharedTile& Stages::add(llvm::StringRef name, Matrix matrix, DType dtype, int rows, int columns) {
  return tiles_.emplace_back(block_, name, std::move(matrix), dtype, rows, columns, count_,
                             is_for_wgmma_ && kernel_.target().has_tma);
}

Index Stages::stage_of(Number step) const {
  return kernel_.bind(bitcast(bitcast(step, u32) % count_, i32), count_);
}

bool Stages::uses_tma() const { return std::ranges::any_of(tiles_, &SharedTile::has_tensor_map); }

bool Stages::uses_threads() const { return !std::ranges::all_of(tiles_, &SharedTile::has_tensor_map); }

void Stages::start(Number steps, Corners corners, Number limit) {
  steps_ = steps;
  corners_ = std::move(corners);
  limit_ = limit;
  if (uses_tma()) {
    block_.within(block_.thread, count_,
                  [&](const Index& stage) { mbarrier_init(kernel_, {barriers_, stage}); });
    fence_proxy_async(kernel_);
    block_.barrier();
  }
  block_.repeat(ahead_, [&](const Index& step) { request(kernel_.evaluate(step)); });
}

void Stages::request(Number step) const {
  when(step < steps_, [&] {
    const Index stage = stage_of(step);
    const auto corners = corners_(step);
    if (uses_tma())
      when(equal(kernel_.evaluate(block_.thread), 0), [&] {
        int bytes = 0;
        for (const SharedTile& tile : tiles_) bytes += tile.has_tensor_map() ? tile.bytes() : 0;
        mbarrier_expect(kernel_, {barriers_, stage}, bytes);
        for (auto [tile, corner] : llvm::zip_equal(tiles_, corners))
          if (tile.has_tensor_map()) tile.load_by_tma(stage, corner, {barriers_, stage});
      });
    for (auto [tile, corner] : llvm::zip_equal(tiles_, corners))
      if (!tile.has_tensor_map()) tile.load_by_threads(stage, corner, limit_);
  });
  // A group for every step, even an empty one, keeps the count that `await` relies on.
  if (uses_threads()) commit_copies(kernel_);
}

void Stages::await(Number step) const {
  const auto publish = [&] {
    if (is_for_wgmma_) fence_proxy_async(kernel_);
    block_.barrier();
  };
  if (uses_tma()) {
    const Index stage = stage_of(step);
    mbarrier_wait(kernel_, {barriers_, stage}, bitcast(step, u32) / count_ & 1);
    for (auto [tile, corner] : llvm::zip_equal(tiles_, corners_(step)))
      if (limit_ && tile.has_tensor_map())
        when(kernel_.evaluate(corner.row + tile.rows()) > limit_, [&] {
          tile.clear_from(stage, corner, limit_);
          publish();
        });
  }
  if (!uses_threads()) return;
  wait_for_groups(kernel_, is_refilled() ? ahead_ - 1 : 0);
  publish();
}

void Stages::refill(Number step) const {
  if (is_refilled()) request(step + ahead_);
}

}  // namespace weft::codegen::gpu
