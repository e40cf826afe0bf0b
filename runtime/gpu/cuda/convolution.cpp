#include <vector>

#include "gpu/cuda/libraries.h"

namespace weft::gpu::cuda {
namespace {

using artifact::Convolution;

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
    std::vector<int> strides(shape.size(), 1);
    int stride = static_cast<int>(shape[1]);
    for (size_t axis = shape.size() - 1; axis > 1; --axis) {
      strides[axis] = stride;
      stride *= static_cast<int>(shape[axis]);
    }
    strides[0] = stride;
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

}  // namespace

// The algorithms are those that multiply directly and add in a fixed order. The others use atomics, or
// transforms that round more and spread a NaN.
Work plan_convolution(Libraries& libraries, const Convolution& convolution,
                      std::span<const Address> operands) {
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

}  // namespace weft::gpu::cuda
