#include "gpu/mma/tiling.h"

#include "gpu/mma/shared_tile.h"

namespace weft::codegen::gpu {
namespace {

constexpr int step = SharedTile::panel, most_stages = 3;

// Of one multiprocessor of an A100, in a cycle: multiply-adds, bytes from the level 2 cache, and
// instructions.
constexpr double products_per_cycle = 1024, bytes_per_cycle = 48, instructions_per_cycle = 128;
// From the start of a block to its first product, and from its last to its first result.
constexpr double latency_cycles = 2500;

constexpr MatmulTiling tilings[] = {
    {128, 128, 2, 4}, {128, 64, 4, 2}, {64, 128, 2, 4}, {64, 64, 2, 2}, {32, 64, 1, 2}};

/// Gives a tiling as many stages as fit. Two blocks on a multiprocessor hide each other's epilogue.
std::optional<MatmulTiling> completed(MatmulTiling t, const MatmulShape& shape, const Target& target) {
  t.resident_blocks = t.rows * t.columns / t.threads() <= 64 ? 2 : 1;
  const int room = target.dynamic_shared_bytes;
  t.stages = std::min(room / ((t.rows + t.columns) * step * 2), most_stages);
  if (t.stages < 2 || t.threads() > target.block_threads || t.rows * t.pitch() * 4 > room ||
      (shape.is_left_transposed && t.rows % SharedTile::panel != 0) ||
      (shape.is_right_transposed && t.columns % SharedTile::panel != 0))
    return std::nullopt;
  return t;
}

double cycles_for(const MatmulTiling& t, const MatmulShape& shape, const Target& target) {
  const double multiprocessors = target.multiprocessors, area = t.rows * t.columns;
  const double blocks = static_cast<double>(shape.batches) * llvm::divideCeil(shape.rows, t.rows) *
                        llvm::divideCeil(shape.columns, t.columns);
  const double turns = std::ceil(blocks / multiprocessors);
  const double products =
      llvm::divideCeil(shape.depth, step) *
      std::max(area * step / products_per_cycle, (t.rows + t.columns) * step * 2 / bytes_per_cycle);
  const double rest = latency_cycles + area * (shape.epilogue_ops + 4) / instructions_per_cycle;
  return std::max(turns * products + rest, std::ceil(turns / t.resident_blocks) * (products + rest));
}

}  // namespace

std::optional<MatmulTiling> choose_matmul_tiling(const MatmulShape& shape, const Target& target) {
  std::optional<MatmulTiling> best;
  for (const MatmulTiling& candidate : tilings) {
    const std::optional<MatmulTiling> t = completed(candidate, shape, target);
    if (t && (!best || cycles_for(*t, shape, target) < cycles_for(*best, shape, target))) best = t;
  }
  return best;
}

}  // namespace weft::codegen::gpu
