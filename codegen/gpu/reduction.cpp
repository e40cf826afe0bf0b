// Reductions. A team of threads takes a row, and makes as many passes over it as its reductions depend on one
// another. After each, its members combine their parts. A short row stays in registers from pass to pass; a
// long one comes from the cache.

#include <llvm/ADT/MapVector.h>

#include "emit/pointwise.h"
#include "gpu/coalescing.h"
#include "gpu/schedules.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

// The vectors of a row that a thread keeps.
constexpr int max_kept = 4;

Plane plane_of(const KernelView& view) {
  return {view.domain.rows(), view.domain.columns(), [&view](const Index& row, const Index& column) {
            std::vector<Access> elements;
            elements.reserve(view.dominant.size());
            for (mlir::Operation* reduce : view.dominant)
              elements.push_back(view.at(reduce->getOperand(0), row, column));
            for (mlir::Value output : view.outputs)
              if (!view.is_per_row(output)) elements.push_back(view.at(output, row, column));
            return elements;
          }};
}

class Rows {
 public:
  Rows(const KernelView& view, KernelBuilder& kernel, const Plane& plane)
      : view_(view),
        kernel_(kernel),
        passes_(view.passes()),
        lanes_(plane.is_by_rows() ? plane.lanes(most_lanes(view)) : 1),
        layout_(plane, max_kept * lanes_, INT_MAX, kernel.target()),
        block_(kernel, layout_.grid),
        vectors_(plane.columns / lanes_),
        steps_(llvm::divideCeil(vectors_, layout_.teams.size)),
        kept_(kernel, lanes_) {}

  // Threads past the last row have no work, but a team's must all reach its barriers.
  Grid emit() {
    const Index row = layout_.row(block_);
    const int64_t rows = view_.domain.rows();
    if (layout_.teams.size == 1)
      block_.within(row, rows, [&](const Index& own) { emit_row(own, {}); });
    else
      emit_row(row.clamped(rows), block_.is_below(row, rows));
    return block_.grid;
  }

 private:
  void emit_row(const Index& row, Number exists) {
    for (const std::vector<ReduceOp>& pass : passes_) emit_pass(pass, row, exists);
    const auto is_per_row = [&](mlir::Value value) { return view_.is_per_row(value); };
    if (llvm::none_of(view_.outputs, is_per_row)) return;
    const auto store = [&] {
      Elements elements(kernel_, 1);
      for (auto [value, total] : totals_) elements.provide(value, total);
      view_.emit_outputs(kernel_, elements, row, 0, 1, is_per_row);
    };
    if (layout_.teams.size == 1) return store();
    if (passes_.back().empty()) block_.barrier(Memory::all);  // it may overwrite what the others still read
    when(both(exists, block_.is_below(layout_.teams.member(block_.thread), 1)), store);
  }

  void emit_pass(const std::vector<ReduceOp>& pass, const Index& row, Number exists) {
    const bool is_last = &pass == &passes_.back(), keeps = steps_ <= max_kept && passes_.size() > 1;
    const auto accumulate = [&](Elements& elements, const Index& vector, Numbers totals) {
      const Index column = vector * lanes_ + Index::lane(lanes_);
      for (auto [reduce, total] : llvm::zip(pass, totals)) {
        const auto [input, position] = view_.at(reduce->getOperand(0), row, column);
        total = combine(ReduceOp(reduce).getKind(), total, elements.get(input, position), Math::library);
      }
      if (is_last)
        view_.emit_outputs(kernel_, elements, row, column, lanes_,
                           [&](mlir::Value value) { return !view_.is_per_row(value); });
      return totals;
    };
    const auto step = [&](const Index& number, const Numbers& totals) {
      const Index vector = number * layout_.teams.size + layout_.teams.member(block_.thread);
      const Number is_inside = block_.is_below(vector, vectors_);
      if (keeps && !is_last) {  // outside any branch, where later passes can use it
        Numbers next = accumulate(kept_, vector.clamped(vectors_), totals);
        if (is_inside)
          for (auto [after, before] : llvm::zip(next, totals)) after = select(is_inside, after, before);
        return next;
      }
      const auto body = [&] {
        Elements elements = kept_;
        return accumulate(elements, vector.clamped(vectors_), totals);
      };
      const Number has_work = both(exists, is_inside);
      return has_work ? replace_when(has_work, totals, body) : body();
    };

    Numbers totals;
    for (ReduceOp reduce : pass)
      totals.push_back(kernel_.constant(dtype_of(reduce), identity_of(reduce.getKind(), dtype_of(reduce)))
                           .splat(lanes_ > 1 ? lanes_ : 0));
    if (keeps)
      for (int64_t i = 0; i < steps_; ++i) totals = step(i, totals);
    else
      totals = block_.fold(steps_, totals, step);

    for (auto [reduce, parts] : llvm::zip(pass, totals)) {
      const auto join = [kind = ReduceOp(reduce).getKind()](Number a, Number b) {
        return combine(kind, a, b, Math::library);
      };
      Number total = parts.lane(0);
      for (int lane = 1; lane < lanes_; ++lane) total = join(total, parts.lane(lane));
      total = block_.all_reduce({total}, layout_.teams, join)[0];
      kept_.provide(reduce->getResult(0), totals_[reduce->getResult(0)] = total);
    }
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  const std::vector<std::vector<ReduceOp>> passes_;
  const int lanes_;
  const RowLayout layout_;
  Block block_;
  const int64_t vectors_, steps_;  // of a row, and of a thread in it
  Elements kept_;
  llvm::MapVector<mlir::Value, Number> totals_;
};

}  // namespace

Grid schedule_reduction(const KernelView& view, KernelBuilder& kernel) {
  return Rows(view, kernel, plane_of(view)).emit();
}

}  // namespace weft::codegen::gpu
