#include "cpu/winograd/points.h"

#include <bit>

#include "cpu/lanes.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

/// `matrix` times `column`.
Numbers product(const ToomCook::Matrix& matrix, const Numbers& column) {
  Numbers sums(matrix.size());
  for (auto [row, sum] : llvm::zip(matrix, sums)) {
    const size_t unit = llvm::find(row, 1.0) - row.begin();
    if (unit < row.size()) sum = column[unit];
    for (auto [i, factor, x] : llvm::enumerate(row, column)) {
      if (factor == 0 || i == unit) continue;
      sum = !sum ? x * factor : factor == 1 ? sum + x : factor == -1 ? sum - x : multiply_add(x, factor, sum);
    }
  }
  return sums;
}

}  // namespace

void repeat(KernelBuilder& kernel, int64_t count, llvm::function_ref<void(const Index&)> body) {
  for_range(0, kernel.integer(count), [&](Number i) { body(kernel.bind(i, count)); });
}

std::pair<Number, Number> results_in(KernelBuilder& kernel, const WinogradSizes& sizes, const Index& tile) {
  const Coordinates place = sizes.place_of(tile);
  const auto within = [&](const Index& number, int64_t extent) {
    return extent % sizes.side == 0 ? kernel.integer(sizes.side)
                                    : lesser(extent - kernel.evaluate(number * sizes.side), sizes.side);
  };
  const Number rows = within(place[1], sizes.height);
  return {rows, within(place[2], sizes.width)};
}

// Points are an odd number of lines apart, so that they fall into different cache sets.
Points::Points(KernelBuilder& kernel, const WinogradSizes& sizes, int64_t span, int64_t slots,
               int64_t channels)
    : kernel_(kernel),
      s_(sizes),
      lanes_(kernel.target().lanes(f32)),
      span_(span),
      channels_(channels),
      pitch_((slots * channels / channel_line | 1) * channel_line),
      buffer_(kernel.allocate(f32, span * span * pitch_)),
      magnitudes_(kernel.allocate(i32, span * std::bit_ceil<uint64_t>(span))) {}

Number Points::load(const Index& point, const Index& slot, const Index& channel) const {
  return kernel_.load(buffer_, point * pitch_ + slot * channels_ + channel, channel.varies() ? lanes_ : 1);
}

void Points::store(const Index& point, const Index& slot, const Index& channel, Number value) const {
  kernel_.store(buffer_, point * pitch_ + slot * channels_ + channel, lanes_, value);
}

void Points::for_vectors(llvm::function_ref<void(const Index&)> body) const {
  repeat(kernel_, channels_ / lanes_,
         [&](const Index& vector) { body(vector * lanes_ + Index::lane(lanes_)); });
}

Number Points::pixel(mlir::Value image, const Index& tile, const Index& y, const Index& x,
                     const Index& channel) const {
  const Extents shape = shape_of(image);
  const Coordinates place = s_.place_of(tile);
  const Coordinates at{place[0], place[1] * s_.side + y, place[2] * s_.side + x, channel};
  const Coordinates inside{at[0], at[1].clamped(shape[1]), at[2].clamped(shape[2]), at[3]};
  Number value = Elements(kernel_, lanes_).get(image, position_of(inside, shape)).splat(lanes_);
  for (const int axis : {1, 2})
    if (at[axis].max() >= shape[axis]) value = select(kernel_.evaluate(at[axis]) < shape[axis], value, 0);
  return value;
}

Magnitudes Points::take(const ToomCook::Matrix& matrix, mlir::Value image, const Index& tile,
                        const Index& first_channel, const Index& slot) const {
  const auto read = [&](const Index& y, const Index& x, const Index& channel) {
    return pixel(image, tile, y, x, first_channel + channel);
  };
  fill(matrix, read, slot, /*measures=*/true);
  const int lanes = std::bit_ceil(matrix[0].size());
  Magnitudes columns;
  for (int64_t x = 0; x < std::ssize(matrix[0]); ++x)
    columns.push_back(kernel_.load(magnitudes_, column_of_magnitudes(x, lanes), lanes));
  return columns;
}

void Points::copy(int64_t size, mlir::Value image, const Index& tile, const Index& first_channel,
                  const Index& slot) const {
  repeat(kernel_, size, [&](const Index& y) {
    repeat(kernel_, size, [&](const Index& x) {
      for_vectors([&](const Index& channel) {
        store(point(y, x), slot, channel, pixel(image, tile, y, x, first_channel + channel));
      });
    });
  });
}

void Points::transform(const ToomCook::Matrix& matrix, const Index& slot) const {
  const auto read = [&](const Index& y, const Index& x, const Index& channel) {
    return load(point(y, x), slot, channel);
  };
  fill(matrix, read, slot, /*measures=*/false);
}

Number Points::is_finite(int64_t size, const Index& slot) const {
  const auto add = [&](Number vector, Numbers totals) {
    const Index channel = kernel_.bind(vector, channels_ / lanes_) * lanes_ + Index::lane(lanes_);
    for (int64_t i = 0; i < size * size; ++i)
      totals[i % size] = totals[i % size] + load(point(i / size, i % size), slot, channel);
    return totals;
  };
  const Numbers totals = fold_range(0, kernel_.integer(channels_ / lanes_),
                                    Numbers(size, kernel_.constant(f32, 0).splat(lanes_)), add);
  Number total = totals[0];
  for (const Number& column : llvm::drop_begin(totals)) total = total + column;
  return ~any(is_nan(total * 0));
}

// Down the columns, then in place along the rows. The channels are innermost, so addresses are found once.
void Points::fill(const ToomCook::Matrix& matrix, Read read, const Index& slot, bool measures) const {
  const int64_t size = std::ssize(matrix[0]), vectors = channels_ / lanes_;
  for (const bool is_down : {true, false}) {
    repeat(kernel_, is_down ? size : std::ssize(matrix), [&](const Index& across) {
      const auto step = [&](Number vector, Numbers largest) {
        const Index channel = kernel_.bind(vector, vectors) * lanes_ + Index::lane(lanes_);
        Numbers elements;
        for (int64_t i = 0; i < size; ++i)
          elements.push_back(is_down ? read(i, across, channel) : load(point(across, i), slot, channel));
        const Numbers sums = product(matrix, elements);
        for (int64_t i = 0; i < std::ssize(sums); ++i)
          store(is_down ? point(i, across) : point(across, i), slot, channel, sums[i]);
        for (auto [most, element] : llvm::zip(largest, elements)) most = greater(most, magnitude_of(element));
        return largest;
      };
      const Numbers zeros(is_down && measures ? size : 0, kernel_.constant(i32, 0).splat(lanes_));
      const Numbers largest = fold_range(0, kernel_.integer(vectors), zeros, step);
      if (largest.empty()) return;
      const Number column = reduce_each(Reduction::max, largest);
      kernel_.store(magnitudes_, column_of_magnitudes(across, column.lanes()), column.lanes(), column);
    });
  }
}

}  // namespace weft::codegen::cpu
