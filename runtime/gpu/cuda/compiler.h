#pragma once

#include <string>
#include <vector>

namespace weft::gpu::cuda {

/// NVRTC, set up for one architecture.
class Compiler {
 public:
  /// As 86 for compute capability 8.6. Throws if NVRTC is missing or too new for that.
  explicit Compiler(int architecture);

  /// The architecture that it compiles for, which is older than the device's if NVRTC is.
  int architecture() const { return chosen_; }
  /// Its version and options.
  std::string identity() const;
  /// A cubin, or PTX for the driver to finish if NVRTC does not know the architecture. An error has the log.
  std::string compile(const std::string& source) const;

 private:
  int chosen_;
  bool makes_cubin_;
  std::vector<std::string> options_;
};

}  // namespace weft::gpu::cuda
