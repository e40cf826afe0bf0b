#include "cpu/task_grid.h"

#include "cpu/sweep.h"

namespace weft::codegen::cpu {

TaskGrid::Share TaskGrid::share(KernelBuilder& kernel, int64_t rows, int64_t columns,
                                Number live_rows) const {
  // Each block of rows reads the other operand again, so a short run leaves some without work. Those of the
  // same columns are neighbours, which spreads them over the threads.
  const auto of_live = [&](Number task, const Term& down, const Term& across) {
    const Number used = (live_rows * row_blocks + (rows - 1)) / rows * down / row_blocks, part = task % down,
                 parts = greater(used, 1);
    return Share{
        0,
        {lesser(part * live_rows / parts, live_rows), lesser((part + 1) * live_rows / parts, live_rows)},
        {task / down * columns / across, (task / down + 1) * columns / across}};
  };
  if (cuts.empty() && live_rows) return of_live(kernel.task(), row_blocks, column_blocks);
  if (cuts.empty()) {
    const Number task = kernel.task();
    return {kernel.bind(task / (row_blocks * column_blocks), batches),
            share_of(rows, task / column_blocks % row_blocks, row_blocks),
            share_of(columns, task % column_blocks, column_blocks)};
  }
  kernel.allow_cuts(cuts.size());
  // Its digit `n`, of four bits, is how many of the first `n` cuts are of the rows.
  uint64_t table = 0, count = 0;
  for (auto [i, cut] : llvm::enumerate(cuts)) table |= (count += cut == Cut::rows) << (4 * (i + 1));

  const Number both = bitcast(kernel.task(), u64), task = both & UINT32_MAX, made = both >> 32;
  const Number of_rows = (table >> (made * 4)) & 15;
  const Number down = row_blocks << of_rows, across = column_blocks << (made - of_rows);
  if (live_rows) return of_live(bitcast(task, i64), bitcast(down, i64), bitcast(across, i64));
  const auto part_of = [](int64_t items, Number part, Number parts) {
    return Range{bitcast(part * items / parts, i64), bitcast((part + 1) * items / parts, i64)};
  };
  return {kernel.bind(bitcast(task / (down * across), i64), batches),
          part_of(rows, task / across % down, down), part_of(columns, task % across, across)};
}

void TaskGrid::grid_members(ScheduleFields& field) {
  field("row_blocks", row_blocks);
  field("column_blocks", column_blocks);
  field.expect(row_blocks > 0 && column_blocks > 0, "a block or more");
  std::string axes;
  for (const Cut cut : cuts) axes += cut == Cut::rows ? 'r' : 'c';
  field("cuts", axes);
  cuts.clear();
  for (const char axis : axes) cuts.push_back(axis == 'r' ? Cut::rows : Cut::columns);
}

}  // namespace weft::codegen::cpu
