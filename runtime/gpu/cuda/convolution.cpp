#include "gpu/cuda/convolution.h"

#include <algorithm>
#include <array>
#include <utility>

#include "artifact/call.h"
#include "gpu/cuda/libraries.h"

namespace weft::gpu::cuda {
namespace {

using artifact::Call;
using artifact::StridedTensor;

void verify_epilogue(const Call& call, const ConvolutionRoles& roles) {
  const StridedTensor& features = tensor_of(call, roles.features);
  if (roles.bias) {
    const StridedTensor& bias = call.inputs[*roles.bias];
    expect(call,
           bias.shape == Shape{features.shape[1]} && artifact::is_dense(bias) &&
               (bias.dtype == f32 || bias.dtype == features.dtype),
           "a dense bias with an element for each channel of the features, of their type or of f32");
  }
  if (roles.residual) {
    const StridedTensor& residual = call.inputs[*roles.residual];
    expect(call,
           residual.shape == features.shape && residual.strides == features.strides && residual.first == 0 &&
               residual.dtype == features.dtype,
           "a residual with the shape, the strides and the type of the features");
  }
}

}  // namespace

ConvolutionRoles::ConvolutionRoles(const Call& call) : features(call.inputs.size()), result(features) {
  if (call.function.ends_with("_image_gradient")) features = std::exchange(image, result);
  if (call.function.ends_with("_filter_gradient")) features = std::exchange(filter, result);
  if (call.has("bias")) bias = 2;
  if (call.has("residual")) residual = bias ? 3 : 2;
}

const artifact::StridedTensor& tensor_of(const Call& call, size_t operand) {
  return operand < call.inputs.size() ? call.inputs[operand] : call.results[0];
}

void verify_convolution(const Call& call) {
  expect(
      call,
      call.inputs.size() == size_t{2} + call.has("bias") + call.has("residual") && call.results.size() == 1,
      "two inputs, one more for each of 'bias' and 'residual', and one result");
  const Shape &strides = call.numbers("strides"), &dilations = call.numbers("dilations"),
              &padding = call.numbers("padding");
  const size_t axes = strides.size();
  const auto are_sizes = [](const Shape& numbers, size_t count, int64_t least) {
    return numbers.size() == count && std::ranges::min(numbers) >= least &&
           std::ranges::max(numbers) <= INT32_MAX;
  };
  expect(call,
         (axes == 2 || axes == 3) && are_sizes(strides, axes, 1) && are_sizes(dilations, axes, 1) &&
             are_sizes(padding, axes, 0) && are_sizes(call.numbers("groups"), 1, 1),
         "strides, dilations and padding for 2 or 3 axes, and at least one group");
  for (const StridedTensor& tensor : {call.inputs[0], call.inputs[1], call.results[0]}) {
    expect(call,
           tensor.shape.size() == axes + 2 && element_count(tensor.shape) <= INT32_MAX && tensor.first == 0 &&
               tensor.strides == artifact::channels_last_strides(tensor.shape),
           "dense tensors of fewer than 2^31 elements, with the channels last");
    expect(call,
           std::ranges::count(std::array{f16, bf16, f32, f64}, tensor.dtype) > 0 &&
               tensor.dtype == call.results[0].dtype,
           "tensors that are all f16, bf16, f32 or f64");
  }
  const ConvolutionRoles roles(call);
  const Shape &image = tensor_of(call, roles.image).shape, &filter = tensor_of(call, roles.filter).shape,
              &features = tensor_of(call, roles.features).shape;
  const int64_t groups = call.numbers("groups")[0];
  bool fits = image[0] == features[0] && filter[0] == features[1] && filter[1] * groups == image[1] &&
              filter[0] % groups == 0;
  for (size_t i = 0; i < axes; ++i) {
    const int64_t room = image[i + 2] + 2 * padding[i] - (filter[i + 2] - 1) * dilations[i] - 1;
    fits &= room >= 0 && features[i + 2] == room / strides[i] + 1;
  }
  expect(call, fits, "shapes that fit together");
  verify_epilogue(call, roles);
}

}  // namespace weft::gpu::cuda
