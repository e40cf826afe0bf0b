#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "inputs.h"
#include "model.h"
#include "weft/compile.h"
#include "weft/runtime/fail.h"

namespace weft::cli {
namespace {

/// A float may be off by `relative * (|expected| + the tensor's root mean square) + absolute`. The second
/// term allows for an element that cancels, and the third for a tensor that is nothing but rounding noise.
struct Tolerance {
  double relative = 0, absolute = 0;
};

// f32 and f64 gather rounding errors over long sums. Narrow floats are summed in f32, so theirs is a few
// units in the last place.
Tolerance tolerance_of(DType dtype) {
  switch (dtype) {
    case f64: return {1e-11, 1e-14};
    case f32: return {1e-4, 1e-6};
    case f16: return {4e-3, 1e-4};
    case bf16: return {3e-2, 1e-3};
    case f8e4m3fn: return {0.125, 2e-3};
    case f8e5m2: return {0.25, 2e-3};
    default: return {};
  }
}

/// Of the finite elements.
double root_mean_square(const Tensor& tensor) {
  const double weight = 1 / std::sqrt(static_cast<double>(tensor.size()));
  double result = 0;
  for (int64_t i = 0; i < tensor.size(); ++i)
    if (const auto x = tensor.get(i).as<double>(); std::isfinite(x)) result = std::hypot(result, x * weight);
  return result;
}

/// Prints a line on how the two compare, and returns whether they agree.
bool compare(std::string_view kind, std::string_view name, const Tensor& found, const Tensor& expected) {
  const DType dtype = expected.dtype();
  const auto [relative, absolute] = tolerance_of(dtype);
  const double scale = root_mean_square(expected);
  double largest_error = 0;
  int64_t wrong = 0, first_wrong = 0, not_finite = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const auto x = found.get(i).as<double>(), y = expected.get(i).as<double>();
    bool agrees = false;
    if (!is_float(dtype)) {
      agrees = found.get(i).bits(dtype) == expected.get(i).bits(dtype);
    } else if (std::isfinite(y)) {
      agrees = std::abs(x - y) <= relative * std::abs(y) + relative * scale + absolute;
      largest_error = std::max(largest_error, std::abs(x - y));
    } else {
      agrees = x == y || (std::isnan(x) && std::isnan(y));
      ++not_finite;
    }
    if (!agrees && wrong++ == 0) first_wrong = i;
  }

  std::string detail = is_float(dtype) ? fmt::format("largest error {:.2g}, tolerance {:g} relative + {:g}",
                                                     largest_error, relative, absolute)
                                       : "compared exactly";
  if (not_finite > 0) detail += fmt::format("; {} expected elements are NaN or infinite", not_finite);
  if (wrong > 0)
    detail +=
        fmt::format("; {} of {} elements differ, first at {}: expected {}, found {}", wrong, expected.size(),
                    first_wrong, to_string(expected.get(first_wrong)), to_string(found.get(first_wrong)));
  fmt::print("{:<6} {} {} {}: {}\n", wrong == 0 ? "ok" : "FAILED", kind, name, to_string(expected.type()),
             detail);
  return wrong == 0;
}

/// A variable's elements and version at some time.
struct Snapshot {
  Variable variable;
  Tensor value = variable.value();
  uint64_t version = variable.version();

  bool is_stale() const { return variable.version() != version; }
};

std::vector<Snapshot> snapshots_of(const Graph& graph) {
  std::vector<Snapshot> snapshots;
  for (const Variable& variable : graph.variables()) snapshots.push_back({variable});
  return snapshots;
}

}  // namespace

void check_command(const RunOptions& options) {
  const TensorMap given = read_inputs(options);
  const Model model(options.model, given);
  const Graph& graph = model.graph("check");
  const Signature& entry = model.entry();
  Context context(model.executable(), options.context);

  const std::vector<Snapshot> initial = snapshots_of(graph);
  std::vector<Tensor> expected;
  const std::vector<Tensor> inputs = complete_inputs(entry, given, [&](const std::vector<Tensor>& trial) {
    expected = interpret(graph, trial, entry.name);
  });
  const std::vector<Snapshot> interpreted = snapshots_of(graph);
  for (const Snapshot& start : initial)
    if (start.is_stale()) start.variable.set(start.value);
  const std::vector<Tensor> found = context.run(entry.name, inputs);

  size_t passed = 0, failed = 0;
  for (size_t i = 0; i < found.size(); ++i)
    ++(compare("output", entry.outputs[i].name, found[i], expected[i]) ? passed : failed);
  for (const Snapshot& end : interpreted)
    if (end.is_stale())  // one of the two runs assigned it
      ++(compare("variable", end.variable.name(), end.variable.storage(), end.value) ? passed : failed);
  fmt::print("{} passed, {} failed\n", passed, failed);
  if (failed > 0) fail("{}: the compiled code and the interpreter disagree", options.model.path.string());
}

}  // namespace weft::cli
