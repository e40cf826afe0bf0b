#include "comparison.h"
#include "culprits.h"
#include "escape.h"
#include "inputs.h"
#include "load.h"
#include "progress.h"
#include "weft/compile.h"
#include "weft/runtime/fail.h"

namespace weft::cli {
namespace {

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

void restore(const std::vector<Snapshot>& snapshots) {
  for (const Snapshot& snapshot : snapshots)
    if (snapshot.is_stale()) snapshot.variable.set(snapshot.value);
}

struct Tally {
  /// Prints a line on how the two compare.
  void add(const Culprits::Result& result, const std::string& name, const Tensor& found,
           const Tensor& expected) {
    const Comparison comparison(found, expected);
    fmt::print("{:<6} {} {} {}: {}\n", comparison.agrees ? "ok" : "FAILED",
               std::holds_alternative<Variable>(result) ? "variable" : "output", printable(name),
               to_string(expected.type()), comparison.detail);
    ++(comparison.agrees ? passed : failed);
    if (!comparison.agrees && !first_wrong) first_wrong = result;
    if (!first_with_nan && count_nans(expected) > 0) first_with_nan = result;
  }

  size_t passed = 0, failed = 0;
  std::optional<Culprits::Result> first_wrong, first_with_nan;
};

}  // namespace

void check_command(const RunOptions& options) {
  if (options.model.compile.weights != WeightType::unchanged || options.model.compile.mixed_precision)
    fail(
        "check compares with the interpreter, which knows neither --weights nor --mixed-precision; compare "
        "the results of 'weft run'");
  const TensorMap given = read_inputs(options);
  const Model model = load_model(options.model, given);
  const Graph& graph = model.graph("check");
  const Signature& entry = model.entry();
  Context context = during("compiling", [&] { return Context(model.executable(), options.context); });

  const std::vector<Snapshot> initial = snapshots_of(graph);
  std::vector<Tensor> expected;
  const std::vector<Tensor> inputs =
      complete_inputs(entry, given, options.model, [&](const std::vector<Tensor>& trial) {
        expected = during("interpreting", [&] { return interpret(graph, trial, entry.name); });
      });
  const std::vector<Snapshot> interpreted = snapshots_of(graph);
  restore(initial);
  const std::vector<Tensor> found = context.run(entry.name, inputs);

  Tally tally;
  for (size_t i = 0; i < found.size(); ++i) tally.add(i, entry.outputs[i].name, found[i], expected[i]);
  for (const Snapshot& end : interpreted)
    if (end.is_stale())  // one of the two runs assigned it
      tally.add(end.variable, end.variable.name(), end.variable.storage(), end.value);

  if (tally.first_wrong || tally.first_with_nan) {
    restore(initial);
    fmt::print("{}", during("tracing the fault back", [&] {
                 const Culprits culprits(graph, options, inputs);
                 return (tally.first_wrong ? culprits.of_difference(*tally.first_wrong) : "") +
                        (tally.first_with_nan ? culprits.of_nan(*tally.first_with_nan) : "");
               }));
  }
  fmt::print("{} passed, {} failed\n", tally.passed, tally.failed);
  if (tally.failed > 0)
    fail("{}: the compiled code and the interpreter disagree", options.model.path.string());
}

}  // namespace weft::cli
