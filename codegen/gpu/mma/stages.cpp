#include "gpu/mma/stages.h"

#include "gpu/intrinsics.h"

namespace weft::codegen::gpu {

Stages::Stages(const Block& block, int stages, int64_t steps)
    : block_(block),
      kernel_(block.kernel),
      steps_(steps),
      count_(static_cast<int>(std::min<int64_t>(stages, steps))),
      ahead_(steps <= stages ? count_ : stages - 1) {}

const SharedTile& Stages::add(llvm::StringRef name, Matrix matrix, DType dtype, int rows, int columns) {
  return tiles_.emplace_back(block_, name, std::move(matrix), dtype, rows, columns, count_);
}

Index Stages::stage_of(Number step) const {
  return kernel_.bind(bitcast(bitcast(step, u32) % count_, i32), count_);
}

void Stages::start(Corners corners) {
  corners_ = std::move(corners);
  block_.rolled(ahead_, [&](const Index& step) { request(kernel_.evaluate(step)); });
}

void Stages::request(Number step) const {
  when(step < block_.word(steps_), [&] {
    const Index stage = stage_of(step);
    for (auto [tile, corner] : llvm::zip_equal(tiles_, corners_(step))) tile.load(stage, corner);
  });
  // A group for every step, even an empty one, keeps the count that the wait relies on.
  cp_async_commit(kernel_);
}

void Stages::advance_to(Number step) const {
  const bool is_refilled = ahead_ < steps_;
  cp_async_wait(kernel_, is_refilled ? ahead_ - 1 : 0);
  block_.barrier();
  if (is_refilled) request(step + ahead_);
}

}  // namespace weft::codegen::gpu
