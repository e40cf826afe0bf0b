#include "gpu/cuda/primary.h"

#include <bit>

#include "weft/runtime/fail.h"

namespace weft::gpu::cuda {
namespace {

std::string describe(Status status) {
  const char *name = nullptr, *text = nullptr;
  if (driver().error_name(status, &name) != 0 || driver().error_text(status, &text) != 0)
    return fmt::format("CUDA error {}", status);
  return fmt::format("{} ({})", text, name);
}

struct CudaBuffer : Buffer {
  CudaBuffer(Primary primary, Pointer pointer)
      : memory(primary.own(std::bit_cast<std::byte*>(pointer),
                           [](std::byte* held) { return driver().free(std::bit_cast<Pointer>(held)); })) {}
  Address address() const override { return {std::bit_cast<Pointer>(memory.get())}; }

  Handle<std::byte> memory;
};

}  // namespace

void check(Status status, std::string_view device, std::string_view action) {
  if (status != 0) fail("{}: cannot {}: {}", device, action, describe(status));
}

std::unique_ptr<Buffer> Primary::allocate(uint64_t bytes) const {
  Pointer pointer = 0;
  require("allocate memory", driver().allocate, &pointer, bytes);
  return std::make_unique<CudaBuffer>(*this, pointer);
}

}  // namespace weft::gpu::cuda
