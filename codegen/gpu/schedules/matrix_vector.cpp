// Matrices times a vector, as in decoding. A team of threads takes several rows, so that each part of the
// vector that a thread loads serves them all: with narrow weights it has more bytes than a row.

#include "emit/live_rows.h"

#include "gpu/schedules/coalescing.h"
#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {
namespace {

using namespace ir;

constexpr int most_sums = 4;
constexpr int64_t most_loads = 4;  // of halves, for a thread

struct Layout {
  void members(ScheduleFields& field) {
    field("lanes", lanes);
    field("run", run);
    field("rows_each", rows_each);
    field("team", team);
    field("threads", threads);
    field("resident_blocks", resident_blocks);
    field.expect(rows_each > 0 && rows_each <= team && team <= threads,
                 "a thread of a team for each of its rows");
  }

  int block_rows() const { return threads / team * rows_each; }

  int lanes = 1;
  int run = 1;  ///< neighbouring vectors that a thread takes together
  int rows_each = 1, team = 1, threads = 1;
  int resident_blocks = 1;  ///< that share a multiprocessor
};

std::vector<Access> products_at(const KernelView& view, const Index& row, const Index& column) {
  std::vector<Access> products;
  products.reserve(view.dominant.size());
  for (mlir::Operation* sum : view.dominant) products.push_back(view.at(sum->getOperand(0), row, column));
  return products;
}

bool is_sum_of_products(mlir::Operation* op) {
  const mlir::Value terms = op->getOperand(0);
  return ReduceOp(op).getKind() == Reduction::sum && dtype_of(terms) == f32 && terms.getDefiningOp<MulOp>();
}

bool rows_share_a_vector(const KernelView& view) {
  const Index row = Index::variable(0, view.domain.rows()),
              column = Index::variable(1, view.domain.columns());
  AccessWalker walker;
  for (const Access& product : products_at(view, row, column)) walker.walk(product);
  return llvm::any_of(walker.leaves(), [&](const Access& read) { return read.position == column; });
}

std::optional<Layout> choose(const KernelView& view, const Target& target) {
  const Plane plane{view.domain.rows(), view.domain.columns(),
                    [&](const Index& row, const Index& column) { return products_at(view, row, column); }};
  if (target.warp_threads == 0 || plane.rows < 2 * int64_t{target.multiprocessors} ||
      !view.column_sums.empty() || view.dominant.size() > most_sums || view.passes().size() != 1 ||
      !llvm::all_of(view.dominant, is_sum_of_products) ||
      !llvm::all_of(view.outputs, [&](mlir::Value output) { return view.is_per_row(output); }) ||
      !rows_share_a_vector(view) || !plane.is_by_rows())
    return std::nullopt;
  Layout layout{.lanes = plane.lanes(plane.lanes_in_memory(f32)), .threads = target.block_threads};
  if (layout.lanes == 16 && plane.columns % 32 == 0 && has_four_bit_codes(view)) layout.run = 2;
  const int64_t runs = plane.columns / layout.lanes / layout.run;
  if (runs < 8) return std::nullopt;
  const int64_t wanted = 2 * target.resident_threads(),
                widest = std::min<int64_t>(std::bit_floor<uint64_t>(runs), layout.threads);
  // The narrower the weights, the more of the vector each load takes, and the more it gains from being
  // shared. Halves do best with many threads that each have a few loads.
  const bool has_codes = layout.lanes > 8;
  layout.rows_each = std::max<size_t>(
      std::bit_floor(static_cast<size_t>(has_codes ? most_sums * layout.run : 2) / view.dominant.size()), 1);
  layout.resident_blocks = layout.run == 1 ? 3 : 2;
  while (layout.rows_each > 2 * layout.run && plane.rows / layout.rows_each * widest < wanted)
    layout.rows_each /= 2;
  layout.team = std::min<int64_t>(widest, target.warp_threads);
  while (layout.team < widest &&
         (plane.rows / layout.rows_each * layout.team < wanted ||
          (!has_codes && runs * layout.rows_each * std::ssize(view.dominant) > most_loads * layout.team)))
    layout.team *= 2;
  return layout;
}

std::vector<Layout> vary(const KernelView& view, const Target& target, const Layout& chosen) {
  const int64_t runs = view.domain.columns() / chosen.lanes / chosen.run;
  std::vector<Layout> others;
  for (const int rows_each : {chosen.rows_each, chosen.rows_each / 2, chosen.rows_each * 2})
    for (const int team : {chosen.team, chosen.team / 2, chosen.team * 2, chosen.team * 4})
      if (rows_each > 0 && rows_each * view.dominant.size() <= 2 * size_t{most_sums} &&
          team >= target.warp_threads && team <= std::min<int64_t>(runs, chosen.threads)) {
        Layout& other = others.emplace_back(chosen);
        other.rows_each = rows_each;
        other.team = team;
      }
  for (const int resident_blocks : {2, 4}) others.emplace_back(chosen).resident_blocks = resident_blocks;
  return others;
}

class MatrixVector {
 public:
  MatrixVector(const KernelView& view, KernelBuilder& kernel, const Layout& layout)
      : view_(view),
        kernel_(kernel),
        layout_(layout),
        rows_(view.domain.rows()),
        runs_(view.domain.columns() / layout.lanes / layout.run),
        block_(kernel, {.blocks = llvm::divideCeilSigned(rows_, layout.block_rows()),
                        .threads = layout.threads,
                        .resident_blocks = layout.resident_blocks}),
        first_row_(block_.number * layout.block_rows() + block_.thread / layout.team * layout.rows_each),
        member_(block_.thread % layout.team) {
    note_schedule(kernel, "{} rows of {}; teams of {} threads take {} rows", rows_, view.domain.columns(),
                  layout.team, layout.rows_each);
  }

  Grid emit() {
    const LiveRows live(kernel_, view_.limits.unneeded, rows_, rows_, layout_.block_rows());
    block_.if_live(live.reaches(block_.number * layout_.block_rows()), /*has_barriers=*/true, [&] {
      const Numbers zeros(layout_.rows_each * view_.dominant.size(), kernel_.constant(f32, 0));
      const Numbers parts = block_.fold(llvm::divideCeil(runs_, layout_.team), zeros,
                                        [&](const Index& step, const Numbers& now) {
                                          return accumulate(step * layout_.team + member_, now);
                                        });
      finish(block_.all_reduce(parts, {layout_.team, 1}, [](Number a, Number b) { return a + b; }));
    });
    return block_.grid;
  }

 private:
  /// The totals are by row, and then by sum.
  Numbers accumulate(const Index& run, Numbers totals) const {
    const int lanes = layout_.lanes;
    const Number is_inside = block_.is_below(run, runs_);
    Elements elements(kernel_, lanes);
    for (auto [i, total] : llvm::enumerate(totals)) {
      Number next = total;
      for (int vector = 0; vector < layout_.run; ++vector) {
        const auto [terms, position] =
            view_.at(view_.dominant[i % view_.dominant.size()]->getOperand(0),
                     (first_row_ + i / view_.dominant.size()).clamped(rows_),
                     (run.clamped(runs_) * layout_.run + vector) * lanes + Index::lane(lanes));
        auto product = terms.getDefiningOp<MulOp>();
        const Number left = elements.get(product.getLhs(), position),
                     right = elements.get(product.getRhs(), position);
        for (int lane = 0; lane < lanes; ++lane) next = fma(left.lane(lane), right.lane(lane), next);
      }
      total = is_inside ? select(is_inside, next, total) : next;
    }
    return totals;
  }

  /// Each of a team's first members finishes one row.
  void finish(const Numbers& totals) const {
    const size_t sums = view_.dominant.size();
    block_.within(member_, layout_.rows_each, [&](const Index& member) {
      block_.within(first_row_ + member, rows_, [&](const Index& row) {
        Elements elements(kernel_, 1);
        for (auto [i, sum] : llvm::enumerate(view_.dominant)) {
          Number own = totals[i];
          for (int other = 1; other < layout_.rows_each; ++other)
            own = select(equal(kernel_.evaluate(member), other), totals[other * sums + i], own);
          elements.provide(sum->getResult(0), own);
        }
        view_.emit_outputs(kernel_, elements, row, 0, 1);
      });
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  const Layout layout_;
  const int64_t rows_, runs_;
  Block block_;
  const Index first_row_, member_;  // of the thread's team
};

Grid emit(const KernelView& view, KernelBuilder& kernel, const Layout& layout) {
  return MatrixVector(view, kernel, layout).emit();
}

}  // namespace

const Algorithm matrix_vector = Algorithm::of<Layout, choose, emit, vary>("matrix_vector");

}  // namespace weft::codegen::gpu
