// A convolution is a matmul whose one operand is the windows of an image: movement that is never stored.
// Images here are [batch, spatial..., channels], so that the channels of a tap lie side by side.

#include "lower/convolution/layouts.h"
#include "lower/convolution/winograd.h"
#include "lower/integer/affine.h"
#include "lower/libraries/dnn.h"
#include "lower/packing.h"
#include "lower/precision/views.h"
#include "weft/ir/convolution.h"
#include "weft/ir/narrow.h"
#include "weft/ir/traversal.h"
#include "weft/passes/passes.h"

namespace weft::passes {
namespace {

using namespace ir;

// Channels in multiples of this fill whole vectors on every target.
constexpr int64_t channel_block = 16;
// Below this many results for each channel, a depthwise convolution is better off with its lanes across the
// groups.
constexpr int64_t max_depthwise_multiplier = 8;

/// The windows along one spatial axis. The padding may be negative.
struct Taps {
  int64_t outputs, size, stride, dilation, padding;
};

struct Image {
  Expr value;
  int64_t groups;
  /// Whether it lies in memory in this order already.
  bool is_arranged;
  /// Whether it is f16 or bf16 on a GPU, whose tensor cores read a plain filter.
  bool is_for_tensor_cores;
  DType sums;

  int64_t channels() const { return value.shape().back() / groups; }
  bool is_depthwise(int64_t results) const {
    return groups > 1 && channels() == 1 && results < max_depthwise_multiplier;
  }
};

/// [pixels, taps, groups, channels]. A kernel pads whole vectors of channels as it reads them. Where they are
/// too few for that, as in a stem, the padded image is stored, and a row of taps is then one run in memory.
Expr windows_of(const Image& image, llvm::ArrayRef<Taps> axes, bool is_depthwise) {
  Expr x = image.value;
  bool is_padded = false;
  for (auto [i, taps] : llvm::enumerate(axes)) {
    const int64_t span = (taps.outputs - 1) * taps.stride + (taps.size - 1) * taps.dilation + 1;
    is_padded |= taps.padding > 0 || span - taps.padding > x.shape()[i + 1];
    x = reframe(x, i + 1, taps.padding, span);
  }
  if (!image.is_arranged || (is_padded && !is_depthwise && image.channels() % channel_block != 0))
    x = materialize(x);

  int64_t pixels = x.shape()[0], size = 1;
  for (auto [i, taps] : llvm::enumerate(axes)) {
    x = move_axis(window(x, i + 1, taps.outputs, taps.size, taps.stride, taps.dilation), i + 2,
                  axes.size() + i + 1);
    pixels *= taps.outputs;
    size *= taps.size;
  }
  return reshape(x, {pixels, size, image.groups, image.channels()});
}

/// [groups, pixels, taps * channels]
Expr as_matrices(Expr windows) {
  const Extents shape = windows.shape();
  return reshape(move_axis(windows, 2, 0), {shape[2], shape[0], shape[1] * shape[3]});
}

/// A dot product takes four bytes that are neighbours in memory. Where the channels are not such quads, as a
/// stem's three, the filter gets zeros: more taps in each row if those are neighbours, and else more
/// channels.
void fill_quads(Image& image, Taps& last, Expr& filter) {
  const int64_t channels = image.channels(), results = filter.shape().back();
  const auto filled = [&](Expr x, int64_t axis, int64_t extent, int64_t after, int64_t multiple) {
    const int64_t whole = llvm::alignTo(extent, multiple);
    const Expr padded = pad(reshape(x, {size_of(x) / (extent * after), extent, after}), 1, 0, whole - extent);
    return reshape(padded, with_extent(x.shape(), axis, x.shape()[axis] / extent * whole));
  };
  if (channels % 4 == 0) return;
  const int64_t multiple = 4 / std::gcd<int64_t>(channels, 4), taps = llvm::alignTo(last.size, multiple);
  if (image.groups == 1 && last.dilation == 1 &&
      taps * channels <= last.size * (channels + (-channels & 3))) {
    filter = filled(filter, 1, std::exchange(last.size, taps), channels * results, multiple);
  } else {
    filter = filled(filter, 1, channels, results, 4);
    image.value = filled(image.value, image.value.rank() - 1, channels, 1, 4);
  }
  image.is_arranged = false;
}

/// `filter` is [groups, taps * channels, results], and the result [batch, outputs..., groups * results].
Expr correlate(Image image, std::vector<Taps> axes, Expr filter) {
  const int64_t results = filter.shape().back();
  Shape shape{image.value.shape()[0]};
  for (const Taps& taps : axes) shape.push_back(taps.outputs);
  shape.push_back(image.groups * results);

  const bool is_depthwise = image.is_depthwise(results), has_codes = is_made_of_bytes(filter);
  if (has_codes && !is_depthwise && is_made_of_bytes(image.value)) fill_quads(image, axes.back(), filter);
  const Expr windows = windows_of(image, axes, is_depthwise);

  const bool is_encoded = Views(filter).dequantize() != nullptr;  // its codes are in memory already
  if (is_depthwise) {
    const Shape all = with_extent(windows.shape(), 3, results);
    const Expr inputs = broadcast(cast(windows, image.sums), all),
               weights = cast(materialize(move_axis(filter, 0, 1)), image.sums);
    return reshape(reduce(Reduction::sum, inputs * broadcast(weights, all), 1), shape);
  }
  const Expr lhs = as_matrices(windows);
  if (has_codes)
    filter = materialize(filter);  // which `lower_integer_products` does to its codes instead
  else if (!is_encoded && image.is_for_tensor_cores)
    filter = transpose(materialize(transpose(filter)));
  else if (!is_encoded)
    filter = results > 1 ? packed(filter) : materialize(filter);
  return reshape(move_axis(matmul(lhs, filter, image.sums), 0, 1), shape);
}

std::vector<Taps> taps_of(const Convolution& c) {
  std::vector<Taps> axes;
  axes.reserve(c.rank());
  for (int64_t i = 0; i < c.rank(); ++i)
    axes.push_back({c.features[i + 2], c.filter[i + 2], c.strides[i], c.dilations[i], c.padding[i]});
  return axes;
}

/// [groups, results, channels, taps].
Expr by_groups(const Convolution& c, Expr filter) {
  return reshape(filter, {c.groups, c.filter[0] / c.groups, c.filter[1],
                          element_count(Extents(c.filter).drop_front(2))});
}

Expr features_from(const Convolution& c, const Image& image, Expr filter) {
  const Expr taps_first = transpose(by_groups(c, filter), {0, 3, 2, 1});
  const Extents shape = taps_first.shape();
  return correlate(image, taps_of(c), reshape(taps_first, {c.groups, shape[1] * shape[2], shape[3]}));
}

Expr filter_from(const Convolution& c, const Image& image, Expr features) {
  const int64_t results = c.filter[0] / c.groups, channels = c.filter[1];
  const bool is_depthwise = image.is_depthwise(results);
  const Expr windows = windows_of(image, taps_of(c), is_depthwise);
  const int64_t pixels = windows.shape()[0], taps = windows.shape()[1];
  if (is_depthwise) {
    const Shape all = with_extent(windows.shape(), 3, results);
    const Expr inputs = broadcast(cast(windows, image.sums), all);
    const Expr sums =
        reduce(Reduction::sum,
               inputs * broadcast(reshape(cast(features, image.sums), with_extent(all, 1, 1)), all), 0);
    return reshape(move_axis(sums, 1, 3), c.filter);
  }
  // The windows give the vectors if their channels fill them, and otherwise the scalars.
  const Expr x = as_matrices(windows), g = move_axis(reshape(features, {pixels, c.groups, results}), 1, 0);
  if (channels % channel_block == 0)
    return reshape(
        transpose(reshape(matmul(transpose(g), x, image.sums), {c.groups, results, taps, channels})),
        c.filter);
  return reshape(transpose(reshape(matmul(transpose(x), g, image.sums), {c.groups, taps, channels, results}),
                           {0, 3, 2, 1}),
                 c.filter);
}

/// Multiplies no zeros for a stride s. Position `q * s + r` of the padded image gets the sum over j of tap `j
/// * s + r` times position `q - j` of the features, so each *phase* r is a convolution of stride 1. Phases
/// with equally many taps read the same windows and share a matmul, and an axis has at most two such classes.
class TransposedConvolution {
 public:
  TransposedConvolution(Convolution convolution, const Image& features)
      : c_(std::move(convolution)), features_(features) {
    for (int64_t i = 0; i < c_.rank(); ++i)
      if (c_.dilations[i] > 1)
        features_.value = dilate(features_.value, i + 1, std::exchange(c_.strides[i], 1));
  }

  Expr image_from(Expr filter) {
    Shape shape = c_.filter;
    shape[0] /= c_.groups;
    shape.insert(shape.begin(), c_.groups);
    return interleave(reshape(by_groups(c_, filter), shape));
  }

 private:
  /// `filter` is [groups, results, channels, ...], then [taps, phases] for each axis whose class is chosen,
  /// and [taps] for the others. In the result the former are [positions, phases].
  Expr interleave(Expr filter) {
    const int64_t i = std::ssize(chosen_);
    if (i == c_.rank()) return multiply(filter);
    const int64_t stride = c_.strides[i], size = c_.filter[i + 2], extent = c_.image[i + 2],
                  padding = c_.padding[i];
    const int64_t axis = 1 + 2 * i, tap_axis = 3 + 2 * i,
                  positions = llvm::divideCeil(extent + padding, stride);

    llvm::SmallVector<Expr> classes;
    int64_t phases = 0;
    for (const int64_t end : {size % stride, stride}) {
      const int64_t taps = llvm::divideCeilSigned(size - phases, stride);
      const int64_t first = std::max<int64_t>(llvm::divideCeilSigned(padding - end + 1, stride), 0);
      const int64_t count = llvm::divideCeilSigned(extent + padding - phases, stride) - first;
      if (end == phases || taps <= 0) continue;
      const Expr part =
          window(slice(filter, tap_axis, phases, size - phases), tap_axis, taps, end - phases, stride, 1);
      chosen_.push_back(
          {std::max<int64_t>(count, 1), taps, 1, c_.dilations[i], (taps - 1) * c_.dilations[i] - first});
      classes.push_back(reframe(interleave(flip(part, tap_axis)), axis, first, positions));
      chosen_.pop_back();
      phases = end;
    }
    const Expr all = pad(concat(classes, axis + 1), axis + 1, 0, stride - phases);
    Shape merged = with_extent(all.shape(), axis, positions * stride);
    merged.erase(merged.begin() + axis + 1);
    return reframe(reshape(all, merged), axis, -padding, extent);
  }

  Expr multiply(Expr filter) const {
    const int64_t rank = c_.rank(), channels = c_.filter[1];
    Shape filter_order{0}, phases, product{c_.image[0]}, order{0}, shape{c_.image[0]};
    for (int64_t i = 0; i < rank; ++i) filter_order.push_back(3 + 2 * i);
    filter_order.push_back(1);
    for (int64_t i = 0; i < rank; ++i) {
      filter_order.push_back(4 + 2 * i);
      phases.push_back(filter.shape()[4 + 2 * i]);
      product.push_back(chosen_[i].outputs);
      order.insert(order.end(), {1 + i, 2 + rank + i});
      shape.insert(shape.end(), {product.back(), phases.back()});
    }
    filter_order.push_back(2);
    product.push_back(c_.groups);
    llvm::append_range(product, phases);
    product.push_back(channels);
    order.insert(order.end(), {1 + rank, 2 + 2 * rank});
    shape.push_back(c_.image[1]);

    const int64_t columns = element_count(phases) * channels;
    const Expr matrices = reshape(transpose(filter, filter_order),
                                  {c_.groups, size_of(filter) / (c_.groups * columns), columns});
    return reshape(transpose(reshape(correlate(features_, chosen_, matrices), product), order), shape);
  }

  Convolution c_;
  Image features_;
  std::vector<Taps> chosen_;
};

void lower(mlir::Operation* op, Layouts& layouts, const Target& target) {
  Builder b(op);
  const Convolution c = Convolution::of(op);
  const Expr first = b(op->getOperand(0)), second = b(op->getOperand(1));
  const bool has_one_order = first.shape()[1] == 1 || element_count(first.shape().drop_front(2)) == 1;
  const Image image{layouts.arranged(first, channels_last), c.groups,
                    has_one_order || layouts.has(first, channels_last),
                    target.is_gpu() && is_half(first.dtype()), dtype_of(op->getResult(0))};
  if (llvm::isa<ConvolutionOp>(op))
    return layouts.replace(op, features_from(c, image, second), channels_last);
  if (llvm::isa<TransposedConvolutionOp>(op))
    return layouts.replace(op, TransposedConvolution(c, image).image_from(second), channels_last);
  // The optimiser that follows works in the filter's own layout.
  ir::replace(op, filter_from(c, image, layouts.arranged(second, channels_last)));
}

}  // namespace

bool lower_convolutions(Module& module, const Target& target, bool carry_layouts, bool use_winograd) {
  DnnCalls calls(module, target);
  std::optional<Winograd> winograd;
  if (use_winograd) winograd.emplace(module);
  Layouts layouts;
  bool found = false;
  for (mlir::Operation* op : ops_within(module.op())) {
    // A library or a transform would need a quantised filter as floats, at four times the size.
    const bool has_codes =
        llvm::isa<ConvolutionOp, TransposedConvolutionOp>(op) && is_made_of_bytes(op->getOperand(1));
    const auto lower_copy = [&](mlir::Operation* copy, Layouts& inside) { lower(copy, inside, target); };
    if (!has_codes && (calls.take(op, layouts, lower_copy) || (winograd && winograd->lower(op, layouts)))) {
      found = true;
    } else if (has<trait::Convolves>(op)) {
      lower(op, layouts, target);
      found = true;
    } else if (carry_layouts) {
      layouts.carry_through(op);
    }
  }
  return found;
}

}  // namespace weft::passes
