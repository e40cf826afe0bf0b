// Maps and reductions. A task takes whole rows and makes as many passes over each as its reductions depend on
// one another, so a row comes from memory once. Vectors lie along the row or across rows, whichever costs
// less. A map is the case of rows without columns.

#include <llvm/ADT/MapVector.h>

#include "cpu/lanes.h"
#include "cpu/schedules.h"
#include "cpu/sweep.h"
#include "emit/pointwise.h"
#include "emit/schedule.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// Cycles to combine the lanes of one accumulator.
constexpr double lane_reduction_cost = 12;

// Up to this cost a row, such as a window of a pool, is emitted without a loop, and its addresses are found
// once.
constexpr double max_straight_cost = 40;

// A few ops, such as the sum and the difference in a norm, take less time than storing their results.
constexpr double max_light_cost = 2;

// Smaller values are likely to be in the level 2 cache, and longer rows would leave it before their turn.
constexpr int64_t min_fetched_elements = 256 << 10, max_fetched_columns = 16 << 10;

/// One loop over the columns of a row.
struct Pass {
  std::vector<ReduceOp> reductions;
  std::vector<mlir::Value> targets;  ///< what it computes for each column
  std::vector<mlir::Value> kept;     ///< values that it leaves in scratch for later passes
  std::vector<mlir::Value> reused;   ///< values that it finds there
  double cost = 0;                   ///< of one vector's arithmetic
  bool is_light = false;             ///< whether it only loads in order and takes a few plain ops
};

/// Light work waits for the latency of its accumulator, and heavy work would run out of registers.
int unroll_factor(double cost) { return cost <= 4 ? 4 : cost <= 30 ? 2 : 1; }

std::vector<Pass> plan_passes(const KernelView& view) {
  std::vector<Pass> passes;
  for (const std::vector<ReduceOp>& reductions : view.passes()) {
    Pass& pass = passes.emplace_back(Pass{reductions});
    for (ReduceOp reduce : reductions) pass.targets.push_back(reduce.getInput());
  }
  // Results are stored in the last pass, when nothing will read the inputs that they may overwrite.
  if (!passes.empty())
    llvm::copy_if(view.outputs, std::back_inserter(passes.back().targets),
                  [&](mlir::Value value) { return !view.is_per_row(value); });

  llvm::DenseMap<mlir::Value, Pass*> computed_in;
  const Index whole = view.domain.position(view.domain.size());
  const auto is_in_hand = [&](const Access& access) {
    return !view.is_per_row(access.value) && access.position == whole;
  };
  for (Pass& pass : passes) {
    AccessWalker walker([&](mlir::Value value) { return computed_in.contains(value); });
    for (mlir::Value target : pass.targets) walker.walk({target, whole});
    pass.cost = arithmetic_cost(walker);
    for (const Access& access : walker.leaves()) {
      Pass* earlier = computed_in.lookup(access.value);
      if (earlier == nullptr || !is_in_hand(access)) continue;
      pass.reused.push_back(access.value);
      if (!llvm::is_contained(earlier->kept, access.value)) earlier->kept.push_back(access.value);
    }
    pass.is_light = pass.cost <= max_light_cost && llvm::all_of(walker.computed(), [](const Access& access) {
                      mlir::Operation* op = access.value.getDefiningOp();
                      return has<trait::Pointwise>(op) || llvm::isa<BroadcastOp, ReshapeOp, ConstantOp>(op);
                    });
    if (pass.is_light) continue;
    for (const Access& access : walker.computed())
      if (is_in_hand(access) && has<trait::Pointwise>(access.value.getDefiningOp()))
        computed_in[access.value] = &pass;
  }
  return passes;
}

struct Schedule {
  void members(ScheduleFields& field) {
    field("tasks", tasks);
    field("row_run", row_run);
    field("row_lanes", row_lanes);
    field("column_run", column_run);
    field("column_lanes", column_lanes);
    field("pass_lanes", pass_lanes);
    field("straight_passes", straight_passes);
    field("prefetches", prefetches);
    field("kept_bytes", kept_bytes);
  }

  int64_t tasks, row_run, column_run;
  int row_lanes, column_lanes;  ///< at most one of them is more than 1
  Shape pass_lanes;             ///< the `column_lanes` of each pass, unrolled
  Shape straight_passes;        ///< those without a loop, for whole vectors of rows
  /// The first pass reads memory and the last writes it. In between it would stand idle, so the second pass
  /// may fetch for both.
  bool prefetches;
  /// Values are kept between passes only while they fit in cache; beyond that, computing them again is
  /// faster.
  int64_t kept_bytes;
};

Schedule choose(const KernelView& view, const Target& target) {
  const Domain& domain = view.domain;
  const std::vector<Pass> passes = plan_passes(view);
  const auto probe = [&](AccessWalker& walker, const Index& row, const Index& column) {
    llvm::SmallVector<Index> written;
    for (mlir::Operation* reduce : view.dominant)
      walker.walk({reduce->getOperand(0), domain.position(domain.size(), row, column)});
    for (mlir::Value output : view.outputs) {
      if (!passes.empty() && view.is_per_row(output)) continue;
      walker.walk(view.at(output, row, column));
      written.push_back(view.at(output, row, column).position);
    }
    return written;
  };
  const Index any_row = Index::variable(0, domain.rows()), any_column = Index::variable(2, domain.columns());

  Sweep rows = Sweep::vectorised(domain.rows(), view, target, [&](AccessWalker& walker, const Index& row) {
    return probe(walker, row, any_column);
  });
  Sweep columns(domain.columns());
  double cycles = rows.cost() * domain.columns();
  bool is_along = false;
  if (domain.columns() > 1) {
    const Sweep along = Sweep::vectorised(
        domain.columns(), view, target,
        [&](AccessWalker& walker, const Index& column) { return probe(walker, any_row, column); });
    const double own = (along.cost() + lane_reduction_cost * view.dominant.size()) * domain.rows();
    is_along = own < cycles;
    if (is_along) std::tie(cycles, rows, columns) = std::tuple(own, Sweep(domain.rows()), along);
  }
  if (!is_along) {
    AccessWalker everything;
    probe(everything, any_row, any_column);
    for (mlir::Value output : view.outputs) everything.walk({output, domain.position(size_of(output))});
    const int factor = unroll_factor(arithmetic_cost(everything) + everything.leaves().size());
    rows = rows.unrolled(passes.empty() ? std::min(factor, 2) : factor);
  }

  Schedule schedule{.tasks = task_count(cycles, rows.steps()),
                    .row_run = rows.run(),
                    .column_run = columns.run(),
                    .row_lanes = rows.lanes(),
                    .column_lanes = columns.lanes(),
                    .prefetches = passes.size() > 1 && columns.lanes() > 1 &&
                                  domain.size() >= min_fetched_elements &&
                                  domain.columns() <= max_fetched_columns,
                    .kept_bytes = target.level2_bytes / 2};
  for (auto [number, pass] : llvm::enumerate(passes)) {
    const Sweep unrolled = columns.unrolled(unroll_factor(pass.cost + pass.reductions.size()));
    schedule.pass_lanes.push_back(unrolled.lanes());
    if (rows.lanes() > 1 && unrolled.steps() * (pass.cost + 1) <= max_straight_cost)
      schedule.straight_passes.push_back(number);
  }
  return schedule;
}

std::vector<Schedule> vary(const KernelView& view, const Target& /*target*/, const Schedule& chosen) {
  std::vector<Schedule> others(3, chosen);
  others[0].tasks = std::max<int64_t>(chosen.tasks / 4, 1);
  others[1].tasks =
      std::min(chosen.tasks * 2, Sweep(view.domain.rows(), chosen.row_run, chosen.row_lanes).steps());
  others[2].prefetches = !chosen.prefetches && chosen.pass_lanes.size() > 1 && chosen.column_lanes > 1;
  if (chosen.pass_lanes.size() > 1) others.emplace_back(chosen).kept_bytes = 0;
  return others;
}

class Rows {
 public:
  Rows(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule)
      : view_(view),
        kernel_(kernel),
        schedule_(schedule),
        rows_(view.domain.rows(), schedule.row_run, schedule.row_lanes),
        passes_(plan_passes(view)) {
    allocate_scratch(schedule.kept_bytes);
  }

  int64_t emit() {
    note_choices();
    const int64_t tasks = schedule_.tasks;
    rows_.for_task(
        kernel_, tasks,
        [&](const Index& row, int lanes) {
          Elements totals(kernel_, lanes);
          totals_.clear();
          for (const Pass& pass : passes_) emit_pass(pass, row, lanes);
          for (auto [value, total] : totals_) totals.provide(value, total);
          view_.emit_outputs(kernel_, totals, row, 0, lanes,
                             [&](mlir::Value value) { return view_.is_per_row(value); });
        },
        view_.limits.unneeded);
    return tasks;
  }

 private:
  void note_choices() {
    const Domain& domain = view_.domain;
    if (passes_.empty())
      return note_schedule(kernel_, "{} element{}, {} at a time", domain.size(),
                           domain.size() == 1 ? "" : "s", rows_.lanes());
    const bool is_along = schedule_.column_lanes > 1;
    note_schedule(kernel_, "{} rows of {} in {} pass{}; vectors of {} {} the rows", domain.rows(),
                  domain.columns(), passes_.size(), passes_.size() == 1 ? "" : "es",
                  is_along ? schedule_.column_lanes : rows_.lanes(), is_along ? "along" : "across");
  }

  void allocate_scratch(int64_t most_bytes) {
    const int64_t size = view_.domain.columns() * rows_.lanes();
    for (const Pass& pass : passes_)
      for (mlir::Value value : pass.kept)
        if (kernel_.scratch_bytes() + size * static_cast<int64_t>(size_of(dtype_of(value))) <= most_bytes)
          scratch_.try_emplace(value, kernel_.allocate(dtype_of(value), size));
  }

  /// Asks for the next row's operands and for this row's results, at `lanes` columns from `first`. A light
  /// pass has no time for the results.
  void look_ahead(const Index& row, const Index& first, int lanes) {
    // After the last row it lies past the end, which does a prefetch no harm.
    const Index next = kernel_.bind(kernel_.evaluate(row) + 1, view_.domain.rows());
    const int line = cache_line / size_of(dtype_of(view_.dominant.front()->getOperand(0)));
    for (int offset = 0; offset < lanes; offset += line) {
      std::vector<Access> elements;
      for (mlir::Value target : passes_.front().targets)
        elements.push_back(view_.at(target, next, first + offset));
      prefetch(kernel_, elements, Cache::level2);
      if (passes_[1].is_light) continue;
      for (unsigned result = 0; result < view_.op->getNumResults(); ++result)
        if (const mlir::Value output = view_.outputs[result]; !view_.is_per_row(output))
          kernel_.prefetch(kernel_.result(result), view_.at(output, row, first + offset).position,
                           Cache::level2);
    }
  }

  void emit_pass(const Pass& pass, const Index& row, int row_lanes) {
    const int64_t number = &pass - passes_.data();
    Sweep columns(view_.domain.columns(), schedule_.column_run,
                  static_cast<int>(schedule_.pass_lanes.at(number)));
    if (row_lanes > 1 && llvm::is_contained(schedule_.straight_passes, number)) columns = columns.straight();
    const int width = row_lanes * columns.lanes();
    Numbers totals;
    for (ReduceOp reduce : pass.reductions)
      totals.push_back(kernel_.constant(dtype_of(reduce), identity_of(reduce.getKind(), dtype_of(reduce)))
                           .splat(width > 1 ? width : 0));

    totals = columns.fold(kernel_, totals, [&](const Index& column, int column_lanes, Numbers state) {
      const int lanes = row_lanes * column_lanes;
      const Index position = view_.domain.position(view_.domain.size(), row, column);
      const Index slot = column * rows_.lanes() + Index::lane(row_lanes);
      if (schedule_.prefetches && number == 1) look_ahead(row, column.first_lane(), lanes);
      Elements elements(kernel_, lanes);
      for (auto [value, total] : totals_) elements.provide(value, total);
      for (mlir::Value value : pass.reused)
        if (scratch_.contains(value))
          elements.remember({value, position}, kernel_.load(scratch_.at(value), slot, lanes));

      for (auto [reduce, total] : llvm::zip(pass.reductions, state))
        total = accumulate(reduce, total, elements, position, lanes);
      for (mlir::Value value : pass.kept)
        if (scratch_.contains(value))
          kernel_.store(scratch_.at(value), slot, lanes, elements.get(value, position));
      if (&pass == &passes_.back())
        view_.emit_outputs(kernel_, elements, row, column, lanes,
                           [&](mlir::Value value) { return !view_.is_per_row(value); });
      return state;
    });
    for (auto [reduce, total] : llvm::zip(pass.reductions, totals))
      totals_[reduce->getResult(0)] =
          columns.lanes() > 1 ? reduce_lanes(ReduceOp(reduce).getKind(), total) : total;
  }

  static Number accumulate(ReduceOp reduce, Number total, Elements& elements, const Index& position,
                           int lanes) {
    const Reduction kind = reduce.getKind();
    const auto get = [&](mlir::Value value) {
      const Number element = elements.get(value, position);
      return total.lanes() == 0 ? element
                                : pad_lanes(element, lanes, total.lanes(), identity_of(kind, total.dtype()));
    };
    auto product = reduce.getInput().getDefiningOp<MulOp>();
    if (kind != Reduction::sum || !product || !product->hasOneUse())
      return combine(kind, total, get(reduce.getInput()));
    const Number lhs = get(product.getLhs());
    return multiply_add(lhs, get(product.getRhs()), total);
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  const Schedule& schedule_;
  const Sweep rows_;
  const std::vector<Pass> passes_;
  llvm::DenseMap<mlir::Value, Buffer> scratch_;
  llvm::MapVector<mlir::Value, Number> totals_;  // of the row in hand
};

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  return Rows(view, kernel, schedule).emit();
}

}  // namespace

const Algorithm by_rows = Algorithm::of<Schedule, choose, emit, vary>("by_rows");

}  // namespace weft::codegen::cpu
