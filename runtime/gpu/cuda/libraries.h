#pragma once

// Calls of NVIDIA's and AMD's libraries. All that allocates or chooses is done when a call is planned, so
// that making it can be captured.

#include <bit>
#include <map>
#include <set>
#include <span>

#include "gpu/cuda/blas_lt_api.h"
#include "gpu/cuda/dnn_api.h"
#include "gpu/cuda/primary.h"

namespace weft::gpu::cuda {

inline void* device_pointer(Address address) { return std::bit_cast<void*>(pointer_to(address)); }

struct SharedDnnPlan;

/// What the calls on one stream share. A library starts when a call first needs it.
struct Libraries {
  /// Calls a function of a library with the context current, and throws unless it succeeds.
  void require(const auto& api, std::string_view action, auto function, auto... arguments) const {
    if (const Status status = primary.call(function, arguments...); status != 0)
      refuse(api.library, action, api.error_text(status));
  }
  [[noreturn]] void refuse(const SharedLibrary& library, std::string_view action,
                           std::string_view reason) const;

  /// An object of a library's, from a function that takes its address first.
  template <class Object, class... Parameters>
  Handle<Object> make(const auto& api, Status (*create)(Object**, Parameters...), Status (*destroy)(Object*),
                      auto... arguments) const {
    Object* object = nullptr;
    require(api, "start", create, &object, arguments...);
    return primary.own(object, destroy);
  }

  /// Makes the workspace at least so large. It may move, so no call may be under way or captured.
  void reserve(size_t bytes);
  void* workspace() const { return memory ? device_pointer(memory->address()) : nullptr; }

  Primary primary;
  CuStream* stream;
  std::unique_ptr<Buffer> blas_workspace;  ///< apart from `memory`, since the handle keeps its address
  Handle<Blas> blas;                       ///< of cuBLAS or rocBLAS
  Handle<Lt> lt;
  Handle<Dnn> dnn;                                                        ///< of cuDNN or MIOpen
  std::map<std::string, std::shared_ptr<const SharedDnnPlan>> dnn_plans;  ///< by what they compute
  std::unique_ptr<Buffer> memory;
  size_t memory_bytes = 0;
  std::vector<std::function<void()>> on_workspace_moved;  ///< for calls that are planned with its address
  std::set<std::string> logged;  ///< the reasons for which cuBLAS has stood in for cuBLASLt
};

/// 0 or 1, as a call on elements of this type takes its scale factors.
const void* scale_factor(DType dtype, int value);

/// What an `artifact::Call` can ask for.
struct LibraryFunction {
  std::string_view name;
  std::vector<std::string_view> attributes;  ///< all that it knows
  /// Throws unless it takes these arguments. Their tensors are known to lie within their operands.
  void (*verify)(const artifact::Call& call);
  /// As `Stream::plan`. The call and `libraries` must outlive the result. Null for OpenCL, whose streams
  /// plan their one function themselves.
  Work (*plan)(Libraries& libraries, const artifact::Call& call, std::span<const Address> operands);
};

/// Each library's file has the table of its functions.
std::span<const LibraryFunction> cublas_functions();
std::span<const LibraryFunction> cudnn_functions();
std::span<const LibraryFunction> rocblas_functions();
std::span<const LibraryFunction> miopen_functions();
std::span<const LibraryFunction> clblast_functions();
/// Throws if this kind of GPU has none.
const LibraryFunction& function_of(std::string_view kind, const artifact::Call& call);

/// For `verify`: throws, saying that the function takes only such arguments.
void expect(const artifact::Call& call, bool holds, std::string_view arguments);

}  // namespace weft::gpu::cuda
