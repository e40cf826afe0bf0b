#pragma once

// Training curves for TensorBoard. Link `weft::data`.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "weft/tensor.h"

namespace weft {

/// How a `SummaryWriter` follows the earlier ones of its folder.
struct SummaryWriterOptions {
  /// For a run that resumes from a checkpoint: TensorBoard drops what was logged at this step and later.
  std::optional<int64_t> purge_step;
};

/// Writes an event file into the folder of a run. Each call reaches the file at once, so TensorBoard shows a
/// run while it goes on and after it has crashed. Copies and threads may share a writer.
///
///     const SummaryWriter log("runs/first");
///     log.add_scalar("loss/train", step(x, y).item<double>(), steps);
class SummaryWriter {
 public:
  /// Makes the folder if it is missing, and a new file in it. Earlier files stay as they are.
  explicit SummaryWriter(const std::filesystem::path& folder, const SummaryWriterOptions& options = {});

  /// Adds a point to the curve `tag`, which is UTF-8. TensorBoard keeps it as an f32.
  void add_scalar(std::string_view tag, double value, int64_t step) const;
  /// Adds how the elements are distributed, in 30 buckets. Throws if there are none, or one is not finite.
  void add_histogram(std::string_view tag, const Tensor& values, int64_t step) const;

  /// The event file.
  const std::filesystem::path& path() const;

 private:
  class File;
  std::shared_ptr<File> file_;
};

}  // namespace weft
