#include "gpu/schedules/attention/tiles.h"

#include <numeric>

#include "emit/pointwise.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

int64_t blocks_per_head(const AttentionOperands& operands, const AttentionTiling& tiling) {
  return llvm::divideCeil(operands.resident_rows(), tiling.scores.rows());
}

/// Under a causal mask the last queries and the first keys take longest, so they start first.
Index place_in_head(const Block& block, int64_t blocks, bool owns_keys) {
  return owns_keys ? block.number % blocks : Index(blocks - 1) - block.number % blocks;
}

}  // namespace

AttentionTiling AttentionTiling::choose(const AttentionSizes& head, const AttentionOperands& operands,
                                        const Target& target) {
  if (const std::vector<AttentionTiling> all = tilings_for_warpgroups(head, operands, target); !all.empty())
    return all[0];
  std::optional<AttentionTiling> fast = tiling_for_tensor_cores(head, operands, target);
  return fast ? *std::move(fast) : tiling_for_slabs(head, operands, target);
}

std::vector<AttentionTiling> AttentionTiling::vary(const AttentionSizes& head,
                                                   const AttentionOperands& operands, const Target& target) {
  return tilings_for_warpgroups(head, operands, target);
}

void AttentionTiling::members(ScheduleFields& field) {
  scores.members(field);
  sums = {scores.threads_down, scores.threads_across, scores.rows_each, sums.columns_each};
  field("sums_each", sums.columns_each);
  field("sum_lanes", sum_lanes);
  field("slab", slab);
  field("instruction", instruction);
  field("by_warpgroups", by_warpgroups);
  if (!by_warpgroups) return;
  scores.is_by_pairs = sums.is_by_pairs = true;
  field("stages", stages);
  field("resident_blocks", resident_blocks);
  field("is_persistent", is_persistent);

  field.expect(scores.threads() % 128 == 0 && scores.rows_each == 2 && stages >= 2,
               "whole warpgroups, two rows for each thread, and two stages or more");
  if (!is_persistent) return;
  field("resident_stages", resident_stages);
  field("overlaps", overlaps);

  field("mirrors", mirrors);
  field.expect(scores.threads() == 256 && resident_stages > 0 && resident_blocks == 1,
               "two warpgroups that multiply, a stage for their own rows, and a multiprocessor to itself");
}

int64_t AttentionOperands::width() const {
  int64_t most = 0;
  for (const int position : summed) most = std::max(most, shape_of(streamed[position]).back());
  return most;
}

Number Products::exp(Number x, double factor) const { return call_library("exp", scaled(x, factor)); }

Tiles::Tiles(const AttentionHead& head, AttentionOperands operands, AttentionTiling tiling, bool owns_keys)
    : AttentionHead(head),
      operands_(std::move(operands)),
      tiling_(std::move(tiling)),
      whole_(kernel, {.blocks = heads * blocks_per_head(operands_, tiling_),
                      .threads = tiling_.threads(),
                      .resident_blocks = tiling_.resident_blocks,
                      .has_dynamic_scratch = tiling_.by_warpgroups,
                      .is_persistent = tiling_.is_persistent}),
      block_(tiling_.is_persistent ? Block(whole_, 0, tiling_.scores.threads(), 1) : whole_),
      first_row_(place_in_head(block_, blocks_per_head(operands_, tiling_), owns_keys) *
                 tiling_.scores.rows()),
      scores_(block_, "scores", dtype, tiling_.scores) {
  if (std::max(queries, keys) > INT32_MAX / 2)
    fail_at(op->getLoc(), "attention on a GPU has at most 2^30 queries and keys");
  number = block_.number / blocks_per_head(operands_, tiling_);
  const BlockContext context{*this, operands_, tiling_, whole_, block_, scores_, first_row_};
  products_ = tiling_.is_persistent          ? persistent_products(context)
              : tiling_.by_warpgroups        ? products_of_warpgroups(context)
              : tiling_.instruction == "fma" ? products_of_slabs(context)
                                             : products_on_tensor_cores(context);
}

Fragment Tiles::sums_for(llvm::StringRef name, int position) const {
  return {block_, name, dtype, tiling_.sums,
          static_cast<int>(std::gcd(shape_of(operands_.streamed[position]).back(), tiling_.sum_lanes))};
}

void Tiles::for_results(
    const Fragment& sums, const Index& chunk, int64_t columns,
    llvm::function_ref<void(const Index&, Number, const Index&, const Index&)> body) const {
  sums.for_each([&](const Index& i, const Index& j) {
    block_.within(first_row_ + sums.row(i), operands_.resident_rows(), [&](const Index& row) {
      block_.within(chunk * (sums.tiling.columns() / sums.lanes) + sums.vector(j), columns / sums.lanes,
                    [&](const Index& vector) {
                      body(i, sums.get(i, j), row, vector * sums.lanes + Index::lane(sums.lanes));
                    });
    });
  });
}

Number Tiles::seen_by(const Index& query) const {
  const Number seen = convert(limit(query.clamped(queries)), i32), exists = block_.is_below(query, queries);
  return exists ? select(exists, seen, 0) : seen;
}

Number Tiles::find_limits(const Buffer& limits) const {
  block_.unrolled(limits.size,
                  [&](const Index& i) { kernel.store(limits, i, 1, seen_by(first_row_ + scores_.row(i))); });
  Number least = kernel.load(limits, 0, 1);
  for (int i = 1; i < limits.size; ++i) least = lesser(kernel.load(limits, i, 1), least);
  return least;
}

Number Tiles::most_seen(Block& team) const {
  const int rows = tiling_.scores.rows(), threads = team.grid.threads;
  Number most = team.word(0);
  for (int first = 0; first < rows; first += threads)
    most = greater(seen_by(first_row_ + (team.thread + first).clamped(rows)), most);
  return team.all_reduce({most}, {threads, 1}, [](Number a, Number b) { return greater(a, b); })[0];
}

Number Tiles::per_score(mlir::Value operand, const Index& query, const Index& key) const {
  return element(operand, query.clamped(queries), key.clamped(keys), 1);
}

}  // namespace weft::codegen::gpu
