// One row uses each weight once, so memory sets the pace. A thread reads panels one after another, in a few
// long streams that can be prefetched, and converts each weight on its way to the sums:
//
//     for a panel of each stream:
//       for chunk of the depth:   asks for the lines ahead; adds the chunk's products, times its scales
//       the epilogue

#include "cpu/schedules.h"

#include "cpu/panels.h"
#include "cpu/sweep.h"
#include "cpu/tiling.h"
#include "emit/schedule.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// Enough independent sums for two FMA units of four cycles.
constexpr int sums_in_flight = 8;
// Steps of the depth between two prefetches, over all streams. Weights with scales take their block of 32.
constexpr int plain_chunk = 16, scaled_chunk = 32;
// On Zen 3, memory gives a core 12% more from four streams than from one. Weights with scales wait for
// arithmetic instead, and have the registers for only one.
constexpr int plain_streams = 4;
constexpr int64_t bytes_ahead = 1024;

/// The element that movement passes on unconditionally.
Access behind_movement(Access element) {
  for (mlir::Operation* op = element.value.getDefiningOp();
       has<trait::Movement>(op) && op->getNumOperands() == 1; op = element.value.getDefiningOp())
    element = sources_of(op, element.position, nullptr)[0];
  return element;
}

struct Schedule {
  void members(ScheduleFields& field) {
    field("tasks", tasks);
    field("streams", streams);
    field("sums", sums);
    field("has_scales", has_scales);
    field("copies_row", copies_row);
  }

  int64_t tasks;
  int streams;
  int sums;         ///< vectors of a panel's width that are in flight
  bool has_scales;  ///< whether a weight is a product whose second factor is the same throughout a chunk
  bool copies_row;
};

struct Matrix : PanelMatrix {
  using PanelMatrix::PanelMatrix;
  /// Stream `s` is the part of the panels from `s * length` on. The last panels are left over.
  int64_t length(int streams) const { return columns / panel_columns / streams; }
  int64_t turns(int streams) const { return panels() - (streams - 1) * length(streams); }
};

bool has_scales(const Matrix& w) {
  if (w.depth % scaled_chunk != 0) return false;
  const auto [value, position] = behind_movement(
      w.at(Index::variable(0, w.depth / scaled_chunk) * scaled_chunk + Index::lane(scaled_chunk),
           Index::variable(1, w.columns)));
  auto product = value.getDefiningOp<MulOp>();
  return product && dtype_of(product) == f32 && !AccessWalker().walk({product.getRhs(), position});
}

std::optional<Schedule> choose(const KernelView& view, const Target& target) {
  const Matrix w(view);
  const mlir::Value sums = w.op->getResult(0);
  if (size_of(sums) != w.columns || dtype_of(sums) != f32 || !w.is_packed()) return std::nullopt;
  const Tiling t = Tiling::choose(view, target);
  if (t.rhs != Feed::direct) return std::nullopt;
  const bool is_scaled = has_scales(w);
  const int streams = is_scaled ? 1 : std::min<int64_t>(plain_streams, w.columns / panel_columns);
  return Schedule{task_count(2.0 * w.depth * w.panels(), w.turns(streams)), streams,
                  sums_in_flight * t.lanes / panel_columns, is_scaled,
                  t.lhs != Feed::direct || t.run < t.depth};
}

class Streaming {
 public:
  Streaming(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule)
      : view_(view), kernel_(kernel), w_(view), op_(w_.op), schedule_(schedule) {}

  int64_t emit() {
    note_schedule(kernel_, "[1,{0}] x [{0},{1}]; the weight streams in panels of {2}", w_.depth, w_.columns,
                  panel_columns);
    if (schedule_.copies_row) copy_row();

    const int streams = schedule_.streams;
    const int64_t length = w_.length(streams), turns = w_.turns(streams), tasks = schedule_.tasks;
    const auto [begin, end] = share_of(turns, kernel_.task(), tasks);
    for_range(begin, lesser(end, length), [&](Number turn) {
      const Index first = kernel_.bind(turn, length);
      multiply(llvm::map_to_vector<4>(llvm::seq(streams),
                                      [&](int s) { return (first + s * length) * panel_columns; }),
               panel_columns);
    });
    const int64_t streamed = streams * length * panel_columns;
    for_pieces(
        kernel_, w_.columns - streamed, panel_columns, greater(begin - length, 0), end - length,
        [&](const Index& panel, int columns) { multiply({panel * panel_columns + streamed}, columns); });
    return tasks;
  }

 private:
  /// With scales, factor 0 is the code and factor 1 the scale.
  Number factor(Elements& elements, const Access& element, unsigned which) const {
    if (!schedule_.has_scales) return convert(elements.get(element.value, element.position), f32);
    const auto [value, position] = behind_movement(element);
    return elements.get(value.getDefiningOp()->getOperand(which), position);
  }

  void copy_row() {
    row_ = kernel_.allocate(f32, w_.depth);
    for_all_pieces(kernel_, w_.depth, kernel_.target().lanes(f32), [&](const Index& first, int count) {
      const Index k = first + Index::lane(count);
      kernel_.store(row_, k, count, convert(Elements(kernel_, count).get(op_.getLhs(), k), f32));
    });
  }

  /// `panels` are first columns. `sums` has a vector for each of them in each of several phases, which take
  /// turns.
  Numbers add_steps(Numbers sums, llvm::ArrayRef<Index> steps, const Coordinates& panels) {
    const int columns = sums[0].lanes();
    Elements elements(kernel_, columns);
    for (size_t turn = 0; const Index& k : steps) {
      const Number x =
          row_.memref ? kernel_.load(row_, k, 1) : convert(Elements(kernel_, 1).get(op_.getLhs(), k), f32);
      for (const Index& panel : panels) {
        Number& sum = sums[turn++ % sums.size()];
        sum = multiply_add(x, factor(elements, w_.at(k, panel + Index::lane(columns)), 0), sum);
      }
    }
    return sums;
  }

  Numbers add_chunk(Numbers sums, const Index& first_k, int count, const Coordinates& panels) {
    for (const Index& panel : panels) w_.look_ahead(kernel_, first_k, count, panel, bytes_ahead);
    const auto steps_from = [](const Index& first, int length) {
      return llvm::map_to_vector(llvm::seq(length), [&](int i) { return first + i; });
    };
    if (!schedule_.has_scales) return add_steps(sums, steps_from(first_k, count), panels);

    // The two halves of a byte are half a block apart, and are used together. Written out whole, the block's
    // decoding would be moved ahead of its products, and spill.
    constexpr int together = 2;
    const int columns = sums[0].lanes(), turns = count / 2 / together;
    const Numbers zeros(sums.size(), kernel_.constant(f32, 0).splat(columns));
    const Numbers parts = fold_range(0, kernel_.integer(turns), zeros, [&](Number turn, const Numbers& now) {
      Coordinates steps;
      for (const Index& k : steps_from(first_k + kernel_.bind(turn, turns) * together, together))
        steps.append({k, k + count / 2});
      return add_steps(now, steps, panels);
    });
    Elements elements(kernel_, columns);
    sums[0] = multiply_add(total(parts, 0, 1),
                           factor(elements, w_.at(first_k, panels[0] + Index::lane(columns)), 1), sums[0]);
    return sums;
  }

  /// Of one of `panels` over the phases.
  static Number total(const Numbers& sums, size_t panel, size_t panels) {
    Number sum = sums[panel];
    for (size_t i = panel + panels; i < sums.size(); i += panels) sum = sum + sums[i];
    return sum;
  }

  void multiply(const Coordinates& panels, int columns) {
    const int streams = std::ssize(panels),
              chunk = schedule_.has_scales ? scaled_chunk : plain_chunk / streams;
    const int phases = std::max(schedule_.sums / (schedule_.has_scales ? 2 : streams), 1);
    Numbers sums(phases * streams, kernel_.constant(f32, 0).splat(columns));
    if (const int64_t chunks = w_.depth / chunk) {
      sums = fold_range(0, kernel_.integer(chunks), sums, [&](Number number, const Numbers& now) {
        return add_chunk(now, kernel_.bind(number, chunks) * chunk, chunk, panels);
      });
    }
    if (const int rest = w_.depth % chunk) sums = add_chunk(sums, w_.depth - rest, rest, panels);

    for (auto [i, panel] : llvm::enumerate(panels)) {
      Elements elements(kernel_, columns);
      elements.provide(op_, total(sums, i, streams));
      view_.emit_outputs(kernel_, elements, panel + Index::lane(columns), 0, columns);
    }
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  const Matrix w_;
  MatmulOp op_;
  const Schedule& schedule_;
  Buffer row_{};  ///< a copy of the left operand, unless that is read where it lies
};

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  return Streaming(view, kernel, schedule).emit();
}

}  // namespace

const Algorithm streaming_matmul = Algorithm::of<Schedule, choose, emit>("streaming_matmul");

}  // namespace weft::codegen::cpu
