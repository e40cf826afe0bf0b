#include "emit/live_rows.h"

namespace weft::codegen {

using ir::Limit;

namespace {

unsigned position_of(const Limit& limit) {
  return llvm::cast<mlir::BlockArgument>(limit.lengths).getArgNumber();
}

}  // namespace

LiveRows::LiveRows(KernelBuilder& kernel, const ir::Limits& limits, int64_t rows, int64_t run, int64_t size)
    : kernel_(kernel), rows_(rows), run_(run), size_(size), per_run_(llvm::divideCeil(run, size)) {
  llvm::copy_if(limits, std::back_inserter(limits_), [&](const Limit& limit) {
    return (limit.period() >= 2 * size || limit.period() >= run) &&
           (limit.examples() == 1 || limit.example_stride % limit.period() == 0);
  });
  llvm::sort(limits_, [](const Limit& a, const Limit& b) {
    return std::tuple(-a.period(), a.examples(), position_of(a)) <
           std::tuple(-b.period(), b.examples(), position_of(b));
  });
}

Number LiveRows::rows_from(const Limit& limit, Number start) const {
  const Index example = limit.examples() == 1
                            ? 0
                            : kernel_.bind(start / limit.example_stride % limit.examples(), limit.examples());
  const Buffer& lengths = kernel_.input(position_of(limit));
  return clamp(kernel_.load(lengths, example, 1), 0, limit.extent) * limit.stride;
}

Number LiveRows::count() const {
  if (!ends_early()) return kernel_.integer(rows_ / run_ * per_run_);
  const Number rows = rows_from(limits_[0], kernel_.integer(0));
  return select(rows > 0, piece_at(rows - 1) + 1, 0);
}

Number LiveRows::reaches(const Index& row) const {
  Number all;
  for (const Limit& limit : limits_) {
    const Number first = convert(kernel_.evaluate(row), i64), within = first % limit.period();
    Number holds = within < rows_from(limit, first);
    if (limit.period() % run_ != 0 && (run_ % size_ != 0 || limit.period() % size_ != 0))
      holds = holds | (within + lesser(run_ - first % run_, size_) > limit.period());
    all = all ? all & holds : holds;
  }
  return all;
}

Number LiveRows::for_each(Number begin, Number end, Visit visit) const {
  if (skips()) return visit_from(0, first_row(begin), first_row(end), begin, visit);
  visit(begin, end);
  return end;
}

// A piece may hold the end of one period and the start of the next, so `next` is the first that has not had
// its turn.
Number LiveRows::visit_from(size_t level, Number first, Number last, Number next, Visit visit) const {
  if (level == limits_.size()) {
    const Number begin = greater(piece_at(first), next),
                 end = select(last > first, piece_at(last - 1) + 1, 0);
    when(begin < end, [&] { visit(begin, end); });
    return greater(end, next);
  }
  const Limit& limit = limits_[level];
  const int64_t period = limit.period();
  return fold_range(
      first / period, (last + (period - 1)) / period, {next}, [&](Number number, const Numbers& state) {
        const Number start = number * period;
        return Numbers{visit_from(level + 1, greater(first, start),
                                  lesser(last, start + rows_from(limit, start)), state[0], visit)};
      })[0];
}

}  // namespace weft::codegen
