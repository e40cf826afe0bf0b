// All three convolutions visit the same triples of elements, and add the product of two to the third.

#include "weft/ir/convolution.h"

#include "interpreter/reference.h"

namespace weft::ir {
namespace {

/// Positions within one channel of each tensor.
struct Link {
  int64_t image, filter, features;
  bool is_padding = false;  ///< then there is no element of the image, and its factor is 0
};

std::vector<Link> links_of(const Convolution& c) {
  std::vector<Link> links{{0, 0, 0}};
  for (int64_t axis = 0; axis < c.rank(); ++axis) {
    const int64_t inputs = c.image[axis + 2], taps = c.filter[axis + 2], outputs = c.features[axis + 2];
    for (const Link& link : std::exchange(links, {})) {
      for (int64_t o = 0; o < outputs; ++o) {
        for (int64_t k = 0; k < taps; ++k) {
          const int64_t i = o * c.strides[axis] + k * c.dilations[axis] - c.padding[axis];
          links.push_back({link.image * inputs + i, link.filter * taps + k, link.features * outputs + o,
                           link.is_padding || i < 0 || i >= inputs});
        }
      }
    }
  }
  return links;
}

}  // namespace

Tensor reference::convolution(mlir::Operation* op, const Tensors& operands) {
  const Convolution c = Convolution::of(op);
  const std::vector<double> lhs = operands[0].to_vector<double>(), rhs = operands[1].to_vector<double>();
  const Tensor result(f64, shape_of(op->getResult(0)).vec());
  double* sums = result.data<double>();
  const bool makes_features = llvm::isa<ConvolutionOp>(op), makes_filter = llvm::isa<FilterGradientOp>(op);
  const auto plane = [](Extents shape) { return element_count(shape.drop_front(2)); };
  const std::vector<Link> links = links_of(c);

  for (int64_t n = 0; n < c.image[0]; ++n) {
    for (int64_t m = 0; m < c.features[1]; ++m) {
      const int64_t group = m / (c.features[1] / c.groups);
      for (int64_t channel = 0; channel < c.filter[1]; ++channel) {
        const Link start{(n * c.image[1] + group * c.filter[1] + channel) * plane(c.image),
                         (m * c.filter[1] + channel) * plane(c.filter),
                         (n * c.features[1] + m) * plane(c.features)};
        for (const Link& link : links) {
          const int64_t x = start.image + link.image, w = start.filter + link.filter,
                        y = start.features + link.features;
          if (makes_features)
            sums[y] += (link.is_padding ? 0 : lhs[x]) * rhs[w];
          else if (makes_filter)
            sums[w] += (link.is_padding ? 0 : lhs[x]) * rhs[y];
          else if (!link.is_padding)
            sums[x] += lhs[y] * rhs[w];
        }
      }
    }
  }
  return result.to(dtype_of(op->getResult(0)));
}

}  // namespace weft::ir
