#include "weft/ir/convolution.h"

namespace weft::ir {
namespace {

template <class Op>
Expr make(const Convolution& c, Extents shape, Expr lhs, Expr rhs) {
  Builder& b = lhs.builder();
  return b.value<Op>(lhs.dtype(), shape, {lhs, rhs},
                     {b.integers("strides", c.strides), b.integers("padding", c.padding),
                      b.integers("dilations", c.dilations), b.integer("groups", c.groups)});
}

}  // namespace

Convolution Convolution::of(mlir::Operation* op) {
  Convolution c;
  visit(op, [&]<class Op>(Op typed) {
    if constexpr (Has<Op, trait::Convolves>)
      c = {shape_of(typed.getImage()).vec(),
           shape_of(typed.getFilter()).vec(),
           shape_of(typed.getFeatures()).vec(),
           typed.getStrides().vec(),
           typed.getPadding().vec(),
           typed.getDilations().vec(),
           typed.getGroups()};
  });
  return c;
}

const char* Convolution::fault() const {
  const size_t axes = strides.size();
  if (axes < 1 || axes > 3 || padding.size() != axes || dilations.size() != axes)
    return "expected a stride, a padding and a dilation for each of 1 to 3 axes";
  if (image.size() != axes + 2 || filter.size() != axes + 2 || features.size() != axes + 2)
    return "each tensor needs two axes before the spatial ones";
  if (image[0] != features[0]) return "the batches differ";
  if (groups < 1 || image[1] % groups != 0 || features[1] % groups != 0)
    return "the groups do not divide the channels";
  if (filter[0] != features[1] || filter[1] != image[1] / groups)
    return "the filter does not have their channels";

  // A bound on every tensor that is formed on the way, stored or not.
  const auto at_least_one = [](int64_t extent) { return std::max<double>(extent, 1); };
  double size = at_least_one(image[0]) * at_least_one(std::max(image[1], features[1]));
  for (size_t i = 0; i < axes; ++i) {
    if (strides[i] < 1 || dilations[i] < 1 || padding[i] < 0)
      return "strides and dilations must be positive, and padding not negative";
    const double taps = at_least_one(filter[i + 2]), outputs = at_least_one(features[i + 2]);
    size *= 2 * taps *
            std::max({at_least_one(image[i + 2]), at_least_one(padding[i]), outputs * strides[i],
                      taps * dilations[i]});
  }
  return size > max_elements ? "it is too large" : nullptr;
}

Expr Convolution::features_from(Expr image_value, Expr filter_value) const {
  return make<ConvolutionOp>(*this, features, image_value, filter_value);
}

Expr Convolution::image_from(Expr features_value, Expr filter_value) const {
  return make<TransposedConvolutionOp>(*this, image, features_value, filter_value);
}

Expr Convolution::filter_from(Expr image_value, Expr features_value) const {
  return make<FilterGradientOp>(*this, filter, image_value, features_value);
}

}  // namespace weft::ir
