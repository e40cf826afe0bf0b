#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "weft/runtime/artifact.h"

namespace weft {

/// An artifact's machine code, loaded into the process for as long as this object lives.
class LoadedImage {
 public:
  struct Kernel {
    artifact::KernelFunction function;
    uint32_t tasks;
    uint64_t scratch_bytes;
    uint8_t cuts;
    std::string custom;
  };

  /// Whether this processor runs one of the alternatives, or there is nothing to run.
  static bool runs_here(std::span<const artifact::Code> alternatives);

  /// Loads the first alternative that this processor runs. Throws if there is none.
  explicit LoadedImage(std::span<const artifact::Code> alternatives);
  LoadedImage(const LoadedImage&) = delete;
  LoadedImage& operator=(const LoadedImage&) = delete;
  ~LoadedImage();

  const std::vector<Kernel>& kernels() const { return kernels_; }

 private:
  LoadedImage() = default;
  void load(const artifact::Code& code);

  void* handle_ = nullptr;
  std::vector<Kernel> kernels_;
};

}  // namespace weft
