#include "gpu/cuda/primary.h"

#include <bit>
#include <thread>

#include "weft/runtime/fail.h"

namespace weft::gpu::cuda {
namespace {

struct CudaBuffer : Buffer {
  CudaBuffer(Primary primary, Pointer pointer)
      : memory(primary.own(std::bit_cast<std::byte*>(pointer), [primary](std::byte* held) {
          return primary.api().free(std::bit_cast<Pointer>(held));
        })) {}
  Address address() const override { return {std::bit_cast<Pointer>(memory.get())}; }

  Handle<std::byte> memory;
};

}  // namespace

void Platform::check(Status status, std::string_view device, std::string_view action) const {
  if (status != 0) fail("{}: cannot {}: {}", device, action, describe(status));
}

void Platform::sleep_briefly() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

std::unique_ptr<Buffer> Primary::allocate(uint64_t bytes) const {
  Pointer pointer = 0;
  require("allocate memory", api().allocate, &pointer, bytes);
  return std::make_unique<CudaBuffer>(*this, pointer);
}

}  // namespace weft::gpu::cuda
