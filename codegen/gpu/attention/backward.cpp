// The gradient of attention computes each tile of probabilities again from the saved log-sum-exp. It does so
// in two kernels, which spares it atomics: the blocks of one own queries and add up their cotangents, and
// those of the other own keys and values.

#include <numeric>

#include "emit/pointwise.h"
#include "gpu/attention/tiles.h"
#include "gpu/schedules.h"

namespace weft::codegen::gpu {
namespace {

class Backward : Tiles {
 public:
  Backward(const AttentionHead& head, const AttentionTiling& tiling, int64_t owned)
      : Tiles(head, tiling, llvm::divideCeil(owned, tiling.scores.rows())),
        gradient_(llvm::cast<ir::AttentionGradientOp>(op)),
        tile_(tiling.scores.columns()),
        of_scores_(block_, "of_scores", dtype, tiling.scores),
        sums_(block_, "sums", dtype, tiling.sums, std::gcd(depth, 4)) {}

  Grid emit(bool owns_keys) {
    const Index first = place_ * tiling_.scores.rows();
    owns_keys ? own_keys(first) : own_queries(first);
    return block_.grid;
  }

 private:
  void for_tiles(Number begin, Number end, int64_t extent, Block::Body body) const {
    for_range(begin / tile_, (end + (tile_ - 1)) / tile_,
              [&](Number step) { body(kernel.bind(step, llvm::divideCeil(extent, tile_)) * tile_); });
  }

  void own_queries(const Index& first_query) {
    const Number seen = seen_by_tile(first_query);
    block_.repeat(llvm::divideCeil(depth, tiling_.sums.columns()), [&](const Index& chunk) {
      sums_.clear();
      for_tiles(block_.word(0), result_for(gradient_.getOfBias()) ? block_.word(keys) : seen, keys,
                [&](const Index& first_key) {
                  dots(scores_, operands.query, first_query, operands.key, first_key);
                  dots(of_scores_, gradient_.getCotangent(), first_query, operands.value, first_key);
                  scores_.for_each([&](const Index& i, const Index& j) {
                    differentiate(i, j, first_query + scores_.row(i), first_key + scores_.vector(j), true);
                  });
                  if (result_for(gradient_.getOfQuery()))
                    add_weighted(sums_, of_scores_, operands.key, first_key, chunk, seen);
                });
      write(gradient_.getOfQuery(), sums_, first_query, chunk);
    });
  }

  void own_keys(const Index& first_key) {
    const Fragment of_values(block_, "of_values", dtype, tiling_.sums, std::gcd(width, 4));
    const Number begin = first_to_see(first_key);
    block_.repeat(llvm::divideCeil(std::max(depth, width), tiling_.sums.columns()), [&](const Index& chunk) {
      sums_.clear();
      of_values.clear();
      for_tiles(begin, block_.word(queries), queries, [&](const Index& first_query) {
        dots(scores_, operands.key, first_key, operands.query, first_query);
        dots(of_scores_, operands.value, first_key, gradient_.getCotangent(), first_query);
        scores_.for_each([&](const Index& i, const Index& j) {
          differentiate(i, j, first_query + scores_.vector(j), first_key + scores_.row(i), false);
        });
        if (result_for(gradient_.getOfKey()))
          add_weighted(sums_, of_scores_, operands.query, first_query, chunk);
        if (result_for(gradient_.getOfValue()))
          add_weighted(of_values, scores_, gradient_.getCotangent(), first_query, chunk);
      });
      write(gradient_.getOfKey(), sums_, first_key, chunk);
      write(gradient_.getOfValue(), of_values, first_key, chunk);
    });
  }

  /// The first query that sees a key, or the number of queries.
  Number first_to_see(const Index& key) {
    const int threads = block_.grid.threads;
    const Numbers own =
        block_.fold(llvm::divideCeil(queries, threads), {block_.word(queries)},
                    [&](const Index& turn, const Numbers& first) {
                      const Index query = turn * threads + block_.thread;
                      return Numbers{select(kernel.evaluate(key) < seen_by(query),
                                            lesser(kernel.evaluate(query), first[0]), first[0])};
                    });
    return block_.all_reduce(own, {threads, 1}, [](Number a, Number b) { return lesser(a, b); })[0];
  }

  /// Turns a product into its probability after dropout, and the cotangent of that into the product's.
  void differentiate(const Index& i, const Index& j, const Index& query, const Index& key, bool writes_bias) {
    const auto read = [&](mlir::Value operand) { return per_score(operand, query, key); };
    const auto saved = [&](mlir::Value operand) { return element(operand, query.clamped(queries), 0, 1); };
    const auto kept = [&](Number x) { return matters(operands.keep) ? x * read(operands.keep) : x; };
    const Number is_seen = kernel.evaluate(key) < seen_by(query);
    const Number shifted = biased(scores_.get(i, j), read) - saved(gradient_.getMaximum());
    const Number probability = call_library("exp", shifted - saved(gradient_.getLogTotal()));
    const Number of_score =
        select(is_seen, probability * (kept(of_scores_.get(i, j)) - saved(gradient_.getAgreement())), 0);
    scores_.set(i, j, select(is_seen, kept(probability), 0));
    of_scores_.set(i, j, matters(operands.mask) ? select(read(operands.mask), of_score, 0) : of_score);
    if (const Buffer* of_bias = result_for(gradient_.getOfBias()); of_bias && writes_bias)
      block_.within(query, queries, [&](const Index& row) {
        block_.within(key, keys, [&](const Index& column) {
          kernel.store(*of_bias, position(gradient_.getOfBias(), row, column), 1, of_score);
        });
      });
  }

  void write(mlir::Value result, const Fragment& sums, const Index& first_row, const Index& chunk) const {
    if (!result_for(result)) return;
    const ir::Extents shape = ir::shape_of(result).take_back(2);
    for_results(sums, first_row, shape[0], chunk, shape[1],
                [&](const Index&, Number values, const Index& row, const Index& column) {
                  kernel.store(*result_for(result), position(result, row, column), sums.lanes, values);
                });
  }

  ir::AttentionGradientOp gradient_;

  const int tile_;
  const Fragment of_scores_, sums_;
};

}  // namespace

Grid schedule_attention_gradient(const KernelView& view, KernelBuilder& kernel) {
  const AttentionHead head(view, kernel);
  auto op = llvm::cast<ir::AttentionGradientOp>(head.op);
  const bool owns_keys = head.result_for(op.getOfKey()) || head.result_for(op.getOfValue());
  const auto [owned, others] =
      owns_keys ? std::pair(head.keys, head.queries) : std::pair(head.queries, head.keys);
  const int64_t width = owns_keys ? std::max(head.depth, head.width) : head.depth;
  return Backward(head, {head, owned, others, width}, owned).emit(owns_keys);
}

}  // namespace weft::codegen::gpu
