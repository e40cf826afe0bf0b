// Updates. A scatter's order is part of its meaning, so a thread goes along the axis. Where that leaves too
// few threads, several go along the same row, and each applies the updates for its share of the destinations:
// indices are quick to read, and it is the writes that must wait. A long scatter has been sorted, and needs
// neither.

#include <bit>

#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

constexpr int64_t max_shares = 64;

/// Each update has a thread, and that of the first of a group applies them all.
Grid by_groups(ScatterOp op, const Domain& domain, KernelBuilder& kernel, int threads) {
  const Block block(kernel, Grid::covering(domain.size(), threads));
  const int64_t columns = domain.columns();
  const Buffer result = op.getAdd() ? kernel.result(0) : as_stored(kernel.result(0));
  block.within(block.everywhere(), domain.size(), [&](const Index& thread) {
    const auto position = [&](Number column) {
      return domain.position(domain.size(), thread % domain.rows(),
                             kernel.bind(clamp(column, 0, columns - 1), columns));
    };
    const auto destination = [&](Number column) {
      return destination_of(op, position(column), [&](const Access& at, int64_t size) {
        return Elements(kernel, 1).read_index(at, size);
      });
    };
    const Number first = kernel.evaluate(thread / domain.rows());
    const Index own = destination(first);
    const auto is_in_group = [&](Number column) {
      return (column >= 0) & (column < columns) &
             equal(kernel.evaluate(destination(column)), kernel.evaluate(own));
    };
    when(~is_in_group(first - 1), [&] {
      const Numbers last = repeat_while(
          {first, kernel.load(result, own, 1)}, [&](const Numbers& now) { return is_in_group(now[0]); },
          [&](const Numbers& now) {
            Elements elements(kernel, 1);
            const Index at = position(now[0]);
            return Numbers{now[0] + 1, op.getAdd() ? now[1] + elements.get(op.getUpdates(), at)
                                                   : elements.bits(op.getUpdates(), at)};
          });
      kernel.store(result, own, 1, last[1]);
    });
  });
  return block.grid;
}

struct Schedule {
  void members(ScheduleFields& field) {
    field("threads", threads);
    field("shares", shares);
  }

  int threads;
  int64_t shares;  ///< of a row's destinations
};

Schedule choose(const KernelView& view, const Target& target) {
  auto scatter = llvm::dyn_cast<ScatterOp>(view.dominant.front());
  const Domain domain = domain_of_update(view.dominant.front());
  if (scatter && scatter.getGrouped()) return {Grid::threads_for(domain.size(), target), 1};
  const int64_t extent = scatter ? shape_of(scatter)[scatter.getAxis()] : 1;
  const int64_t shares = std::bit_floor<uint64_t>(std::clamp<int64_t>(
      std::min({target.resident_threads() / domain.rows(), domain.columns() / 2, extent}), 1, max_shares));
  return {Grid::threads_for(domain.rows() * shares, target), shares};
}

void apply_row(const Block& block, mlir::Operation* op, const Buffer& result, const Index& thread,
               int64_t shares) {
  KernelBuilder& kernel = block.kernel;
  const mlir::Value updates = op->getOperand(2);
  auto scatter = llvm::dyn_cast<ScatterOp>(op);
  const Domain domain = domain_of_update(op);
  block.repeat(domain.columns(), [&](const Index& column) {
    const Index position = domain.position(domain.size(), thread % domain.rows(), column);
    Elements elements(kernel, 1);
    Index index;
    const Index destination = destination_of(
        op, position, [&](const Access& at, int64_t size) { return index = elements.read_index(at, size); });
    const auto apply = [&] {
      if (!scatter || !scatter.getAdd())
        return kernel.store(as_stored(result), destination, 1, elements.bits(updates, position));
      const Number term = elements.get(updates, position);
      kernel.store(result, destination, 1, kernel.load(result, destination, 1) + term);
    };
    shares == 1 ? apply() : when(equal(kernel.evaluate(index % shares - thread / domain.rows()), 0), apply);
  });
}

// Several updates of one kernel are windows of one size.
Grid emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  auto scatter = llvm::dyn_cast<ScatterOp>(view.dominant.front());
  const Domain domain = domain_of_update(view.dominant.front());
  if (scatter && scatter.getGrouped()) return by_groups(scatter, domain, kernel, schedule.threads);

  const int64_t threads = domain.rows() * schedule.shares;
  const Block block(kernel, Grid::covering(threads, schedule.threads));
  block.within(block.everywhere(), threads, [&](const Index& thread) {
    for (auto [number, output] : llvm::enumerate(view.outputs))
      apply_row(block, output.getDefiningOp(), kernel.result(number), thread, schedule.shares);
  });
  return block.grid;
}

}  // namespace

const Algorithm serial_update = Algorithm::of<Schedule, choose, emit>("serial_update");

}  // namespace weft::codegen::gpu
