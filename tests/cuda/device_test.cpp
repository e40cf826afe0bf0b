// What the runtime asks of the CUDA driver.

#include <set>

#include "cuda/fixture.h"
#include "gpu/cuda/source_parts.h"

using namespace weft;
using namespace weft::testing;

std::string weft::testing::gpu_kind() {
  [[maybe_unused]] static const bool is_used = use_cuda_stand_in();
  return "cuda";
}

namespace {

/// Launches, synchronisations, bytes up and bytes down.
using Costs = std::vector<int64_t>;

Costs costs_of(const auto& action) {
  const CudaCounters before = cuda_counters();
  action();
  const CudaCounters after = cuda_counters();
  return {after.launches - before.launches, after.synchronizations - before.synchronizations,
          after.bytes_up - before.bytes_up, after.bytes_down - before.bytes_down};
}

}  // namespace

TEST_CASE("a warm run transfers only its inputs, outputs and status, and waits once") {
  if (lacks_stand_in()) return;
  const GpuModel model(Model::weight_index);
  GpuModel reader;
  reader.weight = model.weight;
  Context context(model.bind()), other(reader.bind());
  const std::vector<Tensor> x = {ints({1, 1, 1, 1})};
  CHECK(costs_of([&] { context.run("train", x); }) == Costs{3, 2, 16 + 16, 4});
  CHECK(costs_of([&] { context.run("train", x); }) == Costs{3, 1, 16, 4});
  CHECK(costs_of([&] { context.run("infer", x); }) == Costs{2, 1, 16, 20});
  CHECK(costs_of([&] { context.run("infer", x); }) == Costs{1, 1, 16, 20});
  // Its prepared value is shared with other streams, so it is waited for.
  CHECK(costs_of([&] { other.run("infer", x); }) == Costs{2, 2, 16, 20});
  CHECK(costs_of([&] { Context again(model.bind()); }) == Costs{0, 0, 0, 0});
  CHECK(costs_of([&] { model.weight.value(); }) == Costs{0, 1, 0, 16});
  CHECK(costs_of([&] { model.weight.value(); }) == Costs{0, 0, 0, 0});
  CHECK(costs_of([&] { context.run("train", x); }) == Costs{3, 1, 16, 4});
  CHECK(costs_of([&] { model.weight.set(x[0]); }) == Costs{0, 0, 0, 0});
}

TEST_CASE("each test of a condition waits once") {
  if (lacks_stand_in()) return;
  Context context(bind(gpu_control_flow(), {}));
  const std::vector<Tensor> inputs = {ints({1, 1, 1, 1}), Tensor::scalar(3), Tensor::scalar(true)};
  // A branch, four tests of the loop with the status, and the end.
  CHECK(costs_of([&] { context.run(inputs); }) == Costs{9, 1 + 4 + 1, 21, 1 + 4 * 5 + 20});
}

TEST_CASE("contexts share the code and one copy of the weights, and all is freed with its owner") {
  if (lacks_stand_in()) return;
  Context(GpuModel().bind()).run("train", {ints({1, 1, 1, 1})});  // the device keeps one stream
  const CudaCounters start = cuda_counters();
  {
    const Executable executable = GpuModel().bind();
    Context first(executable);
    prepared(first);
    const CudaCounters one = cuda_counters();
    Context second(executable);
    CHECK(costs_of([&] { prepared(second); }) == Costs{1, 1, 16, 20});
    // The arena, the status word, an input and two outputs.
    CHECK(cuda_counters().bytes_allocated - one.bytes_allocated == 80 + 12 + 16 + 20);
    CHECK(cuda_counters().compilations == start.compilations + 1);
  }
  CHECK(cuda_counters().objects == start.objects);
  CHECK(cuda_counters().bytes_allocated == start.bytes_allocated);
}

TEST_CASE("a variable moves between two devices, one of which is newer than NVRTC and gets PTX") {
  if (lacks_stand_in()) return;
  const GpuModel model;
  const Executable executable = model.bind();
  Context first(executable), second(executable, {.device = "cuda:1"});
  for (Context* context : {&first, &second, &second, &first}) context->run("train", {ints({1, 2, 3, 4})});
  CHECK(ints(model.total.value()) == Ints{4, 8, 12, 16});
}

TEST_CASE("a cached cubin is not compiled again") {
  if (lacks_stand_in()) return;
  const OwnCache cache;
  const int64_t before = cuda_counters().compilations;
  for (const char* device : {"cuda:0", "cuda:1", "cuda:0", "cuda:1"}) {
    Context context(GpuModel().bind(device));
    CHECK(prepared(context) == Ints{2, 4, 6, 8});
  }
  CHECK(cuda_counters().compilations == before + 2);
}

TEST_CASE("a change to one kernel leaves the other parts of the source as they are cached") {
  const auto parts_with = [](size_t changed) {
    std::string source = "// for all\n";
    Code code;
    for (size_t i = 0; i < 100; ++i) {
      code.kernels.push_back({.symbol = fmt::format("k{}", i), .source_offset = source.size()});
      source += fmt::format("k{}{:{}}\n", i, "", i == changed ? 9000 : 4000);
    }
    const auto bytes = std::as_bytes(std::span(source));
    code.image.assign(bytes.begin(), bytes.end());
    std::set<std::string> texts;
    for (const gpu::cuda::SourcePart& part : gpu::cuda::parts_of(code)) texts.insert(part.text);
    return texts;
  };
  const std::set<std::string> before = parts_with(100);
  CHECK(before.size() > 10);
  for (const size_t changed : {0, 7, 50, 99}) {
    const auto is_new = [&](const std::string& text) { return !before.contains(text); };
    const int64_t count = std::ranges::count_if(parts_with(changed), is_new);
    CHECK((count == 1 || count == 2));
  }
}

TEST_CASE("the limits of a grid, of a built kernel and of memory are errors") {
  if (lacks_stand_in()) return;
  const char* source = "KERNEL __launch_bounds__(64) k(BUFFER(y), STATUS) { *y = 1; }";
  check_error("needs 2147483648 blocks", [&] { Context(one_kernel({"k", 1U << 31}, source)); });
  check_error("runs at most 64", [&] { Context(one_kernel({"k", 1, 0, 65}, source)); });
  check_error("out of memory",
              [&] { Context(one_kernel({"k"}, source, find_device("cuda").memory_bytes / 4)); });
}

TEST_CASE("a run that breaks off leaves a variable as the host had it") {
  if (lacks_stand_in()) return;
  const Variable state("state", ints({1, 2, 3, 4}));
  const Code code = gpu_code({{"k"}}, "KERNEL k(BUFFER(x), BUFFER(v), STATUS) { ++v[0]; ++v[*x]; }");
  Context context(bind({.code = {code},
                        .variables = {{"state", four()}},
                        .entries = {{.signature = {"main", {{"x", {i32, {}}}}},
                                     .steps = {{Launch{0, {input(0, 4), variable(0)}}}},
                                     .writes = {0}}}},
                       {state}));
  check_error("cannot finish its work", [&] { context.run({Tensor::scalar(100)}); });
  context.run({Tensor::scalar(1)});
  CHECK(ints(state.value()) == Ints{2, 3, 3, 4});
}
