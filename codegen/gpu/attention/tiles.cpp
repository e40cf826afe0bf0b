#include "gpu/attention/tiles.h"

#include <bit>

#include "emit/schedule_note.h"

namespace weft::codegen::gpu {

using namespace ir;

AttentionTiling::AttentionTiling(const AttentionHead& head, int64_t owned, int64_t others, int64_t width) {
  const Target& target = head.kernel.target();
  const auto share = [](int64_t extent, int threads, int most) -> int {
    return std::clamp<int64_t>(std::bit_ceil(llvm::divideCeil(extent, threads)), 1, std::max(most, 1));
  };
  // With few rows, as in decoding, the threads lie across the others.
  const int down = share(owned, 1, target.block_threads / 16);
  const int across = std::min(std::max(64, down * 16), target.block_threads) / down;
  scores = {down, across, share(owned, down, 4), share(others, across, 64 / across)};
  sums = {down, across, scores.rows_each, share(width, across, head.dtype == f64 ? 4 : 8)};
  slab = 16;

  const auto bytes = [&] {
    const int64_t weights = scores.columns() * Panel::pitch_for(scores.rows()),
                  exchanged = scores.threads() * (scores.rows_each + 1);
    return Multiplier::shared_bytes(head.dtype, slab, scores.rows(),
                                    std::max(scores.columns(), sums.columns())) +
           (weights + exchanged) * static_cast<int64_t>(size_of(head.dtype)) + cache_line;
  };
  while (bytes() > target.shared_bytes && slab > 1) {
    if (slab == 16 || (scores.columns_each == 1 && scores.rows_each == 1))
      slab /= 2;
    else if (scores.columns_each >= scores.rows_each)
      scores.columns_each /= 2;
    else
      sums.rows_each = scores.rows_each /= 2;
  }
}

Tiles::Tiles(const AttentionHead& head, const AttentionTiling& tiling, int64_t blocks_per_head)
    : AttentionHead(head),
      tiling_(tiling),
      block_(kernel, {heads * blocks_per_head, tiling.scores.threads()}),
      place_(block_.number % blocks_per_head),
      scores_(block_, "scores", dtype, tiling.scores),
      multiplier_(block_, dtype, tiling.slab, tiling.scores.rows(),
                  std::max(tiling.scores.columns(), tiling.sums.columns())),
      weights_(block_, "weights", dtype, tiling.scores.columns(), tiling.scores.rows()) {
  if (std::max(queries, keys) > INT32_MAX / 2)
    fail_at(op->getLoc(), "attention on a GPU has at most 2^30 queries and keys");
  number = block_.number / blocks_per_head;
  note_schedule(kernel, "{} heads of {} queries and {} keys; tiles of {}x{} scores, {} deep", heads, queries,
                keys, tiling.scores.rows(), tiling.scores.columns(), tiling.slab);
}

void Tiles::dots(const Fragment& tile, mlir::Value owned, const Index& first_row, mlir::Value others,
                 const Index& first_other) const {
  const auto rows_of = [&](mlir::Value value, const Index& first) -> Factor {
    return {value, shape_of(value).back(), shape_of(value).end()[-2],
            [=, this](const Index& k, const Index& row) { return position(value, row, k); }, first};
  };
  tile.clear();
  multiplier_.add(tile, rows_of(owned, first_row), rows_of(others, first_other), shape_of(owned).back());
}

void Tiles::add_weighted(const Fragment& sums, const Fragment& weights, mlir::Value others,
                         const Index& first_other, const Index& chunk, Number limit) const {
  block_.barrier();
  weights.for_each([&](const Index& i, const Index& j) {
    kernel.store(weights_.buffer, weights.vector(j) * weights_.pitch + weights.row(i), 1, weights.get(i, j));
  });
  const Factor rows{others,
                    shape_of(others).end()[-2],
                    shape_of(others).back(),
                    [&](const Index& row, const Index& column) { return position(others, row, column); },
                    chunk * tiling_.sums.columns(),
                    first_other,
                    limit};
  multiplier_.add(sums, weights_, rows, tiling_.scores.columns());
}

void Tiles::for_results(
    const Fragment& sums, const Index& first_row, int64_t rows, const Index& chunk, int64_t columns,
    llvm::function_ref<void(const Index&, Number, const Index&, const Index&)> body) const {
  sums.for_each([&](const Index& i, const Index& j) {
    block_.within(first_row + sums.row(i), rows, [&](const Index& row) {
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

Number Tiles::seen_by_tile(const Index& first_query) {
  const Numbers own =
      block_.fold(tiling_.scores.rows_each, {block_.word(0)}, [&](const Index& i, const Numbers& most) {
        return Numbers{greater(seen_by(first_query + scores_.row(i)), most[0])};
      });
  return block_.all_reduce(own, {tiling_.scores.threads_down, tiling_.scores.threads_across},
                           [](Number a, Number b) { return greater(a, b); })[0];
}

Number Tiles::per_score(mlir::Value operand, const Index& query, const Index& key) const {
  return element(operand, query.clamped(queries), key.clamped(keys), 1);
}

}  // namespace weft::codegen::gpu
