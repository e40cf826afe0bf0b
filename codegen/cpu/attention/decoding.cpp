// Attention for a few queries, which runs at the speed of reading the keys and the values. Both are read
// once, where they lie, with vectors along their rows. A task is one head.

#include <limits>

#include "cpu/attention/operands.h"
#include "cpu/lanes.h"
#include "cpu/micro_kernel.h"
#include "cpu/schedules.h"
#include "cpu/sweep.h"
#include "emit/schedule.h"
#include "math/functions.h"

namespace weft::codegen::cpu {
namespace {

constexpr int64_t keys_ahead = 16;

struct Schedule {
  void members(ScheduleFields& field) {
    field("slab", slab);
    field("tile_vectors", vectors);
  }

  int64_t
      slab;  ///< the keys after which sums over the values start again, which bounds the chain of roundings
  int64_t vectors;  ///< of those sums, for each query
};

std::optional<Schedule> choose(const KernelView& view, const Target& target) {
  const int64_t queries = AttentionSizes(view).queries;
  if (queries > target.decoding_queries()) return std::nullopt;
  return Schedule{256, std::min<int64_t>(8, (target.vector_registers - 2) / (queries + 1))};
}

class Decoding : Head {
 public:
  Decoding(const Head& head, const Schedule& schedule)
      : Head(head),
        schedule_(schedule),
        queries_(allocate(queries, depth)),
        scores_(allocate(queries, keys)),
        sums_(allocate(queries, width)),
        statistics_(allocate(queries, 2)) {}

  int64_t emit() {
    note_schedule(kernel, "{} heads of {} queries and {} keys; a task for each head, a key at a time", heads,
                  queries, keys);
    number = kernel.bind(kernel.task(), heads);
    Number count = kernel.integer(0);
    for (int64_t query = 0; query < queries; ++query) count = greater(count, limit(query));
    for_queries([&](const Index& query) {
      for_all_pieces(kernel, depth, lanes, [&](const Index& column, int size) {
        store(queries_, query, column, size, element(operands.query, query, column, size));
      });
      for_all_pieces(kernel, width, lanes,
                     [&](const Index& column, int) { store(sums_, query, column, lanes, constant(0)); });
    });
    for_range(0, lesser(count, keys_ahead), [&](Number key) { look_ahead(operands.key, key, depth); });
    for_range(0, count, [&](Number key) {
      look_ahead(operands.key, lesser(key + keys_ahead, count - 1), depth);
      look_ahead(operands.value, key, width);
      multiply_key(kernel.bind(key, keys));
    });
    for_queries([&](const Index& query) { softmax(query, count); });
    const int64_t slab = schedule_.slab;
    for_range(0, (count + (slab - 1)) / slab,
              [&](Number part) { add_values(part * slab, lesser(part * slab + slab, count)); });
    for_queries([&](const Index& query) {
      finish_row(query, sums_, query, load(statistics_, query, 0, 1), load(statistics_, query, 1, 1));
    });
    return heads;
  }

 private:
  void for_queries(llvm::function_ref<void(const Index&)> body) {
    for_range(0, kernel.integer(queries), [&](Number query) { body(kernel.bind(query, queries)); });
  }

  /// The processor's own prefetching stops at the end of each page of a paged cache.
  void look_ahead(mlir::Value rows, Number row, int64_t columns) {
    const Index key = kernel.bind(row, keys);
    for (int64_t column = 0; column < std::min<int64_t>(columns, 256); column += 16)
      prefetch_gathered(kernel, {rows, position(rows, key, column)}, Cache::level2);
  }

  void multiply_key(const Index& key) {
    const auto add = [&](const Index& column, int size, Numbers sums) {
      const Number values = pad_lanes(element(operands.key, key, column, size), size, lanes, 0);
      for (auto [query, sum] : llvm::enumerate(sums))
        sum = multiply_add(pad_lanes(load(queries_, query, column, size), size, lanes, 0), values, sum);
      return sums;
    };
    // Rows of the usual widths are straight code.
    constexpr int64_t unrolled = 8;
    const int64_t rounds = depth / (unrolled * lanes);
    Numbers sums(queries, constant(0).splat(lanes));
    if (rounds > 0) {
      sums = fold_range(0, kernel.integer(rounds), sums, [&](Number round, Numbers now) {
        for (int64_t i = 0; i < unrolled; ++i)
          now = add((kernel.bind(round, rounds) * unrolled + i) * lanes, lanes, now);
        return now;
      });
    }
    for (int64_t column = rounds * unrolled * lanes; column < depth; column += lanes)
      sums = add(column, std::min<int64_t>(lanes, depth - column), sums);
    for (auto [query, sum] : llvm::enumerate(sums))
      store(scores_, query, key, 1, reduce_lanes(ir::Reduction::sum, sum));
  }

  /// Turns a row of products into weights. Its running maximum and total are vectors in the scratch.
  void softmax(const Index& query, Number count) {
    constexpr double nothing = -std::numeric_limits<double>::infinity();
    const Number seen = limit(query);
    const auto reduce = [&](ir::Reduction kind, double start,
                            llvm::function_ref<Number(const Index&, int, Number)> step) {
      store(statistics_, query, 0, lanes, constant(start));
      for_pieces(kernel, keys, lanes, kernel.integer(0), (count + (lanes - 1)) / lanes,
                 [&](const Index& piece, int size) {
                   store(statistics_, query, 0, size,
                         step(piece * lanes, size, load(statistics_, query, 0, size)));
                 });
      return reduce_lanes(kind, load(statistics_, query, 0, lanes));
    };
    const Number maximum = reduce(ir::Reduction::max, nothing, [&](const Index& key, int size, Number now) {
      const Number all = biased(load(scores_, query, key, size),
                                [&](mlir::Value operand) { return element(operand, query, key, size); });
      const Number scores =
          select(convert(kernel.evaluate(key + Index::lane(size)), i64) < seen, all, nothing);
      store(scores_, query, key, size, scores);
      return greater(scores, now);
    });
    const Number total = reduce(ir::Reduction::sum, 0, [&](const Index& key, int size, Number now) {
      const Number weights = math::exp_nonpositive(load(scores_, query, key, size) - safe_maximum(maximum));
      store(scores_, query, key, size,
            matters(operands.keep) ? weights * element(operands.keep, query, key, size) : weights);
      return now + weights;
    });
    store(statistics_, query, 0, 1, maximum);
    store(statistics_, query, 1, 1, total);
  }

  void add_values(Number begin, Number end) {
    for_all_pieces(kernel, width, schedule_.vectors * lanes, [&](const Index& first, int columns) {
      const int vectors = llvm::divideCeil(columns, lanes);
      const Numbers sums =
          micro_kernel(Numbers(queries * vectors, constant(0).splat(lanes)), begin, end, [&](Number step) {
            const Index key = kernel.bind(step, keys);
            Factors factors{{}, [&, key](int query) { return load(scores_, query, key, 1); }};
            for (int column = 0; column < columns; column += lanes) {
              const int size = std::min(lanes, columns - column);
              factors.right.push_back(
                  pad_lanes(element(operands.value, key, first + column, size), size, lanes, 0));
            }
            return factors;
          });
      for (auto [which, sum] : llvm::enumerate(sums)) {
        const Index query = which / vectors, column = first + which % vectors * lanes;
        store(sums_, query, column, lanes, load(sums_, query, column, lanes) + sum);
      }
    });
  }

  const Schedule schedule_;
  Matrix queries_, scores_, sums_, statistics_;
};

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  return Decoding(Head(view, kernel), schedule).emit();
}

}  // namespace

const Algorithm decoding_attention = Algorithm::of<Schedule, choose, emit>("decoding_attention");

}  // namespace weft::codegen::cpu
