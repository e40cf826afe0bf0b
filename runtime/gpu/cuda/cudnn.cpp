// The functions of cuDNN. Each computes one tensor of a convolution from the other two:
//
//   cudnn_convolution      the features, from the image and the filter
//   cudnn_image_gradient   the image, from the features and the filter
//   cudnn_filter_gradient  the filter, from the image and the features
//
// Shapes are [batch or feature channels, channels, 2 or 3 spatial axes], and in memory the channels come
// last. The attributes are `strides`, `padding` at both ends, `dilations` and `groups`. `tf32` allows
// rounding f32 factors.

#include <algorithm>
#include <vector>

#include "artifact/call.h"
#include "gpu/cuda/libraries.h"

namespace weft::gpu::cuda {
namespace {

using artifact::Call;
using artifact::StridedTensor;

/// A call's arguments by their roles.
struct Convolution {
  enum class Result : uint8_t { features, image, filter };

  explicit Convolution(const Call& call)
      : computes(call.function == "cudnn_convolution"      ? Result::features
                 : call.function == "cudnn_image_gradient" ? Result::image
                                                           : Result::filter),
        dtype(call.results[0].dtype),
        image((computes == Result::image ? call.results : call.inputs)[0].shape),
        filter((computes == Result::filter ? call.results[0] : call.inputs[1]).shape),
        features(
            (computes == Result::features ? call.results[0] : call.inputs[computes == Result::image ? 0 : 1])
                .shape),
        strides(call.numbers("strides")),
        padding(call.numbers("padding")),
        dilations(call.numbers("dilations")),
        groups(call.numbers("groups")[0]),
        allows_tf32(call.has("tf32")) {}

  Result computes;
  DType dtype;
  Shape image, filter, features, strides, padding, dilations;
  int64_t groups;
  bool allows_tf32;
};

void verify_convolution(const Call& call) {
  expect(call, call.inputs.size() == 2 && call.results.size() == 1, "two inputs and one result");
  const size_t axes = call.numbers("strides").size();
  const auto are_sizes = [](const Shape& numbers, size_t count, int64_t least) {
    return numbers.size() == count && std::ranges::min(numbers) >= least &&
           std::ranges::max(numbers) <= INT32_MAX;
  };
  expect(call,
         (axes == 2 || axes == 3) && are_sizes(call.numbers("strides"), axes, 1) &&
             are_sizes(call.numbers("dilations"), axes, 1) && are_sizes(call.numbers("padding"), axes, 0) &&
             are_sizes(call.numbers("groups"), 1, 1),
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
  const Convolution c(call);
  bool fits = c.image[0] == c.features[0] && c.filter[0] == c.features[1] &&
              c.filter[1] * c.groups == c.image[1] && c.filter[0] % c.groups == 0;
  for (size_t i = 0; i < axes; ++i) {
    const int64_t room = c.image[i + 2] + 2 * c.padding[i] - (c.filter[i + 2] - 1) * c.dilations[i] - 1;
    fits &= room >= 0 && c.features[i + 2] == room / c.strides[i] + 1;
  }
  expect(call, fits, "shapes that fit together");
}

/// Beyond this the generated kernel runs, which needs none.
constexpr size_t most_workspace = size_t{1} << 30;

int type_of(DType dtype) {
  switch (dtype) {
    case f16: return dnn_f16;
    case bf16: return dnn_bf16;
    case f64: return dnn_f64;
    default: return dnn_f32;
  }
}

// cuDNN's default rounds f32 to TF32.
int math_of(const Convolution& c) {
  if (c.dtype == f64) return dnn_default_math;
  return c.dtype == f32 && !c.allows_tf32 ? dnn_plain_math : dnn_tensor_cores;
}

std::vector<int> ints(const Shape& numbers) { return {numbers.begin(), numbers.end()}; }

/// The descriptors of a convolution.
struct Description {
  Description(const Libraries& libraries, const Convolution& c)
      : libraries(libraries),
        image(tensor(c.dtype, c.image)),
        features(tensor(c.dtype, c.features)),
        filter(libraries.make(api, api.create_filter, api.destroy_filter)),
        convolution(libraries.make(api, api.create_convolution, api.destroy_convolution)) {
    set(api.set_filter, filter, type_of(c.dtype), dnn_channels_last, c.filter.size(), ints(c.filter).data());
    set(api.set_convolution, convolution, c.strides.size(), ints(c.padding).data(), ints(c.strides).data(),
        ints(c.dilations).data(), dnn_correlation, c.dtype == f64 ? dnn_f64 : dnn_f32);
    set(api.set_groups, convolution, c.groups);
    set(api.set_math, convolution, math_of(c));
  }

  void set(auto function, const auto& object, auto... arguments) const {
    libraries.require(api, "describe a convolution", function, object.get(), arguments...);
  }

  Handle<DnnTensor> tensor(DType dtype, const Shape& shape) const {
    const std::vector<int> strides = ints(artifact::channels_last_strides(shape));
    Handle<DnnTensor> made = libraries.make(api, api.create_tensor, api.destroy_tensor);
    set(api.set_tensor, made, type_of(dtype), shape.size(), ints(shape).data(), strides.data());
    return made;
  }

  const CudnnApi& api = cudnn();
  const Libraries& libraries;
  Handle<DnnTensor> image, features;
  Handle<DnnFilter> filter;
  Handle<DnnConvolution> convolution;
};

// The algorithms are those that multiply directly and add in a fixed order. The others use atomics, or
// transforms that round more and spread a NaN.
Work plan_convolution(Libraries& libraries, const Call& call, std::span<const Address> operands) {
  const Convolution convolution(call);
  const CudnnApi& api = cudnn();
  if (!libraries.dnn) {
    load_dependencies(api);
    Handle<Dnn> dnn = libraries.make(api, api.create, api.destroy);
    [[maybe_unused]] static const bool is_watched = (watch_for_exit(), true);
    libraries.require(api, "start", api.set_stream, dnn.get(), libraries.stream);
    libraries.dnn = std::move(dnn);
  }
  const auto d = std::make_shared<Description>(libraries, convolution);

  // The three routines differ only in the types of their descriptors.
  struct Pointers {
    void *first, *second, *result;
  };
  const Pointers at{device_pointer(operands[0]), device_pointer(operands[1]), device_pointer(operands[2])};
  const auto plan = [&](auto measure, auto routine, auto* first, auto* second, auto* result, Pointers data,
                        std::initializer_list<int> algorithms) -> Work {
    std::string reason;
    for (const int algorithm : algorithms) {
      size_t bytes = 0;
      const Status status = libraries.primary.call(measure, libraries.dnn.get(), first, second,
                                                   d->convolution.get(), result, algorithm, &bytes);
      if (status != 0 || bytes > most_workspace) {
        reason = status != 0 ? api.error_text(status) : "it needs more than 1 GiB of workspace";
        continue;
      }
      libraries.reserve(bytes);
      return [=, &libraries, dtype = convolution.dtype] {
        libraries.require(d->api, "convolve", routine, libraries.dnn.get(), scale_factor(dtype, 1), first,
                          data.first, second, data.second, d->convolution.get(), algorithm,
                          libraries.workspace(), bytes, scale_factor(dtype, 0), result, data.result);
      };
    }
    libraries.refuse(api.library, "do a convolution", reason);
  };
  if (convolution.computes == Convolution::Result::features)
    return plan(api.features_workspace, api.features, d->image.get(), d->filter.get(), d->features.get(), at,
                {dnn_indexed_gemm, dnn_implicit_gemm});
  if (convolution.computes == Convolution::Result::image)
    return plan(api.image_workspace, api.image, d->filter.get(), d->features.get(), d->image.get(),
                {at.second, at.first, at.result}, {dnn_ordered_image});
  return plan(api.filter_workspace, api.filter, d->image.get(), d->features.get(), d->filter.get(), at,
              {dnn_ordered_filter});
}

}  // namespace

std::span<const LibraryFunction> cudnn_functions() {
  static const std::vector<std::string_view> attributes{"dilations", "groups", "padding", "strides", "tf32"};
  static const LibraryFunction table[] = {
      {"cudnn_convolution", attributes, verify_convolution, plan_convolution},
      {"cudnn_image_gradient", attributes, verify_convolution, plan_convolution},
      {"cudnn_filter_gradient", attributes, verify_convolution, plan_convolution},
  };
  return table;
}

}  // namespace weft::gpu::cuda
