// Kernels that go along one axis in order: updates and recurrences. Tasks and lanes lie across that axis, so
// they never meet, and a repeated index gives the same sum at any thread count.

#include "cpu/schedules.h"
#include "cpu/sweep.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

struct Schedule {
  static Schedule of(const Sweep& rows, const Domain& domain, double slowness = 1) {
    return {task_count(slowness * rows.cost() * domain.columns(), rows.steps()), rows.run(), rows.lanes()};
  }

  void members(ScheduleFields& field) {
    field("tasks", tasks);
    field("run", run);
    field("lanes", lanes);
  }

  int64_t tasks, run;
  int lanes;
};

Schedule choose_update(const KernelView& view, const Target& target) {
  mlir::Operation* op = view.dominant.front();
  const Domain domain = domain_of_update(op);
  const Sweep rows =
      Sweep::vectorised(domain.rows(), view, target, [&](AccessWalker& walker, const Index& row) {
        const Index position = domain.position(domain.size(), row, Index::variable(2, domain.columns()));
        walker.walk({op->getOperand(2), position});
        const auto read = [&](const Access& at, int64_t extent) { return walker.read_index(at, extent); };
        return llvm::SmallVector<Index>{destination_of(op, position, read)};
      });
  // It writes a small part of a large tensor, whose lines are seldom in the cache.
  return Schedule::of(rows.unrolled(2), domain, /*slowness=*/2);
}

int64_t emit_update(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  mlir::Operation* op = view.dominant.front();
  const mlir::Value updates = op->getOperand(2);
  auto scatter = llvm::dyn_cast<ScatterOp>(op);
  const Domain domain = domain_of_update(op);
  const Sweep rows(domain.rows(), schedule.run, schedule.lanes);
  rows.for_task(kernel, schedule.tasks, [&](const Index& row, int lanes) {
    Sweep(domain.columns()).fold(kernel, {}, [&](const Index& column, int, const Numbers&) {
      const Index position = domain.position(domain.size(), row, column);
      Elements elements(kernel, lanes);
      const Index destination = destination_of(
          op, position, [&](const Access& at, int64_t extent) { return elements.read_index(at, extent); });
      if (scatter && scatter.getAdd()) {
        const Number term = elements.get(updates, position);
        kernel.store(kernel.result(0), destination, lanes,
                     kernel.load(kernel.result(0), destination, lanes) + term);
      } else {
        kernel.store(as_stored(kernel.result(0)), destination, lanes, elements.bits(updates, position));
      }
      return Numbers{};
    });
  });
  return schedule.tasks;
}

Schedule choose_recurrence(const KernelView& view, const Target& target) {
  auto op = llvm::cast<RecurrenceOp>(view.dominant.front());
  const Domain domain(shape_of(op), op.getAxis());
  const Sweep rows =
      Sweep::vectorised(domain.rows(), view, target, [&](AccessWalker& walker, const Index& row) {
        const Index position = domain.position(domain.size(), row, Index::variable(2, domain.columns()));
        walker.walk({op.getFactors(), position});
        walker.walk({op.getTerms(), position});
        return llvm::SmallVector<Index>{position};
      });
  return Schedule::of(rows, domain);
}

int64_t emit_recurrence(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  auto op = llvm::cast<RecurrenceOp>(view.dominant.front());
  const Domain domain(shape_of(op), op.getAxis());
  // An f32 total would stop growing once it is 2^24 times its terms.
  const DType dtype = dtype_of(op), carried = is_float(dtype) ? f64 : dtype;
  const Sweep rows(domain.rows(), schedule.run, schedule.lanes);
  rows.for_task(kernel, schedule.tasks, [&](const Index& row, int lanes) {
    const Number start = kernel.constant(carried, 0).splat(lanes > 1 ? lanes : 0);
    Sweep(domain.columns()).fold(kernel, {start}, [&](const Index& column, int, const Numbers& previous) {
      const Index position = domain.position(domain.size(), row, column);
      Elements elements(kernel, lanes);
      const Number factor = convert(elements.get(op.getFactors(), position), carried);
      const Number term = convert(elements.get(op.getTerms(), position), carried);
      const Number next = select(equal(kernel.evaluate(column), 0), term, factor * previous[0] + term);
      kernel.store(kernel.result(0), position, lanes, convert(next, dtype));
      return Numbers{next};
    });
  });
  return schedule.tasks;
}

}  // namespace

const Algorithm serial_update = Algorithm::of<Schedule, choose_update, emit_update>("serial_update");
const Algorithm serial_recurrence =
    Algorithm::of<Schedule, choose_recurrence, emit_recurrence>("serial_recurrence");

}  // namespace weft::codegen::cpu
