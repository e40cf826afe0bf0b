// Winograd's convolution. A task takes a block of the image's tiles, small enough that their transforms never
// leave its scratch:
//
//     for tile:                  transform its pixels to points, and test their range
//     for slice of the outputs:
//       for point, for strip:    micro-kernel, over the inputs
//       for tile:                transform its sums back, then the epilogue
//
// A tile whose range is too wide, or whose results are not finite, is computed again from its windows before
// the epilogue.

#include "cpu/micro_kernel.h"
#include "cpu/schedules.h"
#include "cpu/task_grid.h"
#include "cpu/winograd/points.h"
#include "emit/schedule.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// Each block reads the whole filter. With this many tiles, memory keeps up with the arithmetic.
constexpr int64_t least_block = 18, most_block = 36;
// Tasks that share tiles each transform them, which costs as much as the products for some 10 outputs.
constexpr int64_t least_task_outputs = 128;

/// The register tile is `rows` tiles of the image, a *strip*, by `vectors` of outputs, a *slice*. The grid's
/// rows are the slices, and its columns the blocks.
struct Blocks : TaskGrid {
  explicit Blocks(const KernelView& view) : outputs(WinogradSizes(view.dominant.front()).outputs) {}

  Blocks(const KernelView& view, const Target& target) : Blocks(view) {
    const WinogradSizes s(view.dominant.front());
    lanes = target.lanes(f32);
    const int registers = target.vector_registers - 2;
    vectors = std::min(registers / 7, 4);
    while (s.outputs % columns() != 0 || columns() % channel_line != 0) --vectors;

    choose_tiles(s, std::min(registers / vectors - 1, 12), target.level2_bytes);
    const auto is_worth_cutting = [&] {
      return tasks() == 1 || (tasks() < 64 && s.outputs / (2 * row_blocks) >= least_task_outputs);
    };
    while (slices() % (2 * row_blocks) == 0 && is_worth_cutting()) row_blocks *= 2;
    while (row_blocks << (cuts.size() + 1) <= slices() && tasks() << cuts.size() < 256)
      cuts.push_back(Cut::rows);
  }

  void members(ScheduleFields& field) {
    grid_members(field);
    field("lanes", lanes);
    field("tile_vectors", vectors);
    field("tile_rows", rows);
    field("strips", strips);
  }

  int64_t slices() const { return outputs / columns(); }
  int columns() const { return vectors * lanes; }
  int64_t tiles() const { return strips * rows; }

  int lanes = 1, vectors = 1, rows = 1;
  int64_t outputs, strips = 1;

 private:
  // The last block is filled up with copies of a tile, so the size is chosen to waste little.
  void choose_tiles(const WinogradSizes& s, int most_rows, int64_t cache_bytes) {
    const int64_t limit = std::clamp<int64_t>(
        cache_bytes / 2 / (s.points() * (s.inputs + columns()) * sizeof(float)), least_block + 7, most_block);
    double least = std::numeric_limits<double>::infinity();
    for (int height = 1; height <= most_rows; ++height) {
      for (int64_t size = height; size <= limit; size += height) {
        const int64_t blocks = llvm::divideCeil(s.tiles(), size);
        const int64_t turns = blocks == 1 && slices() % 2 == 0 ? 1 : llvm::alignTo(blocks, 2);
        // Low strips load the weights more often, and fewer than ten sums wait for one another.
        const double per_tile = std::max(1 + 0.8 / height, 10.0 / (height * vectors));
        const double cost = turns * (size * per_tile + least_block / 6.0);
        if (cost < least)
          std::tie(least, rows, strips, column_blocks) = std::tuple(cost, height, size / height, blocks);
      }
    }
  }
};

class Convolution {
 public:
  Convolution(const KernelView& view, KernelBuilder& kernel, const Blocks& blocks)
      : view_(view),
        kernel_(kernel),
        op_(llvm::cast<WinogradOp>(view.dominant.front())),
        s_(op_),
        matrices_(s_.side),
        b_(blocks),
        pixels_(kernel, s_, s_.span(), b_.tiles(), s_.inputs),
        sums_(kernel, s_, s_.span(), b_.tiles(), b_.columns()),
        plain_pixels_(kernel, s_, s_.span(), 1, s_.inputs),
        is_wide_(kernel.allocate(boolean, b_.tiles())) {}

  int64_t emit() {
    note_schedule(
        kernel_,
        "Winograd on {} tiles of {}x{}, from {} to {} channels; register tiles of {}x{}; blocks of {}",
        s_.tiles(), s_.side, s_.side, s_.inputs, s_.outputs, b_.rows, b_.columns(), b_.tiles());
    const TaskGrid::Share share = b_.share(kernel_, b_.slices(), b_.column_blocks);
    const Number first = share.columns.first * b_.tiles();
    repeat(kernel_, b_.tiles(), [&](const Index& slot) {
      const Index tile = kernel_.bind(lesser(first + kernel_.evaluate(slot), s_.tiles() - 1), s_.tiles());
      const Magnitudes magnitudes = pixels_.take(matrices_.input, op_.getImage(), tile, 0, slot);
      const auto [rows, columns] = results_in(kernel_, s_, tile);
      kernel_.store(is_wide_, slot, 1, has_faint_window(magnitudes, rows, columns));
    });
    for_range(share.rows.first, share.rows.second, [&](Number slice) {
      const Index first_output = kernel_.bind(slice, b_.slices()) * b_.columns();
      repeat(kernel_, s_.points(), [&](const Index& point) {
        repeat(kernel_, b_.strips, [&](const Index& strip) { multiply(point, strip, first_output); });
      });
      for_range(first, lesser(first + b_.tiles(), s_.tiles()), [&](Number tile) {
        finish(kernel_.bind(tile, s_.tiles()), kernel_.bind(tile - first, b_.tiles()), first_output);
      });
    });
    return b_.tasks();
  }

 private:
  Index weight(const Index& point, const Index& input, const Index& output) const {
    return (point * s_.inputs + input) * s_.outputs + output;
  }

  /// The vectors of a slice, of the transformed filter or of the taps.
  Numbers weights(mlir::Value filter, const Index& point, const Index& input, const Index& first_output) {
    Numbers vectors;
    for (int j = 0; j < b_.vectors; ++j) {
      const Index at = weight(point, input, first_output + j * b_.lanes + Index::lane(b_.lanes));
      vectors.push_back(Elements(kernel_, b_.lanes).get(filter, at).splat(b_.lanes));
    }
    return vectors;
  }

  void multiply(const Index& point, const Index& strip, const Index& first_output) {
    const auto factors = [&](Number step) -> Factors {
      const Index input = kernel_.bind(step, s_.inputs);
      // The strips share out the panels of the next point's weights.
      const int64_t panels = b_.columns() / channel_line, each = llvm::divideCeil(panels, b_.strips);
      const Index next = kernel_.bind(kernel_.evaluate(point) + 1, s_.points());
      for (int64_t i = 0; i < each; ++i) {
        const Index panel = kernel_.bind((kernel_.evaluate(strip) * each + i) % panels, panels);
        prefetch(kernel_, Access{op_.getFilter(), weight(next, input, first_output + panel * channel_line)},
                 Cache::level2);
      }
      return {weights(op_.getFilter(), point, input, first_output),
              [&, input](int row) { return pixels_.load(point, strip * b_.rows + row, input); }};
    };
    const Numbers zeros(b_.rows * b_.vectors, kernel_.constant(f32, 0).splat(b_.lanes));
    const Numbers sums = micro_kernel(zeros, 0, kernel_.integer(s_.inputs), factors);
    for (int i = 0; i < std::ssize(sums); ++i) {
      const Index output = i % b_.vectors * b_.lanes + Index::lane(b_.lanes);
      sums_.store(point, strip * b_.rows + i / b_.vectors, output, sums[i]);
    }
  }

  /// The register tile is a row of the tile's results.
  void compute_directly(const Index& tile, const Index& slot, const Index& first_output) {
    const auto output = [&](int i) { return i % b_.vectors * b_.lanes + Index::lane(b_.lanes); };
    const Numbers zeros(s_.side * b_.vectors, kernel_.constant(f32, 0).splat(b_.lanes));
    plain_pixels_.copy(s_.span(), op_.getImage(), tile, 0, 0);
    for_range(0, results_in(kernel_, s_, tile).first, [&](Number row) {
      const Index y = kernel_.bind(row, s_.side);
      const auto add_tap = [&](Number number, const Numbers& sums) {
        const Index tap = kernel_.bind(number, 9);
        return micro_kernel(sums, 0, kernel_.integer(s_.inputs), [&](Number step) -> Factors {
          const Index input = kernel_.bind(step, s_.inputs);
          return {weights(op_.getTaps(), tap, input, first_output), [&, input](int x) {
                    return plain_pixels_.load(plain_pixels_.point(y + tap / 3, x + tap % 3), 0, input);
                  }};
        });
      };
      const Numbers sums = fold_range(0, kernel_.integer(9), zeros, add_tap);
      for (int i = 0; i < std::ssize(sums); ++i)
        sums_.store(sums_.point(y, i / b_.vectors), slot, output(i), sums[i]);
    });
  }

  void finish(const Index& tile, const Index& slot, const Index& first_output) {
    sums_.transform(matrices_.output, slot);
    const Number is_finite = sums_.is_finite(s_.side, slot);
    when(kernel_.load(is_wide_, slot, 1) | ~is_finite, [&] { compute_directly(tile, slot, first_output); });
    const auto within = [&](const Index& number, int64_t extent,
                            llvm::function_ref<void(const Index&, const Index&)> body) {
      const Number start = kernel_.evaluate(number * s_.side);
      for_range(0, lesser(extent - start, s_.side),
                [&](Number i) { body(kernel_.bind(i, s_.side), kernel_.bind(start + i, extent)); });
    };
    const Coordinates place = s_.place_of(tile);
    within(place[1], s_.height, [&](const Index& y, const Index& row) {
      within(place[2], s_.width, [&](const Index& x, const Index& column) {
        sums_.for_vectors([&](const Index& channel) {
          Elements elements(kernel_, b_.lanes);
          elements.provide(op_, sums_.load(sums_.point(y, x), slot, channel));
          view_.emit_outputs(kernel_, elements,
                             position_of({place[0], row, column, first_output + channel}, shape_of(op_)), 0,
                             b_.lanes);
        });
      });
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  WinogradOp op_;
  const WinogradSizes s_;
  const ToomCook matrices_;
  const Blocks& b_;
  const Points pixels_, sums_, plain_pixels_;
  const Buffer is_wide_;  // for each slot
};

Blocks choose(const KernelView& view, const Target& target) { return {view, target}; }

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Blocks& schedule) {
  return Convolution(view, kernel, schedule).emit();
}

}  // namespace

const Algorithm winograd = Algorithm::of<Blocks, choose, emit>("winograd");

}  // namespace weft::codegen::cpu
