// libamdhip64.so.6. Its functions are the CUDA driver's, on the context of the thread's device.

#include "cuda/stand_in/hip.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "cuda/stand_in/memory.h"
#include "gpu/hip/api.h"

using namespace stand_in;
namespace hip = weft::gpu::hip;

WEFT_CUDA_FUNCTIONS(STAND_IN_DECLARE)
#define WEFT_DECLARE_FOR_HIP(name, symbol, ...) \
  namespace weft::gpu::hip {                    \
  STAND_IN_DECLARE(name, symbol, __VA_ARGS__)   \
  }                                             \
  using hip::symbol;
WEFT_HIP_FUNCTIONS(WEFT_DECLARE_FOR_HIP)

namespace {

Context contexts[] = {{amd_gpus[0].number, amd_gpus[0].wavefront_threads},
                      {amd_gpus[1].number, amd_gpus[1].wavefront_threads}};
thread_local int current = 0;
thread_local Status last_error = 0;

Status on_device(const auto& function) {
  cuCtxPushCurrent_v2(&contexts[current]);
  const Status status = function();
  Context* popped = nullptr;
  cuCtxPopCurrent_v2(&popped);
  if (status != 0) last_error = status;
  return status;
}

template <auto function, class... Parameters>
Status forward(Parameters... arguments) {
  return on_device([&] { return function(arguments...); });
}

void expect_device(int number) {
  require(number >= 0 && number < std::ssize(contexts), invalid_device, "there is no such device");
}

/// Each function that both APIs have, by the runtime's name for it.
struct Forwarded {
#define WEFT_FORWARD(name, symbol, ...) \
  [[maybe_unused]] static constexpr std::add_pointer_t<__VA_ARGS__> name = forward<symbol>;
  WEFT_COMMON_FUNCTIONS(WEFT_FORWARD, WEFT_AS_CUDA)
};

/// With those that concern the list of devices replaced.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
struct Common : Forwarded {
  static Status initialize(unsigned flags) {
    return guarded_on_amd([&] {
      require(flags == 0, invalid_value, "the flags must be 0");
      const char* visible = std::getenv("HIP_VISIBLE_DEVICES");
      require(visible == nullptr || *visible != '-', no_device, "HIP_VISIBLE_DEVICES hides every device");
    });
  }
  static Status version(int* number) { return *number = 60342134, 0; }
  static Status device_count(int* count) { return *count = std::ssize(contexts), 0; }
  static Status pointer_attribute(void* value, int attribute, Pointer pointer) {
    return guarded_on_amd([&] {
      require(attribute == pointer_device && is_amd(owner_of(pointer).architecture), invalid_value,
              "the attribute or the memory is unknown");
      *static_cast<int*>(value) = static_cast<int>(&owner_of(pointer) - contexts);
    });
  }
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

Status stand_in::guarded_on_amd(const std::function<void()>& body) {
  return on_device([&] { return guarded(body); });
}

#define WEFT_EXPORT_COMMON(name, symbol, ...) STAND_IN_EXPORT(symbol, Common::name)
WEFT_COMMON_FUNCTIONS(WEFT_EXPORT_COMMON, WEFT_AS_HIP)

namespace weft::gpu::hip {
extern "C" {

const char* hipGetErrorName(Status /*status*/) { return "a HIP error"; }

/// It says more than the real one can.
const char* hipGetErrorString(Status /*status*/) { return last_reason(); }

Status hipGetLastError() { return std::exchange(last_error, 0); }

Status hipGetDeviceProperties(Properties* properties, int number) {
  return guarded_on_amd([&] {
    expect_device(number);
    *properties = {.name = "HIP stand-in on the host",
                   .memory_bytes = memory_bytes,
                   .shared_bytes = max_shared_bytes,
                   .wavefront_threads = amd_gpus[number].wavefront_threads,
                   .block_threads = max_block_threads,
                   .grid_extents = {INT32_MAX}};
    write_text(amd_gpus[number].architecture, properties->architecture);
  });
}

Status hipGetDevice(int* number) { return *number = current, 0; }

Status hipSetDevice(int number) {
  return guarded_on_amd([&] {
    expect_device(number);
    current = number;
  });
}

int hipGetStreamDeviceId(CuStream* stream) {
  cuda::Context* context = nullptr;
  if (cuStreamGetCtx(stream, &context) != 0 || !is_amd(context->architecture)) return -1;
  return static_cast<int>(context - contexts);
}

Status hipStreamAddCallback(CuStream* stream, void (*function)(CuStream*, Status, void*), void* argument,
                            unsigned flags) {
  return guarded_on_amd([&] {
    require(flags == 0, invalid_value, "the flags must be 0");
    stream_of(stream).enqueue([=] { function(stream, 0, argument); });
  });
}

Status hipGraphAddKernelNode(Node** node, cuda::Graph* graph, Node* const* after, size_t count,
                             const KernelNode* kernel) {
  cuda::KernelNode same{
      .function = kernel->function, .shared_bytes = kernel->shared_bytes, .parameters = kernel->parameters};
  std::ranges::copy(kernel->blocks, same.blocks);
  std::ranges::copy(kernel->threads, same.threads);
  return forward<cuGraphAddKernelNode_v2>(node, graph, after, count, &same);
}

Status hipGraphAddMemcpyNode1D(Node** node, cuda::Graph* graph, Node* const* after, size_t count, void* to,
                               const void* from, size_t bytes, int kind) {
  const auto side = [&](const void* at) {
    return CopyNode::Side{.memory_type = kind == within_device ? device_memory_type : 0,
                          .device = std::bit_cast<Pointer>(at)};
  };
  const CopyNode copy{side(from), side(to), bytes, 1, 1};
  return forward<cuGraphAddMemcpyNode>(node, graph, after, count, &copy, &contexts[current]);
}

}  // extern "C"
}  // namespace weft::gpu::hip
