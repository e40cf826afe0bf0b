#include "gpu/mma/tiling.h"

#include "gpu/mma/wgmma.h"

namespace weft::codegen::gpu {
namespace {

// Bytes take as long as halves, in twice the depth, so all is counted in halves.
constexpr int step = 64, most_stages = 3, most_warpgroup_stages = 8;

// Of one multiprocessor of an A100, in a cycle: multiply-adds, bytes from the level 2 cache, and
// instructions. wgmma makes twice the multiply-adds.
constexpr double products_per_cycle = 1024, bytes_per_cycle = 48, instructions_per_cycle = 128;
// From the start of a block to its first product, and from its last to its first result.
constexpr double latency_cycles = 2500;

/// Rows and columns, then warps down and across.
constexpr std::array<int, 4> tiles[] = {
    {128, 128, 2, 4}, {128, 64, 4, 2}, {64, 128, 2, 4}, {64, 64, 2, 2}, {32, 64, 1, 2}};

/// Gives a tiling as many stages as fit. Two blocks on a multiprocessor hide each other's epilogue.
std::optional<MatmulTiling> completed(MatmulTiling t, const Target& target) {
  t.resident_blocks = t.rows * t.columns / t.threads() <= 64 ? 2 : 1;
  const int room = target.dynamic_shared_bytes;
  t.stages = std::min(room / ((t.rows + t.columns) * step * 2), most_stages);
  if (t.stages < 2 || t.threads() > target.block_threads || t.rows * t.pitch() * 4 > room ||
      (t.is_left_transposed && t.rows % step != 0) || (t.is_right_transposed && t.columns % step != 0))
    return std::nullopt;
  return t;
}

double blocks_of(const MatmulTiling& t, const MatmulShape& shape) {
  return static_cast<double>(shape.batches) * llvm::divideCeil(shape.rows, t.rows) *
         llvm::divideCeil(shape.columns, t.columns);
}

/// Rows and columns, then the blocks that a multiprocessor has room for.
constexpr std::array<int, 3> warpgroup_tiles[] = {{128, 128, 2}, {128, 64, 3}, {64, 128, 3},
                                                  {64, 64, 4},   {64, 32, 4},  {64, 16, 4}};

/// The fewer blocks there are for each multiprocessor, the further each must load ahead.
std::optional<MatmulTiling> completed_for_warpgroups(MatmulTiling t, const MatmulShape& shape,
                                                     const Target& target) {
  t.resident_blocks =
      std::min<double>(t.resident_blocks, std::ceil(blocks_of(t, shape) / target.multiprocessors));
  const int room = shared_bytes_for_each(t.resident_blocks, target) - tile_alignment;
  t.stages = std::min(room / ((t.rows + t.columns) * step * 2), most_warpgroup_stages);
  if (t.stages < 2 || t.threads() > target.block_threads || t.rows * t.pitch() * 4 > room ||
      (t.is_right_transposed && t.columns % step != 0))
    return std::nullopt;
  return t;
}

double cycles_for(const MatmulTiling& t, const MatmulShape& shape, int64_t steps, int epilogue_ops,
                  const Target& target) {
  const double multiprocessors = target.multiprocessors, area = t.rows * t.columns;
  const double turns = std::ceil(blocks_of(t, shape) / multiprocessors);
  const double products = steps * std::max(area * step / products_per_cycle / (t.by_warpgroups ? 2 : 1),
                                           (t.rows + t.columns) * step * 2 / bytes_per_cycle);
  const double rest = latency_cycles + area * (epilogue_ops + 4) / instructions_per_cycle;
  return std::max(turns * products + rest, std::ceil(turns / t.resident_blocks) * (products + rest));
}

}  // namespace

void MatmulTiling::members(ScheduleFields& field) {
  field("rows", rows);
  field("columns", columns);
  field("warps_down", warps_down);
  field("warps_across", warps_across);
  field("stages", stages);
  field("resident_blocks", resident_blocks);
  field("instruction", instruction);
  field("is_left_transposed", is_left_transposed);
  field("is_right_transposed", is_right_transposed);
  field("by_warpgroups", by_warpgroups);
  const auto splits = [](int extent, int warps) {
    return extent > 0 && warps > 0 && extent % (16 * warps) == 0;
  };
  field.expect(splits(rows, warps_down) && splits(columns, warps_across),
               "a multiple of 16 rows and columns for each warp");
  field.expect(!by_warpgroups || (rows % warpgroup_rows == 0 && warps_down * 16 == rows &&
                                  warps_across == 1 && columns <= 256),
               "16 rows and up to 256 columns for each warp of whole warpgroups");
  field.expect(stages >= 2, "two stages or more");
}

std::optional<MatmulTiling> choose_matmul_tiling(const MatmulShape& shape, const ir::MmaShape& instruction,
                                                 std::array<bool, 2> is_transposed, int epilogue_ops,
                                                 const Target& target) {
  const int64_t steps = llvm::divideCeil(shape.depth, step_depth_for(instruction.factors));
  const auto cycles = [&](const MatmulTiling& t) {
    return cycles_for(t, shape, steps, epilogue_ops, target);
  };
  std::optional<MatmulTiling> best;
  const auto consider = [&](const std::optional<MatmulTiling>& t) {
    // Within the estimate's error the larger tile stays, since it asks less of the cache.
    if (t && (!best || cycles(*t) < 0.97 * cycles(*best))) best = t;
  };
  if (target.has_wgmma() && is_float(instruction.factors))
    for (const auto [rows, columns, resident] : warpgroup_tiles)
      consider(completed_for_warpgroups({rows, columns, rows / 16, 1, 0, resident, instruction.name(),
                                         is_transposed[0], is_transposed[1], true},
                                        shape, target));
  if (best) return best;
  for (const auto [rows, columns, down, across] : tiles)
    consider(completed(
        {rows, columns, down, across, 0, 0, instruction.name(), is_transposed[0], is_transposed[1]}, target));
  // A block that has a multiprocessor to itself may take all its registers.
  if (best && blocks_of(*best, shape) <= target.multiprocessors) best->resident_blocks = 1;
  return best;
}

}  // namespace weft::codegen::gpu
