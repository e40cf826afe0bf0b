#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "weft/tensor.h"

namespace weft::bench {

struct Job {
  /// A setting of rows.py. Throws if there is none.
  const std::string& text(const std::string& name) const;
  double number(const std::string& name) const { return std::stod(text(name)); }
  int64_t count(const std::string& name) const { return std::stoll(text(name)); }

  std::filesystem::path folder;
  int threads;
  std::map<std::string, std::string> settings;
  Tensor x, y, x_new, y_new;
};

struct Run {
  /// What is timed.
  std::function<void()> work;
  /// Afterwards, the numbers to check against the peer's.
  std::function<Tensor()> result;
};

/// Throws if no workload has this name. The run refers to the job.
Run prepare(const std::string& workload, const Job& job);

}  // namespace weft::bench
