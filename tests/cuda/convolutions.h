#pragma once

// Calls of cuDNN, made by hand.

#include <algorithm>
#include <string>

#include "artifact/call.h"

namespace weft::testing {

struct ConvolutionCase {
  DType dtype = f32;
  /// In the order of the alphabet.
  std::vector<std::string> flags;
  std::string function = "cudnn_convolution";
  Shape image{2, 4, 5, 6}, filter{6, 2, 3, 2}, strides{2, 1}, padding{1, 0}, dilations{1, 2};
  bool has_wide_bias = false;

  bool has(std::string_view flag) const { return std::ranges::count(flags, flag) > 0; }

  Shape features() const {
    Shape shape{image[0], filter[0]};
    for (size_t i = 0; i < strides.size(); ++i)
      shape.push_back((image[i + 2] + 2 * padding[i] - (filter[i + 2] - 1) * dilations[i] - 1) / strides[i] +
                      1);
    return shape;
  }

  /// Its operands are an entry's inputs from `first_input` on, and one of its outputs.
  artifact::Call call(uint32_t first_input = 0, uint32_t output = 0) const {
    artifact::Call made{.function = function,
                        .attributes = {{"dilations", dilations},
                                       {"groups", {image[1] / filter[1]}},
                                       {"padding", padding},
                                       {"strides", strides}}};
    for (const std::string& flag : flags) made.attributes.push_back({flag});
    std::ranges::sort(made.attributes, {}, &artifact::Call::Attribute::name);
    const auto tensor = [](artifact::Space space, uint32_t index, DType type, const Shape& shape) {
      return artifact::StridedTensor{{space, index, 0, element_count(shape) * size_of(type)},
                                     type,
                                     shape,
                                     artifact::channels_last_strides(shape)};
    };
    const auto take = [&](DType type, const Shape& shape) {
      made.inputs.push_back(tensor(artifact::Space::input, first_input + made.inputs.size(), type, shape));
    };
    const bool gives_image = function == "cudnn_image_gradient",
               gives_filter = function == "cudnn_filter_gradient";
    take(dtype, gives_image ? features() : image);
    take(dtype, gives_filter ? features() : filter);
    if (has("bias")) take(has_wide_bias ? f32 : dtype, {filter[0]});
    if (has("residual")) take(dtype, features());
    made.results = {tensor(artifact::Space::output, output, dtype,
                           gives_image    ? image
                           : gives_filter ? filter
                                          : features())};
    return made;
  }
};

inline const char* const cudnn_function_names[] = {"cudnn_convolution", "cudnn_image_gradient",
                                                   "cudnn_filter_gradient"};

inline std::vector<std::vector<std::string>> all_epilogues() {
  return {{"bias"},
          {"relu"},
          {"residual"},
          {"bias", "relu"},
          {"bias", "residual"},
          {"relu", "residual"},
          {"bias", "relu", "residual"}};
}

}  // namespace weft::testing
