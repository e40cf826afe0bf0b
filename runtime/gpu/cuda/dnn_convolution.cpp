#include "gpu/cuda/dnn_convolution.h"

#include <utility>

#include "artifact/call.h"

namespace weft::gpu::cuda {
namespace {

using artifact::Call;

/// A kind of descriptor, and its names for the attributes that all three kinds have.
struct Direction {
  int kind, alpha, beta, convolution, image, filter, features;
};

constexpr Direction forward{
    dnn_forward,       dnn_forward_alpha,  dnn_forward_beta,    dnn_forward_convolution,
    dnn_forward_image, dnn_forward_filter, dnn_forward_features};
constexpr Direction backward_data{dnn_backward_data,         dnn_backward_data_alpha,
                                  dnn_backward_data_beta,    dnn_backward_data_convolution,
                                  dnn_backward_data_image,   dnn_backward_data_filter,
                                  dnn_backward_data_features};
constexpr Direction backward_filter{dnn_backward_filter,         dnn_backward_filter_alpha,
                                    dnn_backward_filter_beta,    dnn_backward_filter_convolution,
                                    dnn_backward_filter_image,   dnn_backward_filter_filter,
                                    dnn_backward_filter_features};

int type_of(DType dtype) {
  switch (dtype) {
    case f16: return dnn_f16;
    case bf16: return dnn_bf16;
    case f64: return dnn_f64;
    default: return dnn_f32;
  }
}

class GraphBuilder {
 public:
  GraphBuilder(DnnDescriptors& descriptors, const Call& call) : descriptors_(descriptors), call_(call) {}

  DnnDescriptor build() {
    const bool has_relu = call_.has("relu");
    const auto next = [&](bool is_last) {
      return is_last ? operand(roles_.features) : intermediate(sums_type_);
    };
    DnnDescriptor sums = convolve(next(!roles_.residual && !roles_.bias && !has_relu));
    // The precompiled engines know only this order.
    if (roles_.residual)
      sums = map(dnn_add, {sums, operand(*roles_.residual)}, next(!roles_.bias && !has_relu));
    if (roles_.bias) sums = map(dnn_add, {sums, bias(*roles_.bias)}, next(!has_relu));
    if (has_relu) relu(sums, next(true));
    return descriptors_.make(dnn_graph, {{dnn_graph_operations, dnn_type_descriptor, operations_}});
  }

 private:
  DnnDescriptor tensor(int64_t uid, int type, const Shape& shape, bool is_virtual) {
    return descriptors_.make(dnn_tensor,
                             {{dnn_tensor_uid, dnn_type_int64, uid},
                              {dnn_tensor_type, dnn_type_data_type, type},
                              {dnn_tensor_shape, dnn_type_int64, shape},
                              {dnn_tensor_strides, dnn_type_int64, artifact::channels_last_strides(shape)},
                              {dnn_tensor_alignment, dnn_type_int64, int64_t{artifact::gpu_alignment}},
                              {dnn_tensor_is_virtual, dnn_type_bool, is_virtual}});
  }

  DnnDescriptor operand(size_t number) {
    const artifact::StridedTensor& found = tensor_of(call_, number);
    return tensor(uid_of(number), type_of(found.dtype), found.shape, false);
  }

  /// With the features' number of axes, which cuDNN needs to broadcast it.
  DnnDescriptor bias(size_t number) {
    Shape shape(features_shape().size(), 1);
    shape[1] = features_shape()[1];
    return tensor(uid_of(number), type_of(tensor_of(call_, number).dtype), shape, false);
  }

  /// Like the features, but never stored.
  DnnDescriptor intermediate(int type) { return tensor(++last_uid_, type, features_shape(), true); }

  const Shape& features_shape() const { return tensor_of(call_, roles_.features).shape; }

  // cuDNN tells the number of groups from the channels of the image and of the filter.
  DnnDescriptor convolve(DnnDescriptor features) {
    const Shape& padding = call_.numbers("padding");
    DnnDescriptor convolution = descriptors_.make(
        dnn_convolution, {{dnn_convolution_type, dnn_type_data_type, sums_type_},
                          {dnn_convolution_mode, dnn_type_convolution_mode, dnn_correlation},
                          {dnn_convolution_axes, dnn_type_int64, int64_t{std::ssize(padding)}},
                          {dnn_convolution_padding_before, dnn_type_int64, padding},
                          {dnn_convolution_padding_after, dnn_type_int64, padding},
                          {dnn_convolution_dilations, dnn_type_int64, call_.numbers("dilations")},
                          {dnn_convolution_strides, dnn_type_int64, call_.numbers("strides")}});
    const Direction& names = roles_.result == roles_.features ? forward
                             : roles_.result == roles_.image  ? backward_data
                                                              : backward_filter;
    const auto scale = [&](int name, int value) {
      static constexpr float narrow[] = {0, 1};
      static constexpr double wide[] = {0, 1};
      return sums_type_ == dnn_f64 ? DnnAttribute(name, dnn_type_double, wide[value])
                                   : DnnAttribute(name, dnn_type_float, narrow[value]);
    };
    operations_.push_back(
        descriptors_.make(names.kind, {{names.image, dnn_type_descriptor, operand(roles_.image)},
                                       {names.filter, dnn_type_descriptor, operand(roles_.filter)},
                                       {names.features, dnn_type_descriptor, features},
                                       {names.convolution, dnn_type_descriptor, convolution},
                                       scale(names.alpha, 1),
                                       scale(names.beta, 0)}));
    return features;
  }

  DnnDescriptor map(int mode, const std::vector<DnnDescriptor>& inputs, DnnDescriptor result) {
    DnnDescriptor pointwise =
        descriptors_.make(dnn_pointwise, {{dnn_pointwise_mode, dnn_type_pointwise_mode, mode},
                                          {dnn_pointwise_type, dnn_type_data_type, sums_type_}});
    std::vector<DnnAttribute> attributes{{dnn_map_pointwise, dnn_type_descriptor, pointwise},
                                         {dnn_map_result, dnn_type_descriptor, result}};
    constexpr int names[] = {dnn_map_first, dnn_map_second, dnn_map_condition};
    for (size_t i = 0; i < inputs.size(); ++i)
      attributes.emplace_back(names[i], dnn_type_descriptor, inputs[i]);
    operations_.push_back(descriptors_.make(dnn_map, attributes));
    return result;
  }

  // cuDNN's ReLU may turn a NaN into 0. The attribute that forbids this is deprecated, and the engines for
  // tensor cores lack the note that promises it. So this is `x <= relu(x) ? relu(x) : x`, whose comparison
  // fails for a NaN.
  void relu(DnnDescriptor x, DnnDescriptor result) {
    DnnDescriptor clipped = map(dnn_relu, {x}, intermediate(sums_type_));
    DnnDescriptor is_number = map(dnn_less_equal, {x, clipped}, intermediate(dnn_boolean));
    map(dnn_select, {clipped, x, is_number}, result);
  }

  DnnDescriptors& descriptors_;
  const Call& call_;
  ConvolutionRoles roles_{call_};
  int sums_type_ = call_.results[0].dtype == f64 ? dnn_f64 : dnn_f32;
  int64_t last_uid_ = uid_of(roles_.result);
  std::vector<DnnDescriptor> operations_;
};

}  // namespace

// Tensor cores round f32 to TF32, and multiply the other types as they are.
DnnGraph describe_convolution(DnnDescriptors& descriptors, const Call& call) {
  return {GraphBuilder(descriptors, call).build(), call.results[0].dtype != f32 || call.has("tf32")};
}

}  // namespace weft::gpu::cuda
