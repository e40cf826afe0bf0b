// A megakernel runs the same code as its parts would, so it gives the same bits.

#include "cuda/stand_in.h"
#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/cases.h"
#include "support/temporary.h"
#include "weft/inspect.h"
#include "weft/nn.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

namespace {

CompileOptions options_for(bool megakernel) {
  return {.target = "cuda", .gpu = {.cublas = false, .megakernel = megakernel}};
}

bool lacks_cuda() { return !cuda_device(); }

size_t count_meetings(const Graph& graph) {
  return count_in(inspect(graph, Stage::cuda, options_for(true)), "  meet_grid(");
}

/// Kernels of several kinds and block sizes, with more tasks than the stand-in holds at once.
Values mixture(const Values& x) {
  const Value rows = softmax(transpose(x[0]) * 2, 1), columns = rows - mean(rows, 0);
  const Value mixed = matmul(columns, slice(x[0], 1, 0, 8)), sorted = sort(sum(mixed, 0), 0).values;
  return {cumsum(mixed, 1) + sorted, max(x[0], 0)};
}

Values recurrent(const Values& x) {
  const auto step = [](Value h, Value row) {
    return std::pair{softmax(h, 0) + sum(h * row, 1, true), sum(h)};
  };
  const auto [last, sums] = scan(step, x[0], slice(x[0], 0, 0, 3));
  return {last, sums};
}

}  // namespace

TEST_CASE("a run of small kernels is one launch, also in a loop, and agrees with the interpreter") {
  std::optional<Device> device = cuda_device();
  if (!device) return;
  std::vector<Case> cases{{"mixture", mixture, {noise({96, 70}, 1)}},
                          {"recurrent", recurrent, {noise({9, 40}, 2)}}};
  for (Case& each : cases) {
    INFO(each.name);
    each.expected = interpreted(each.function, each.operands);
    for (const Tensor& result : each.expected)
      each.tolerances.push_back({32, std::max(1.0, largest_magnitude(result))});
    CHECK(count_meetings(jit(each.function).graph(each.operands)) > 0);
  }
  const Graph graph = jit(cases[0].function).graph(cases[0].operands);
  CHECK(compile(graph, options_for(true)).statistics().kernels == 1);
  CHECK(compile(graph, options_for(false)).statistics().kernels > 4);
  CHECK(count_in(inspect(graph, Stage::cuda), "megakernel") == 0);
  CHECK(count_in(inspect(graph, Stage::opencl, options_for(true)), "megakernel") == 0);
  for (const bool megakernel : {true, false}) {
    device->options = options_for(megakernel);
    check_compiled(cases, *device);
  }
}

TEST_CASE("blocks meet only before a part that needs an earlier one, and a large kernel stays alone") {
  const auto graph_of = [](const Function& function, int64_t rows) {
    return jit(function).graph(Tensors{Tensor(f32, {rows, 50}), Tensor(f32, {30, 7})});
  };
  const Function apart = [](const Values& x) { return Values{softmax(x[0], 1), softmax(x[1], 0)}; };
  const Function chained = [](const Values& x) { return Values{softmax(softmax(x[0], 1), 0)}; };
  CHECK(compile(graph_of(apart, 20), options_for(true)).statistics().kernels == 1);
  CHECK(count_meetings(graph_of(apart, 20)) == 0);
  // With fewer rows the first would be a prologue of the second.
  CHECK(count_meetings(graph_of(chained, 100)) == 1);
  CHECK(compile(graph_of(apart, 1 << 18), options_for(true)).statistics().kernels == 2);
}

TEST_CASE("training in a megakernel has the same bits, and a failed check in it changes no weight") {
  if (lacks_cuda()) return;
  const Tensor x = noise({6, 20}, 1), labels = Tensor::from<int64_t>({0, 1, 2, 3, 0, 1});
  const auto train = [&](bool megakernel) {
    manual_seed(0);
    const nn::Sequential model(nn::Linear(20, 24), nn::ReLU(), nn::Linear(24, 4));
    const optim::SGD optimizer(model.parameters(), {.lr = 0.1});
    CompileOptions options = options_for(megakernel);
    options.gpu.capture_libraries = true;  // which puts even a lone kernel into a graph
    const auto step = jit(
        [&](Value images, Value y) {
          const Value loss = nn::cross_entropy(model(images), y);
          optimizer.minimize(loss);
          return loss;
        },
        {options});
    if (megakernel) CHECK(compile(step.graph(x, labels), options_for(true)).statistics().kernels == 1);
    const CudaCounters before = is_on_stand_in() ? cuda_counters() : CudaCounters();
    Tensors results{step(x, labels), step(x, labels), step(x, labels)};
    if (is_on_stand_in()) CHECK(cuda_counters().replays > before.replays);
    check_error("outside [0, 4)", [&] { step(x, Tensor::full(labels.type(), 4)); });
    results.push_back(step(x, labels));
    for (const Variable& each : model.parameters()) results.push_back(each.value());
    return results;
  };
  CHECK(std::ranges::equal(train(true), train(false),
                           [](const Tensor& a, const Tensor& b) { return identical(a, b); }));
}

TEST_CASE("an artifact with a megakernel is saved with its weights prepared, and runs from the file") {
  if (lacks_cuda()) return;
  const Variable weight("weight", noise({130, 40}, 1));
  const Tensor x = noise({130, 40}, 2);
  const auto layer = jit([&](Value v) { return softmax(softmax(v + softmax(weight, 0), 1), 0); });
  const TemporaryFolder folder;
  compile(layer.graph(x), options_for(true)).save(folder / "model.weft");
  const Executable loaded = Executable::load(folder / "model.weft");
  CHECK(loaded.statistics().kernels == 1);
  CHECK(report(loaded).kernels.back().kind == "megakernel");
  check_values(Context(loaded).run({x})[0], layer(x), 1e-6);
}
