// The runtime's declarations are AMD's. The stand-in is compiled against the former.

#include <doctest/doctest.h>

#include "gpu/hip/library_api.h"
#include "runtime/abi.h"

#define __HIP_PLATFORM_AMD__  // NOLINT(bugprone-reserved-identifier): the headers ask for it
#if __has_include(<hip/hip_runtime_api.h>) && __has_include(<hip/hiprtc.h>)
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
#undef hipGetDeviceProperties
using TheirProperties = hipDeviceProp_tR0000;
hipError_t hipGetDeviceProperties(TheirProperties* properties, int device);
#else
using TheirProperties = hipDeviceProp_t;
#endif

namespace weft::gpu::hip {

using namespace cuda;

/// HIP declares the device's addresses as pointers, which every ABI that weft runs on passes as it does
/// integers. Its versions also differ in what they declare to be const.
template <class Type>
struct Plain : std::type_identity<Type> {};
template <class Type>
struct Plain<const Type> : Plain<Type> {};
template <class Type>
struct Plain<Type*> : std::conditional<std::is_void_v<Type>, Pointer, typename Plain<Type>::type*> {};
template <class Result, class... Parameters>
struct Plain<Result(Parameters...)> : std::type_identity<Result(typename Plain<Parameters>::type...)> {};

// The address picks the exported function where the header adds a template for C++.
template <class Ours>
struct Overloads;
template <class Result, class... Ours>
struct Overloads<Result(Ours...)> {
  template <class TheirResult, class... Theirs>
  static constexpr bool has_ours(TheirResult (* /*function*/)(Theirs...)) {
    return testing::same_abi<typename Plain<Result(Ours...)>::type,
                             typename Plain<TheirResult(Theirs...)>::type>();
  }
};

#define WEFT_CHECK_HIP_FUNCTION(name, symbol, ...) \
  static_assert(WEFT_SPELLING(symbol) == #symbol); \
  static_assert(Overloads<__VA_ARGS__>::has_ours(symbol));

// Deduction gives up on a name that has a template among its overloads.
constexpr auto hipMalloc = static_cast<hipError_t (*)(void**, size_t)>(::hipMalloc);
constexpr auto hipHostMalloc = static_cast<hipError_t (*)(void**, size_t, unsigned)>(::hipHostMalloc);

WEFT_COMMON_CONSTANTS(WEFT_CHECK_CONSTANT, WEFT_AS_HIP)
WEFT_HIP_CONSTANTS(WEFT_CHECK_CONSTANT)
WEFT_HIP_FUNCTIONS(WEFT_CHECK_HIP_FUNCTION)
WEFT_COMMON_RTC_FUNCTIONS(WEFT_CHECK_HIP_FUNCTION, WEFT_AS_HIP)

template <class Type>
constexpr size_t bytes_of = sizeof(Type);  // NOLINT(bugprone-sizeof-expression): some are pointers

#define WEFT_CHECK_FIELD(Ours, ours, Theirs, theirs)                \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
                bytes_of<decltype(Ours::ours)> == bytes_of<decltype(Theirs::theirs)>);
static_assert(sizeof(Properties) == sizeof(TheirProperties) &&
              sizeof(KernelNode) == sizeof(hipKernelNodeParams));
WEFT_CHECK_FIELD(Properties, name, TheirProperties, name)
WEFT_CHECK_FIELD(Properties, memory_bytes, TheirProperties, totalGlobalMem)
WEFT_CHECK_FIELD(Properties, shared_bytes, TheirProperties, sharedMemPerBlock)
WEFT_CHECK_FIELD(Properties, wavefront_threads, TheirProperties, warpSize)
WEFT_CHECK_FIELD(Properties, block_threads, TheirProperties, maxThreadsPerBlock)
WEFT_CHECK_FIELD(Properties, grid_extents, TheirProperties, maxGridSize)
WEFT_CHECK_FIELD(Properties, architecture, TheirProperties, gcnArchName)
WEFT_CHECK_FIELD(KernelNode, threads, hipKernelNodeParams, blockDim)
WEFT_CHECK_FIELD(KernelNode, function, hipKernelNodeParams, func)
WEFT_CHECK_FIELD(KernelNode, blocks, hipKernelNodeParams, gridDim)
WEFT_CHECK_FIELD(KernelNode, parameters, hipKernelNodeParams, kernelParams)
WEFT_CHECK_FIELD(KernelNode, shared_bytes, hipKernelNodeParams, sharedMemBytes)

}  // namespace weft::gpu::hip
#else
TEST_CASE("headers: the declarations of HIP are AMD's") { MESSAGE("skipped: HIP's headers were not found"); }
#endif

#if __has_include(<rocblas/rocblas.h>) && __has_include(<miopen/miopen.h>)
#include <miopen/miopen.h>
#include <rocblas/rocblas.h>

namespace weft::gpu::hip {

WEFT_ROCBLAS_CONSTANTS(WEFT_CHECK_CONSTANT)
WEFT_ROCBLAS_FUNCTIONS(WEFT_CHECK_HIP_FUNCTION)
WEFT_MIOPEN_CONSTANTS(WEFT_CHECK_CONSTANT)
WEFT_MIOPEN_FUNCTIONS(WEFT_CHECK_HIP_FUNCTION)
static_assert(sizeof(Solution) == sizeof(miopenConvSolution_t));
WEFT_CHECK_FIELD(Solution, workspace_bytes, miopenConvSolution_t, workspace_size)
WEFT_CHECK_FIELD(Solution, id, miopenConvSolution_t, solution_id)
WEFT_CHECK_FIELD(Solution, algorithm, miopenConvSolution_t, algorithm)

}  // namespace weft::gpu::hip
#else
TEST_CASE("headers: the declarations of rocBLAS and MIOpen are AMD's") {
  MESSAGE("skipped: their headers were not found");
}
#endif
