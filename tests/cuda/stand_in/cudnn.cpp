// libcudnn_cnn.so.9, for tensors and filters with the channels last. Like the real one, it rounds f32 to TF32
// unless it is told not to.

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "cuda/stand_in/elements.h"
#include "cuda/stand_in/memory.h"
#include "gpu/cuda/dnn_api.h"
#include "weft/shape.h"

using namespace stand_in;

namespace {

/// [batch or feature channels, channels, spatial axes...]
struct Described : Counted {
  DType dtype = weft::f32;
  std::vector<int64_t> shape;
};

}  // namespace

struct weft::gpu::cuda::Dnn : Counted {
  const Context* context = &current_context();
  CuStream* stream = nullptr;
};

struct weft::gpu::cuda::DnnTensor : Described {};
struct weft::gpu::cuda::DnnFilter : Described {};

struct weft::gpu::cuda::DnnConvolution : Counted {
  std::vector<int64_t> padding, strides, dilations;
  DType sums = weft::f32;
  int groups = 1, math = dnn_default_math;
};

WEFT_CUDNN_FUNCTIONS(STAND_IN_DECLARE)

namespace {

enum Role : uint8_t { image, filter, features };
constexpr size_t alignment = 16, most_axes = 8;

DType dtype_of(int type) {
  switch (type) {
    case dnn_f16: return weft::f16;
    case dnn_bf16: return weft::bf16;
    case dnn_f32: return weft::f32;
    case dnn_f64: return weft::f64;
    default: throw Failure(dnn_bad_parameter, "the element type is not supported");
  }
}

void describe(Described& described, int type, int axes, const int* extents) {
  require(axes >= 3 && std::cmp_less_equal(axes, most_axes), dnn_not_supported,
          "the number of axes is not supported");
  described.dtype = dtype_of(type);
  described.shape.assign(extents, extents + axes);
  require(std::ranges::min(described.shape) > 0, dnn_bad_parameter, "an extent is not positive");
  require(weft::element_count(described.shape) <= INT32_MAX, dnn_not_supported, "a tensor is too large");
}

/// A checked convolution, which no longer needs its descriptors.
class Problem {
 public:
  Problem(const Dnn* dnn, const Described& x, const Described& w, const Described& y, const DnnConvolution& c)
      : dtype_(x.dtype), shapes_{x.shape, w.shape, y.shape}, groups_(c.groups) {
    require(dnn != nullptr && dnn->context == &current_context(), dnn_bad_parameter,
            "the handle is null, or of another context");
    const size_t axes = c.strides.size() + 2;
    require(x.shape.size() == axes && w.shape.size() == axes && y.shape.size() == axes, dnn_bad_parameter,
            "the numbers of axes differ");
    require(axes == 4 || axes == 5, dnn_not_supported, "a convolution has 4 or 5 axes");
    require(w.dtype == dtype_ && y.dtype == dtype_, dnn_bad_parameter, "the element types differ");
    require(c.sums == (dtype_ == weft::f64 ? weft::f64 : weft::f32), dnn_not_supported,
            "that compute type is not supported");
    require(x.shape[0] == y.shape[0] && x.shape[1] == w.shape[1] * groups_ && y.shape[1] == w.shape[0] &&
                y.shape[1] % groups_ == 0,
            dnn_bad_parameter, "the batches or the channels do not match");
    const bool has_tensor_cores = current_context().architecture >= 80;
    require(dtype_ != weft::bf16 || has_tensor_cores, dnn_not_supported, "bf16 needs sm_80");
    require(!is_refused("algorithms"), dnn_not_supported, "the algorithm does not support the parameters");
    is_tf32_ = dtype_ == weft::f32 && c.math != dnn_plain_math && has_tensor_cores;

    for (size_t i = 2; i < axes; ++i) {
      const int64_t room = x.shape[i] + 2 * c.padding[i - 2] - (w.shape[i] - 1) * c.dilations[i - 2] - 1;
      require(room >= 0, dnn_bad_parameter, "the filter is larger than the padded image");
      require(y.shape[i] == room / c.strides[i - 2] + 1, dnn_bad_parameter, "the result has another size");
      axes_.push_back(
          {x.shape[i], w.shape[i], y.shape[i], c.strides[i - 2], c.dilations[i - 2], c.padding[i - 2]});
    }
  }

  /// Enough to show a caller that forgets it, and different from one problem to the next.
  size_t workspace_bytes(Role result, int algorithm) const {
    const bool is_known = result == features ? algorithm == dnn_implicit_gemm || algorithm == dnn_indexed_gemm
                          : result == image  ? algorithm == dnn_ordered_image
                                             : algorithm == dnn_ordered_filter;
    require(is_known, dnn_not_supported, "the stand-in has only the deterministic direct algorithms");
    return result == features && algorithm == dnn_implicit_gemm ? 0 : 4 * count(filter);
  }

  void enqueue(CuStream* stream, Role result, int algorithm, const std::array<const void*, 3>& pointers,
               void* workspace, size_t bytes, const void* alpha, const void* beta) const {
    require(alpha != nullptr && beta != nullptr, dnn_bad_parameter, "a scale factor is null");
    require(scale_at(beta, dtype_) == 0, dnn_not_supported, "the stand-in adds to no earlier result");
    require(bytes >= workspace_bytes(result, algorithm), dnn_bad_parameter, "the workspace is too small");
    const auto place = [](const void* pointer, size_t size) {
      require(pointer != nullptr, dnn_bad_parameter, "a pointer is null");
      require(std::bit_cast<Pointer>(pointer) % alignment == 0, dnn_bad_parameter, "a pointer is misaligned");
      return resolve(std::bit_cast<Pointer>(pointer), size);
    };
    std::array<std::byte*, 3> data{};
    for (const Role role : {image, filter, features})
      data[role] = place(pointers[role], count(role) * size_of(dtype_));
    std::byte* scratch = bytes == 0 ? nullptr : place(workspace, bytes);
    stream_of(stream).enqueue([*this, result, data, scratch, bytes, scale = scale_at(alpha, dtype_)] {
      std::fill_n(scratch, bytes, std::byte{poison});
      compute(result, data, scale);
    });
    ++counters().convolutions;
  }

 private:
  struct Axis {
    int64_t image, taps, features, stride, dilation, padding;
  };
  using Places = std::array<int64_t, 3>;  // by role

  size_t count(Role role) const { return weft::element_count(shapes_[role]); }

  /// Calls `visit` with each pixel of the image, tap of the filter and pixel of the features that meet, and
  /// whether that pixel is padding.
  void for_each_meeting(size_t axis, Places at, bool is_padding, const auto& visit) const {
    if (axis == axes_.size()) return visit(at, is_padding);
    const Axis& a = axes_[axis];
    for (int64_t position = 0; position < a.features; ++position)
      for (int64_t tap = 0; tap < a.taps; ++tap) {
        const int64_t pixel = position * a.stride + tap * a.dilation - a.padding;
        for_each_meeting(
            axis + 1,
            {at[image] * a.image + pixel, at[filter] * a.taps + tap, at[features] * a.features + position},
            is_padding || pixel < 0 || pixel >= a.image, visit);
      }
  }

  void compute(Role result, const std::array<std::byte*, 3>& data, double scale) const {
    const size_t width = size_of(dtype_);
    std::array<std::vector<double>, 3> values;
    for (const Role role : {image, filter, features}) {
      values[role].resize(count(role));
      for (size_t i = 0; role != result && i < values[role].size(); ++i) {
        const double value = load(dtype_, data[role] + i * width);
        values[role][i] = is_tf32_ ? to_tf32(value) : value;
      }
    }
    const int64_t outputs = shapes_[filter][0], channels = shapes_[filter][1];
    const int64_t per_output = std::ssize(values[filter]) / outputs;
    std::vector<double> zeros(channels);  // an implicit matmul multiplies them
    const auto accumulate = [&](const Places& at, bool is_padding) {
      if (is_padding && result == image) return;
      for (int64_t k = 0; k < outputs; ++k) {
        double* x = is_padding ? zeros.data()
                               : &values[image][(at[image] * groups_ + k / (outputs / groups_)) * channels];
        double* w = &values[filter][k * per_output + at[filter] * channels];
        double& y = values[features][at[features] * outputs + k];
        for (int64_t c = 0; c < channels; ++c) {
          if (result == features) y += x[c] * w[c];
          if (result == image) x[c] += y * w[c];
          if (result == filter) w[c] += y * x[c];
        }
      }
    };
    for (int64_t example = 0; example < shapes_[image][0]; ++example)
      for_each_meeting(0, {example, 0, example}, false, accumulate);
    for (size_t i = 0; i < values[result].size(); ++i)
      store(dtype_, data[result] + i * width, scale * values[result][i]);
  }

  DType dtype_;
  std::array<std::vector<int64_t>, 3> shapes_;
  int64_t groups_;
  std::vector<Axis> axes_;
  bool is_tf32_ = false;
};

template <class Object>
Status create(Object** object) {
  return guarded([&] { *object = new Object; });
}

Status destroy(const auto* object) {
  return guarded([&] { delete object; });
}

}  // namespace

extern "C" {

const char* cudnnGetErrorString(Status) { return last_reason(); }

// No machine has a cuBLASLt of CUDA 2.
size_t cudnnGetCudartVersion() {
  return is_refused("driver") ? 14000 : is_refused("dependency") ? 2000 : 13000;
}

Status cudnnCreate(Dnn** dnn) {
  return guarded([&] {
    expect_thread_not_capturing();
    require(!is_refused("cudnn"), dnn_not_initialized, "it does not support this device");
    *dnn = new Dnn;
  });
}

Status cudnnCreateTensorDescriptor(DnnTensor** tensor) { return create(tensor); }
Status cudnnCreateFilterDescriptor(DnnFilter** weights) { return create(weights); }
Status cudnnCreateConvolutionDescriptor(DnnConvolution** convolution) { return create(convolution); }
Status cudnnDestroy(Dnn* dnn) { return destroy(dnn); }
Status cudnnDestroyTensorDescriptor(DnnTensor* tensor) { return destroy(tensor); }
Status cudnnDestroyFilterDescriptor(DnnFilter* weights) { return destroy(weights); }
Status cudnnDestroyConvolutionDescriptor(DnnConvolution* convolution) { return destroy(convolution); }

Status cudnnSetStream(Dnn* dnn, CuStream* stream) {
  return guarded([&] { dnn->stream = &stream_of(stream); });
}

Status cudnnSetTensorNdDescriptor(DnnTensor* tensor, int type, int axes, const int* extents,
                                  const int* strides) {
  return guarded([&] {
    describe(*tensor, type, axes, extents);
    bool is_packed =
        strides[1] == 1 && strides[axes - 1] == extents[1] && strides[0] == strides[2] * extents[2];
    for (int i = 2; i + 1 < axes; ++i) is_packed &= strides[i] == strides[i + 1] * extents[i + 1];
    require(is_packed, dnn_not_supported, "the stand-in takes only packed tensors with the channels last");
  });
}

Status cudnnSetFilterNdDescriptor(DnnFilter* weights, int type, int format, int axes, const int* extents) {
  return guarded([&] {
    require(format == dnn_channels_last, dnn_not_supported,
            "the stand-in takes only filters with the channels last");
    describe(*weights, type, axes, extents);
  });
}

Status cudnnSetConvolutionNdDescriptor(DnnConvolution* c, int axes, const int* padding, const int* strides,
                                       const int* dilations, int mode, int type) {
  return guarded([&] {
    require(axes > 0 && mode == dnn_correlation, dnn_bad_parameter,
            "there is no axis, or the mode is another");
    c->padding.assign(padding, padding + axes);
    c->strides.assign(strides, strides + axes);
    c->dilations.assign(dilations, dilations + axes);
    c->sums = dtype_of(type);
    require(std::ranges::min(c->padding) >= 0 && std::ranges::min(c->strides) > 0 &&
                std::ranges::min(c->dilations) > 0,
            dnn_bad_parameter, "a padding is negative, or a stride or a dilation is not positive");
  });
}

Status cudnnSetConvolutionGroupCount(DnnConvolution* c, int groups) {
  return guarded([&] {
    require(groups > 0, dnn_bad_parameter, "there is no group");
    c->groups = groups;
  });
}

Status cudnnSetConvolutionMathType(DnnConvolution* c, int math) {
  return guarded([&] {
    require(math == dnn_default_math || math == dnn_tensor_cores || math == dnn_plain_math, dnn_bad_parameter,
            "the stand-in lacks that math");
    c->math = math;
  });
}

Status cudnnGetConvolutionForwardWorkspaceSize(Dnn* dnn, DnnTensor* x, DnnFilter* w, DnnConvolution* c,
                                               DnnTensor* y, int algorithm, size_t* bytes) {
  return guarded([&] { *bytes = Problem(dnn, *x, *w, *y, *c).workspace_bytes(features, algorithm); });
}

Status cudnnGetConvolutionBackwardDataWorkspaceSize(Dnn* dnn, DnnFilter* w, DnnTensor* y, DnnConvolution* c,
                                                    DnnTensor* x, int algorithm, size_t* bytes) {
  return guarded([&] { *bytes = Problem(dnn, *x, *w, *y, *c).workspace_bytes(image, algorithm); });
}

Status cudnnGetConvolutionBackwardFilterWorkspaceSize(Dnn* dnn, DnnTensor* x, DnnTensor* y, DnnConvolution* c,
                                                      DnnFilter* w, int algorithm, size_t* bytes) {
  return guarded([&] { *bytes = Problem(dnn, *x, *w, *y, *c).workspace_bytes(filter, algorithm); });
}

Status cudnnConvolutionForward(Dnn* dnn, const void* alpha, DnnTensor* x, const void* x_data, DnnFilter* w,
                               const void* w_data, DnnConvolution* c, int algorithm, void* workspace,
                               size_t bytes, const void* beta, DnnTensor* y, void* y_data) {
  return guarded([&] {
    Problem(dnn, *x, *w, *y, *c)
        .enqueue(dnn->stream, features, algorithm, {x_data, w_data, y_data}, workspace, bytes, alpha, beta);
  });
}

Status cudnnConvolutionBackwardData(Dnn* dnn, const void* alpha, DnnFilter* w, const void* w_data,
                                    DnnTensor* y, const void* y_data, DnnConvolution* c, int algorithm,
                                    void* workspace, size_t bytes, const void* beta, DnnTensor* x,
                                    void* x_data) {
  return guarded([&] {
    Problem(dnn, *x, *w, *y, *c)
        .enqueue(dnn->stream, image, algorithm, {x_data, w_data, y_data}, workspace, bytes, alpha, beta);
  });
}

Status cudnnConvolutionBackwardFilter(Dnn* dnn, const void* alpha, DnnTensor* x, const void* x_data,
                                      DnnTensor* y, const void* y_data, DnnConvolution* c, int algorithm,
                                      void* workspace, size_t bytes, const void* beta, DnnFilter* w,
                                      void* w_data) {
  return guarded([&] {
    Problem(dnn, *x, *w, *y, *c)
        .enqueue(dnn->stream, filter, algorithm, {x_data, w_data, y_data}, workspace, bytes, alpha, beta);
  });
}

}  // extern "C"
