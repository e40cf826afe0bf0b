// A stable merge sort of each row, without branches on the data. Keys and positions go back and forth between
// the two halves of the scratch.

#include <bit>

#include "cpu/schedules.h"
#include "cpu/sweep.h"
#include "emit/pointwise.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

constexpr double cycles_per_merge_step = 8;

struct Schedule {
  void members(ScheduleFields& field) { field("tasks", tasks); }

  int64_t tasks;
};

Schedule choose(const KernelView& view, const Target& /*target*/) {
  auto op = llvm::cast<ArgsortOp>(view.dominant.front());
  const Domain domain(shape_of(op), op.getAxis());
  const int64_t rounds = std::bit_width<uint64_t>(domain.columns() - 1);
  return {task_count(cycles_per_merge_step * domain.size() * (rounds + 1), domain.rows())};
}

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  auto op = llvm::cast<ArgsortOp>(view.dominant.front());
  const Domain domain(shape_of(op), op.getAxis());
  const int64_t count = domain.columns(), rounds = std::bit_width<uint64_t>(count - 1);
  // An exhausted run reads one element past its end, and does not use it.
  const Buffer keys = kernel.allocate(i64, 2 * count + 1), places = kernel.allocate(i64, 2 * count + 1);
  const auto slot = [&](Number offset) { return kernel.bind(offset, 2 * count + 1); };

  const auto merge = [&](Number from, Number to, Number begin, Number middle, Number end) {
    fold_range(begin, end, {begin, middle}, [&](Number next, const Numbers& heads) {
      const Number left = kernel.load(keys, slot(from + heads[0]), 1),
                   right = kernel.load(keys, slot(from + heads[1]), 1);
      const Number takes_left = (heads[0] < middle) & ((heads[1] >= end) | (left <= right));
      kernel.store(keys, slot(to + next), 1, select(takes_left, left, right));
      kernel.store(places, slot(to + next), 1,
                   kernel.load(places, slot(from + select(takes_left, heads[0], heads[1])), 1));
      return Numbers{heads[0] + convert(takes_left, i64), heads[1] + convert(~takes_left, i64)};
    });
  };

  const int64_t tasks = schedule.tasks;
  Sweep(domain.rows()).for_task(kernel, tasks, [&](const Index& row, int) {
    for_range(0, kernel.integer(count), [&](Number i) {
      const Index column = kernel.bind(i, count);
      const Number key =
          order_key(Elements(kernel, 1).get(op.getInput(), domain.position(domain.size(), row, column)));
      kernel.store(keys, column, 1, op.getDescending() ? ~key : key);
      kernel.store(places, column, 1, i);
    });
    for_range(0, kernel.integer(rounds), [&](Number round) {
      const Number width = 1 << round, from = (round & 1) * count;
      for_range(0, (width * 2 + (count - 1)) >> (round + 1), [&](Number pair) {
        const Number begin = pair * width * 2;
        merge(from, count - from, begin, lesser(begin + width, count), lesser(begin + width * 2, count));
      });
    });
    for_range(0, kernel.integer(count), [&](Number i) {
      const Index column = kernel.bind(i, count);
      kernel.store(kernel.result(0), domain.position(domain.size(), row, column), 1,
                   kernel.load(places, column + rounds % 2 * count, 1));
    });
  });
  return tasks;
}

}  // namespace

const Algorithm merge_sort = Algorithm::of<Schedule, choose, emit>("merge_sort");

}  // namespace weft::codegen::cpu
