// The image is cut into overlapping tiles. Each tile and each filter is transformed to as many *points* as
// the tile has pixels; at each point, the convolution is one matmul over the channels; and the sums are
// transformed back. `weft.winograd` does all that, but for the filter's transform: that is a matmul with a
// small constant, so that it can move to a prepare program.

#include "lower/convolution/winograd.h"

#include <bit>

#include "graph/invariants.h"
#include "lower/packing.h"
#include "lower/precision/views.h"
#include "weft/ir/convolution.h"
#include "weft/ir/traversal.h"
#include "weft/ir/winograd.h"

namespace weft::passes {
namespace {

using namespace ir;

// The tiles of the filter's gradient are cut into parts until there are this many tasks, as long as each has
// enough tiles to repay adding it to the others.
constexpr int64_t gradient_tasks = 64, least_part_tiles = 128;

/// The side of the tiles that cost least, or 0 for none. Costs are in the time of one product of a large
/// matmul.
int64_t best_side(const Convolution& c, bool has_fixed_filter, bool is_filter_gradient) {
  // What one point of one channel costs outside the products, and one number to or from memory.
  constexpr double transform_cost = 12, memory_cost = 12, least_gain = 1.15;
  // Entries share a fixed filter's transform, so their batch has no say in it.
  const double batch = has_fixed_filter ? 1 : c.image[0], height = c.features[2], width = c.features[3];
  const double inputs = c.filter[1], outputs = c.filter[0], pairs = inputs * outputs;
  // The gradient transforms each tile again for each slice of the other channels.
  const double transforms = is_filter_gradient
                                ? pairs / gradient_slice(c.filter[0]) + pairs / gradient_slice(c.filter[1])
                                : inputs + outputs;
  const double per_weight =
      has_fixed_filter || is_filter_gradient ? memory_cost : 2 * memory_cost + transform_cost;
  double least = 9 * pairs * std::max(batch * height * width, memory_cost) / least_gain;
  int64_t best = 0;
  for (const int64_t side : {2, 4}) {
    const double points = (side + 2) * (side + 2),
                 tiles = batch * std::ceil(height / side) * std::ceil(width / side);
    const double cost = points * (tiles * (pairs + transform_cost * transforms) + pairs * per_weight);
    if (cost < least) std::tie(least, best) = std::pair(cost, side);
  }
  return best;
}

bool suits(mlir::Operation* op) {
  const Convolution c = Convolution::of(op);
  const Shape ones{1, 1};
  if (c.strides != ones || c.dilations != ones || c.groups > 1 || c.filter[2] != 3 || c.filter[3] != 3 ||
      c.filter[0] % channel_line != 0 || c.filter[1] % channel_line != 0)
    return false;
  // A narrow filter is to stay narrow.
  return dtype_of(op->getResult(0)) == f32 && dtype_of(op->getOperand(1)) == f32 &&
         !Views(op->getOperand(1)).dequantize();
}

/// The matrix along both axes of a square that is flattened by rows.
Tensor squared(const ToomCook::Matrix& matrix) {
  const int64_t rows = std::ssize(matrix), columns = std::ssize(matrix[0]), width = columns * columns;
  Tensor all(f32, {rows * rows, width});
  for (int64_t i = 0; i < rows * rows; ++i)
    for (int64_t j = 0; j < width; ++j)
      all.set(i * width + j, matrix[i / rows][j / columns] * matrix[i % rows][j % columns]);
  return all;
}

/// `x`, once `earlier` has been computed.
Expr after(mlir::Value earlier, Expr x) {
  return x.builder().value<AfterOp>(x.dtype(), x.shape(), {x, earlier});
}

/// Images are [batch, height, width, channels], and the tiles cover `extents`.
struct Tiles {
  int64_t side;
  Extents extents;
  Expr filter;  ///< the transform of the taps, [points, 9]
  bool has_fixed_filter;

  int64_t count(int axis) const { return llvm::divideCeil(extents[axis], side); }
  int64_t points() const { return filter.shape()[0]; }

  /// `image`, padded to hold a square of pixels for each tile.
  Expr framed(Expr image, Extents padding) const {
    for (const int axis : {1, 0}) image = reframe(image, axis + 1, padding[axis], count(axis) * side + 2);
    return image;
  }

  /// From [outputs, inputs, 3, 3] to [points, inputs, outputs] and [9, inputs, outputs], which both come
  /// about in the order of `packed`.
  std::pair<Expr, Expr> of_filter(Expr taps) const {
    const int64_t outputs = taps.shape()[0], inputs = taps.shape()[1], panels = outputs / channel_line;
    const Expr arranged =
        materialize(transpose(reshape(taps, {panels, channel_line, inputs, 9}), {0, 3, 2, 1}));
    const Expr all = materialize(matmul(broadcast(filter, {panels, points(), 9}),
                                        reshape(arranged, {panels, 9, inputs * channel_line})));
    const auto unpacked = [&](Expr x, int64_t count) {
      return reshape(transpose(reshape(x, {panels, count, inputs, channel_line}), {1, 2, 0, 3}),
                     {count, inputs, outputs});
    };
    return {unpacked(all, points()), unpacked(arranged, 9)};
  }

  /// With `turns`, the filter is mirrored and its two kinds of channel swap.
  Expr correlate(Expr image, Expr taps, Extents padding, bool turns) const {
    // A filter's transform is large, so it waits until it is needed.
    if (!has_fixed_filter) taps = after(image, taps);
    if (turns) taps = move_axis(flip(flip(taps, 2), 3), 0, 1);
    Builder& b = image.builder();
    const Expr pixels = framed(image, padding);
    const auto [transformed, plain] = of_filter(taps);
    return b.value<WinogradOp>(f32, {image.shape()[0], extents[0], extents[1], taps.shape()[0]},
                               {pixels, transformed, plain}, b.integer("side", side));
  }

  Expr filter_gradient(Expr image, Expr features, Extents padding) const {
    const int64_t outputs = features.shape()[3], inputs = image.shape()[3],
                  tiles = image.shape()[0] * count(0) * count(1);
    const int64_t slices = (outputs / gradient_slice(outputs)) * (inputs / gradient_slice(inputs));
    const int64_t parts = std::bit_floor<uint64_t>(
        std::max<int64_t>(std::min(gradient_tasks / slices, tiles / least_part_tiles), 1));
    Builder& b = image.builder();
    const Expr sums = b.value<WinogradGradientOp>(
        f32, {parts, outputs, 9, inputs}, {framed(image, padding), features}, b.integer("side", side));
    return reshape(transpose(reduce(Reduction::sum, sums, 0)), {outputs, inputs, 3, 3});
  }
};

}  // namespace

Winograd::Winograd(Module& module) : module_(module) {
  for (Function entry : module.entries()) {
    std::optional<Invariants> invariants;
    for (mlir::Operation* op : ops_within(entry)) {
      if (!has<trait::Convolves>(op) || !suits(op)) continue;
      if (!invariants) invariants.emplace(entry);
      const bool is_gradient = llvm::isa<FilterGradientOp>(op),
                 is_fixed = !is_gradient && invariants->contains(op->getOperand(1));
      choices_[op] = {best_side(Convolution::of(op), is_fixed, is_gradient), is_fixed};
    }
  }
}

mlir::Value Winograd::filter_transform(mlir::Operation* op, int64_t side) {
  Builder b(op->getLoc(), op->getParentOfType<Function>().getBody());
  VariableOp& variable = constants_[side];
  if (!variable) {
    const Tensor matrix = squared(ToomCook(side).filter);
    variable = module_.declare("winograd", b.type(f32, matrix.shape()), {"constant"});
    module_.bind(variable, Variable("winograd", matrix, {.trainable = false}));
  }
  return b.read(variable);
}

bool Winograd::lower(mlir::Operation* op, Layouts& layouts) {
  const auto [side, has_fixed_filter] = choices_.lookup(op);
  if (side == 0) return false;
  choices_.erase(op);
  Builder b(op);
  const Convolution c = Convolution::of(op);
  const bool is_transposed = llvm::isa<TransposedConvolutionOp>(op);
  const Tiles tiles{side, Extents(is_transposed ? c.image : c.features).drop_front(2),
                    b(filter_transform(op, side)), has_fixed_filter};

  const auto image_of = [&](mlir::Value operand) {
    const Expr image = widen(layouts.arranged(b(operand), channels_last));
    return layouts.has(operand, channels_last) ? image : materialize(image);
  };
  const Expr image = image_of(op->getOperand(0)), second = b(op->getOperand(1));
  if (llvm::isa<FilterGradientOp>(op)) {
    ir::replace(op, tiles.filter_gradient(image, image_of(second), c.padding));
  } else {
    const Shape padding = is_transposed ? Shape{2 - c.padding[0], 2 - c.padding[1]} : c.padding;
    layouts.replace(op, tiles.correlate(image, second, padding, is_transposed), channels_last);
  }
  return true;
}

}  // namespace weft::passes
