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
    products_->work(
        block_, [&](Block& team) { return owns_keys_ ? find_queries(team) : find_keys(team); },
        [&](const Sweep& sweep) { owns_keys_ ? own_keys(sweep) : own_queries(sweep); });
    return whole_.grid;
  }

 private:
  /// The positions in a query's statistics. A probability is the exponential of the score, less the shift,
  /// plus the exponent.
  enum Note : uint8_t { exponent, agreement, shift, seen };

  /// One of the thread's scores: its place in the fragments and in the head, and its query's statistics.
  struct Score {
    Index i, j, query, key;
    Numbers statistics;
  };
  using Visitor = llvm::function_ref<void(const Score&)>;

  static bool is_wanted(mlir::Value result) { return !result.use_empty(); }

  Number saved(mlir::Value operand, const Index& query) const {
    return element(operand, query.clamped(queries), 0, 1);
  }

  /// Whether a query's largest score must be taken from the others by itself, and not within the exponent.
  Number needs_shift(const Index& query) const {
    return ~(abs(saved(gradient_.getMaximum(), query)) <= products_->cancellable());
  }

  Numbers statistics_of(const Index& query) const {
    const Number maximum = saved(gradient_.getMaximum(), query),
                 own_shift = has_quick_tiles() ? select(needs_shift(query), maximum, 0) : maximum;
    Number offset = saved(gradient_.getLogTotal(), query);
    if (has_quick_tiles()) offset = offset + select(needs_shift(query), 0, maximum);
    return {products_->exponent_of(offset, -1), saved(gradient_.getAgreement(), query), own_shift,
            seen_by(query)};
  }

  /// Whether most tiles can do without shifts.
  bool has_quick_tiles() const {
    return products_->cancellable() > 0 && !matters(operands.mask) && !matters(operands.bias) &&
           !is_wanted(gradient_.getOfBias());
  }

  void multiply() const {
    products_->dots(scores_, 0);
    products_->dots(of_scores_, 1);
  }

  Sweep find_keys(Block& team) {
    const Number most = most_seen(team);
    return {team.word(0), is_wanted(gradient_.getOfBias()) ? team.word(keys) : most, most};
  }

  void own_queries(const Sweep& sweep) {
    const int rows = tiling_.scores.rows_each;
    const Buffer limits = block_.registers("limits", i32, rows),
                 kept = block_.registers("saved", dtype, rows * seen);
    Number least = find_limits(limits);
    for (int i = 0; has_quick_tiles() && i < rows; ++i)
      least = select(needs_shift(first_row_ + scores_.row(i)), 0, least);
    block_.unrolled(rows, [&](const Index& i) {
      const Numbers statistics = statistics_of(first_row_ + scores_.row(i));
      for (int statistic = 0; statistic < seen; ++statistic)
        kernel.store(kept, i * seen + statistic, 1, statistics[statistic]);
    });
    block_.repeat(operands_.chunks(tiling_.sums), [&](const Index& chunk) {
      sums_.clear();
      products_->for_tiles(sweep, [&](const Index& first_key) {
        multiply();
        differentiate_tile(kernel.evaluate(first_key + tiling_.scores.columns()) > least, [&](Visitor visit) {
          scores_.for_each([&](const Index& i, const Index& j) {
            Numbers statistics;
            for (int statistic = 0; statistic < seen; ++statistic)
              statistics.push_back(kernel.load(kept, i * seen + statistic, 1));
            statistics.push_back(kernel.load(limits, i, 1));
            visit({i, j, first_row_ + scores_.row(i), first_key + scores_.vector(j), statistics});
          });
        });
        if (is_wanted(gradient_.getOfQuery())) products_->add_weighted(sums_, of_scores_, 0, chunk);
      });
      write(gradient_.getOfQuery(), sums_, 0, chunk);
    });
  }

  void own_keys(const Sweep& sweep) {
    const Fragment of_values = sums_for("of_values", 1);
    block_.repeat(operands_.chunks(tiling_.sums), [&](const Index& chunk) {
      sums_.clear();
      of_values.clear();
      products_->for_tiles(sweep, [&](const Index& first_query) {
        multiply();
        const Number is_whole = block_.is_below(first_query + (tiling_.scores.columns() - 1), queries);
        const Number is_early = kernel.evaluate(first_query) < sweep.mark;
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

  /// It begins at the first query that sees any of the block's keys. Its mark is the first from which on each
  /// sees them all, and needs no shift.
  Sweep find_queries(Block& team) {
    const int threads = team.grid.threads;
    const Numbers own = (team.*(tiling_.is_persistent ? &Block::rolled_fold : &Block::fold))(
        llvm::divideCeil(queries, threads), {block_.word(queries), block_.word(0)},
        [&](const Index& turn, const Numbers& now) {
          const Index query = turn * threads + team.thread;
          const Number count = seen_by(query), number = kernel.evaluate(query);
          Number misses = count < kernel.evaluate(first_row_ + tiling_.scores.rows());
          if (has_quick_tiles()) misses = misses | needs_shift(query);
          misses = both(block_.is_below(query, queries), misses);
          // The second is negated, so that both are a minimum.
          return Numbers{select(kernel.evaluate(first_row_) < count, lesser(number, now[0]), now[0]),
                         select(misses, -1 - number, now[1])};
        });
    const Numbers all = team.all_reduce(own, {threads, 1}, [](Number a, Number b) { return lesser(a, b); });
    return {all[0], team.word(queries), {}, 0 - all[1], [this](const Index& query) {
              return statistics_of(query);
            }};
  }

  /// Most tiles have no score that is hidden from its query, and none that needs a shift.
  void differentiate_tile(Number is_special, llvm::function_ref<void(Visitor)> for_scores) {
    const auto differentiate_all = [&](bool shifts) {
      for_scores([&](const Score& score) { differentiate(score, shifts); });
    };
    const auto hide = [&] {
      for_scores([&](const Score& score) {
        for (const Fragment* tile : {&scores_, &of_scores_})
          tile->set(score.i, score.j, select(is_seen(score), tile->get(score.i, score.j), 0));
      });
    };
    if (!has_quick_tiles()) {
      differentiate_all(/*shifts=*/true);
      return when(is_special, hide);
    }
    either(
        is_special,
        [&] {
          differentiate_all(/*shifts=*/true);
          hide();
        },
        [&] { differentiate_all(/*shifts=*/false); });
  }

  Number is_seen(const Score& score) const { return kernel.evaluate(score.key) < score.statistics[seen]; }

  /// Turns a product into its probability after dropout, and the cotangent of that into the product's.
  void differentiate(const Score& score, bool shifts) {
    const auto& [i, j, query, key, statistics] = score;
    const auto read = [&](mlir::Value operand) { return per_score(operand, query, key); };
    const auto kept = [&](Number x) { return matters(operands.keep) ? x * read(operands.keep) : x; };
    // The largest score must come to exactly 0, so only an exact product may be fused.
    const double factor = operands_.dots_factor(0);
    const bool is_exact =
        !matters(operands.mask) && !matters(operands.bias) && factor == std::ldexp(1, std::ilogb(factor));
    Number x = scores_.get(i, j);
    if (shifts)
      x = is_exact ? fma(x, factor, -statistics[shift]) : biased(scaled(x, factor), read) - statistics[shift];
    const Number probability = products_->exp_plus(x, shifts ? 1 : factor, statistics[exponent]);
    const Number of_score =
        probability * (kept(scaled(of_scores_.get(i, j), operands_.dots_factor(1))) - statistics[agreement]);
    scores_.set(i, j, kept(probability));
    of_scores_.set(i, j, matters(operands.mask) ? select(read(operands.mask), of_score, 0) : of_score);
    if (!is_wanted(gradient_.getOfBias()) || owns_keys_) return;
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

  mutable ir::AttentionGradientOp gradient_;  // an op is a handle, whose getters are not const
  const bool owns_keys_;
  const Fragment of_scores_, sums_;
};

AttentionTiling choose(const KernelView& view, const Target& target) {
  const AttentionSizes head(view);
  return AttentionTiling::choose(head, operands_of(head), target);
}

std::vector<AttentionTiling> vary(const KernelView& view, const Target& target, const AttentionTiling&) {
  const AttentionSizes head(view);
  return AttentionTiling::vary(head, operands_of(head), target);
}

Grid emit(const KernelView& view, KernelBuilder& kernel, const AttentionTiling& schedule) {
  return Backward(AttentionHead(view, kernel), schedule).emit();
}

}  // namespace

const Algorithm attention_gradient = Algorithm::of<AttentionTiling, choose, emit, vary>("attention_gradient");

}  // namespace weft::codegen::gpu
