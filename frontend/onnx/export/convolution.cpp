// weft gives a convolution its padding in front and the size of its result; ONNX, the padding at both ends.

#include "weft/ir/convolution.h"

#include "translator.h"

namespace weft::onnx::exporter {
namespace {

using namespace ir;

/// How far the taps reach along a spatial axis of the padded image.
int64_t reach(const Convolution& c, int64_t i, int64_t outputs) {
  return (outputs - 1) * c.strides[i] + (c.filter[i + 2] - 1) * c.dilations[i] + 1;
}

Attributes attributes_of(const Convolution& c, const Shape& pads) {
  return {{"kernel_shape", Extents(c.filter).drop_front(2).vec()},
          {"strides", c.strides},
          {"pads", pads},
          {"dilations", c.dilations},
          {"group", c.groups}};
}

Wire convolution(const Convolution& c, const Wires& inputs) {
  Shape pads = c.padding, shape = c.features;
  for (int64_t i = 0; i < c.rank(); ++i) {
    const int64_t front = c.padding[i] + c.image[i + 2], needed = reach(c, i, c.features[i + 2]) - front;
    const bool can_be_even = c.padding[i] >= needed && c.padding[i] < needed + c.strides[i];
    pads.push_back(can_be_even ? c.padding[i] : std::max<int64_t>(needed, 0));
    shape[i + 2] = (front + pads.back() - reach(c, i, 1)) / c.strides[i] + 1;
  }
  Wire result = node("Conv", inputs, shape, attributes_of(c, pads));
  for (int64_t axis = 2; axis < result.rank(); ++axis) result = slice(result, axis, 0, c.features[axis]);
  return result;
}

/// By how much the image goes on past the last tap.
int64_t overhang(const Convolution& c, int64_t i) {
  return c.padding[i] + c.image[i + 2] - reach(c, i, c.features[i + 2]);
}

/// Whether ONNX's `output_padding`, which is less than a stride, covers the overhang.
bool is_expressible(const Convolution& c, int64_t i) {
  return overhang(c, i) < c.strides[i] && overhang(c, i) < c.image[i + 2];
}

Wire transposed_convolution(const Convolution& c, const Wires& inputs) {
  Shape pads(2 * c.rank()), extra(c.rank()), shape = c.image;
  for (int64_t i = 0; i < c.rank(); ++i) {
    if (is_expressible(c, i)) {
      pads[i] = c.padding[i];
      pads[c.rank() + i] = std::max<int64_t>(-overhang(c, i), 0);
      extra[i] = std::max<int64_t>(overhang(c, i), 0);
    } else {
      shape[i + 2] = reach(c, i, c.features[i + 2]);
    }
  }
  Attributes attributes = attributes_of(c, pads);
  attributes.push_back({"output_padding", extra});
  Wire result = node("ConvTranspose", inputs, shape, attributes);
  for (int64_t i = 0; i < c.rank(); ++i) {
    if (is_expressible(c, i)) continue;
    const Wire zeros = expand(result.like(0), with_extent(result.shape, i + 2, overhang(c, i)));
    result = slice(concat({result, zeros}, i + 2), i + 2, c.padding[i], c.image[i + 2]);
  }
  return result;
}

Wire convolve(Translator& t, mlir::Operation* op, const Wires& bias) {
  Wires inputs{t.full(op->getOperand(0)), t.full(op->getOperand(1))};
  llvm::append_range(inputs, bias);
  return (llvm::isa<ConvolutionOp>(op) ? convolution : transposed_convolution)(Convolution::of(op), inputs);
}

}  // namespace

Wire translate_convolution(Translator& t, mlir::Operation* op) { return convolve(t, op, {}); }

std::optional<Wire> as_biased_convolution(Translator& t, AddOp op) {
  mlir::Operation* source = op.getLhs().getDefiningOp();
  if (!has<trait::Convolves>(source) || !source->hasOneUse()) return std::nullopt;
  const Convolution c = Convolution::of(source);
  if (llvm::isa<TransposedConvolutionOp>(source) &&
      !llvm::all_of(llvm::seq(c.rank()), [&](int64_t i) { return is_expressible(c, i); }))
    return std::nullopt;
  const int64_t channels = shape_of(op)[1];
  const Wire bias = t.along(op.getRhs(), 1);
  if (bias.size() != channels) return std::nullopt;
  return convolve(t, source, {reshape(bias, channels)});
}

}  // namespace weft::onnx::exporter
