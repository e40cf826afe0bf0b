// A thread takes one row down each tree of a group. Neighbours take the same trees, whose top they read
// together.

#include "emit/trees.h"

#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {
namespace {

// The sums that a thread keeps in registers. Wider votes are shared among threads that walk the same way.
constexpr int64_t max_sums = 16;

Index leaf_of(const Trees& trees, const Block& block, const Index& tree, const Index& row) {
  const Numbers end = repeat_while(
      {trees.of_tree(tree, Trees::root), block.word(trees.depth)},
      [](const Numbers& state) { return state[1] > 0; },
      [&](const Numbers& state) {
        const Number next = trees.step(trees.index(state[0], trees.node_count), [&](const Index& column) {
          return trees.element(trees.features, row * trees.columns + column);
        });
        return Numbers{next, select(equal(next, state[0]), 0, state[1] - 1)};
      });
  return trees.index(end[0], trees.node_count);
}

struct Schedule {
  void members(ScheduleFields& field) {
    field("threads", threads);
    field("parts", parts);
  }

  int threads;
  int64_t parts;  ///< of the votes' width
};

Schedule choose(const KernelView& view, const Target& target) {
  const ir::TreeEnsemble trees(llvm::cast<ir::TreeEnsembleOp>(view.dominant.front()));
  const int64_t parts = llvm::divideCeil(trees.width, max_sums);
  return {Grid::threads_for(trees.rows * trees.groups * parts, target), parts};
}

Grid emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  const Trees trees(view, kernel);
  const int64_t parts = schedule.parts, sums = llvm::divideCeil(trees.width, parts);
  const int64_t count = trees.rows * trees.groups * parts;
  const DType sum_type = kernel.target().has_f64 ? f64 : f32;
  const Block block(kernel, Grid::covering(count, schedule.threads));
  block.within(block.everywhere(), count, [&](const Index& thread) {
    const Index row = thread % trees.rows, group = thread / trees.rows % trees.groups,
                first = thread / (trees.rows * trees.groups) * sums;
    const Numbers totals = block.fold(
        trees.group_size, Numbers(sums, kernel.constant(sum_type, 0)), [&](const Index& tree, Numbers state) {
          const Index leaf = leaf_of(trees, block, group * trees.group_size + tree, row);
          for (int64_t i = 0; i < sums; ++i) {
            const Index vote = leaf * trees.width + (first + i).clamped(trees.width);
            state[i] = state[i] + convert(trees.element(trees.votes, vote), sum_type);
          }
          return state;
        });
    for (int64_t i = 0; i < sums; ++i)
      block.within(first + i, trees.width, [&](const Index& output) {
        kernel.store(kernel.result(0), (row * trees.groups + group) * trees.width + output, 1,
                     convert(totals[i], ir::dtype_of(trees.votes)));
      });
  });
  return block.grid;
}

}  // namespace

const Algorithm tree_ensemble = Algorithm::of<Schedule, choose, emit>("tree_ensemble");

}  // namespace weft::codegen::gpu
