#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft {

/// One line on stderr that shows how far a loop has come. It clears itself when it is destroyed, and writes
/// nothing unless stderr is a terminal.
///
///     ProgressBar bar("epoch 1/10", loader.size());
///     for (auto [x, y] : loader) {
///       bar.set("loss", step(x, y).item<float>());
///       bar.advance();
///     }
class ProgressBar {
 public:
  /// Draws an empty bar after `label`, which is full at `total` steps.
  ProgressBar(std::string label, int64_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Counts `steps` more as done.
  void advance(int64_t steps = 1);
  /// Shows a named figure beside the bar, in place of any earlier one of that name.
  void set(std::string_view name, double value);

  /// The line as it would be after `seconds`, in at most `columns` characters.
  std::string line(int columns, double seconds) const;

 private:
  using Clock = std::chrono::steady_clock;
  void draw_if_due();

  std::string label_;
  int64_t total_, done_ = 0;
  std::vector<std::pair<std::string, double>> figures_;
  bool visible_;
  Clock::time_point start_ = Clock::now(), next_draw_ = start_;
};

}  // namespace weft
