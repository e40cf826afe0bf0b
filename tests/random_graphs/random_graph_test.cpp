// Optimised code against the interpreter, on random graphs. WEFT_GRAPHS=FIRST:COUNT chooses other seeds.
//
// The rule for near ties. Integers must be equal, and floats within `tolerance` of the interpreter's, as a
// share of their tensor's largest magnitude plus 1. A larger difference passes only where the graph itself is
// that sensitive: the interpreter's own result must move at least half as far when every sum, product and
// math function is disturbed by a few tens of units in the last place. At most one graph in 20 may need that
// excuse.
//
// Tensor cores round the probabilities of attention to f16 or bf16, so there the disturbance of attention and
// of gradients is that rounding. Default CUDA runs each such graph, whichever device it is dealt to.

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <cmath>

#include <limits>

#include "random_graphs/builder.h"
#include "random_graphs/seeds.h"
#include "runtime/expect.h"
#include "support/devices.h"

using namespace weft;
using namespace weft::testing;

namespace {

using Tensors = std::vector<Tensor>;

constexpr int disturbed_runs = 24;
constexpr double infinity = std::numeric_limits<double>::infinity();

/// The outputs and the state after each of two runs, starting from the state that it was built with.
Tensors observe(Recipe& recipe, uint64_t noise, const std::function<Tensors(const RandomGraph&)>& run) {
  const RandomGraph built = build(recipe, noise);
  Tensors all;
  for (int round = 0; round < 2; ++round) {
    for (const Tensor& output : run(built)) all.push_back(output);
    for (const Variable& variable : built.state) all.push_back(variable.value());
  }
  return all;
}

Tensors interpreted(Recipe& recipe, uint64_t noise = 0) {
  return observe(recipe, noise,
                 [](const RandomGraph& built) { return interpret(built.graph, built.inputs); });
}

/// Runs on one thread, and checks that more give the same bits.
Tensors compiled(Recipe& recipe, const Device& device) {
  std::optional<Executable> executable;
  return observe(recipe, 0, [&](const RandomGraph& built) {
    if (!executable) executable = compile(built.graph, device.options);
    const std::vector<Variable> variables = built.graph.variables();
    Tensors before;
    for (const Variable& variable : variables) before.push_back(variable.value());
    const Tensors threaded =
        Context(*executable, {.threads = recipe.seed % 3 == 0 ? 3 : 2}).run(built.inputs);
    for (size_t i = 0; i < variables.size(); ++i) variables[i].set(before[i]);
    Tensors alone = Context(*executable, {.threads = 1}).run(built.inputs);
    if (!std::ranges::equal(alone, threaded, identical))
      throw Error("the result depends on the number of threads");
    return alone;
  });
}

/// The largest difference, over the largest finite magnitude plus 1.
double distance(const Tensor& found, const Tensor& expected) {
  if (!is_float(expected.dtype())) return identical(found, expected) ? 0 : infinity;
  double largest = 0, scale = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double a = found.get(i).as<double>(), b = expected.get(i).as<double>();
    if (std::isfinite(b)) scale = std::max(scale, std::abs(b));
    if (a != b && !(std::isnan(a) && std::isnan(b)))
      largest = std::max(largest, std::isfinite(a - b) ? std::abs(a - b) : infinity);
  }
  return largest / (1 + scale);
}

struct Verdict {
  std::string fault;  ///< empty if there is none
  bool needed_excuse = false;
};

Verdict judge(Recipe& recipe, const Device& device) try {
  const Tensors expected = interpreted(recipe), found = compiled(recipe, device);
  const double tolerance = recipe.precision == f32 ? 1e-5 : 1e-13;
  std::map<size_t, double> differences;
  for (size_t i = 0; i < expected.size(); ++i)
    if (const double difference = distance(found[i], expected[i]); difference > tolerance)
      differences[i] = difference;
  if (differences.empty()) return {};

  for (int noise = 1; noise <= disturbed_runs && !differences.empty(); ++noise) {
    const Tensors disturbed = interpreted(recipe, noise);
    std::erase_if(differences, [&](const auto& each) {
      return distance(disturbed[each.first], expected[each.first]) >= each.second / 2;
    });
  }
  if (differences.empty()) return {"", true};
  const auto [i, difference] = *differences.begin();
  return {fmt::format("result {} differs by {}\nexpected {}\nfound {}", i, difference, to_string(expected[i]),
                      to_string(found[i]))};
} catch (const Error& error) {
  return {error.what()};
}

/// Leaves out every step that the fault does not need, and describes what is left.
std::string shrunk(Recipe recipe, const Device& device, std::string fault) {
  for (bool shrank = true; std::exchange(shrank, false);) {
    for (size_t i = recipe.steps.size(); i-- > 0;) {
      Recipe smaller = recipe;
      if (!std::exchange(smaller.steps[i].is_kept, false)) continue;
      if (const Verdict verdict = judge(smaller, device); !verdict.fault.empty()) {
        recipe = smaller;
        fault = verdict.fault;
        shrank = true;
      }
    }
  }
  return fmt::format("{}\n{}", fault, inspect(build(recipe).graph, Stage::graph));
}

}  // namespace

TEST_CASE("optimised code agrees with the interpreter on random graphs") {
  const std::vector<uint64_t> chosen = seeds(300);
  const std::vector<Device> dealt = in_this_process(dealt_devices());
  uint64_t excused = 0, on_tensor_cores = 0;
  for (const uint64_t seed : chosen) {
    Recipe recipe(seed);
    const double rounding =
        tensor_core_rounding(build(recipe).graph);  // building learns the types of all steps
    for (const Device& device : dealt) {
      recipe.attention_rounding = device.has_tensor_cores() ? rounding : 0;
      recipe.has_real_cudnn = device.has_real_cudnn();
      const bool rounds = recipe.attention_rounding > 0;
      if (!rounds && &device != &dealt[deal(dealt, seed)]) continue;
      INFO("seed ", seed, " on ", device.name);
      const Verdict verdict = judge(recipe, device);
      on_tensor_cores += rounds;
      excused += verdict.needed_excuse && !rounds;
      const std::string report = verdict.fault.empty() ? "" : shrunk(recipe, device, verdict.fault);
      CHECK_MESSAGE(report.empty(), report);
    }
  }
  MESSAGE(chosen.size(), " graphs, of which ", excused, " had a near tie and ", on_tensor_cores,
          " were rounded by tensor cores");
  CHECK(excused <= 2 + chosen.size() / 20);
}
