// Whole programs on GPUs.

#include "cuda/stand_in.h"
#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/temporary.h"
#include "weft/nn.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

namespace {

const Tensor images = noise({16, 20}, 1),
             labels = Tensor::from<int64_t>({0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3});

struct Training {
  explicit Training(const CompileOptions& options) : step(jit(function(), {options})) {}

  std::function<Value(Value, Value)> function() const {
    return [this](Value x, Value y) {
      const Value loss = nn::cross_entropy(model(x), y);
      adam.minimize(loss);
      return loss;
    };
  }

  nn::Sequential model = (manual_seed(0), nn::Sequential(nn::Linear(20, 24), nn::ReLU(), nn::Linear(24, 4)));
  optim::Adam adam{model.parameters(), {.lr = 0.01}};
  Jit<std::function<Value(Value, Value)>> step;
};

}  // namespace

TEST_CASE("training follows the CPU's, and a CPU function sees the weights") {
  const auto scores_after_training = [](const CompileOptions& options) {
    const Training training(options);
    const auto scores = jit([&](Value x) { return training.model(x); });
    scores(images);
    for (int i = 0; i < 5; ++i) training.step(images, labels);
    check_error("outside [0, 4)", [&] { training.step(images, Tensor::full(labels.type(), 4)); });
    return scores(images);
  };
  const Tensor expected = scores_after_training({});
  for (const Device& device : gpus()) {
    INFO(device.name);
    check_values(scores_after_training(device.options), expected, 1e-4);
  }
}

TEST_CASE("a CUDA step calls cuBLAS, waits once, and moves only its inputs, its output and the status") {
  if (lacks_stand_in()) return;
  for (const bool cublas : {true, false}) {
    const Training training({.target = "cuda", .gpu = {.cublas = cublas, .graph_capture = false}});
    training.step(images, labels);
    const CudaCounters before = cuda_counters();
    training.step(images, labels);
    const CudaCounters after = cuda_counters();
    CHECK(after.gemms - before.gemms == (cublas ? 5 : 0));
    CHECK(after.synchronizations - before.synchronizations == 1);
    CHECK(after.bytes_up - before.bytes_up == images.bytes() + labels.bytes());
    CHECK(after.bytes_down - before.bytes_down == 8);
  }
}

TEST_CASE("the host does not wait for the steps of a scan") {
  if (lacks_stand_in()) return;
  const auto last = jit(
      [](Value xs) {
        return scan([](Value h, Value x) { return std::pair{h * 2 + x, h}; }, zeros({}), xs).first;
      },
      {{.target = "cuda"}});
  last(Tensor(f32, {5}));
  const int64_t before = cuda_counters().synchronizations;
  CHECK(last(Tensor::from<float>({1, 0, 1, 1, 0})).item<float>() == 22);
  CHECK(cuda_counters().synchronizations == before + 1);
}

TEST_CASE("cuBLAS reads transposed, sliced, repeated and narrow operands where they lie") {
  for (const DType dtype : {f32, f64, f16}) {
    Graph graph;
    const Value a = graph.input("a", dtype, {3, 20, 30}), b = graph.input("b", dtype, {24, 40});
    graph.output("product", matmul(slice(slice(b, 0, 4, 24), 1, 8, 38), transpose(a)));
    const EntryStatistics cost = compile(graph, {.target = "cuda", .gpu = {.cublas_lt = false}}).statistics();
    CAPTURE(name_of(dtype));
    CHECK(cost.kernels == (is_narrow_float(dtype) ? 2 : 1));  // the second rounds the sums
    CHECK(compile(graph, {.target = "cuda"}).statistics().kernels == 1);
    CHECK(count_in(inspect(graph, Stage::cuda), "contraction") == 0);
  }
}

TEST_CASE("an artifact is made without its device, with its weights prepared, and runs from the file") {
  const Variable filter("filter", noise({8, 3, 3, 3}, 2));
  const Tensor x = noise({1, 3, 10, 10}, 3);
  const auto layer = jit([&](Value image) { return relu(conv2d(image, filter * 2)); });
  const TemporaryFolder folder;
  for (const Device& device : gpus()) {
    INFO(device.name);
    CompileOptions elsewhere = device.options;
    elsewhere.target += ":99";
    const Executable executable = compile(layer.graph(x), elsewhere);
    check_error(elsewhere.target, [&] { Context{executable}; });
    executable.save(folder / "model.weft");
    Context context(Executable::load(folder / "model.weft"));
    check_error("folded away", [&] { context.variable("filter"); });
    check_values(context.run({x})[0], layer(x), 1e-5);
  }
}

TEST_CASE("options that a GPU cannot have are refused") {
  Graph graph;
  graph.output("y", graph.input("x", f32, {3}) + 1);
  check_error("cpu, cuda, hip, opencl", [&] { compile(graph, {.target = "metal"}); });
  check_error("no target named 'cuda:x'", [&] { compile(graph, {.target = "cuda:x"}); });
  check_error("for the target cpu", [&] { compile(graph, {.target = "cuda", .cpu = "x86-64-v3"}); });
  check_error("block_threads is 48",
              [&] { compile(graph, {.target = "cuda", .gpu = {.block_threads = 48}}); });
  check_error("shared_bytes is 100",
              [&] { compile(graph, {.target = "cuda", .gpu = {.shared_bytes = 100}}); });
  check_error("save an artifact", [&] { compile_object(graph, "unwritten.o", {}, {.target = "cuda"}); });
  check_error("ends at the stage cuda", [&] { inspect(graph, Stage::assembly, {.target = "cuda"}); });
}
