// A task copies the features of a block of rows to its scratch, and takes them through one tree after
// another, with no jump that depends on a feature. There are two ways to find the leaves:
//
// - A scan visits every branch of a tree in order, with a row in each lane, and moves the lanes that are at
// that
//   branch. It loads whole vectors and never gathers, so it wins for the small trees of boosting.
// - A walk follows only the rows' paths, several at once to hide the latency of their loads.

#include "emit/trees.h"

#include "cpu/schedules.h"
#include "cpu/sweep.h"
#include "emit/schedule.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// The vectors of a scan, and the paths of a walk. Either is half of x86's registers.
constexpr int chains = 8;
// Cycles for a scan to fetch a branch and to take one vector through it, and for one step of a walk.
constexpr double branch_cycles = 2, vector_cycles = 1.1, step_cycles = 3;
// A walk waits for the longest of its paths, which is about this much longer than that of a balanced tree.
constexpr double imbalance = 1.5;
// A walk of this many rows finds most of the top of a tree in the cache.
constexpr int64_t max_walked_rows = 512;

struct Schedule {
  void members(ScheduleFields& field) {
    field("tasks", tasks);
    field("lanes", lanes);
    field("rows", rows);
    field("abreast", abreast);
  }

  int64_t tasks = 1;
  int lanes = 0;      ///< of a scan; 0 for a walk
  int64_t rows = 1;   ///< of a block
  int abreast = 1;    ///< trees that are taken at once
  double cycles = 0;  ///< for one row and one tree, by which it is chosen
};

Schedule choose(const KernelView& view, const Target& target) {
  const TreeEnsemble trees(llvm::cast<TreeEnsembleOp>(view.dominant.front()));
  const double branches = static_cast<double>(size_of(trees.branches)) / (trees.groups * trees.group_size);
  Schedule walk{.cycles =
                    step_cycles * (1 + std::min<double>(trees.depth, imbalance * std::log2(branches + 1)))};
  if (trees.rows < chains) {
    walk.abreast = std::min<int64_t>(chains, trees.group_size);
  } else {
    const int64_t fit = target.level2_bytes / 4 / (trees.columns * size_of(dtype_of(trees.features)));
    // A small batch still makes several tasks.
    walk.rows = std::max<int64_t>(std::min({fit, max_walked_rows, trees.rows / 8}) / chains, 1) * chains;
  }

  Schedule scan{.lanes = target.lanes(dtype_of(trees.features))};
  const int64_t vectors = std::min<int64_t>(chains, llvm::divideCeil(trees.rows, scan.lanes));
  scan.rows = vectors * scan.lanes;
  scan.cycles = branches * (branch_cycles + vectors * vector_cycles) / std::min(trees.rows, scan.rows);
  Schedule best = trees.rows >= chains && scan.cycles < walk.cycles ? scan : walk;
  const double row_cycles = best.cycles * trees.groups * trees.group_size + trees.columns;
  best.tasks = task_count(row_cycles * trees.rows, llvm::divideCeil(trees.rows, best.rows));
  return best;
}

class Ensemble {
 public:
  Ensemble(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule)
      : kernel_(kernel),
        trees_(view, kernel),
        schedule_(schedule),
        features_(kernel.allocate(dtype_of(trees_.features), schedule_.rows * trees_.columns)),
        leaves_(kernel.allocate(u32, schedule_.abreast * schedule_.rows)),
        totals_(kernel.allocate(f64, schedule_.rows * trees_.width)) {}

  int64_t emit() {
    const int64_t blocks = llvm::divideCeil(trees_.rows, schedule_.rows);
    const int64_t tasks = schedule_.tasks;
    if (schedule_.lanes > 0)
      note_schedule(kernel_, "scans every branch for {} rows at once", schedule_.rows);
    else
      note_schedule(kernel_, "walks {} rows down {} trees at a time", schedule_.rows, schedule_.abreast);

    const auto [begin, end] = share_of(blocks, kernel_.task(), tasks);
    for_range(begin, end, [&](Number block) {
      const Number first_row = block * schedule_.rows;
      copy_features(first_row);
      repeat(trees_.groups, [&](const Index& group) {
        add_up(group);
        store_totals(first_row, group);
      });
    });
    return tasks;
  }

 private:
  void repeat(int64_t count, llvm::function_ref<void(const Index&)> body) {
    if (count == 1) return body(0);
    for_range(0, kernel_.integer(count), [&](Number i) { body(kernel_.bind(i, count)); });
  }

  /// Calls `body` with each vector of f64 in `[0, extent)`.
  void for_vectors(int64_t extent, llvm::function_ref<void(const Index& first, int lanes)> body) {
    for_all_pieces(kernel_, extent, kernel_.target().lanes(f64), body);
  }

  /// Where a feature is in the scratch.
  Index place(const Index& row, const Index& column) const {
    return schedule_.lanes > 0 ? column * schedule_.rows + row : row * trees_.columns + column;
  }

  /// The last block is filled with copies of the last row.
  void copy_features(Number first_row) {
    const auto copy = [&](const Index& row, const Index& column) {
      const Index source =
          kernel_.bind(lesser(first_row + kernel_.evaluate(row), trees_.rows - 1), trees_.rows);
      kernel_.store(features_, place(row, column), 1,
                    trees_.element(trees_.features, source * trees_.columns + column));
    };
    repeat(trees_.columns, [&](const Index& column) {
      repeat(schedule_.rows, [&](const Index& row) { copy(row, column); });
    });
  }

  void add_up(const Index& group) {
    for_vectors(totals_.size, [&](const Index& first, int lanes) {
      kernel_.store(totals_, first + Index::lane(lanes), lanes, kernel_.constant(f64, 0));
    });
    for_all_pieces(kernel_, trees_.group_size, schedule_.abreast, [&](const Index& first, int count) {
      const Index tree = group * trees_.group_size + first;
      schedule_.lanes > 0 ? scan(tree) : walk(tree, count);
      repeat(count, [&](const Index& which) { add_votes(which * schedule_.rows); });
    });
  }

  void scan(const Index& tree) {
    // As wide as a feature, so that a comparison's mask fits.
    const DType node_type = dtype_of(trees_.features) == f64 ? i64 : i32;
    const int64_t branches = size_of(trees_.branches);
    const auto bound = [&](Trees::TreeField field) {
      return convert(Trees::confined(trees_.of_tree(tree, field), branches + 1), i64);
    };
    const auto rows_of = [&](int64_t vector) {
      return vector * schedule_.lanes + Index::lane(schedule_.lanes);
    };
    const Numbers roots(schedule_.rows / schedule_.lanes,
                        convert(trees_.of_tree(tree, Trees::root), node_type).splat(schedule_.lanes));
    const Number begin = bound(Trees::first_branch), end = bound(Trees::end_of_branches);
    const Numbers leaves = fold_range(begin, end, roots, [&](Number i, Numbers at) {
      const Number branch = trees_.element(trees_.branches, kernel_.bind(i, branches));
      const Index node = trees_.index(branch, trees_.node_count),
                  column = trees_.index(trees_.of_node(node, Trees::column), trees_.columns);
      const Number threshold = trees_.element(trees_.thresholds, node),
                   first = convert(trees_.of_node(node, Trees::first_child), node_type);
      for (auto [vector, lanes] : llvm::enumerate(at)) {
        const Number is_greater =
            kernel_.load(features_, place(rows_of(vector), column), schedule_.lanes) > threshold;
        const Number next = first + convert(is_greater, node_type);
        lanes = select(equal(lanes, convert(branch, node_type)), next, lanes);
      }
      return at;
    });
    for (auto [vector, lanes] : llvm::enumerate(leaves))
      kernel_.store(leaves_, rows_of(vector), schedule_.lanes,
                    Trees::confined(convert(lanes, i32), trees_.node_count));
  }

  /// Takes either several rows down one tree, or one row down `count` trees.
  void walk(const Index& first_tree, int count) {
    const int rows = std::min<int64_t>(chains, schedule_.rows), paths = rows * count;
    repeat(schedule_.rows / rows, [&](const Index& piece) {
      const auto row_of = [&](int path) { return piece * rows + path % rows; };
      Numbers state;
      for (int path = 0; path < paths; ++path)
        state.push_back(
            Trees::confined(trees_.of_tree(first_tree + path / rows, Trees::root), trees_.node_count));
      // A child comes after its parent, so the sum of the nodes grows until all are leaves.
      state.append({kernel_.constant(u64, 0), kernel_.constant(boolean, true)});
      const Numbers leaves = repeat_while(
          state, [](const Numbers& now) { return now.back(); },
          [&](Numbers now) {
            Number sum = kernel_.constant(u64, 0);
            for (int path = 0; path < paths; ++path) {
              const Number next =
                  trees_.step(kernel_.bind(now[path], trees_.node_count), [&](const Index& column) {
                    return kernel_.load(features_, place(row_of(path), column), 1);
                  });
              now[path] = Trees::confined(next, trees_.node_count);
              sum = sum + convert(now[path], u64);
            }
            now.back() = sum > now[paths];
            now[paths] = sum;
            return now;
          });
      for (int path = 0; path < paths; ++path)
        kernel_.store(leaves_, row_of(path) + path / rows * schedule_.rows, 1, leaves[path]);
    });
  }

  /// Adds the votes of the block's leaves in one tree, which start at `first_leaf` of the scratch.
  void add_votes(const Index& first_leaf) {
    const auto votes_of = [&](const Index& row) {
      return kernel_.bind(kernel_.load(leaves_, first_leaf + row, 1), trees_.node_count) * trees_.width;
    };
    const auto add = [&](const Index& first, int lanes, Number votes) {
      const Index position = first + Index::lane(lanes);
      const Number total = kernel_.load(totals_, position, lanes);
      kernel_.store(totals_, position, lanes, total + convert(votes, f64));
    };
    if (trees_.width == 1 && schedule_.rows > 1) {
      // Scalar loads into lanes are no slower than a gather anywhere, and much faster on some processors.
      const int lanes = kernel_.target().lanes(f64);
      return repeat(schedule_.rows / lanes, [&](const Index& vector) {
        Numbers votes;
        for (int lane = 0; lane < lanes; ++lane)
          votes.push_back(trees_.element(trees_.votes, votes_of(vector * lanes + lane)));
        add(vector * lanes, lanes, pack_lanes(votes));
      });
    }
    repeat(schedule_.rows, [&](const Index& row) {
      const Index votes = votes_of(row);
      for_vectors(trees_.width, [&](const Index& first, int lanes) {
        add(row * trees_.width + first, lanes,
            trees_.element(trees_.votes, votes + first + Index::lane(lanes), lanes));
      });
    });
  }

  void store_totals(Number first_row, const Index& group) {
    for_range(0, lesser(trees_.rows - first_row, schedule_.rows), [&](Number i) {
      const Index row = kernel_.bind(i, schedule_.rows), target = kernel_.bind(first_row + i, trees_.rows);
      for_vectors(trees_.width, [&](const Index& first, int lanes) {
        const Index output = first + Index::lane(lanes);
        kernel_.store(
            kernel_.result(0), (target * trees_.groups + group) * trees_.width + output, lanes,
            convert(kernel_.load(totals_, row * trees_.width + output, lanes), dtype_of(trees_.votes)));
      });
    });
  }

  KernelBuilder& kernel_;
  const Trees trees_;
  const Schedule schedule_;
  const Buffer features_, leaves_, totals_;
};

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  return Ensemble(view, kernel, schedule).emit();
}

}  // namespace

const Algorithm tree_ensemble = Algorithm::of<Schedule, choose, emit>("tree_ensemble");

}  // namespace weft::codegen::cpu
