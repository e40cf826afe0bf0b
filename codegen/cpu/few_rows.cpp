// A few rows times a weight, where the run decides how many there are, as when sequences join and leave a
// batch. The weight streams past once, as for one row. A piece of it is multiplied by each tile of rows while
// it is in the cache:
//
//     for a strip of panels:
//       for a chain of the depth:
//         for a tile of the live rows:   the lowest tile that holds them; asks for the lines ahead
//       the epilogue
//
// Every tile adds a row's products in the same order, so its result does not depend on the others.

#include "cpu/lanes.h"
#include "cpu/micro_kernel.h"
#include "cpu/panels.h"
#include "cpu/row_slots.h"
#include "cpu/schedules.h"
#include "cpu/sweep.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// With more, the blocked schedule is as fast at any count.
constexpr int64_t most_rows = 64;
// A strip's chain then stays in the level 1 cache beside the next one's.
constexpr int64_t chain = 64;
// Steps of the depth between two prefetches. They are a cache line or more of each panel, even of bytes.
constexpr int chunk = 4;

constexpr int64_t bytes_ahead = 2048;

struct Schedule {
  void members(ScheduleFields& field) {
    field("tasks", tasks);
    field("lanes", lanes);
    field("tile_rows", tile_rows);
    field("tile_panels", tile_panels);
  }

  int64_t tasks;
  int lanes, tile_rows, tile_panels;
};

std::optional<Schedule> choose(const KernelView& view, const Target& target) {
  PanelMatrix w(view);
  const int64_t rows = size_of(w.op) / w.columns;
  if (view.limits.unneeded.empty() || !view.limits.zero_depth.empty() || rows > most_rows ||
      dtype_of(w.op) != f32 || size_of(w.value) != w.depth * w.columns || w.depth % chunk != 0 ||
      Dot(w.op, target).group() > 1 || !w.is_packed())
    return std::nullopt;
  const int lanes = target.lanes(f32), registers = target.vector_registers;
  const int panels = lanes == panel_columns && registers > 16 ? 3 : 1,
            vectors = panels * panel_columns / lanes;
  const int64_t strips = llvm::divideCeil(w.panels(), panels);
  // Each task copies the rows.
  return Schedule{task_count(0.5 * rows * w.depth * w.panels(), std::max<int64_t>(strips / 3, 1)), lanes,
                  std::clamp((registers - vectors - 1) / vectors, 1, 8), panels};
}

class FewRows {
 public:
  FewRows(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule)
      : view_(view),
        kernel_(kernel),
        w_(view),
        s_(schedule),
        rows_(size_of(w_.op) / w_.columns),
        room_(llvm::alignTo(rows_, s_.tile_rows)),
        strip_(s_.tile_panels * panel_columns),
        copies_(kernel.allocate(f32, room_ * llvm::alignTo(w_.depth, chain))),
        sums_(kernel.allocate(f32, room_ * strip_)) {}

  int64_t emit() {
    note_schedule(
        kernel_,
        "up to [{0},{1}] x [{1},{2}]; the weight streams in strips of {3}, past tiles of up to {4} rows",
        rows_, w_.depth, w_.columns, strip_, s_.tile_rows);
    slots_ =
        RowSlots(view_, kernel_, rows_, kernel_.integer(0), rows_, [&](const Index& slot, const Index& row) {
          copy(slot, [&](const Index& k, int count) {
            return convert(Elements(kernel_, count).get(w_.op->getOperand(0), row * w_.depth + k), f32);
          });
        });
    // A tile may reach past the live rows, where the scratch might hold subnormals, which are slow.
    for_range(slots_.count(), tiles() * s_.tile_rows, [&](Number slot) {
      copy(kernel_.bind(slot, room_), [&](const Index&, int) { return zero(); });
    });
    const auto [begin, end] = share_of(llvm::divideCeil(w_.columns, strip_), kernel_.task(), s_.tasks);
    for_pieces(kernel_, w_.columns, strip_, begin, end,
               [&](const Index& strip, int columns) { multiply(strip * strip_, columns); });
    return s_.tasks;
  }

 private:
  Number zero() const { return kernel_.constant(f32, 0); }
  Number tiles() const { return (slots_.count() + (s_.tile_rows - 1)) / s_.tile_rows; }
  /// The copies lie chain by chain, so that a tile's rows are near each other.
  Index copy_at(const Index& slot, const Index& number, const Index& step) const {
    return (number * room_ + slot) * chain + step;
  }
  Index sum_at(const Index& slot, int column, int count) const {
    return slot * strip_ + column + Index::lane(count);
  }

  void copy(const Index& slot, llvm::function_ref<Number(const Index& k, int count)> element) {
    for_all_pieces(kernel_, w_.depth, s_.lanes, [&](const Index& first, int count) {
      kernel_.store(copies_, copy_at(slot, first / chain, first % chain) + Index::lane(count), count,
                    element(first + Index::lane(count), count));
    });
  }

  void for_vectors(int columns, llvm::function_ref<void(int first, int count)> body) const {
    for (int first = 0; first < columns; first += s_.lanes) body(first, std::min(s_.lanes, columns - first));
  }

  void add_tile(const Index& first_slot, int height, const Index& number, const Index& column, int columns) {
    const int64_t most = std::min(chain, w_.depth) / chunk;
    const Number chunks = lesser(w_.depth / chunk - kernel_.evaluate(number) * (chain / chunk), most);
    const Numbers zeros(height * llvm::divideCeil(columns, s_.lanes), zero().splat(s_.lanes));
    const Numbers sums = fold_range(0, chunks, zeros, [&](Number turn, Numbers now) {
      const Index step = kernel_.bind(turn, most) * chunk;
      const Index k =
          kernel_.bind(kernel_.evaluate(number) * (chain / chunk) + turn, w_.depth / chunk) * chunk;
      for (int first = 0; first < columns; first += panel_columns)
        w_.look_ahead(kernel_, k, chunk, column + first, bytes_ahead);
      for (int i = 0; i < chunk; ++i) {
        Factors factors{{}, [&](int row) {
                          return kernel_.load(copies_, copy_at(first_slot + row, number, step + i), 1);
                        }};
        for_vectors(columns, [&](int first, int count) {
          const auto [value, position] = w_.at(k + i, column + first + Index::lane(count));
          factors.right.push_back(
              pad_lanes(convert(Elements(kernel_, count).get(value, position), f32), count, s_.lanes, 0));
        });
        now = add_products(now, factors, {});
      }
      return now;
    });
    for (int row = 0, i = 0; row < height; ++row)
      for_vectors(columns, [&](int first, int) {
        const Index at = sum_at(first_slot + row, first, s_.lanes);
        kernel_.store(sums_, at, s_.lanes, kernel_.load(sums_, at, s_.lanes) + sums[i++]);
      });
  }

  void multiply(const Index& column, int columns) {
    for_range(0, tiles() * s_.tile_rows, [&](Number slot) {
      for_vectors(columns, [&](int first, int) {
        kernel_.store(sums_, sum_at(kernel_.bind(slot, room_), first, s_.lanes), s_.lanes, zero());
      });
    });
    const int64_t chains = llvm::divideCeil(w_.depth, chain);
    for_range(0, kernel_.integer(chains), [&](Number number) {
      for_range(0, tiles(), [&](Number tile) {
        const Number left = lesser(slots_.count() - tile * s_.tile_rows, s_.tile_rows);
        const Index first_slot = kernel_.bind(tile, room_ / s_.tile_rows) * s_.tile_rows;
        for (int lower = 0; lower < s_.tile_rows;) {
          const int height = std::min(lower == 0 ? 2 : 2 * lower, s_.tile_rows);
          when((left > lower) & (left <= height),
               [&] { add_tile(first_slot, height, kernel_.bind(number, chains), column, columns); });
          lower = height;
        }
      });
    });
    slots_.for_each(0, [&](const Index& slot) {
      const Index row = slots_.row_of(slot);
      for_vectors(columns, [&](int first, int count) {
        Elements elements(kernel_, count);
        elements.provide(w_.op, kernel_.load(sums_, sum_at(slot, first, count), count));
        view_.emit_outputs(kernel_, elements, row * w_.columns + column + first + Index::lane(count), 0,
                           count);
      });
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  PanelMatrix w_;
  const Schedule& s_;
  const int64_t rows_, room_;  ///< the most rows, and the same in whole tiles
  const int strip_;
  const Buffer copies_, sums_;
  RowSlots slots_;
};

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  return FewRows(view, kernel, schedule).emit();
}

}  // namespace

const Algorithm few_rows_matmul = Algorithm::of<Schedule, choose, emit>("few_rows_matmul");

}  // namespace weft::codegen::cpu
