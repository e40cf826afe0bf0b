// A matmul of up to 16 rows uses each weight once, so memory sets its pace. The weights go from there
// straight to the registers of the tensor cores, and are decoded on the way. A block takes a few columns, and
// its warps share the depth.
//
// The order of the depth is free, as long as both factors have the same. So the four threads of a row or a
// column each load a *run* of neighbours, and give an instruction the next two words of that.

#include "emit/conversion.h"
#include "gpu/intrinsics.h"
#include "gpu/mma/factors.h"
#include "gpu/schedules/schedules.h"

namespace weft::codegen::gpu {
namespace {

using namespace ir;

constexpr int warp = 32, quad = 4;
// Of each row and each column, a thread has this many words under way at once.
constexpr int words_at_once = 16;

struct Schedule {
  void members(ScheduleFields& field) {
    field("instruction", instruction);
    field("warps", warps);
    field("tiles", tiles);
    field("run", run);
    field("turns", turns);
    field.expect(warps > 0 && tiles > 0 && run > 0 && turns > 0, "sizes above 0");
  }

  std::string instruction;
  int warps;
  int tiles;  ///< of an instruction's columns, in a block
  int run;    ///< in elements
  int turns;  ///< the runs that are loaded before the first is multiplied
};

std::optional<Schedule> choose(const KernelView& view, const Target& target) {
  const Factors factors(view);
  const auto& [left, right] = std::tie(factors.left, factors.right);
  const MmaShape* instruction = factors.instruction(target);
  if (instruction == nullptr || left.extent > instruction->rows || right.extent < instruction->columns ||
      !right.plane().is_by_rows() || !left.plane().is_by_rows())
    return std::nullopt;

  // A run is 16 bytes of the weight as it is stored, and a byte may hold two codes.
  const int least = 16 / static_cast<int>(size_of(instruction->factors));
  int run = std::max(right.plane().lanes_in_memory(instruction->factors), least);
  if (run > least && has_four_bit_codes(view)) run *= 2;
  while (run > least && right.depth % run != 0) run /= 2;
  if (right.depth % run != 0 || right.depth < quad * run) return std::nullopt;

  const int64_t warp_runs = llvm::divideCeil(right.depth, quad * run);
  const int warps = std::min<int64_t>(std::bit_floor<uint64_t>(warp_runs), target.block_threads / warp);
  // More columns share the loads of the rows, while there are blocks enough.
  const int tiles =
      factors.batches * right.extent >= 2 * instruction->columns * target.multiprocessors ? 2 : 1;
  const int turns = std::clamp<int64_t>(warp_runs / warps, 1, std::max(words_at_once / (run / least * 4), 1));
  return Schedule{instruction->name(), warps, tiles, run, turns};
}

class Streaming {
 public:
  Streaming(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule)
      : view_(view),
        kernel_(kernel),
        s_(schedule),
        factors_(view),
        mma_(mma_named(schedule.instruction, factors_.op)),
        rows_(factors_.left.extent),
        columns_(factors_.right.extent),
        width_(schedule.tiles * mma_.columns),
        across_(llvm::divideCeil(columns_, width_)),
        block_(kernel, {factors_.batches * across_, schedule.warps * warp}),
        batch_(block_.number / across_),
        first_column_(block_.number % across_ * width_) {
    note_schedule(
        kernel,
        "[{0},{1},{2}] x [{0},{2},{3}] in {4}; the weight streams to mma.sync, {5} columns to a block",
        factors_.batches, rows_, factors_.left.depth, columns_, name_of(mma_.factors), width_);
  }

  Grid emit() {
    const int64_t steps = llvm::divideCeil(runs(), s_.turns * s_.warps * quad);
    const Numbers zeros(s_.tiles * mma_.sum_registers(), kernel_.constant(mma_.sums, 0));
    finish(block_.fold(steps, zeros,
                       [&](const Index& step, const Numbers& sums) { return add_step(step, sums); }));
    return block_.grid;
  }

 private:
  int64_t runs() const { return factors_.left.depth / s_.run; }
  /// The thread's row in each half of the rows, and its column in each tile.
  Index group() const { return block_.thread % warp / quad; }

  Numbers pack(Elements& elements, const Side& side, const Index& position, int lanes) const {
    Numbers words;
    if (dtype_of(unrounded(side.value)) != side.dtype_for(mma_)) {
      const Number x = convert(elements.get(unrounded(side.value), position), f32).splat(lanes);
      for (int i = 0; i < lanes; i += 2)
        words.push_back(round_pair(kernel_, mma_.factors, x.lane(i), x.lane(i + 1)));
      return words;
    }
    const int bits = 8 * static_cast<int>(size_of(mma_.factors));
    const Number x = bitcast(elements.bits(side.value, position), bits == 8 ? u8 : u16).splat(lanes);
    for (int i = 0; i < lanes; ++i) {
      const Number part = convert(x.lane(i), u32);
      if (i * bits % 32 == 0)
        words.push_back(part);
      else
        words.back() = words.back() | part << (i * bits % 32);
    }
    return words;
  }

  /// A run of a row or a column, or zeros past the depth. What lies past the extent is a repeat.
  Numbers load(const Side& side, const Index& x, const Index& run) const {
    const int lanes =
        std::min(s_.run, dtype_of(side.value) == mma_.factors && !side.value.getDefiningOp<CastOp>()
                             ? 16 / static_cast<int>(size_of(mma_.factors))
                             : 16);
    Elements elements(kernel_, lanes);
    Numbers words;
    for (int first = 0; first < s_.run; first += lanes) {
      const Index k = run.clamped(runs()) * s_.run + first + Index::lane(lanes);
      words.append(pack(elements, side, side.position(batch_, x.clamped(side.extent), k), lanes));
    }
    if (const Number is_inside = block_.is_below(run, runs()))
      for (Number& word : words) word = select(is_inside, word, 0);
    return words;
  }

  Numbers add_step(const Index& step, Numbers sums) const {
    Numbers upper, lower;
    std::vector<Numbers> weights(s_.tiles);
    for (int turn = 0; turn < s_.turns; ++turn) {
      const Index run =
          ((step * s_.turns + turn) * s_.warps + block_.thread / warp) * quad + block_.thread % quad;
      for (auto [tile, words] : llvm::enumerate(weights))
        words.append(load(factors_.right, first_column_ + tile * mma_.columns + group(), run));
      upper.append(load(factors_.left, group(), run));
      if (rows_ > 8) lower.append(load(factors_.left, group() + 8, run));
    }
    lower.resize(upper.size(), kernel_.constant(u32, 0));
    for (size_t i = 0; i < upper.size(); i += 2)
      for (auto [tile, words] : llvm::enumerate(weights)) {
        Number* own = sums.begin() + tile * mma_.sum_registers();
        llvm::copy(
            mma(kernel_, mma_, {upper[i], lower[i], upper[i + 1], lower[i + 1]}, {words[i], words[i + 1]},
                Numbers(own, own + mma_.sum_registers()), factors_.are_unsigned(mma_)),
            own);
      }
    return sums;
  }

  /// Adds up the warps' sums, in their order, for the epilogue.
  void finish(const Numbers& sums) const {
    const int area = mma_.rows * width_;
    const Buffer parts = block_.shared("parts", mma_.sums, int64_t{s_.warps} * area);
    for (auto [i, sum] : llvm::enumerate(sums)) {
      const Index row = group() + i % 4 / 2 * 8,
                  column = block_.thread % quad * 2 + i / 4 * mma_.columns + i % 2;
      kernel_.store(parts, block_.thread / warp * area + row * width_ + column, 1, sum);
    }
    block_.barrier();
    block_.repeat(llvm::divideCeil(rows_ * width_, block_.grid.threads), [&](const Index& turn) {
      block_.within(turn * block_.grid.threads + block_.thread, rows_ * width_, [&](const Index& place) {
        block_.within(first_column_ + place % width_, columns_, [&](const Index& column) {
          Number total = kernel_.load(parts, place, 1);
          for (int part = 1; part < s_.warps; ++part)
            total = total + kernel_.load(parts, place + part * area, 1);
          Elements elements(kernel_, 1);
          elements.provide(factors_.op->getResult(0), total);
          view_.emit_outputs(kernel_, elements, (batch_ * rows_ + place / width_) * columns_ + column, 0, 1);
        });
      });
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  const Schedule& s_;
  const Factors factors_;
  const MmaShape& mma_;
  const int64_t rows_, columns_;
  const int width_;       // of a block
  const int64_t across_;  // blocks
  const Block block_;
  const Index batch_, first_column_;
};

Grid emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  return Streaming(view, kernel, schedule).emit();
}

}  // namespace

const Algorithm streaming_matmul = Algorithm::of<Schedule, choose, emit>("streaming_matmul");

}  // namespace weft::codegen::gpu
