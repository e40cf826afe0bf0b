#pragma once

// Modules: CUDA source that the host's compiler has built.

#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "cuda/stand_in/host.h"
#include "cuda/stand_in/machine.h"

struct weft::gpu::cuda::Function {
  Image* image;
  std::string name;
  const stand_in::Entry* entry;
  int most_dynamic_shared_bytes = stand_in::max_shared_bytes;
};

/// Most kernels of a test run once on little data, so a module starts without optimisation, and is built
/// again with it once it has run for about as long as that takes.
struct weft::gpu::cuda::Image {
 public:
  /// Takes what `make_cubin` or `make_ptx` gave.
  Image(const char* binary, const Context& context);

  Function& function(const std::string& name);
  /// Counts time that its kernels ran. Their entries may change.
  void charge(std::chrono::steady_clock::duration time);

  const Context& context;

 private:
  void load(std::string_view object);
  const stand_in::Entry* entry_of(const std::string& name) const;

  int architecture_;  // that it was compiled for
  std::string source_;
  std::shared_ptr<void> library_;
  std::map<std::string, Function> functions_;
  std::chrono::steady_clock::duration time_{};
  bool is_optimized_ = false;
};

namespace stand_in {

/// Whether a command succeeded. Its errors go to the log.
bool run(std::vector<const char*> command, const std::filesystem::path& log);

/// What the stand-in's NVRTC and hipRTC give. Each throws the compiler's log if the source is wrong.
std::string make_cubin(const std::string& source, int architecture);
std::string make_ptx(const std::string& source, int architecture);

}  // namespace stand_in
