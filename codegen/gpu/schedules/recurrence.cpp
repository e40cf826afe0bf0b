// Recurrences. A team shares a cumulative sum: each member adds up a few terms, and finds what comes before
// them through shared memory. Any other recurrence goes in order on one thread, since the product of a part's
// factors may overflow where the whole does not.

#include "gpu/schedules/coalescing.h"
#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

constexpr int terms_each = 4;
// Members are added up in groups of this many, and then the groups.
constexpr int radix = 16;

/// Adding it changes no number, not even a negative zero.
Number nothing(KernelBuilder& kernel, DType dtype) { return kernel.constant(dtype, -0.0); }

/// An f32 total stops growing once it is 2^24 times its terms, and those of a team would not always rise with
/// them.
DType carried_type(RecurrenceOp op, const Target& target) {
  return is_float(dtype_of(op)) && target.has_f64 ? f64 : dtype_of(op);
}

void in_order(const Block& block, RecurrenceOp op, const Domain& domain, const Index& row) {
  KernelBuilder& kernel = block.kernel;
  const DType dtype = carried_type(op, kernel.target());
  block.fold(
      domain.columns(), {kernel.constant(dtype, 0)}, [&](const Index& column, const Numbers& previous) {
        const Index position = domain.position(domain.size(), row, column);
        Elements elements(kernel, 1);
        const Number factor = convert(elements.get(op.getFactors(), position), dtype),
                     term = convert(elements.get(op.getTerms(), position), dtype);
        const Number next = select(equal(kernel.evaluate(column), 0), term, factor * previous[0] + term);
        kernel.store(kernel.result(0), position, 1, convert(next, dtype_of(op)));
        return Numbers{next};
      });
}

/// The sum of `value` over the members before this one, and over all.
std::pair<Number, Number> prefix_and_total(const Block& block, const Buffer& exchange, Teams teams,
                                           Number value) {
  KernelBuilder& kernel = block.kernel;
  Number before = nothing(kernel, value.dtype());
  while (teams.size > 1) {
    const Teams near{std::min(teams.size, radix), teams.stride};
    block.barrier();
    kernel.store(exchange, block.thread, 1, value);
    block.barrier();
    const Numbers sums = block.fold(
        near.size, {before, nothing(kernel, value.dtype())}, [&](const Index& member, const Numbers& now) {
          const Number part = kernel.load(exchange, near.mate(block.thread, member), 1);
          return Numbers{
              select(kernel.evaluate(member - near.member(block.thread)) < 0, now[0] + part, now[0]),
              now[1] + part};
        });
    before = sums[0];
    value = sums[1];
    teams = {teams.size / near.size, teams.stride * near.size};
  }
  return {before, value};
}

void in_teams(const Block& block, RecurrenceOp op, const Domain& domain, const RowLayout& layout) {
  KernelBuilder& kernel = block.kernel;
  const DType dtype = carried_type(op, kernel.target());
  const Buffer exchange = block.shared("exchange", dtype, block.grid.threads);
  const Index row = layout.row(block);
  block.fold(llvm::divideCeil(domain.columns(), layout.teams.size * terms_each), {nothing(kernel, dtype)},
             [&](const Index& step, const Numbers& carried) {
               const Index first =
                   (step * layout.teams.size + layout.teams.member(block.thread)) * terms_each;
               // Terms past the end are repeats, and come before nothing that is stored.
               Numbers sums;
               for (int i = 0; i < terms_each; ++i) {
                 const Index position = domain.position(domain.size(), row.clamped(domain.rows()),
                                                        (first + i).clamped(domain.columns()));
                 const Number term = convert(Elements(kernel, 1).get(op.getTerms(), position), dtype);
                 sums.push_back(i == 0 ? term : sums.back() + term);
               }
               const auto [before, total] = prefix_and_total(block, exchange, layout.teams, sums.back());
               block.within(row, domain.rows(), [&](const Index& own_row) {
                 for (int i = 0; i < terms_each; ++i)
                   block.within(first + i, domain.columns(), [&](const Index& column) {
                     kernel.store(kernel.result(0), domain.position(domain.size(), own_row, column), 1,
                                  convert(carried[0] + (before + sums[i]), dtype_of(op)));
                   });
               });
               return Numbers{carried[0] + total};
             });
}

struct Schedule {
  void members(ScheduleFields& field) {
    field("threads", threads);
    field("team", team);
    field("is_along", is_along);
  }

  int threads, team;
  bool is_along;
};

// A team has about a thread for `terms_each` along a row in memory. Across rows it is only as large as it
// takes to fill the device.
Schedule choose(const KernelView& view, const Target& target) {
  auto op = llvm::cast<RecurrenceOp>(view.dominant.front());
  const Domain domain(shape_of(op), op.getAxis());
  const Plane plane{
      domain.rows(), domain.columns(), [&](const Index& row, const Index& column) {
        return std::vector<Access>{{op.getTerms(), domain.position(domain.size(), row, column)}};
      }};
  const bool is_along = plane.is_by_rows(), is_sum = splat_of(op.getFactors()).value_or(0).as<double>() == 1;
  // Eight threads read a whole sector, and a thread that adds up fewer than four has no gain.
  const int64_t along = std::max(power_of_two(llvm::divideCeil(plane.columns, terms_each)),
                                 std::min<int64_t>(power_of_two(plane.columns / 4), 8));
  const int64_t across =
      std::min({power_of_two(target.resident_threads() / plane.rows), power_of_two(plane.columns / 8),
                target.block_threads / std::min<int64_t>(power_of_two(plane.rows), min_threads)});
  const int team = is_sum ? std::min<int64_t>(is_along ? along : across, target.block_threads) : 1;
  return {Grid::threads_for(plane.rows * team, target), team, is_along};
}

Grid emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  auto op = llvm::cast<RecurrenceOp>(view.dominant.front());
  const Domain domain(shape_of(op), op.getAxis());
  const RowLayout layout(schedule.is_along, domain.rows(), schedule.team, schedule.threads);
  const Block block(kernel, layout.grid);
  if (layout.teams.size > 1)
    in_teams(block, op, domain, layout);
  else
    block.within(layout.row(block), domain.rows(),
                 [&](const Index& row) { in_order(block, op, domain, row); });
  return block.grid;
}

}  // namespace

const Algorithm team_recurrence = Algorithm::of<Schedule, choose, emit>("team_recurrence");

}  // namespace weft::codegen::gpu
