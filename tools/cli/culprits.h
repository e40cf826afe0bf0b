#pragma once

// Follows a bad result back to a value that is bad although its operands are not.

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "commands.h"
#include "weft/inspect.h"

namespace weft::cli {

class Culprits {
 public:
  /// The position of an output, or an assigned variable.
  using Result = std::variant<size_t, Variable>;

  /// For a run of the graph's only entry on these inputs, from the variables as they are now.
  Culprits(const Graph& graph, const RunOptions& options, std::vector<Tensor> inputs);

  /// Lines on where a result begins to differ from the interpreter's.
  std::string of_difference(const Result& result) const;
  /// Lines on where the interpreter makes the NaN that it finds in a result.
  std::string of_nan(const Result& result) const;

 private:
  std::optional<size_t> value_of(const Result& result) const;
  std::vector<size_t> all_values() const;
  std::vector<Tensor> run_compiled(const std::vector<size_t>& values) const;
  size_t trace_back(size_t value, const std::function<bool(size_t)>& is_bad) const;
  std::string describe(size_t value) const;

  Dissection dissection_;
  const RunOptions& options_;
  std::vector<Tensor> inputs_, expected_;
};

}  // namespace weft::cli
