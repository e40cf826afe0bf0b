// libcuda.so.1

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <list>
#include <utility>

#include "cuda/stand_in/launch.h"
#include "cuda/stand_in/memory.h"

namespace stand_in {
namespace {

struct Machine {
  std::mutex mutex;
  bool is_initialized = false;
  weft::testing::CudaCounters counters;
  Context devices[3] = {{80}, {130}, {75}};
  std::list<CuStream> streams;
  std::list<Image> images;
};

/// Never freed, like that of a real driver.
Machine& machine() {
  static auto* const only = new Machine;
  return *only;
}

// These have no destructors, so that calls from a thread's last moments find them.
thread_local std::array<Context*, 8> context_stack;
thread_local size_t context_depth = 0;
thread_local std::array<char, 2048> reason;

void expect_initialized() { require(machine().is_initialized, not_initialized, "cuInit was not called"); }

Context& device_numbered(int number) {
  expect_initialized();
  require(number >= 0 && number < std::ssize(machine().devices), invalid_device, "there is no such device");
  return machine().devices[number];
}

template <class Object>
auto find(std::list<Object>& objects, const Object* wanted) {
  const auto found = std::ranges::find_if(objects, [&](const Object& object) { return &object == wanted; });
  require(found != objects.end(), invalid_handle, "the stream or module does not exist");
  return found;
}

/// What freeing memory and unloading a module do first.
void drain_all() {
  for (CuStream& stream : machine().streams) stream.drain();
}

}  // namespace

Status guarded(const std::function<void()>& body) {
  const std::scoped_lock lock(machine().mutex);
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    write_text(error.what(), reason);
    const auto* failure = dynamic_cast<const Failure*>(&error);
    return failure == nullptr ? invalid_image : failure->code;
  }
}

const char* last_reason() { return reason.data(); }

weft::testing::CudaCounters& counters() { return machine().counters; }

Context& current_context() {
  require(context_depth > 0, invalid_context, "no context is current on this thread");
  return *context_stack[context_depth - 1];
}

CuStream& stream_of(CuStream* stream) {
  const Context& context = current_context();
  require(find(machine().streams, stream)->context == &context, invalid_handle,
          "the stream is of another context");
  return *stream;
}

std::list<CuStream>& streams() { return machine().streams; }

bool is_refused(std::string_view what) {
  const char* refused = std::getenv("WEFT_STAND_IN_REFUSES");
  return refused != nullptr && refused == what;
}

}  // namespace stand_in

using namespace stand_in;

WEFT_CUDA_FUNCTIONS(STAND_IN_DECLARE)

extern "C" {

void stand_in_counters(weft::testing::CudaCounters* result) {
  guarded([&] { *result = counters(); });
}

Status cuInit(unsigned flags) {
  return guarded([&] {
    require(flags == 0, invalid_value, "the flags must be 0");
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    require(visible == nullptr || *visible != '\0', no_device, "CUDA_VISIBLE_DEVICES hides every device");
    machine().is_initialized = true;
  });
}

Status cuDriverGetVersion(int* version) {
  *version = 13000;
  return 0;
}

Status cuGetErrorName(Status status, const char** name) {
  thread_local std::array<char, 32> text;
  write_text(fmt::format("CUDA error {}", status), text);
  *name = text.data();
  return 0;
}

/// It says more than a real driver can.
Status cuGetErrorString(Status, const char** text) {
  *text = last_reason();
  return 0;
}

Status cuDeviceGetCount(int* count) {
  return guarded([&] {
    expect_initialized();
    *count = std::ssize(machine().devices);
  });
}

Status cuDeviceGet(int* device, int number) {
  return guarded([&] { *device = &device_numbered(number) - machine().devices; });
}

Status cuDeviceGetName(char* name, int room, int device) {
  return guarded([&] {
    device_numbered(device);
    write_text("CUDA stand-in on the host", std::span(name, room));
  });
}

Status cuDeviceGetUuid_v2(Uuid* uuid, int device) {
  return guarded([&] {
    device_numbered(device);
    *uuid = {};
    write_text(fmt::format("{} {}", is_refused("own-gpu") ? 0 : getpid(), device), uuid->bytes);
  });
}

Status cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return guarded([&] {
    device_numbered(device);
    *bytes = memory_bytes;
  });
}

Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  return guarded([&] {
    const int architecture = device_numbered(device).architecture;
    switch (attribute) {
      case device_block_threads: *value = max_block_threads; break;
      case device_grid_blocks: *value = INT32_MAX; break;
      case device_shared_bytes: *value = max_shared_bytes; break;
      case device_multiprocessors: *value = multiprocessors; break;
      case device_is_cooperative: *value = architecture > 75; break;
      case device_major: *value = architecture / 10; break;
      case device_minor: *value = architecture % 10; break;
      default: throw Failure(invalid_value, "the stand-in lacks that attribute");
    }
  });
}

Status cuDevicePrimaryCtxRetain(Context** context, int device) {
  return guarded([&] { *context = &device_numbered(device); });
}

Status cuCtxPushCurrent_v2(Context* context) {
  return guarded([&] {
    require(context != nullptr, invalid_context, "the context is null");
    require(context_depth < context_stack.size(), invalid_context, "contexts are pushed and not popped");
    context_stack[context_depth++] = context;
  });
}

Status cuCtxPopCurrent_v2(Context** context) {
  return guarded([&] {
    *context = &current_context();
    --context_depth;
  });
}

Status cuMemAlloc_v2(Pointer* pointer, size_t bytes) {
  return guarded([&] {
    expect_thread_not_capturing();
    *pointer = allocate(bytes);
  });
}

Status cuMemFree_v2(Pointer pointer) {
  return guarded([&] {
    expect_thread_not_capturing();
    drain_all();
    release(pointer);
  });
}

Status cuPointerGetAttribute(void* value, int attribute, Pointer pointer) {
  return guarded([&] {
    require(attribute == pointer_device, invalid_value, "the stand-in lacks that attribute");
    *static_cast<int*>(value) = &owner_of(pointer) - machine().devices;
  });
}

Status cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) {
  return guarded([&] {
    expect_thread_not_capturing();
    require(flags == 0, invalid_value, "the stand-in has no flags for page-locked memory");
    *memory = allocate_pinned(bytes);
  });
}

Status cuMemFreeHost(void* memory) {
  return guarded([&] {
    expect_thread_not_capturing();
    drain_all();
    release_pinned(memory);
  });
}

Status cuModuleLoadData(Image** image, const void* binary) {
  return guarded([&] {
    *image = &machine().images.emplace_back(static_cast<const char*>(binary), current_context());
    ++counters().objects;
  });
}

Status cuModuleUnload(Image* image) {
  return guarded([&] {
    const auto found = find(machine().images, image);
    require(&found->context == &current_context(), invalid_context, "the module is of another context");
    drain_all();
    machine().images.erase(found);
    --counters().objects;
  });
}

Status cuModuleGetFunction(Function** function, Image* image, const char* name) {
  return guarded([&] {
    current_context();
    *function = &find(machine().images, image)->function(name);
  });
}

Status cuFuncGetAttribute(int* value, int attribute, Function* function) {
  return guarded([&] {
    current_context();
    const Entry& entry = *function->entry;
    switch (attribute) {
      case function_block_threads: *value = entry.most_threads; break;
      case function_shared_bytes:
        *value = entry.is_shared_dynamic ? 0 : entry.shared_end - entry.shared_begin;
        break;
      default: throw Failure(invalid_value, "the stand-in lacks that attribute");
    }
  });
}

Status cuFuncSetAttribute(Function* function, int attribute, int value) {
  return guarded([&] {
    require(attribute == function_dynamic_shared_bytes, invalid_value, "the stand-in lacks that attribute");
    require(
        value >= 0 && value <= (current_context().architecture > 75 ? max_dynamic_shared_bytes : 64 << 10),
        invalid_value, "the device has less shared memory");
    function->most_dynamic_shared_bytes = value;
  });
}

Status cuStreamCreate(CuStream** stream, unsigned flags) {
  return guarded([&] {
    require(flags <= stream_non_blocking, invalid_value, "the flags are unknown");
    *stream = &machine().streams.emplace_back(CuStream{&current_context()});
    ++counters().objects;
  });
}

Status cuStreamDestroy_v2(CuStream* stream) {
  return guarded([&] {
    stream_of(stream).drain();
    machine().streams.erase(find(machine().streams, stream));
    --counters().objects;
  });
}

Status cuStreamGetCtx(CuStream* stream, Context** context) {
  return guarded([&] { *context = find(machine().streams, stream)->context; });
}

Status cuStreamSynchronize(CuStream* stream) {
  return guarded([&] {
    stream_of(stream).expect_no_capture("a stream is waited for while it is captured");
    stream->drain();
    ++counters().synchronizations;
    count_stall();
    if (const std::optional<Failure> failure = std::exchange(stream->failure, {})) throw Failure(*failure);
  });
}

Status cuLaunchHostFunc(CuStream* stream, void (*function)(void*), void* argument) {
  return guarded([&] { stream_of(stream).enqueue([=] { function(argument); }); });
}

Status cuMemcpyHtoDAsync_v2(Pointer to, const void* from, size_t bytes, CuStream* stream) {
  return guarded([&] {
    stream_of(stream).enqueue([=, to = resolve(to, bytes)] { std::memcpy(to, from, bytes); });
    counters().bytes_up += bytes;
    if (!is_pinned(from, bytes)) return;
    counters().bytes_pinned += bytes;
    const auto is_busy = [&](const CuStream& other) { return &other != stream && !other.pending.empty(); };
    if (std::ranges::any_of(machine().streams, is_busy)) counters().bytes_overlapped += bytes;
  });
}

Status cuMemcpyDtoHAsync_v2(void* to, Pointer from, size_t bytes, CuStream* stream) {
  return guarded([&] {
    stream_of(stream).enqueue([=, from = resolve(from, bytes)] { std::memcpy(to, from, bytes); });
    counters().bytes_down += bytes;
    if (is_pinned(to, bytes)) counters().bytes_pinned += bytes;
  });
}

Status cuMemcpyDtoDAsync_v2(Pointer to, Pointer from, size_t bytes, CuStream* stream) {
  return guarded([&] {
    require(std::max(to, from) - std::min(to, from) >= bytes, invalid_value, "the ranges overlap");
    stream_of(stream).enqueue(
        [=, to = resolve(to, bytes), from = resolve(from, bytes)] { std::memcpy(to, from, bytes); });
  });
}

Status cuMemsetD8Async(Pointer to, unsigned char value, size_t bytes, CuStream* stream) {
  return guarded(
      [&] { stream_of(stream).enqueue([=, to = resolve(to, bytes)] { std::memset(to, value, bytes); }); });
}

Status cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Function* function, int threads,
                                                   size_t dynamic_shared_bytes) {
  return guarded([&] {
    current_context();
    require(dynamic_shared_bytes == 0, invalid_value, "the stand-in has no dynamic shared memory");
    *blocks = resident_blocks(*function, threads);
  });
}

Status cuLaunchCooperativeKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z,
                                 unsigned dynamic_shared_bytes, CuStream* stream, void** parameters) {
  return guarded([&] {
    require(dynamic_shared_bytes == 0, invalid_value, "the stand-in has no dynamic shared memory");
    stream_of(stream).enqueue(prepare_launch(*function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},
                                             0, parameters, /*is_cooperative=*/true));
  });
}

Status cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned dynamic_shared_bytes, CuStream* stream,
                      void** parameters, void** extra) {
  return guarded([&] {
    require(extra == nullptr, invalid_value, "the stand-in has no packed parameters");
    stream_of(stream).enqueue(prepare_launch(*function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},
                                             dynamic_shared_bytes, parameters));
  });
}

}  // extern "C"
