// Updates. A scatter's order is part of its meaning, so a thread goes along the axis. Where that leaves too
// few threads, several go along the same row, and each applies the updates for its share of the destinations:
// indices are quick to read, and it is the writes that must wait.

#include <bit>

#include "gpu/schedules.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

constexpr int64_t max_shares = 64;

}  // namespace

Grid schedule_update(const KernelView& view, KernelBuilder& kernel) {
  mlir::Operation* op = view.dominant.front();
  const mlir::Value updates = op->getOperand(2);
  auto scatter = llvm::dyn_cast<ScatterOp>(op);
  const Domain domain = scatter ? Domain(shape_of(updates), scatter.getAxis()) : Domain(size_of(updates));
  const int64_t rows = domain.rows(), extent = scatter ? shape_of(scatter)[scatter.getAxis()] : 1;
  const int64_t shares = std::bit_floor<uint64_t>(std::clamp<int64_t>(
      std::min({kernel.target().resident_threads / rows, domain.columns() / 2, extent}), 1, max_shares));

  const Block block(kernel, Grid::covering(rows * shares, kernel.target()));
  block.within(block.everywhere(), rows * shares, [&](const Index& thread) {
    block.repeat(domain.columns(), [&](const Index& column) {
      const Index position = domain.position(domain.size(), thread % rows, column);
      Elements elements(kernel, 1);
      Index index;
      const Index destination = destination_of(op, position, [&](const Access& at, int64_t size) {
        return index = elements.read_index(at, size);
      });
      const auto apply = [&] {
        Number value = elements.get(updates, position);
        if (scatter && scatter.getAdd()) value = kernel.load(kernel.result(0), destination, 1) + value;
        kernel.store(kernel.result(0), destination, 1, value);
      };
      shares == 1 ? apply() : when(equal(kernel.evaluate(index % shares - thread / rows), 0), apply);
    });
  });
  return block.grid;
}

}  // namespace weft::codegen::gpu
