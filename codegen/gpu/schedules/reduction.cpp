// Reductions. A team of threads takes a row, and makes as many passes over it as its reductions depend on one
// another. After each, its members combine their parts. A short row stays in registers from pass to pass; a
// long one comes from the cache. Where neighbouring rows are neighbours in memory, a team takes a vector of
// them.
//
// With sums of columns, a block takes a piece of the rows, and each thread adds up the columns that it has
// anyway.

#include "emit/live_rows.h"
#include "emit/pointwise.h"
#include "gpu/schedules/coalescing.h"
#include "gpu/schedules/schedules.h"
#include "weft/ir/column_sum.h"
#include "weft/ir/narrow.h"

namespace weft::codegen::gpu {
namespace {

using namespace ir;

// The vectors of a row that a thread keeps from pass to pass, and those whose loads it has under way at once.
constexpr int max_kept = 4, vectors_at_once = 4;

/// What the reductions and the outputs for each column need there.
std::vector<Access> elements_at(const KernelView& view, const Index& row, const Index& column) {
  std::vector<Access> elements;
  elements.reserve(view.dominant.size());
  for (mlir::Operation* reduce : llvm::concat<mlir::Operation* const>(view.dominant, view.column_sums))
    elements.push_back(view.at(reduce->getOperand(0), row, column));
  for (mlir::Value output : view.outputs)
    if (view.is_per_column(output)) elements.push_back(view.at(output, row, column));
  return elements;
}

struct Shares {
  void members(ScheduleFields& field) {
    field("lanes", lanes);
    field("row_lanes", row_lanes);
    field("run", run);
    field("team", team);
    field("is_along", is_along);
    field("threads", threads);
    field("steps_at_once", steps_at_once);
    field("keeps_row", keeps_row);
    field("resident_blocks", resident_blocks);
  }

  int lanes = 1, row_lanes = 1;  ///< of a vector along a row, or across rows; one of them is 1
  int run = 1;                   ///< neighbouring vectors that a thread takes together
  int team = 1;
  bool is_along = false;
  int threads = 1;
  int steps_at_once = 1;    ///< whose loads a thread has under way
  bool keeps_row = false;   ///< in registers, from pass to pass
  int resident_blocks = 1;  ///< that a multiprocessor must have registers for
};

Shares shares_along(const KernelView& view, const Plane& plane, size_t passes, const Target& target) {
  Shares shares{.lanes = plane.lanes(most_lanes(view)), .is_along = true};
  // The codes of a quantised weight fill a load only in longer runs, and a byte may hold two.
  if (plane.lanes_in_memory(f32) == 16 && shares.lanes == 8 && passes == 1) {
    shares.lanes = plane.lanes(16);
    if (plane.columns % 32 == 0 && has_four_bit_codes(view)) shares.run = 2;
  }
  const int64_t runs = plane.columns / shares.lanes / shares.run;
  // Teams of one warp need no barrier, so they get more work while there are rows enough.
  const int each = passes > 1 ? max_kept : 8 / shares.run / std::max(shares.lanes / 8, 1);
  int64_t team = power_of_two(llvm::divideCeil(runs, each));
  while (team < runs && (team < 8 || plane.rows * team < target.resident_threads())) team *= 2;
  // Rows for all blocks at once must fit the cache, so a long one gets a larger block.
  const bool is_long = passes > 1 && team > 2 * target.block_threads;
  shares.team = std::min<int64_t>(team, is_long ? target.large_block_threads : target.block_threads);
  return shares;
}

Shares shares_across(const KernelView& view, const Plane& plane, size_t passes, const Target& target) {
  Shares shares{.is_along = false};
  // A team takes all its lanes' parts through shared memory.
  size_t bytes = 0;
  for (const DType dtype : llvm::SmallSetVector<DType, 4>(
           llvm::from_range,
           llvm::map_range(view.dominant, [](mlir::Operation* op) { return dtype_of(op->getResult(0)); })))
    bytes += size_of(dtype) * target.block_threads;
  int most = most_lanes(view);
  while (most > 1 &&
         (most * std::ssize(view.dominant) > 32 || std::cmp_greater(2 * most * bytes, target.shared_bytes) ||
          plane.rows / most * plane.columns < 8 * target.resident_threads()))
    most /= 2;
  shares.row_lanes = plane.transposed().lanes(most);
  const int64_t vectors = plane.rows / shares.row_lanes;
  // Eight threads side by side read a whole line, and a thread that adds up few elements has no gain.
  const int64_t wanted =
      passes > 1 ? 32 : std::max<int64_t>(power_of_two(8 * target.resident_threads() / vectors), 8);
  shares.team = std::min({wanted, power_of_two(plane.columns / 16),
                          target.block_threads / std::min<int64_t>(power_of_two(vectors), 8)});
  return shares;
}

Shares choose(const KernelView& view, const Target& target) {
  const Plane plane{view.domain.rows(), view.domain.columns(),
                    [&](const Index& row, const Index& column) { return elements_at(view, row, column); }};
  const bool sums_columns = !view.column_sums.empty();
  const size_t passes = std::max<size_t>(view.passes().size(), sums_columns ? 2 : 1);
  Shares s = (sums_columns || plane.is_by_rows() ? shares_along : shares_across)(view, plane, passes, target);
  s.threads = std::clamp<int64_t>(power_of_two(plane.rows / s.row_lanes * s.team), min_threads,
                                  std::max(s.team, target.block_threads));
  s.keeps_row =
      sums_columns || (passes > 1 && llvm::divideCeil(plane.columns / s.lanes / s.run, s.team) <= max_kept);
  // A large kernel has work enough between its loads, and would take long to compile.
  constexpr int64_t most_ops = 100;
  if (std::ssize(view.op->getRegion(0).front().getOperations()) <= most_ops)
    s.steps_at_once = std::max(vectors_at_once * 8 / std::max(8, s.lanes * s.row_lanes * s.run), 1);
  return s;
}

/// Other teams, and then other numbers of loads and of blocks at once.
std::vector<Shares> vary(const KernelView& view, const Target& target, const Shares& chosen) {
  const bool sums_columns = !view.column_sums.empty(), has_passes = view.passes().size() > 1;
  const int64_t runs = view.domain.columns() / chosen.lanes / chosen.run;
  const int most_threads = chosen.is_along && view.prologues.empty() && !sums_columns
                               ? target.large_block_threads
                               : target.block_threads;
  std::vector<Shares> others;
  const auto add = [&](int team, int steps_at_once, int threads_at_once) {
    Shares s = chosen;
    s.team = team;
    s.threads = std::max(team, std::min(chosen.threads, target.block_threads));
    s.steps_at_once = steps_at_once;
    s.resident_blocks = target.warp_threads > 0 ? std::max(threads_at_once / s.threads, 1) : 1;
    if (team < 1 || team > most_threads || team > power_of_two(runs) || s.resident_blocks > 16) return;
    const int64_t steps = llvm::divideCeil(runs, team);
    if (team != chosen.team) s.keeps_row = sums_columns || (has_passes && steps <= 2 * max_kept);
    if (!sums_columns || steps <= 2 * max_kept) others.push_back(s);
  };
  for (const int team : {chosen.team / 8, chosen.team / 4, chosen.team / 2, chosen.team * 2, chosen.team * 4})
    add(team, chosen.steps_at_once, 0);
  for (const int team : {chosen.team, chosen.team / 2, chosen.team / 4}) {
    add(team, chosen.steps_at_once, 1024);
    add(team, 2 * chosen.steps_at_once, 0);
  }
  add(chosen.team, chosen.steps_at_once, 768);
  add(chosen.team, std::max(chosen.steps_at_once / 2, 1), 1024);
  add(chosen.team, std::max(chosen.steps_at_once / 2, 1), 2048);
  return others;
}

class Rows {
 public:
  Rows(const KernelView& view, KernelBuilder& kernel, const Shares& shares)
      : view_(view),
        kernel_(kernel),
        passes_(view.passes()),
        shares_(shares),
        lanes_(shares.lanes * shares.row_lanes),
        rows_(view.domain.rows() / shares.row_lanes),
        layout_(shares.is_along, rows_, shares.team, shares.threads),
        pieces_(view.column_sums.empty() ? std::nullopt : ColumnSum::of(view.column_sums[0])),
        block_(kernel, {.blocks = pieces_ ? pieces_->pieces : layout_.grid.blocks,
                        .threads = shares.threads,
                        .resident_blocks = shares.resident_blocks}),
        runs_(view.domain.columns() / shares.lanes / shares.run),
        steps_(llvm::divideCeil(runs_, shares.team)),
        kept_(kernel, lanes_) {}

  // Threads past the last row have no work, but a team's must all reach its barriers.
  Grid emit() {
    if (pieces_) return emit_piece(pieces_->piece);
    const Index row = layout_.row(block_);
    const auto with_lanes = [&](const Index& own) {
      return own * shares_.row_lanes + Index::lane(shares_.row_lanes);
    };
    const int64_t piece = int64_t{shares_.threads} / shares_.team * shares_.row_lanes;
    const LiveRows live(kernel_, view_.limits.unneeded, view_.domain.rows(), view_.domain.rows(), piece);
    block_.if_live(live.reaches(block_.number * piece), shares_.team > 1, [&] {
      if (shares_.team == 1)
        block_.within(row, rows_, [&](const Index& own) { emit_row(with_lanes(own), {}); });
      else
        emit_row(with_lanes(row.clamped(rows_)), block_.is_below(row, rows_));
    });
    return block_.grid;
  }

 private:
  bool is_per_row(mlir::Value value) const { return view_.is_per_row(value); }
  Index member() const { return layout_.teams.member(block_.thread); }

  /// The teams take turns at the rows of the block's piece, and then add up what they have of each column.
  Grid emit_piece(int64_t piece) {
    const Teams alike{shares_.threads / shares_.team, shares_.team};
    Numbers totals;
    for (int64_t step = 0; step < steps_; ++step)
      for (mlir::Operation* sum : view_.column_sums)
        totals.push_back(kernel_.constant(dtype_of(sum->getResult(0)), 0).splat(lanes_ > 1 ? lanes_ : 0));
    totals =
        block_.fold(llvm::divideCeil(piece, alike.size), totals, [&](const Index& turn, const Numbers& now) {
          const Index row = turn * alike.size + alike.member(block_.thread);
          column_totals_ = now;
          emit_row(block_.number * piece + row.clamped(piece), block_.is_below(row, piece));
          return column_totals_;
        });
    for (auto [i, parts] : llvm::enumerate(totals)) {
      const mlir::Value sum = view_.column_sums[i % view_.column_sums.size()]->getResult(0);
      const Number total = join_lanes(parts, alike, [](Number a, Number b) { return a + b; });
      const Index run = member() + i / view_.column_sums.size() * shares_.team;
      block_.within(block_.thread, shares_.team, [&](const Index&) {
        block_.within(run, runs_, [&](const Index& own) {
          kernel_.store(kernel_.result(llvm::find(view_.outputs, sum) - view_.outputs.begin()),
                        block_.number * view_.domain.columns() + column_of(own, 0), lanes_, total);
        });
      });
    }
    return block_.grid;
  }

  /// Adds a step of a row to the sums of its columns.
  void add_to_columns(Elements& elements, const Index& row, const Index& run, int step, Number counts) {
    for (auto [i, sum] : llvm::enumerate(view_.column_sums)) {
      const auto [input, position] = view_.at(sum->getOperand(0), row, column_of(run, 0));
      Number& total = column_totals_[step * view_.column_sums.size() + i];
      const Number next = total + elements.get(input, position);
      total = counts ? select(counts, next, total) : next;
    }
  }

  void emit_row(const Index& row, Number exists) {
    for (const std::vector<ReduceOp>& pass : passes_) emit_pass(pass, row, exists);
    const auto wanted = [&](mlir::Value value) { return is_per_row(value); };
    if (llvm::none_of(view_.outputs, wanted)) return;
    const auto store = [&] {
      Elements elements(kernel_, shares_.row_lanes);
      for (auto [value, total] : totals_) elements.provide(value, total);
      view_.emit_outputs(kernel_, elements, row, 0, shares_.row_lanes, wanted);
    };
    if (shares_.team == 1) return store();
    if (passes_.back().empty()) block_.barrier(Memory::all);  // it may overwrite what the others still read
    when(both(exists, block_.is_below(member(), 1)), store);
  }

  /// The first column of each vector of a run.
  Index column_of(const Index& run, int vector) const {
    return (run * shares_.run + vector) * shares_.lanes + Index::lane(shares_.lanes);
  }

  /// CUDA has one instruction for a maximum that keeps a NaN. Which of two zeros it gives is no matter here.
  Number combine_in_any_order(Reduction kind, Number a, Number b) const {
    const Number result = combine(kind, a, b, Math::library);
    mlir::Operation* op = result.value().getDefiningOp();
    if (kernel_.target().level == "cuda" && result.dtype() == f32 && llvm::isa<mlir::arith::MaximumFOp>(op))
      op->setAttr(quick_marker, kernel_.builder().getUnitAttr());
    return result;
  }

  Numbers accumulate(const std::vector<ReduceOp>& pass, Elements& elements, const Index& row,
                     const Index& run, Numbers totals) const {
    for (int vector = 0; vector < shares_.run; ++vector)
      for (auto [reduce, total] : llvm::zip(pass, totals)) {
        const auto [input, position] = view_.at(reduce->getOperand(0), row, column_of(run, vector));
        const Reduction kind = ReduceOp(reduce).getKind();
        if (auto product = input.getDefiningOp<MulOp>();
            product && kind == Reduction::sum && dtype_of(input) == f32) {
          const Number lhs = elements.get(product.getLhs(), position);
          total = fma(lhs, elements.get(product.getRhs(), position), total);
        } else {
          total = combine_in_any_order(kind, total, elements.get(input, position));
        }
      }
    return totals;
  }

  /// So many steps from `first` on, with all their loads ahead of their stores.
  Numbers emit_steps(const std::vector<ReduceOp>& pass, const Index& row, Number exists, const Index& first,
                     int count, Numbers totals) {
    const bool is_last = &pass == &passes_.back();
    const auto is_per_column = [&](mlir::Value value) { return view_.is_per_column(value); };
    const bool stores = is_last && llvm::any_of(view_.outputs, is_per_column);
    const auto run_at = [&](int step) { return (first + step) * shares_.team + member(); };
    // What a short row loads is outside any branch or loop, where later passes can use it.
    Elements own = kept_;
    Elements& elements = shares_.keeps_row ? kept_ : own;
    if (stores)
      for (int step = 0; step < count; ++step)
        for (int vector = 0; vector < shares_.run; ++vector)
          elements.preload(elements_at(view_, row, column_of(run_at(step).clamped(runs_), vector)));
    for (int step = 0; step < count; ++step) {
      const Index run = run_at(step).clamped(runs_);
      const Number is_inside = block_.is_below(run_at(step), runs_);
      const Numbers next = accumulate(pass, elements, row, run, totals);
      for (auto [total, after] : llvm::zip(totals, next))
        total = is_inside ? select(is_inside, after, total) : after;
      if (is_last) add_to_columns(elements, row, run, step, both(exists, is_inside));
      if (!stores) continue;
      const auto store = [&] {
        Elements inner = elements;
        for (int vector = 0; vector < shares_.run; ++vector)
          view_.emit_outputs(kernel_, inner, row, column_of(run, vector), lanes_, is_per_column);
      };
      const Number has_work = both(exists, is_inside);
      has_work ? when(has_work, store) : store();
    }
    return totals;
  }

  void emit_pass(const std::vector<ReduceOp>& pass, const Index& row, Number exists) {
    Numbers totals;
    for (ReduceOp reduce : pass)
      totals.push_back(kernel_.constant(dtype_of(reduce), identity_of(reduce.getKind(), dtype_of(reduce)))
                           .splat(lanes_ > 1 ? lanes_ : 0));
    const int together = shares_.steps_at_once;
    const int64_t groups = shares_.keeps_row ? 0 : runs_ / shares_.team / together;
    if (groups > 0)
      totals = block_.fold(groups, totals, [&](const Index& group, const Numbers& now) {
        return emit_steps(pass, row, exists, group * together, together, now);
      });
    totals = emit_steps(pass, row, exists, groups * together, static_cast<int>(steps_ - groups * together),
                        totals);
    for (auto [reduce, parts] : llvm::zip(pass, totals))
      kept_.provide(reduce->getResult(0),
                    totals_[reduce->getResult(0)] = join(ReduceOp(reduce).getKind(), parts));
  }

  /// The total of each row in hand, from all the team's parts.
  Number join(Reduction kind, Number parts) {
    const auto two = [&](Number a, Number b) { return combine_in_any_order(kind, a, b); };
    if (shares_.row_lanes == 1) {
      Number total = parts.lane(0);
      for (int lane = 1; lane < lanes_; ++lane) total = two(total, parts.lane(lane));
      return block_.all_reduce({total}, layout_.teams, two)[0];
    }
    return join_lanes(parts, layout_.teams, two);
  }

  /// Combines each lane over a team.
  Number join_lanes(Number parts, Teams teams, Block::Combine two) {
    if (teams.size == 1) return parts;
    Numbers each;
    for (int lane = 0; lane < lanes_; ++lane) each.push_back(parts.lane(lane));
    const Buffer totals = block_.registers("totals", parts.dtype(), lanes_);
    for (auto [lane, total] : llvm::enumerate(block_.all_reduce(each, teams, two)))
      kernel_.store(totals, lane, 1, total);
    return kernel_.load(totals, Index::lane(lanes_), lanes_);
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  const std::vector<std::vector<ReduceOp>> passes_;
  const Shares shares_;
  const int lanes_;
  const int64_t rows_;  // or vectors of them
  const RowLayout layout_;
  const std::optional<ColumnSum> pieces_;
  Block block_;
  const int64_t runs_, steps_;  // of a row, and of a thread in it
  Elements kept_;
  llvm::MapVector<mlir::Value, Number> totals_;
  Numbers column_totals_;  // for each of the thread's steps, a vector of each sum
};

Grid emit(const KernelView& view, KernelBuilder& kernel, const Shares& schedule) {
  return Rows(view, kernel, schedule).emit();
}

}  // namespace

const Algorithm team_reduction = Algorithm::of<Shares, choose, emit, vary>("team_reduction");

}  // namespace weft::codegen::gpu
