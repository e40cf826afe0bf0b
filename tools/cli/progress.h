#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <string>
#include <thread>

#include "weft/codegen/phases.h"

namespace weft::cli {

/// While it lives, says what a slow task is doing, with the phase of any compile on this thread. A terminal
/// gets one line that is redrawn and at last erased. A log gets a new line now and then.
class Progress {
 public:
  struct Pace {
    std::chrono::milliseconds first, then;
  };

  explicit Progress(std::string task) : Progress(std::move(task), stderr, pace_for(stderr)) {}
  Progress(std::string task, std::FILE* stream, Pace pace);
  ~Progress();

 private:
  static Pace pace_for(std::FILE* stream);
  void report(std::FILE* stream, Pace pace);

  const std::string task_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::string phase_;
  bool is_over_ = false;
  const codegen::PhaseListener listener_;
  std::thread reporter_;
};

/// The result of `work`, with progress while it runs. It must print nothing.
auto during(std::string task, const auto& work) {
  const Progress progress(std::move(task));
  return work();
}

}  // namespace weft::cli
