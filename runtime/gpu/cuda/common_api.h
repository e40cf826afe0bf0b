#pragma once

// What CUDA's driver and HIP have in common, and so NVRTC and hipRTC: the same functions and constants under
// two names. Tests compare them with both vendors' headers.

#include <cstddef>
#include <cstdint>

#include "gpu/driver.h"

namespace weft::gpu::cuda {

struct CuStream;
struct Image;
struct Function;
struct CuEvent;
struct Graph;
struct Node;
struct RunnableGraph;
struct Program;
struct Blas;
using Pointer = uint64_t;
/// Of any of the vendors' libraries. 0 is success.
using Status = int;

/// The lists have rows of AS(X, name, CUDA's symbol, HIP's symbol, the value or the signature). Each of these
/// gives X one of the symbols.
#define WEFT_AS_CUDA(X, name, cuda, hip, ...) X(name, cuda, __VA_ARGS__)
#define WEFT_AS_HIP(X, name, cuda, hip, ...) X(name, hip, __VA_ARGS__)

#define WEFT_COMMON_CONSTANTS(X, AS)                                                                         \
  AS(X, function_block_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,                                     \
     HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                                                            \
  AS(X, function_shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1) \
  AS(X, stream_non_blocking, CU_STREAM_NON_BLOCKING, hipStreamNonBlocking, 1)                                \
  AS(X, event_without_timing, CU_EVENT_DISABLE_TIMING, hipEventDisableTiming, 2)                             \
  AS(X, pointer_device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)        \
  AS(X, capture_thread_local, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, hipStreamCaptureModeThreadLocal, 1)

#define WEFT_CUDA_CONSTANT(name, symbol, value) inline constexpr int name = value;
WEFT_COMMON_CONSTANTS(WEFT_CUDA_CONSTANT, WEFT_AS_CUDA)

/// The second version of cuEventElapsedTime is missing before CUDA 12.8. HIP declares a `Pointer` as a
/// `void*`.
#define WEFT_COMMON_FUNCTIONS(X, AS)                                                                       \
  AS(X, initialize, cuInit, hipInit, Status(unsigned))                                                     \
  AS(X, version, cuDriverGetVersion, hipDriverGetVersion, Status(int*))                                    \
  AS(X, device_count, cuDeviceGetCount, hipGetDeviceCount, Status(int*))                                   \
  AS(X, allocate, cuMemAlloc_v2, hipMalloc, Status(Pointer*, size_t))                                      \
  AS(X, free, cuMemFree_v2, hipFree, Status(Pointer))                                                      \
  AS(X, pointer_attribute, cuPointerGetAttribute, hipPointerGetAttribute, Status(void*, int, Pointer))     \
  AS(X, allocate_pinned, cuMemHostAlloc, hipHostMalloc, Status(void**, size_t, unsigned))                  \
  AS(X, free_pinned, cuMemFreeHost, hipHostFree, Status(void*))                                            \
  AS(X, load_module, cuModuleLoadData, hipModuleLoadData, Status(Image**, const void*))                    \
  AS(X, unload_module, cuModuleUnload, hipModuleUnload, Status(Image*))                                    \
  AS(X, find_function, cuModuleGetFunction, hipModuleGetFunction, Status(Function**, Image*, const char*)) \
  AS(X, function_attribute, cuFuncGetAttribute, hipFuncGetAttribute, Status(int*, int, Function*))         \
  AS(X, create_stream, cuStreamCreate, hipStreamCreateWithFlags, Status(CuStream**, unsigned))             \
  AS(X, destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, Status(CuStream*))                           \
  AS(X, synchronize, cuStreamSynchronize, hipStreamSynchronize, Status(CuStream*))                         \
  AS(X, create_event, cuEventCreate, hipEventCreateWithFlags, Status(CuEvent**, unsigned))                 \
  AS(X, destroy_event, cuEventDestroy_v2, hipEventDestroy, Status(CuEvent*))                               \
  AS(X, record_event, cuEventRecord, hipEventRecord, Status(CuEvent*, CuStream*))                          \
  AS(X, synchronize_event, cuEventSynchronize, hipEventSynchronize, Status(CuEvent*))                      \
  AS(X, await_event, cuStreamWaitEvent, hipStreamWaitEvent, Status(CuStream*, CuEvent*, unsigned))         \
  AS(X, milliseconds_between, cuEventElapsedTime, hipEventElapsedTime, Status(float*, CuEvent*, CuEvent*)) \
  AS(X, begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture, Status(CuStream*, int))             \
  AS(X, end_capture, cuStreamEndCapture, hipStreamEndCapture, Status(CuStream*, Graph**))                  \
  AS(X, create_graph, cuGraphCreate, hipGraphCreate, Status(Graph**, unsigned))                            \
  AS(X, destroy_graph, cuGraphDestroy, hipGraphDestroy, Status(Graph*))                                    \
  AS(X, instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags,                            \
     Status(RunnableGraph**, Graph*, unsigned long long))                                                  \
  AS(X, destroy_runnable, cuGraphExecDestroy, hipGraphExecDestroy, Status(RunnableGraph*))                 \
  AS(X, launch_graph, cuGraphLaunch, hipGraphLaunch, Status(RunnableGraph*, CuStream*))                    \
  AS(X, upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, Status(Pointer, const void*, size_t, CuStream*)) \
  AS(X, download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, Status(void*, Pointer, size_t, CuStream*))     \
  AS(X, copy, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, Status(Pointer, Pointer, size_t, CuStream*))       \
  AS(X, fill, cuMemsetD8Async, hipMemsetD8Async, Status(Pointer, unsigned char, size_t, CuStream*))        \
  AS(X, launch, cuLaunchKernel, hipModuleLaunchKernel,                                                     \
     Status(Function*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CuStream*,    \
            void**, void**))

#define WEFT_COMMON_RTC_FUNCTIONS(X, AS)                                                               \
  AS(X, version, nvrtcVersion, hiprtcVersion, Status(int*, int*))                                      \
  AS(X, error_text, nvrtcGetErrorString, hiprtcGetErrorString, const char*(Status))                    \
  AS(X, create, nvrtcCreateProgram, hiprtcCreateProgram,                                               \
     Status(Program**, const char*, const char*, int, const char* const*, const char* const*))         \
  AS(X, destroy, nvrtcDestroyProgram, hiprtcDestroyProgram, Status(Program**))                         \
  AS(X, compile, nvrtcCompileProgram, hiprtcCompileProgram, Status(Program*, int, const char* const*)) \
  AS(X, log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, Status(Program*, size_t*))          \
  AS(X, log, nvrtcGetProgramLog, hiprtcGetProgramLog, Status(Program*, char*))                         \
  AS(X, binary_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, Status(Program*, size_t*))                  \
  AS(X, binary, nvrtcGetCUBIN, hiprtcGetCode, Status(Program*, char*))

/// As `WEFT_DRIVER_FUNCTION`, by the name that the library has for it.
#define WEFT_EITHER_FUNCTION(X, name, cuda, hip, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.function<__VA_ARGS__>(is_hip ? #hip : #cuda);

struct CommonApi {
  SharedLibrary library;
  bool is_hip = false;
  WEFT_COMMON_FUNCTIONS(, WEFT_EITHER_FUNCTION)
};

struct CommonRtcApi {
  SharedLibrary library;
  bool is_hip = false;
  WEFT_COMMON_RTC_FUNCTIONS(, WEFT_EITHER_FUNCTION)
};

}  // namespace weft::gpu::cuda
