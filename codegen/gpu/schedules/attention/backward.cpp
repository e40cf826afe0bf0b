// The gradient of attention computes each tile of probabilities again from the saved log-sum-exp. It does so
// in two kernels, which spares it atomics: the blocks of one own queries and add up their cotangents, and
// those of the other own keys and values.

#include "gpu/schedules/attention/tiles.h"
#include "gpu/schedules/schedules.h"
#include "weft/ir/traversal.h"

namespace weft::codegen::gpu {
namespace {

AttentionOperands operands_of(const AttentionSizes& head) {
  auto op = llvm::cast<ir::AttentionGradientOp>(head.op);
  const auto [query, key, value, cotangent] = head.operands.scales;
  if (op.getByKeys())
    return {{op.getKey(), op.getValue()},
            {op.getQuery(), op.getCotangent()},
            {0, 1},
            {key, value},
            {query, cotangent}};
  return {{op.getQuery(), op.getCotangent()},
          {op.getKey(), op.getValue()},
          {0},
          {query, cotangent},
          {key, value}};
}

class Backward : Tiles {
 public:
  Backward(const AttentionHead& head, const AttentionTiling& tiling)
      : Tiles(head, operands_of(head), tiling, llvm::cast<ir::AttentionGradientOp>(head.op).getByKeys()),
        gradient_(llvm::cast<ir::AttentionGradientOp>(op)),
        owns_keys_(gradient_.getByKeys()),
        of_scores_(block_, "of_scores", dtype, tiling_.scores),
        sums_(sums_for("sums", 0)) {}

  Grid emit() {
    owns_keys_ ? own_keys() : own_queries();
    return block_.grid;
  }

 private:
  /// The positions in a query's statistics.
  enum Note : uint8_t { maximum, log_total, agreement, seen };

  /// One of the thread's scores: its place in the fragments and in the head, and its query's statistics.
  struct Score {
    Index i, j, query, key;
    Numbers statistics;
  };
  using Visitor = llvm::function_ref<void(const Score&)>;

  static bool is_wanted(mlir::Value result) { return !result.use_empty(); }

  Numbers statistics_of(const Index& query) {
    const auto saved = [&](mlir::Value operand) { return element(operand, query.clamped(queries), 0, 1); };
    return {saved(gradient_.getMaximum()), saved(gradient_.getLogTotal()), saved(gradient_.getAgreement()),
            seen_by(query)};
  }

  void multiply() const {
    products_->dots(scores_, 0);
    products_->dots(of_scores_, 1);
  }

  void own_queries() {
    const int rows = tiling_.scores.rows_each;
    const Buffer limits = block_.registers("limits", i32, rows),
                 saved = block_.registers("saved", dtype, rows * seen);
    const Number most = find_limits(limits);
    block_.unrolled(rows, [&](const Index& i) {
      const Numbers statistics = statistics_of(first_row_ + scores_.row(i));
      for (int statistic = 0; statistic < seen; ++statistic)
        kernel.store(saved, i * seen + statistic, 1, statistics[statistic]);
    });
    Number least = kernel.load(limits, 0, 1);
    for (int i = 1; i < rows; ++i) least = lesser(kernel.load(limits, i, 1), least);
    const Sweep sweep{block_.word(0), is_wanted(gradient_.getOfBias()) ? block_.word(keys) : most, most};
    block_.repeat(llvm::divideCeil(depth, tiling_.sums.columns()), [&](const Index& chunk) {
      sums_.clear();
      products_->for_tiles(sweep, [&](const Index& first_key) {
        multiply();
        differentiate_tile(kernel.evaluate(first_key + tiling_.scores.columns()) > least, [&](Visitor visit) {
          scores_.for_each([&](const Index& i, const Index& j) {
            Numbers statistics;
            for (int statistic = 0; statistic < seen; ++statistic)
              statistics.push_back(kernel.load(saved, i * seen + statistic, 1));
            statistics.push_back(kernel.load(limits, i, 1));
            visit({i, j, first_row_ + scores_.row(i), first_key + scores_.vector(j), statistics});
          });
        });
        if (is_wanted(gradient_.getOfQuery())) products_->add_weighted(sums_, of_scores_, 0, chunk);
      });
      write(gradient_.getOfQuery(), sums_, 0, chunk);
    });
  }

  void own_keys() {
    const Fragment of_values = sums_for("of_values", 1);
    const Numbers ends = find_queries();
    const Sweep sweep{
        ends[0], block_.word(queries), {}, [&](const Index& query) { return statistics_of(query); }};
    block_.repeat(llvm::divideCeil(operands_.width(), tiling_.sums.columns()), [&](const Index& chunk) {
      sums_.clear();
      of_values.clear();
      products_->for_tiles(sweep, [&](const Index& first_query) {
        multiply();
        const Number is_whole = block_.is_below(first_query + (tiling_.scores.columns() - 1), queries);
        const Number is_early = kernel.evaluate(first_query) < ends[1];
        differentiate_tile(is_whole ? is_early | ~is_whole : is_early, [&](Visitor visit) {
          block_.unrolled(scores_.vectors(), [&](const Index& j) {
            const Numbers statistics = products_->statistics(scores_.vector(j));
            block_.unrolled(tiling_.scores.rows_each, [&](const Index& i) {
              visit({i, j, first_query + scores_.vector(j), first_row_ + scores_.row(i), statistics});
            });
          });
        });
        if (is_wanted(gradient_.getOfKey())) products_->add_weighted(sums_, of_scores_, 0, chunk);
        if (is_wanted(gradient_.getOfValue())) products_->add_weighted(of_values, scores_, 1, chunk);
      });
      write(gradient_.getOfKey(), sums_, 0, chunk);
      write(gradient_.getOfValue(), of_values, 1, chunk);
    });
  }

  /// The first query that sees any of the block's keys, or the number of queries; and the first from which on
  /// each sees them all.
  Numbers find_queries() {
    const int threads = block_.grid.threads;
    const Numbers own = block_.fold(
        llvm::divideCeil(queries, threads), {block_.word(queries), block_.word(0)},
        [&](const Index& turn, const Numbers& now) {
          const Index query = turn * threads + block_.thread;
          const Number count = seen_by(query), number = kernel.evaluate(query);
          const Number misses = both(block_.is_below(query, queries),
                                     count < kernel.evaluate(first_row_ + tiling_.scores.rows()));
          // The second is negated, so that both are a minimum.
          return Numbers{select(kernel.evaluate(first_row_) < count, lesser(number, now[0]), now[0]),
                         select(misses, -1 - number, now[1])};
        });
    const Numbers all = block_.all_reduce(own, {threads, 1}, [](Number a, Number b) { return lesser(a, b); });
    return {all[0], 0 - all[1]};
  }

  /// Most tiles have no score that is hidden from its query, and so skip the test.
  void differentiate_tile(Number has_hidden, llvm::function_ref<void(Visitor)> for_scores) {
    const bool stores_scores = is_wanted(gradient_.getOfBias()) && !owns_keys_;
    for_scores([&](const Score& score) { differentiate(score, stores_scores); });
    when(has_hidden, [&] {
      for_scores([&](const Score& score) {
        for (const Fragment* tile : {&scores_, &of_scores_})
          tile->set(score.i, score.j, select(is_seen(score), tile->get(score.i, score.j), 0));
      });
    });
  }

  Number is_seen(const Score& score) const { return kernel.evaluate(score.key) < score.statistics[seen]; }

  /// Turns a product into its probability after dropout, and the cotangent of that into the product's.
  void differentiate(const Score& score, bool stores_scores) {
    const auto& [i, j, query, key, statistics] = score;
    const auto read = [&](mlir::Value operand) { return per_score(operand, query, key); };
    const auto kept = [&](Number x) { return matters(operands.keep) ? x * read(operands.keep) : x; };
    // The largest score must come to exactly 0, so only an exact product may be fused.
    const double factor = operands_.dots_factor(0);
    const bool is_exact =
        !matters(operands.mask) && !matters(operands.bias) && factor == std::ldexp(1, std::ilogb(factor));
    const Number shifted = is_exact ? fma(scores_.get(i, j), factor, -statistics[maximum])
                                    : biased(scaled(scores_.get(i, j), factor), read) - statistics[maximum];
    const Number probability = products_->exp_less(shifted, statistics[log_total]);
    const Number of_score =
        probability * (kept(scaled(of_scores_.get(i, j), operands_.dots_factor(1))) - statistics[agreement]);
    scores_.set(i, j, kept(probability));
    of_scores_.set(i, j, matters(operands.mask) ? select(read(operands.mask), of_score, 0) : of_score);
    if (!stores_scores) return;
    block_.within(query, queries, [&](const Index& row) {
      block_.within(key, keys, [&](const Index& column) {
        store(gradient_.getOfBias(), select(is_seen(score), of_score, 0), row, column, 1);
      });
    });
  }

  /// Stores the kernel's results that are made of these elements: they themselves, or their rounding.
  void store(mlir::Value result, Number values, const Index& row, const Index& column, int lanes) const {
    const Index at = position(result, row, column);
    for (auto [number, output] : llvm::enumerate(view.outputs)) {
      bool is_its = false;
      ir::dependency_order(output, [&](mlir::Value value) {
        is_its |= value == result;
        return value.getDefiningOp() != op;
      });
      if (!is_its) continue;
      Elements elements(kernel, lanes);
      elements.provide(result, values);
      kernel.store(as_stored(kernel.result(number)), at, lanes, elements.bits(output, at));
    }
  }

  void write(mlir::Value result, const Fragment& sums, int summed, const Index& chunk) const {
    if (!is_wanted(result)) return;
    for_results(sums, chunk, ir::shape_of(result).back(),
                [&](const Index&, Number values, const Index& row, const Index& column) {
                  store(result, scaled(values, operands_.sums_factor(summed)), row, column, sums.lanes);
                });
  }

  ir::AttentionGradientOp gradient_;
  const bool owns_keys_;
  const Fragment of_scores_, sums_;
};

AttentionTiling choose(const KernelView& view, const Target& target) {
  const AttentionSizes head(view);
  return AttentionTiling::choose(head, operands_of(head), target);
}

Grid emit(const KernelView& view, KernelBuilder& kernel, const AttentionTiling& schedule) {
  return Backward(AttentionHead(view, kernel), schedule).emit();
}

}  // namespace

const Algorithm attention_gradient = Algorithm::of<AttentionTiling, choose, emit>("attention_gradient");

}  // namespace weft::codegen::gpu
