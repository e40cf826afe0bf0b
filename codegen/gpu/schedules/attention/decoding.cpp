// Attention with a few queries only streams its keys and values, so they go straight to registers. A block
// takes a head, or a part of its keys or of its queries. Its threads lie along the rows in teams, and each
// team has an online softmax of its own over every so-manyth key. They meet only at the end.

#include "emit/schedule.h"
#include "gpu/schedules/attention/softmax.h"
#include "gpu/schedules/coalescing.h"
#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// The keys whose loads a thread has under way at once.
constexpr int keys_at_once = 4;
// What a thread keeps of one row, which bounds the shared memory at the end, and of all rows in registers.
constexpr int most_elements = 8, most_words = 160;
constexpr int most_threads = 128, most_repeated_keys = 1024;

Plane rows_of(const AttentionSizes& head, mlir::Value matrix) {
  return {head.keys, shape_of(matrix).back(), [&head, matrix](const Index& row, const Index& column) {
            return std::vector<Access>{{matrix, head.position(matrix, row, column)}};
          }};
}

struct Layout {
  void members(ScheduleFields& field) {
    field("lanes", lanes);
    field("team", team);
    field("threads", threads);
    field("queries_each", queries_each);
    field.expect(queries_each > 0, "a query for each block");
  }

  /// Of a row, for each thread.
  int64_t elements(int64_t columns) const { return llvm::divideCeil(columns, lanes * team) * lanes; }

  int lanes, team, threads;
  int queries_each;  ///< of a block
};

class Decoding : AttentionHead {
 public:
  Decoding(const AttentionHead& head, const Layout& layout)
      : AttentionHead(head),
        layout_(layout),
        own_(layout.queries_each),
        teams_(layout.threads / layout.team),
        deep_(layout.elements(depth)),
        wide_(layout.elements(width)),
        block_(kernel, {heads * (queries / own_), layout.threads}),
        first_query_(block_.number % (queries / own_) * own_),
        queries_(block_.registers("queries", dtype, own_ * deep_)),
        keys_(block_.registers("keys", dtype, keys_at_once * deep_)),
        values_(block_.registers("values", dtype, keys_at_once * wide_)),
        scores_(block_.registers("scores", dtype, keys_at_once)),
        sums_(block_.registers("sums", dtype, own_ * wide_)),
        limits_(block_.registers("limits", i32, own_)),
        maxima_(block_.registers("maxima", dtype, own_)),
        totals_(block_.registers("totals", dtype, own_)) {
    number = block_.number / (queries / own_);
    note_schedule(kernel, "{} heads of {} queries and {} keys; {} teams of {} threads share the keys", heads,
                  queries, keys, teams_, layout.team);
  }

  Grid emit() {
    block_.unrolled(sums_.size, [&](const Index& i) { set(sums_, i, constant(0)); });
    block_.unrolled(own_, [&](const Index& query) {
      load_row(queries_, query, operands.query, first_query_ + query, {});
      set(limits_, query, convert(limit(first_query_ + query), i32));
      set(maxima_, query, constant(-infinity));
      set(totals_, query, constant(0));
    });
    Number seen = get(limits_, 0);
    for (int query = 1; query < own_; ++query) seen = greater(get(limits_, query), seen);

    const int stride = teams_ * keys_at_once;
    for_range(0, (seen + (stride - 1)) / stride, [&](Number step) {
      const Index first =
          kernel.bind(step, llvm::divideCeil(keys, stride)) * stride + block_.thread / layout_.team;
      block_.unrolled(keys_at_once, [&](const Index& j) {
        const Index key = first + j * teams_;
        load_row(keys_, j, operands.key, key.clamped(keys), {});
        load_row(values_, j, operands.value, key.clamped(keys), kernel.evaluate(key) < seen);
      });
      block_.unrolled(own_, [&](const Index& query) { attend(query, first); });
    });
    block_.unrolled(own_, [&](const Index& query) { join_teams(query); });
    finish(width, layout_.lanes, false);
    if (!has_outputs_per_row(view)) return block_.grid;
    // What a row has one of is stored last, since it may overwrite what the rest reads.
    block_.barrier(Memory::all);
    finish(1, 1, true);
    return block_.grid;
  }

 private:
  Number get(const Buffer& array, const Index& i) const { return kernel.load(array, i, 1); }
  void set(const Buffer& array, const Index& i, Number value) const { kernel.store(array, i, 1, value); }
  Index own_vector(const Index& turn) const { return turn * layout_.team + block_.thread % layout_.team; }

  /// Puts the thread's elements of a row into a slot of an array, or zeros unless the row `counts`.
  void load_row(const Buffer& array, const Index& slot, mlir::Value matrix, const Index& row,
                Number counts) const {
    const int lanes = layout_.lanes;
    const int64_t vectors = shape_of(matrix).back() / lanes, each = layout_.elements(shape_of(matrix).back());
    block_.unrolled(each / lanes, [&](const Index& turn) {
      const Number values = element(matrix, row, own_vector(turn).clamped(vectors) * lanes, lanes);
      const Number is_inside = both(counts, block_.is_below(own_vector(turn), vectors));
      kernel.store(array, slot * each + turn * lanes + Index::lane(lanes), lanes,
                   is_inside ? select(is_inside, values, 0) : values);
    });
  }

  /// Scales what a query has so far to a maximum that is at least its own.
  void raise_maximum(const Index& query, Number peak) const {
    const Number factor = call_library("exp", get(maxima_, query) - safe_maximum(peak));
    set(maxima_, query, peak);
    set(totals_, query, get(totals_, query) * factor);
    block_.unrolled(wide_, [&](const Index& k) {
      set(sums_, query * wide_ + k, get(sums_, query * wide_ + k) * factor);
    });
  }

  void attend(const Index& query, const Index& first_key) {
    const auto per_score = [&](mlir::Value operand, const Index& j) {
      return element(operand, first_query_ + query, (first_key + j * teams_).clamped(keys), 1);
    };
    block_.unrolled(keys_at_once, [&](const Index& j) {
      set(scores_, j, constant(0));
      block_.unrolled(deep_, [&](const Index& k) {
        set(scores_, j, fma(get(queries_, query * deep_ + k), get(keys_, j * deep_ + k), get(scores_, j)));
      });
      const Number product = block_.all_reduce({get(scores_, j)}, {layout_.team, 1}, add)[0];
      const Number score = biased(product, [&](mlir::Value operand) { return per_score(operand, j); });
      set(scores_, j,
          select(kernel.evaluate(first_key + j * teams_) < get(limits_, query), score, -infinity));
    });
    Number peak = get(maxima_, query);
    for (int j = 0; j < keys_at_once; ++j) peak = larger_score(get(scores_, j), peak);
    raise_maximum(query, peak);
    block_.unrolled(keys_at_once, [&](const Index& j) {
      const Number weight = call_library("exp", get(scores_, j) - safe_maximum(peak));
      const Number kept = matters(operands.keep) ? weight * per_score(operands.keep, j) : weight;
      set(totals_, query, get(totals_, query) + weight);
      block_.unrolled(wide_, [&](const Index& k) {
        set(sums_, query * wide_ + k, fma(kept, get(values_, j * wide_ + k), get(sums_, query * wide_ + k)));
      });
    });
  }

  void join_teams(const Index& query) {
    const Teams alike{teams_, layout_.team};
    raise_maximum(query, block_.all_reduce({get(maxima_, query)}, alike, larger_score)[0]);
    Numbers parts;
    for (int k = 0; k < wide_; ++k) parts.push_back(get(sums_, query * wide_ + k));
    parts.push_back(get(totals_, query));
    parts = block_.all_reduce(parts, alike, add);
    for (int k = 0; k < wide_; ++k) set(sums_, query * wide_ + k, parts[k]);
    set(totals_, query, parts.back());
  }

  void finish(int64_t columns, int lanes, bool is_per_row) const {
    block_.within(block_.thread, layout_.team, [&](const Index& member) {
      block_.unrolled(own_, [&](const Index& query) {
        block_.unrolled(llvm::divideCeil(columns, lanes * layout_.team), [&](const Index& turn) {
          block_.within(turn * layout_.team + member, columns / lanes, [&](const Index& vector) {
            const Number sums = kernel.load(sums_, query * wide_ + turn * lanes + Index::lane(lanes), lanes);
            finish_row(*this, {sums, get(maxima_, query), get(totals_, query)}, first_query_ + query,
                       vector * lanes + Index::lane(lanes), lanes, is_per_row);
          });
        });
      });
    });
  }

  static Number add(Number a, Number b) { return a + b; }

  const Layout layout_;
  const int own_, teams_;      // the first counts the block's queries
  const int64_t deep_, wide_;  // a thread's elements of a key and of a value
  Block block_;
  const Index first_query_;
  const Buffer queries_, keys_, values_, scores_, sums_, limits_, maxima_, totals_;
};

std::optional<Layout> choose(const KernelView& view, const Target& target) {
  const AttentionSizes head(view);
  const Plane keys = rows_of(head, head.operands.key), values = rows_of(head, head.operands.value);
  if (!target.splits_keys || target.warp_threads == 0 || head.queries > target.decoding_queries() ||
      head.keys > INT32_MAX / 2 || !keys.is_by_rows() || !values.is_by_rows())
    return std::nullopt;
  const int most = std::min(keys.lanes_in_memory(head.dtype), head.dtype == f64  ? 2
                                                              : head.queries > 4 ? 4
                                                                                 : 8);
  Layout layout{.lanes = std::min(keys.lanes(most), values.lanes(most))};
  layout.team =
      std::min<int64_t>(power_of_two(std::max(head.depth, head.width) / layout.lanes), target.warp_threads);
  layout.threads = std::clamp<int64_t>(power_of_two(llvm::divideCeil(head.keys, keys_at_once)) * layout.team,
                                       min_threads, std::min(most_threads, target.block_threads));
  const int64_t deep = layout.elements(head.depth), wide = layout.elements(head.width);
  if (std::max(deep, wide) > most_elements ||
      (head.queries + keys_at_once) * (deep + wide) * (head.dtype == f64 ? 2 : 1) > most_words)
    return std::nullopt;
  // A small block's time goes to its own instructions, one after the other. So while there are few blocks,
  // the queries of a head are spread over several, which find its keys in the cache.
  layout.queries_each = static_cast<int>(head.queries);
  while (layout.queries_each % 2 == 0 &&
         head.heads * head.queries / layout.queries_each * layout.threads <= target.resident_threads() &&
         head.keys <= most_repeated_keys)
    layout.queries_each /= 2;
  return layout;
}

std::vector<Layout> vary(const KernelView& view, const Target& target, const Layout& chosen) {
  std::vector<Layout> others;
  const int64_t queries = AttentionSizes(view).queries;
  for (int each = 1; each <= queries; ++each)
    for (const int threads : {chosen.threads, chosen.threads * 2, chosen.threads / 2})
      if (queries % each == 0 && threads >= std::max(min_threads, chosen.team) &&
          threads <= target.block_threads)
        others.push_back({chosen.lanes, chosen.team, threads, each});
  return others;
}

Grid emit(const KernelView& view, KernelBuilder& kernel, const Layout& schedule) {
  const AttentionHead head(view, kernel);
  if (head.queries % schedule.queries_each != 0)
    fail_at(view.op->getLoc(), "the kernel's schedule must have as many queries for each block");
  return Decoding(head, schedule).emit();
}

}  // namespace

const Algorithm decoding_attention = Algorithm::of<Layout, choose, emit, vary>("decoding_attention");

}  // namespace weft::codegen::gpu
