// Tuning, and each candidate that it tries.

#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/cases.h"
#include "support/parts.h"
#include "support/temporary.h"
#include "weft/inspect.h"
#include "weft/nn.h"
#include "weft/runtime/files.h"
#include "weft/tune.h"

using namespace weft;
using namespace weft::testing;

#define OF(...) [](const Values& x) -> Values { return {__VA_ARGS__}; }

namespace {

size_t count_starting(const std::set<std::string>& choices, std::string_view words) {
  return std::ranges::count_if(choices, [&](const std::string& choice) { return choice.starts_with(words); });
}

/// A step whose one kernel has several candidates.
struct Step {
  Variable total{"total", Tensor::full({f32, {8}}, 1)};
  Tensor x = noise({8, 64}, 0);
  Graph graph = jit([this](Value rows) { assign(total, Value(total) + sum(rows, 1)); }).graph(x);
};

}  // namespace

TEST_CASE(
    "each candidate of a reduction, a map, a product with a vector and decoding agrees with the "
    "interpreter") {
  const std::optional<Device> device = cuda_device();
  if (!device) return;
  // One graph, since compiling takes most of the time.
  const Case all =
      noisy_case("all",
                 [](const Values& x) -> Values {
                   Values results = grad(layer_norm(x[0], x[1], x[1]), {x[0], x[1]}, x[0]);
                   results.insert(results.end(), {softmax(x[2], 0), x[3] * 2, nn::linear(x[4], x[3]),
                                                  scaled_dot_product_attention(x[5], x[6], x[6])});
                   return results;
                 },
                 {{1056, 40}, {40}, {70, 24}, {264, 512}, {1, 512}, {2, 4, 16}, {2, 50, 16}});
  const std::set<std::string> choices = check_candidates({&all, 1}, *device);
  for (const char* algorithm : {"team_reduction", "plain_map", "matrix_vector", "decoding_attention"}) {
    INFO(std::string(algorithm));
    CHECK(count_starting(choices, algorithm) > 1);
  }
}

TEST_CASE(
    "each algorithm of a library agrees with the interpreter, and so do the kernels that stand in for it") {
  const std::optional<Device> device = cuda_device();
  if (!device) return;
  const Case both = noisy_case("both", OF(conv2d(x[0], x[1]), nn::linear(x[2], x[3], x[4])),
                               {{1, 8, 6, 6}, {8, 8, 3, 3}, {20, 16}, {24, 16}, {24}});
  const std::set<std::string> choices = check_candidates({&both, 1}, *device);
  CHECK(count_starting(choices, "algorithm") == 8);
  CHECK(choices.contains("generated kernels"));
}

TEST_CASE("tuning changes no variable, keeps what its file had, and decides later compiles") {
  for (const Device& device : gpus()) {
    if (device.name.ends_with("small")) continue;
    INFO(device.name);
    const TemporaryFolder folder;
    const Step step;
    CompileOptions options = device.options;
    options.tuning = folder / "step.tuning";
    folder.write("step.tuning", R"({"weft_tuning": 1, "choices": {"map 0123": "of another graph"}})");
    const TuningReport report = tune(step.graph, {step.x}, options);
    check_values(step.total.value(), Tensor::full({f32, {8}}, 1), 0);

    REQUIRE(report.work.size() == 1);
    const auto& [name, key, calls, candidates, winner] = report.work[0];
    REQUIRE(candidates.size() > 1);
    for (const auto& [choice, seconds] : candidates) CHECK(0.97 * candidates[winner].seconds <= seconds);
    check_parts(files::read(options.tuning), {"of another graph", key, candidates[winner].choice});
    check_parts(report.table(), {"all steps"});

    const Stage stage = device.name == "cuda"     ? Stage::cuda
                        : device.name == "opencl" ? Stage::opencl
                                                  : Stage::hip;
    const auto source_with = [&](const std::string& choice) {
      folder.write("step.tuning",
                   fmt::format(R"({{"weft_tuning": 1, "choices": {{"{}": "{}"}}}})", key, choice));
      return inspect(step.graph, stage, options);
    };
    const std::string untuned = inspect(step.graph, stage, device.options);
    CHECK(source_with(candidates[0].choice) == untuned);
    CHECK(source_with(candidates[1].choice) != untuned);
    CHECK(source_with("team_reduction team=3") == untuned);
  }
}

TEST_CASE("what cannot be tuned, or is no tuning file, is an error that changes no file") {
  const TemporaryFolder folder;
  const Step step;
  const std::filesystem::path file = folder / "step.tuning";
  const auto tuning = [&](const CompileOptions& options) {
    return error_of([&] { tune(step.graph, {step.x}, options); });
  };
  const auto compiling = [&] {
    return error_of([&] { compile(step.graph, {.target = "cuda", .tuning = file}); });
  };
  check_parts(tuning({.target = "cuda"}), {"no file"});

  check_parts(tuning({.target = "cuda", .gpu = {.megakernel = true}, .tuning = file}), {"megakernel"});
  check_parts(compiling(), {"step.tuning"});
  for (const auto& [text, words] : {std::pair{"{\"choices\": {}}", "weft_tuning"},
                                    {"{\"weft_tuning\": 2}", "only version 1"},
                                    {"{\"weft_tuning\": 1, \"choices\": {\"a\": 3}}", "choices"},
                                    {"weights", "step.tuning"}}) {
    folder.write("step.tuning", text);
    check_parts(compiling(), {"step.tuning", words});
    if (cuda_device()) check_parts(tuning({.target = "cuda", .tuning = file}), {words});
    CHECK(files::read(file) == text);
  }
}
