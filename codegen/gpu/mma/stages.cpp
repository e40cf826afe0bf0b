#include "gpu/mma/stages.h"

#include "gpu/mma/wgmma.h"

namespace weft::codegen::gpu {

Stages::Stages(const Block& block, int stages, int64_t steps, bool for_wgmma)
    : block_(block),
      kernel_(block.kernel),
      most_steps_(steps),
      count_(static_cast<int>(std::min<int64_t>(stages, steps))),
      ahead_(steps <= stages ? count_ : stages - 1) {
  if (!for_wgmma) return;
  arrivals_.emplace(block, "arrivals", count_, 1);
  share_mbarriers(block);
}

const SharedTile& Stages::add(llvm::StringRef name, Matrix matrix, DType dtype, int rows, int columns) {
  SharedTile& tile = tiles_.emplace_back(block_, name, std::move(matrix), dtype, rows, columns, count_);
  if (arrivals_) {
    tile.try_tensor_map();
    tile.try_late_decoding();
  }
  return tile;
}

Index Stages::stage_of(Number step) const {
  return kernel_.bind(bitcast(bitcast(step, u32) % count_, i32), count_);
}

int Stages::boxed_bytes() const {
  int bytes = 0;
  for (const SharedTile& tile : tiles_) bytes += tile.has_tensor_map() ? tile.bytes() : 0;
  return bytes;
}

void Stages::start(Corners corners, Number steps, Number limit) {
  corners_ = std::move(corners);
  steps_ = steps ? steps : block_.word(most_steps_);
  limit_ = limit;
  block_.rolled(ahead_, [&](const Index& step) { request(kernel_.evaluate(step)); });
}

void Stages::request(Number step) const {
  when(step < steps_, [&] {
    const Index stage = stage_of(step);
    const auto corners = corners_(step);
    if (arrivals_ && boxed_bytes() > 0)
      block_.within(block_.thread, 1, [&](const Index&) {
        const Place mbarrier = arrivals_->expect(stage, boxed_bytes());
        for (auto [tile, corner] : llvm::zip_equal(tiles_, corners)) tile.load_boxes(stage, corner, mbarrier);
      });
    for (auto [tile, corner] : llvm::zip_equal(tiles_, corners))
      if (!tile.has_tensor_map()) tile.load(stage, corner, limit_);
  });
  // A group for every step, even an empty one, keeps the count that the wait relies on.
  if (is_filled_by_threads()) cp_async_commit(kernel_);
}

void Stages::await(Number step) const {
  if (is_filled_by_threads()) cp_async_wait(kernel_, ahead_ < most_steps_ ? ahead_ - 1 : 0);
  if (!arrivals_) return;
  if (is_filled_by_threads()) {
    for (auto [tile, corner] : llvm::zip_equal(tiles_, corners_(step)))
      tile.decode(stage_of(step), corner, limit_);
    proxy_fence(kernel_);
  }
  if (boxed_bytes() == 0) return;
  arrivals_->wait(stage_of(step), bitcast(bitcast(step, u32) / count_, i32));
  if (!limit_) return;
  // A tensor map knows only where the matrix ends.
  const Number rows = limit_ - kernel_.evaluate(corners_(step)[0].row);
  when(rows < tiles_[0].rows(), [&] {
    for (const SharedTile& tile : tiles_)
      if (tile.has_tensor_map()) tile.clear_rows(stage_of(step), rows);
    proxy_fence(kernel_);
  });
}

void Stages::refill(Number step) const {
  if (ahead_ < most_steps_) request(step + ahead_);
}

}  // namespace weft::codegen::gpu
