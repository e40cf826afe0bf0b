// The gradient of a filter by Winograd's algorithm. A task takes a slice of the inputs, one of the outputs,
// and a part of the tiles:
//
//     for block of tiles:
//       for tile:                      transform its pixels and its features to points, and test their range
//       for point, for register tile:  micro-kernel, over the block; adds to the sums in scratch
//     for output:                      transform its sums to taps
//
// A tile whose range is too wide leaves the block. Its products go straight to sums for the taps, which are
// added at the end.

#include "cpu/micro_kernel.h"
#include "cpu/schedules.h"
#include "cpu/sweep.h"
#include "cpu/winograd/points.h"
#include "emit/schedule.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// With blocks of so many tiles, the scratch is about 1 MiB.
constexpr int64_t most_block = 32;

struct Schedule {
  void members(ScheduleFields& field) {
    field("block", block);
    field("lanes", lanes);
    field("tile_vectors", vectors);
    field("tile_rows", rows);
  }

  int64_t block;
  int lanes, vectors, rows;
};

Schedule choose(const KernelView& view, const Target& target) {
  mlir::Operation* op = view.dominant.front();
  const WinogradSizes s(op);
  const auto even_part = [](int64_t count, int64_t most) -> int64_t {
    return llvm::divideCeil(count, llvm::divideCeil(count, most));
  };
  const int lanes = target.lanes(f32), registers = target.vector_registers - 2;
  const int vectors = std::min<int64_t>({registers / 7, 4, gradient_slice(s.inputs) / lanes});
  return {even_part(llvm::divideCeil(s.tiles(), shape_of(op->getResult(0))[0]), most_block), lanes, vectors,
          static_cast<int>(even_part(gradient_slice(s.outputs), std::min(registers / vectors - 1, 12)))};
}

class Gradient {
 public:
  Gradient(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule)
      : view_(view),
        kernel_(kernel),
        op_(llvm::cast<WinogradGradientOp>(view.dominant.front())),
        s_(op_),
        lanes_(schedule.lanes),
        parts_(shape_of(op_)[0]),
        part_tiles_(llvm::divideCeil(s_.tiles(), parts_)),
        block_(schedule.block),
        inputs_(gradient_slice(s_.inputs)),
        outputs_(gradient_slice(s_.outputs)),
        pixels_(kernel, s_, s_.span(), block_, inputs_),
        features_(kernel, s_, s_.span(), block_, outputs_),
        sums_(kernel, s_, s_.span(), outputs_, inputs_),
        direct_sums_(kernel, s_, 3, outputs_, inputs_),
        vectors_(schedule.vectors),
        rows_(schedule.rows) {}

  int64_t emit() {
    note_schedule(kernel_,
                  "Winograd on {} tiles of {}x{}, in {} parts; {}x{} channels in slices of {}x{}; register "
                  "tiles of {}x{}",
                  s_.tiles(), s_.side, s_.side, parts_, s_.outputs, s_.inputs, outputs_, inputs_, rows_,
                  vectors_ * lanes_);
    const Shape tasks{parts_, s_.outputs / outputs_, s_.inputs / inputs_};
    const Coordinates task = coordinates_of(kernel_.bind(kernel_.task(), element_count(tasks)), tasks);
    const Index first_output = task[1] * outputs_, first_input = task[2] * inputs_;
    const ToomCook matrices(s_.side);

    // The state says whether `direct_sums_` holds anything, and within a block how many slots are taken.
    const auto add_tile = [&](Number number, const Numbers& state) {
      const Index tile = kernel_.bind(number, s_.tiles()), slot = kernel_.bind(state[1], block_);
      const Magnitudes pixels = pixels_.take(matrices.input, op_.getImage(), tile, first_input, slot);
      const Magnitudes features =
          features_.take(transposed(matrices.output), op_.getFeatures(), tile, first_output, slot);
      return replace_when(has_faint_tap(pixels, features), {state[0], state[1] + 1}, [&] {
        pixels_.copy(s_.span(), op_.getImage(), tile, first_input, slot);
        features_.copy(s_.side, op_.getFeatures(), tile, first_output, slot);
        add_directly(tile, slot, state[0]);
        return Numbers{state[0].like(true), state[1]};
      });
    };
    const auto add_block = [&](Number number, const Numbers& state) {
      const Number start = kernel_.evaluate(task[0] * part_tiles_), first = start + number * block_;
      const Number end = lesser(lesser(start + part_tiles_, s_.tiles()), first + block_);
      const Numbers next = fold_range(first, end, {state[0], kernel_.integer(0)}, add_tile);
      add_transformed(next[1], number > 0);
      return Numbers{next[0]};
    };
    const Number has_direct = fold_range(0, kernel_.integer(llvm::divideCeil(part_tiles_, block_)),
                                         {kernel_.constant(boolean, false)}, add_block)[0];

    repeat(kernel_, outputs_, [&](const Index& output) {
      sums_.transform(transposed(matrices.filter), output);
      when(has_direct, [&] { add_direct_sums(output); });
      repeat(kernel_, 9, [&](const Index& tap) {
        sums_.for_vectors([&](const Index& input) {
          Elements elements(kernel_, lanes_);
          elements.provide(op_, sums_.load(sums_.point(tap / 3, tap % 3), output, input));
          const Coordinates at{task[0], first_output + output, tap, first_input + input};
          view_.emit_outputs(kernel_, elements, position_of(at, shape_of(op_)), 0, lanes_);
        });
      });
    });
    return element_count(tasks);
  }

 private:
  /// The factors of a step, from a point of the pixels and one of the features in a slot.
  using FactorsAt = llvm::function_ref<Factors(const Index& pixel, const Index& feature, const Index& slot)>;

  /// Adds to one point of `sums`, or unless it `has_earlier` ones sets it, a register tile at a time.
  /// `products` runs the micro-kernel from the zeros that it is given.
  void accumulate(const Points& sums, const Index& point, Number has_earlier,
                  llvm::function_ref<Numbers(const Numbers& zeros, FactorsAt)> products) {
    for_all_pieces(kernel_, outputs_, rows_, [&](const Index& first_output, int rows) {
      for_all_pieces(kernel_, inputs_, vectors_ * lanes_, [&](const Index& first_input, int columns) {
        const int vectors = columns / lanes_;
        const auto input = [&](int i) { return first_input + i % vectors * lanes_ + Index::lane(lanes_); };
        const auto factors = [&](const Index& pixel, const Index& feature, const Index& slot) -> Factors {
          Numbers right;
          for (int j = 0; j < vectors; ++j) right.push_back(pixels_.load(pixel, slot, input(j)));
          return {right,
                  [&, feature, slot](int row) { return features_.load(feature, slot, first_output + row); }};
        };
        const Numbers fresh =
            products(Numbers(rows * vectors, kernel_.constant(f32, 0).splat(lanes_)), factors);
        const Numbers totals = replace_when(has_earlier, fresh, [&] {
          Numbers both;
          for (int i = 0; i < std::ssize(fresh); ++i)
            both.push_back(fresh[i] + sums.load(point, first_output + i / vectors, input(i)));
          return both;
        });
        for (int i = 0; i < std::ssize(totals); ++i)
          sums.store(point, first_output + i / vectors, input(i), totals[i]);
      });
    });
  }

  void add_transformed(Number slots, Number has_earlier) {
    repeat(kernel_, s_.points(), [&](const Index& point) {
      accumulate(sums_, point, has_earlier, [&](const Numbers& zeros, FactorsAt factors) {
        return micro_kernel(zeros, 0, slots,
                            [&](Number slot) { return factors(point, point, kernel_.bind(slot, block_)); });
      });
    });
  }

  // Features past the image's end are left out, since their zeros times an infinity would be NaN.
  void add_directly(const Index& tile, const Index& slot, Number has_earlier) {
    const std::pair<Number, Number> extents = results_in(kernel_, s_, tile);
    repeat(kernel_, 9, [&](const Index& tap) {
      accumulate(direct_sums_, tap, has_earlier, [&](const Numbers& zeros, FactorsAt factors) {
        return fold_range(0, extents.first, zeros, [&](Number row, const Numbers& sums) {
          const Index y = kernel_.bind(row, s_.side);
          return micro_kernel(sums, 0, extents.second, [&](Number column) {
            const Index x = kernel_.bind(column, s_.side);
            return factors(pixels_.point(y + tap / 3, x + tap % 3), features_.point(y, x), slot);
          });
        });
      });
    });
  }

  void add_direct_sums(const Index& output) {
    repeat(kernel_, 9, [&](const Index& tap) {
      const Index point = sums_.point(tap / 3, tap % 3);
      sums_.for_vectors([&](const Index& input) {
        const Number transformed = sums_.load(point, output, input);
        sums_.store(point, output, input, transformed + direct_sums_.load(tap, output, input));
      });
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  WinogradGradientOp op_;
  const WinogradSizes s_;
  const int lanes_;
  const int64_t parts_, part_tiles_, block_;
  const int64_t inputs_, outputs_;  // in a slice
  const Points pixels_, features_, sums_, direct_sums_;
  const int vectors_, rows_;
};

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Schedule& schedule) {
  return Gradient(view, kernel, schedule).emit();
}

}  // namespace

const Algorithm winograd_gradient = Algorithm::of<Schedule, choose, emit>("winograd_gradient");

}  // namespace weft::codegen::cpu
