// libMIOpen.so.1, on the arithmetic of the stand-in for cuDNN. It offers first all that a caller should pass
// over, and each of those has an effect that a test can see.

#include <algorithm>
#include <bit>

#include "cuda/stand_in/dnn_graph.h"
#include "cuda/stand_in/hip.h"
#include "cuda/stand_in/memory.h"
#include "gpu/hip/library_api.h"

using namespace stand_in;
using namespace weft::gpu::hip;

struct weft::gpu::hip::MiopenTensor : Counted {
  dnn::Tensor described{};
};

struct weft::gpu::hip::MiopenConvolution : Counted {
  dnn::Window window{};
  int groups = 1;
  bool is_deterministic = false, allows_tf32 = true;
};

WEFT_MIOPEN_FUNCTIONS(STAND_IN_DECLARE)

namespace {

using dnn::Role;

struct State : Counted {
  CuStream* stream = nullptr;
};

enum Id : uint8_t { winograd = 1, with_atomics, too_large, broken, sound };
constexpr int winograd_algorithm = 3;

/// A call reads tensors of the first two roles, and makes one of the third.
template <Role first, Role second, Role result>
struct Direction {
  static dnn::Convolution describe(MiopenTensor* a, MiopenTensor* b, MiopenConvolution* window,
                                   MiopenTensor* c) {
    dnn::Convolution convolution{.window = window->window, .result = result};
    convolution.tensors[first] = a->described;
    convolution.tensors[second] = b->described;
    convolution.tensors[result] = c->described;
    for (const Role role : {first, second, result}) convolution.tensors[role].uid = role;
    dnn::check(convolution);
    require(convolution.groups() == window->groups, dnn_bad_parameter,
            "the channels are not those of the groups");
    return convolution;
  }

  /// Enough to show a caller that forgets it, and different from one problem to the next.
  static size_t workspace_for(const dnn::Convolution& convolution) {
    return 4 * weft::element_count(convolution.tensors[dnn::filter].shape);
  }

  static Status find(Dnn* /*handle*/, MiopenTensor* a, MiopenTensor* b, MiopenConvolution* window,
                     MiopenTensor* c, size_t room, size_t* count, Solution* solutions) {
    return guarded_on_amd([&] {
      const size_t bytes = workspace_for(describe(a, b, window, c));
      std::vector<Solution> all{{0, 0, winograd, winograd_algorithm},
                                {0, 2 * memory_bytes, too_large, miopen_implicit_gemm},
                                {0, 0, broken, miopen_implicit_gemm}};
      if (!window->is_deterministic) all.push_back({0, 0, with_atomics, miopen_implicit_gemm});
      if (!is_refused("algorithms")) all.push_back({0, bytes, sound, miopen_implicit_gemm});
      *count = std::min(room, all.size());
      std::copy_n(all.begin(), *count, solutions);
    });
  }

  static Status compile(Dnn* /*handle*/, MiopenTensor* a, MiopenTensor* b, MiopenConvolution* window,
                        MiopenTensor* c, uint64_t id) {
    return guarded_on_amd([&] {
      expect_thread_not_capturing();
      describe(a, b, window, c);
      require(id != broken, dnn_not_supported, "the solution does not compile");
    });
  }

  static Status run(Dnn* handle, MiopenTensor* a, const void* a_start, MiopenTensor* b, const void* b_start,
                    MiopenConvolution* window, MiopenTensor* c, void* c_start, void* workspace, size_t bytes,
                    uint64_t id) {
    return guarded_on_amd([&] {
      const dnn::OperationGraph graph{describe(a, b, window, c)};
      if (id == sound) {
        require(bytes >= workspace_for(graph.convolution), dnn_bad_parameter, "the workspace is too small");
        resolve(std::bit_cast<Pointer>(workspace), bytes);
      }
      std::map<int64_t, std::byte*> memory;
      for (const auto& [role, start] : {std::pair(first, a_start), {second, b_start}, {result, c_start}}) {
        const dnn::Tensor& tensor = graph.convolution.tensors[role];
        memory[role] =
            resolve(std::bit_cast<Pointer>(start), weft::element_count(tensor.shape) * size_of(tensor.dtype));
      }
      dnn::Engine engine;
      if (id != sound) engine.notes.push_back(dnn_note_nondeterministic);
      if (window->allows_tf32) engine.notes.push_back(dnn_note_tensor_core);
      stream_of(reinterpret_cast<State*>(handle)->stream).enqueue([=] {
        dnn::compute(graph, engine, memory);
      });
      ++counters().convolutions;
    });
  }
};

using Forward = Direction<dnn::filter, dnn::image, dnn::features>;
using BackwardData = Direction<dnn::features, dnn::filter, dnn::image>;
using BackwardWeights = Direction<dnn::features, dnn::image, dnn::filter>;

template <class Object>
Status create(Object** object) {
  return guarded_on_amd([&] { *object = new Object; });
}

template <class Object>
Status destroy(Object* object) {
  return guarded_on_amd([&] { delete object; });
}

}  // namespace

extern "C" {

const char* miopenGetErrorString(Status /*status*/) { return last_reason(); }

Status miopenGetVersion(size_t* major, size_t* minor, size_t* patch) {
  return *major = 3, *minor = 5, *patch = 1, 0;
}

Status miopenCreateWithStream(Dnn** handle, CuStream* stream) {
  return guarded_on_amd([&] {
    require(!is_refused("miopen"), dnn_not_initialized, "it is refused");
    *handle = reinterpret_cast<Dnn*>(new State{{}, &stream_of(stream)});
  });
}

Status miopenDestroy(Dnn* handle) { return destroy(reinterpret_cast<State*>(handle)); }

Status miopenSetTensorDescriptor(MiopenTensor* tensor, int type, int axes, const int* extents,
                                 const int* strides) {
  return guarded_on_amd([&] {
    require(type == miopen_f16 || type == miopen_bf16 || type == miopen_f32, dnn_not_supported,
            "the type is not supported");
    require(strides[1] == 1, dnn_not_supported, "the stand-in needs the channels last");
    for (int axis = axes - 1, stride = extents[1]; axis >= 0;
         stride *= extents[axis], axis -= axis == 2 ? 2 : 1)
      require(strides[axis] == stride, dnn_not_supported, "the stand-in needs a packed tensor");
    tensor->described = {.dtype = type == miopen_f16    ? weft::f16
                                  : type == miopen_bf16 ? weft::bf16
                                                        : weft::f32,
                         .shape = {extents, extents + axes}};
  });
}

Status miopenInitConvolutionNdDescriptor(MiopenConvolution* convolution, int axes, const int* padding,
                                         const int* strides, const int* dilations, int mode) {
  return guarded_on_amd([&] {
    require(mode == miopen_correlation, dnn_not_supported, "the stand-in has only cross-correlation");
    convolution->window = {
        weft::f32, {padding, padding + axes}, {strides, strides + axes}, {dilations, dilations + axes}};
    // The real one starts anew too.
    convolution->groups = 1;
    convolution->is_deterministic = false;
  });
}

Status miopenSetConvolutionGroupCount(MiopenConvolution* convolution, int groups) {
  return convolution->groups = groups, 0;
}

Status miopenSetConvolutionAttribute(MiopenConvolution* convolution, int attribute, int value) {
  return guarded_on_amd([&] {
    require(attribute == miopen_deterministic || attribute == miopen_math, dnn_bad_parameter,
            "the stand-in lacks that attribute");
    if (attribute == miopen_deterministic) convolution->is_deterministic = value == 1;
    if (attribute == miopen_math) convolution->allows_tf32 = value != miopen_without_tf32;
  });
}

}  // extern "C"

STAND_IN_EXPORT(miopenCreateTensorDescriptor, create)
STAND_IN_EXPORT(miopenDestroyTensorDescriptor, destroy)
STAND_IN_EXPORT(miopenCreateConvolutionDescriptor, create)
STAND_IN_EXPORT(miopenDestroyConvolutionDescriptor, destroy)
STAND_IN_EXPORT(miopenConvolutionForwardGetSolution, Forward::find)
STAND_IN_EXPORT(miopenConvolutionForwardCompileSolution, Forward::compile)
STAND_IN_EXPORT(miopenConvolutionForwardImmediate, Forward::run)
STAND_IN_EXPORT(miopenConvolutionBackwardDataGetSolution, BackwardData::find)
STAND_IN_EXPORT(miopenConvolutionBackwardDataCompileSolution, BackwardData::compile)
STAND_IN_EXPORT(miopenConvolutionBackwardDataImmediate, BackwardData::run)
STAND_IN_EXPORT(miopenConvolutionBackwardWeightsGetSolution, BackwardWeights::find)
STAND_IN_EXPORT(miopenConvolutionBackwardWeightsCompileSolution, BackwardWeights::compile)
STAND_IN_EXPORT(miopenConvolutionBackwardWeightsImmediate, BackwardWeights::run)
