// The tilings of attention by wgmma.

#include "gpu/mma/roles.h"
#include "gpu/schedules/attention/warpgroups.h"
#include "weft/ir/narrow.h"

namespace weft::codegen::gpu {
namespace {

using namespace ir;

constexpr int thread_registers = 255, most_stages = 4, consumers = 2;
// For addresses, maxima and the like.
constexpr int other_registers = 32;

/// A thread has scores and sums, and so many arrays of rounded weights.
int fragment_registers(const AttentionOperands& operands, const AttentionTiling& t, size_t weights) {
  return static_cast<int>((2 * operands.resident.size() + weights) * t.scores.columns_each +
                          2 * operands.summed.size() * t.sums.columns_each);
}

class Chooser {
 public:
  Chooser(const AttentionSizes& head, const AttentionOperands& operands, const Target& target)
      : head_(head), operands_(operands), target_(target) {
    head_.number = Index::variable(2, head.heads);
  }

  std::vector<AttentionTiling> all() const {
    std::vector<AttentionTiling> found;
    // On an H100 the overlap gains a tenth in attention itself. In the gradient its registers are better
    // spent on the tile.
    const bool is_forward = operands_.resident.size() == 1;
    for (const bool overlaps : {is_forward, !is_forward}) {
      int wanted = 2;
      for (const int tile : {128, 96, 64, 48, 32})
        if (const auto t = persistent(tile, overlaps); t && wanted-- > 0) found.push_back(*t);
    }
    // There, tiles of 64 in two stages beat larger ones, of which fewer fit. Of blocks that own keys only two
    // fit either way.
    std::vector<AttentionTiling> small;
    const bool owns_keys = operands_.summed.size() > 1;
    for (const int tile : {owns_keys ? 96 : 64, owns_keys ? 64 : 96, 48, 128})
      if (const auto t = for_one_warpgroup(tile)) small.push_back(*t);
    found.insert(!found.empty() && is_faster_persistent(found[0]) ? found.end() : found.begin(),
                 small.begin(), small.end());
    return found;
  }

 private:
  int64_t tasks_of(const AttentionTiling& t) const {
    return head_.heads * llvm::divideCeilSigned(operands_.resident_rows(), t.scores.rows());
  }

  /// As measured on an H100. Rows of more than 64 elements are bound by their loads, which two warpgroups
  /// share. Shorter ones are bound by the softmax, for which several small blocks have more warps, unless a
  /// mask leaves those uneven work that pairs of tasks spread over one wave.
  bool is_faster_persistent(const AttentionTiling& t) const {
    const int64_t multiprocessors = target_.multiprocessors;
    const auto comes_by_tma = [&](mlir::Value matrix) { return TmaMatrix::suits(matrix_of(head_, matrix)); };
    if (!llvm::all_of(operands_.streamed, comes_by_tma) || !llvm::all_of(operands_.resident, comes_by_tma) ||
        operands_.resident_rows() <= warpgroup_rows)
      return false;
    if (std::max(head_.depth, head_.width) > 64) return tasks_of(t) > multiprocessors / 2;
    return t.mirrors && tasks_of(t) <= 2 * multiprocessors;
  }

  AttentionTiling blank(int warpgroups, int tile) const {
    // Two sums of more than 128 columns would not fit the registers.
    const int64_t width = operands_.width();
    const int columns = operands_.summed.size() > 1 && width > 128 ? 128 : llvm::alignTo(width, wgmma_depth),
              down = warpgroups * warpgroup_threads / quad;
    return {.scores = {down, quad, 2, tile / quad},
            .sums = {down, quad, 2, columns / quad},
            .sum_lanes = 2,
            .instruction = MmaShape::of(dtype_of(operands_.resident[0]))->name(),
            .by_warpgroups = true};
  }

  int shared_bytes(const AttentionTiling& t) const {
    int bytes = 2 * tile_alignment +
                t.stages * t.scores.columns() * statistic_lanes * 4 * (operands_.summed.size() > 1);
    for (int i = 0; i < std::ssize(operands_.resident); ++i)
      bytes += t.resident_stages * t.scores.rows() * tile_columns(operands_, t.sums, i, false) * 2;
    for (int i = 0; i < std::ssize(operands_.streamed); ++i)
      bytes += t.stages * t.scores.columns() * tile_columns(operands_, t.sums, i, true) * 2;
    return bytes;
  }

  std::optional<AttentionTiling> for_one_warpgroup(int tile) const {
    AttentionTiling t = blank(1, tile);
    const int needed = llvm::alignTo(other_registers + fragment_registers(operands_, t, 1), 8);
    if (needed > thread_registers || operands_.chunks(t.sums) > 1) return std::nullopt;
    t.resident_blocks = multiprocessor_registers / warpgroup_threads / needed;
    while (t.resident_blocks > 0 &&
           shared_bytes(t) + tile_alignment > shared_bytes_for_each(t.resident_blocks, target_))
      --t.resident_blocks;
    return t.resident_blocks > 0 ? std::optional(t) : std::nullopt;
  }

  std::optional<AttentionTiling> persistent(int tile, bool overlaps) const {
    AttentionTiling t = blank(consumers, tile);
    t.is_persistent = true;
    t.overlaps = overlaps;

    const int64_t tasks = tasks_of(t);
    t.mirrors = !splat_of(head_.operands.limits) && operands_.resident_rows() > t.scores.rows() &&
                tasks > target_.multiprocessors;
    const auto fits = [&] { return shared_bytes(t) <= target_.dynamic_shared_bytes; };
    const AttentionRegisters registers(operands_, t);
    if (registers.needed > registers.consumer || t.threads() > target_.large_block_threads ||
        tasks > INT32_MAX / 2 || !fits())
      return std::nullopt;
    const auto try_more = [&](int& stages) {
      ++stages;
      if (!fits()) --stages;
    };
    try_more(t.resident_stages);
    for (int stages = t.stages; stages < most_stages; ++stages) try_more(t.stages);
    return t;
  }

  AttentionSizes head_;
  const AttentionOperands& operands_;
  const Target& target_;
};

}  // namespace

AttentionRegisters::AttentionRegisters(const AttentionOperands& operands, const AttentionTiling& tiling) {
  constexpr int least = 24, roomy = 56, spare = 14;
  // Weights take the place of scores that are no longer needed, unless their product overlaps the next
  // scores.
  const size_t weights = tiling.overlaps                                     ? operands.summed.size()
                         : operands.summed.size() < operands.resident.size() ? 0
                                                                             : 1;
  needed = wgmma_reserved_registers + fragment_registers(operands, tiling, weights);
  const int pool = register_pool(consumers + 1);
  const auto left_by = [&](int taken) { return (pool - taken) / consumers / 8 * 8; };
  consumer = std::clamp<int>(llvm::alignTo(needed + spare, 8), left_by(roomy), left_by(least));
  producer = pool - consumers * consumer;
}

std::vector<AttentionTiling> tilings_for_warpgroups(const AttentionSizes& head,
                                                    const AttentionOperands& operands, const Target& target) {
  if (!target.has_wgmma() || !is_half(dtype_of(operands.resident[0])) ||
      !head.operands.fits_tensor_cores(target) || operands.resident_rows() <= warpgroup_rows / 2)
    return {};
  return Chooser(head, operands, target).all();
}

}  // namespace weft::codegen::gpu
