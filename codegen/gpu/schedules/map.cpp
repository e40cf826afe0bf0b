// Maps. A thread takes one vector of the results, or a few of many. An input that is transposed goes through
// a tile of shared memory, so that it too is read along its rows.

#include "emit/conversion.h"
#include "emit/live_rows.h"
#include "gpu/schedules/coalescing.h"
#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

constexpr int side = 32;
// One more than a row, so that a column lies in all banks.
constexpr int pitch = side + 1;
// A tile of a shorter axis would be mostly empty.
constexpr int64_t min_tiled_extent = 16;

/// The results as matrices, along whose columns an input is contiguous.
struct Transposition {
  void members(ScheduleFields& field) {
    field("rows", rows);
    field("columns", columns);
    field("threads", threads);
  }

  int64_t rows, columns;
  int threads;
};

struct Schedule {
  void members(ScheduleFields& field) {
    field("threads", threads);
    field("lanes", lanes);
    field("turns", turns);
  }

  int threads, lanes, turns;
};

std::vector<Access> reads_at(const KernelView& view, const Index& position) {
  AccessWalker walker;
  for (mlir::Value output : view.outputs) walker.walk({output, position});
  return walker.leaves();
}

// An input is transposed if the digit of the position that steps through it by 1 is not the lowest.
std::optional<Transposition> find_transposition(const KernelView& view, const Target& target) {
  const int64_t size = view.domain.size();
  for (const auto& [value, position] : reads_at(view, Index::variable(0, size))) {
    if (size_of(value) * min_tiled_extent < size) continue;  // it is repeated, and stays in the cache
    for (const auto& [digit, coefficient] : position.terms())
      if (coefficient == 1 && digit.base && *digit.base == Index::variable(0, size) &&
          digit.divisor >= min_tiled_extent && digit.extent >= min_tiled_extent &&
          size % (digit.divisor * digit.extent) == 0)
        return Transposition{digit.extent, digit.divisor, target.block_threads};
  }
  return std::nullopt;
}

/// The vectors for each thread. Several put more loads under way, and share what is repeated, such as a bias.
int turns_for(const KernelView& view, int64_t vectors, const Target& target) {
  constexpr int most_ops = 100, waves = 8;
  if (std::ssize(view.op->getRegion(0).front().getOperations()) > most_ops) return 1;
  int turns = 2;
  while (turns > 1 && (vectors % (int64_t{turns} * target.block_threads) != 0 ||
                       vectors / turns < waves * target.resident_threads()))
    turns /= 2;
  return turns;
}

Grid transpose(const KernelView& view, KernelBuilder& kernel, const Transposition& t) {
  const int64_t across = llvm::divideCeil(t.columns, side), down = llvm::divideCeil(t.rows, side);
  const Block block(kernel, {view.domain.size() / (t.rows * t.columns) * down * across, t.threads});

  // Both halves name the element by these two variables, and so agree on what is in the tile.
  const Index row = kernel.bind(block.word(0), t.rows), column = kernel.bind(block.word(0), t.columns);
  const Index position = (block.number / (across * down) * t.rows + row) * t.columns + column;
  const auto for_tile = [&](bool is_by_rows, Block::Body body) {
    block.repeat(side * side / block.grid.threads, [&](const Index& turn) {
      const Index near = block.thread % side,
                  apart = turn * (block.grid.threads / side) + block.thread / side;
      const Index i = is_by_rows ? apart : near, j = is_by_rows ? near : apart;
      block.within(block.number / across % down * side + i, t.rows, [&](const Index& own_row) {
        block.within(block.number % across * side + j, t.columns, [&](const Index& own_column) {
          kernel.rebind(row, kernel.evaluate(own_row));
          kernel.rebind(column, kernel.evaluate(own_column));
          body(i * pitch + j);
        });
      });
    });
  };

  std::vector<std::pair<Access, Buffer>> tiles;
  for (const Access& read : reads_at(view, position)) {
    const auto terms = read.position.terms();
    const auto steps_by_row = [&](const Index::Term& term) {
      return term.coefficient == 1 && !term.atom.base && term.atom.id == row.terms()[0].atom.id;
    };
    const DType dtype = storage_type(dtype_of(read.value));
    if (llvm::any_of(terms, steps_by_row) &&
        terms.back().atom.id <= column.terms()[0].atom.id &&  // else it is gathered
        kernel.scratch_bytes() + side * pitch * static_cast<int64_t>(size_of(dtype)) + cache_line <=
            kernel.target().shared_bytes)
      tiles.emplace_back(read, block.shared("tile", dtype, side * pitch));
  }
  for_tile(false, [&](const Index& place) {
    for (const auto& [read, tile] : tiles)
      kernel.store(tile, place, 1, Elements(kernel, 1).bits(read.value, read.position));
  });
  block.barrier();
  for_tile(true, [&](const Index& place) {
    Elements elements(kernel, 1);
    for (const auto& [read, tile] : tiles) elements.remember_bits(read, kernel.load(tile, place, 1));
    view.emit_outputs(kernel, elements, position, 0, 1);
  });
  return block.grid;
}

Schedule choose(const KernelView& view, const Target& target) {
  const int64_t size = view.domain.size();
  const Plane plane{1, size, [&](const Index&, const Index& position) { return reads_at(view, position); }};
  const int lanes = size > target.block_threads ? plane.lanes(most_lanes(view)) : 1;
  const int turns = turns_for(view, size / lanes, target);
  return {Grid::threads_for(size / lanes / turns, target), lanes, turns};
}

std::vector<Schedule> vary(const KernelView& view, const Target&, const Schedule& chosen) {
  std::vector<Schedule> others;
  for (const int turns : {1, 2, 4})
    if (turns == 1 || view.domain.size() / chosen.lanes % (int64_t{turns} * chosen.threads) == 0)
      others.push_back({chosen.threads, chosen.lanes, turns});
  return others;
}

Grid emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  const int64_t size = view.domain.size();
  const int lanes = schedule.lanes, turns = schedule.turns;
  const Block block(kernel, Grid::covering(size / lanes / turns, schedule.threads));
  const auto position = [&](const Index& vector) { return vector * lanes + Index::lane(lanes); };
  Elements elements(kernel, lanes);
  // Threads past the end need a test, which several vectors at once have no place for.
  if (size / lanes % (int64_t{turns} * schedule.threads) != 0 && turns > 1)
    fail_at(view.op->getLoc(), "the kernel's schedule must have turns that every thread can take");
  const int64_t piece = int64_t{lanes} * turns * schedule.threads;
  const LiveRows live(kernel, view.limits.unneeded, size, size, piece);
  block.if_live(live.reaches(block.number * piece), /*has_barriers=*/false, [&] {
    if (turns == 1)
      return block.within(block.everywhere(), size / lanes, [&](const Index& vector) {
        view.emit_outputs(kernel, elements, position(vector), 0, lanes);
      });
    const auto own = [&](int turn) {
      return position((block.number * turns + turn) * block.grid.threads + block.thread);
    };
    for (int turn = 0; turn < turns; ++turn)
      for (const mlir::Value output : view.outputs) elements.preload(Access{output, own(turn)});
    for (int turn = 0; turn < turns; ++turn) view.emit_outputs(kernel, elements, own(turn), 0, lanes);
  });
  return block.grid;
}

}  // namespace

const Algorithm plain_map = Algorithm::of<Schedule, choose, emit, vary>("plain_map");
const Algorithm transposing_map =
    Algorithm::of<Transposition, find_transposition, transpose>("transposing_map");

}  // namespace weft::codegen::gpu
