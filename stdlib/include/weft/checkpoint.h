#pragma once

#include <filesystem>

#include "weft/ops/random.h"
#include "weft/state.h"

namespace weft {

/// A generator's seed and position.
State state_of(const Generator& generator);

/// Everything that training needs to go on with the same bits: the named parts, and the global generator as
/// "random".
///
///     const Checkpoint checkpoint("run.safetensors",
///                                 {{"model", model}, {"optimizer", adam}, {"loader", loader}});
///     checkpoint.resume();
///     while (loader.epoch() < 10) {
///       for (auto [x, y] : loader) step(x, y);
///       checkpoint.save();
///     }
///
/// In a job of several ranks only rank 0 writes and reads the file, and all must call `load` or `resume`.
class Checkpoint {
 public:
  /// Neither reads nor writes the file yet.
  Checkpoint(std::filesystem::path path, State parts);

  /// Replaces the file. A process that dies meanwhile leaves the old one whole.
  void save() const;
  /// Restores every part, or throws and changes nothing.
  LoadResult load(const LoadStateOptions& options = {}) const;
  /// `load` if the file exists. Returns whether it did.
  bool resume() const;

 private:
  std::filesystem::path path_;
  State state_;
};

}  // namespace weft
