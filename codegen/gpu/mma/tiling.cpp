#include "gpu/mma/tiling.h"

#include "gpu/mma/roles.h"
#include "gpu/mma/wgmma.h"
#include "weft/ir/narrow.h"

namespace weft::codegen::gpu {
namespace {

// Bytes take as long as halves, in twice the depth, so all is counted in halves.
constexpr int step = 64, most_stages = 3, most_warpgroup_stages = 8;
constexpr size_t most_tilings = 12;

// The costs are cycles of one multiprocessor. They are fitted to the times that `weft-bench-gpu tune` gave on
// an H100 for 613 tilings of 69 products, among which they pick one that is 2% from the fastest on average.
// mma.sync makes half the multiply-adds of wgmma.
constexpr double products_per_cycle = 2048, bytes_per_cycle = 57, epilogue_ops_per_cycle = 64;
// For each row of a step's tiles that threads copy: if they multiply too, and if they are a producer. A row
// that they gather or decode counts as several.
constexpr double row_cycles = 1.3, producer_row_cycles = 3, computed_row = 4.6, producer_computed_row = 8;
// A block that loads its own tiles: the least for a step, and its time before the first and after the last.
// Beside other blocks, a part of its epilogue is hidden. With few stages it waits for TMA.
constexpr double least_step_cycles = 230, latency_cycles = 2700, shared_epilogue = 0.75, short_ring = 1.5;
// A persistent one: its start, what one finisher takes longer than two, and the share of its last epilogue
// that counts again. Epilogues add to its products, although they run beside them.
constexpr double start_cycles = 1950, one_finisher = 1.25, last_epilogue = 0.3;

/// Rows and columns, then warps down and across.
constexpr std::array<int, 4> warp_tiles[] = {
    {128, 128, 2, 4}, {128, 64, 4, 2}, {64, 128, 2, 4}, {64, 64, 2, 2}, {32, 64, 1, 2}};
/// Rows and columns, then the blocks that a multiprocessor has room for.
constexpr std::array<int, 3> warpgroup_tiles[] = {{128, 128, 2}, {128, 64, 3}, {64, 128, 3},
                                                  {64, 64, 4},   {64, 32, 4},  {64, 16, 4}};
constexpr std::array<int, 2> persistent_tiles[] = {{128, 256}, {256, 128}, {128, 192}, {128, 128}, {256, 64}};

int stage_bytes(const MatmulTiling& t) { return (t.rows + t.columns) * step * 2; }

bool is_for_fp8(std::string_view instruction) { return instruction == ir::MmaShape::of(f8e4m3fn)->name(); }

class Chooser {
 public:
  Chooser(const MatmulProblem& problem, const Target& target) : p_(problem), target_(target) {
    const DType factors = problem.instruction->factors;
    if (target.has_wgmma() && is_float(factors)) {
      if (!ir::is_fp8(factors))
        for (const auto [rows, columns, resident] : warpgroup_tiles)
          add_for_warpgroups(rows, columns, resident);
      for (const auto [rows, columns] : persistent_tiles)

        for (const int finishers : {2, 1}) add_persistent(rows, columns, finishers);
    }
    if (found_.empty() && !ir::is_fp8(factors))
      for (const auto [rows, columns, down, across] : warp_tiles) add_for_warps(rows, columns, down, across);
  }

  std::vector<MatmulTiling> ranked() && {
    // Within the estimate's error the earlier tile comes first, which is larger and asks less of the cache.
    for (auto next = found_.begin(); next != found_.end(); ++next) {
      auto best = next;
      for (auto other = next; other != found_.end(); ++other)
        if (cycles(*other) < 0.99 * cycles(*best)) best = other;
      std::rotate(next, best, best + 1);
    }
    if (found_.size() > most_tilings) found_.resize(most_tilings);
    return std::move(found_);
  }

 private:
  MatmulTiling blank(int rows, int columns, int down, int across) const {
    return {
        rows, columns, down, across, 0, 1, p_.instruction->name(), p_.is_transposed[0], p_.is_transposed[1]};
  }
  int product_bytes(const MatmulTiling& t) const { return t.rows * t.pitch() * p_.staged_bytes; }
  bool has_whole_panels(const MatmulTiling& t) const {
    return (!t.is_left_transposed || t.rows % step == 0) && (!t.is_right_transposed || t.columns % step == 0);
  }
  bool is_filled_by_threads() const { return !p_.comes_by_tma[0] || !p_.comes_by_tma[1]; }

  /// Two blocks on a multiprocessor hide each other's epilogue. One that has it to itself may take all its
  /// registers.
  void add_for_warps(int rows, int columns, int down, int across) {
    MatmulTiling t = blank(rows, columns, down, across);
    t.resident_blocks =
        rows * columns / t.threads() <= 64 && t.tiles(p_.shape) > target_.multiprocessors ? 2 : 1;
    const int room = target_.dynamic_shared_bytes;
    t.stages = std::min(room / stage_bytes(t), most_stages);
    if (t.stages >= 2 && t.threads() <= target_.block_threads && product_bytes(t) <= room &&
        has_whole_panels(t))
      found_.push_back(t);
  }

  /// The fewer blocks there are for each multiprocessor, the further each must load ahead.
  void add_for_warpgroups(int rows, int columns, int resident) {
    MatmulTiling t = blank(rows, columns, rows / 16, 1);
    t.by_warpgroups = true;
    t.resident_blocks =
        std::min<int64_t>(resident, llvm::divideCeil(t.tiles(p_.shape), target_.multiprocessors));
    const int room = shared_bytes_for_each(t.resident_blocks, target_) - tile_alignment;
    t.stages = std::min(room / stage_bytes(t), most_warpgroup_stages);
    if (t.stages >= 2 && t.threads() <= target_.block_threads && product_bytes(t) <= room &&
        has_whole_panels(t))
      found_.push_back(t);
  }

  void add_persistent(int rows, int columns, int finishers) {
    constexpr int least_registers = 64;
    MatmulTiling t = blank(rows, columns, 8, 1);
    t.by_warpgroups = true;
    t.finishers = finishers;

    t.stages = std::min((target_.dynamic_shared_bytes - tile_alignment - product_bytes(t)) / stage_bytes(t),
                        most_warpgroup_stages);
    if (t.stages >= 3 && t.threads() <= target_.large_block_threads && t.tiles(p_.shape) <= INT32_MAX / 2 &&
        t.registers(is_filled_by_threads()).finisher >= least_registers)
      found_.push_back(t);
  }

  /// The rows of a step's tiles that TMA does not bring.
  double rows_by_threads(const MatmulTiling& t) const {
    double rows = 0;
    for (const int side : {0, 1})
      if (!t.by_warpgroups || !p_.comes_by_tma[side])
        rows +=
            (side == 0 ? t.rows : t.columns) * (p_.is_decoded[side] || p_.shape.depth % 8 != 0
                                                    ? (t.finishers > 0 ? producer_computed_row : computed_row)
                                                    : 1);
    return rows;
  }

  double cycles(const MatmulTiling& t) const {
    const double area = t.rows * t.columns,
                 steps = llvm::divideCeil(p_.shape.depth, step_depth_for(p_.instruction->factors));
    const double turns = llvm::divideCeil(t.tiles(p_.shape), target_.multiprocessors),
                 rows = rows_by_threads(t);
    const double products = std::max(area * step / products_per_cycle * (t.by_warpgroups ? 1 : 2),
                                     stage_bytes(t) / bytes_per_cycle);
    const double epilogue =
        area * (p_.epilogue_ops + 4) / epilogue_ops_per_cycle * (t.finishers == 1 ? one_finisher : 1);
    if (t.finishers > 0)
      return start_cycles + turns * (steps * std::max(products, rows * producer_row_cycles) + epilogue) +
             last_epilogue * epilogue;
    const double copies = steps * rows * row_cycles;
    const double among_others = steps * products * (rows == 0 && t.stages <= 3 ? short_ring : 1) + copies +
                                shared_epilogue * epilogue;
    const double alone =
        latency_cycles + copies + std::max(steps * products + epilogue, steps * least_step_cycles);
    return std::max(latency_cycles + turns * among_others, std::ceil(turns / t.resident_blocks) * alone);
  }

  const MatmulProblem& p_;
  const Target& target_;
  std::vector<MatmulTiling> found_;
};

}  // namespace

MatmulRegisters MatmulTiling::registers(bool is_filled_by_threads) const {
  const int sums = rows * columns / (2 * warpgroup_threads) * (is_for_fp8(instruction) ? 2 : 1);
  const int producer = is_filled_by_threads ? 88 : 24, consumer = sums + 32;
  return {producer, consumer,
          std::min((register_pool(3 + finishers) - producer - 2 * consumer) / finishers / 8 * 8, 232)};
}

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
  field.expect(stages >= 2, "two stages or more");
  if (by_warpgroups) field("finishers", finishers);
  field.expect(finishers > 0 || !is_for_fp8(instruction), "finishers if it multiplies FP8");
  if (!by_warpgroups) return;
  field.expect(rows % warpgroup_rows == 0 && warps_across == 1 && columns <= 256,
               "whole warpgroups, whose warps have all of up to 256 columns");
  if (finishers == 0) return field.expect(warps_down * 16 == rows, "16 rows for each warp");
  field.expect(warps_down == 8 && rows <= 256 && columns % step == 0 && finishers <= 2,
               "8 warps that multiply up to 256 rows by whole panels, and up to two finishers");
}

std::vector<MatmulTiling> matmul_tilings(const MatmulProblem& problem, const Target& target) {
  return Chooser(problem, target).ranked();
}

}  // namespace weft::codegen::gpu
