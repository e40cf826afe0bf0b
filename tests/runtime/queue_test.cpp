// Queued runs on any GPU. This file is part of the test programs of OpenCL, CUDA and HIP. The CUDA stand-in
// does a stream's work only when something waits for it, so there a missing wait gives a wrong result.

#include <atomic>
#include <functional>
#include <thread>

#include "deployment/log.h"
#include "runtime/gpu_fixture.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor all(int value) { return on_gpu(Ints(4, value)); }

/// Calls `action` on another thread, which has a queue of its own.
void elsewhere(const std::function<void()>& action) { std::thread(action).join(); }

/// A model that shares the variables of another.
GpuModel twin_of(const GpuModel& model, Model::Index trained = Model::total_index) {
  GpuModel twin(trained);
  twin.weight = model.weight;
  twin.total = model.total;
  return twin;
}

}  // namespace

TEST_CASE("queued runs go in order over contexts, and need none of their tensors to be kept") {
  if (is_skipped()) return;
  const GpuModel model(Model::weight_index);
  Context training(model.bind()), reading(twin_of(model).bind());
  std::vector<Tensor> results;
  for (int i = 1; i <= 20; ++i) {
    const Tensor host = ints(Ints(4, i));
    training.enqueue("train", {i % 2 == 0 ? host : all(i)});
    host.set(0, -1);
    results.push_back(reading.enqueue("infer", {training.enqueue("infer", {all(0)})[0]})[0]);
  }
  for (int i = 1; const Tensor& result : results) {
    const int sum = i * (i + 1) / 2;
    CHECK(ints(result) == Ints{4 * (sum + 1), 4 * (sum + 2), 4 * (sum + 3), 4 * (sum + 4)});
    ++i;
  }
  CHECK(model.weight.version() == 20);
}

TEST_CASE("a failed check stops the runs behind it, and any wait reports it once") {
  if (is_skipped()) return;
  const GpuModel model;
  GpuModel unchecked = twin_of(model);
  Program& entry = unchecked.artifact.entries[1];
  entry.checks.clear();
  entry.steps = {launch(add, {input(0), variable(Model::total_index), variable(Model::total_index)})};
  entry.first_write = 0;
  Context context(model.bind()), other(twin_of(model).bind()), unguarded(unchecked.bind());
  Tensor stopped;
  const std::function<void()> waits[] = {[&] { context.wait(); },
                                         [&] { other.wait(); },
                                         [&] { synchronize(); },
                                         [&] { context.run("train", {ints({5, 5, 5, 5})}); },
                                         [&] { model.total.value(); },
                                         [&] { ints(stopped); },
                                         [&] { stopped.device_address(); },
                                         [&] { unguarded.enqueue("train", {all(5)}); },
                                         [&] {
                                           for (int i = 0; i < 20; ++i) other.enqueue("train", {all(5)});
                                         }};
  for (int sum = 0; const auto& wait : waits) {
    context.enqueue("train", {all(1)});
    const Tensor earlier = context.enqueue("infer", {all(0)})[0];
    context.enqueue("train", {all(-1)});
    context.enqueue("train", {all(10)});
    other.enqueue("train", {all(100)});
    stopped = other.enqueue("infer", {all(0)})[0];
    CHECK(ints(earlier) == Ints{2, 4, 6, 8});
    CHECK(error_of(wait) == "train.cpp:7: x is negative");
    CHECK_NOTHROW(synchronize());
    CHECK(ints(model.total.value()) == Ints(4, ++sum));
    check_error("infer: the run was stopped, because one before it failed: train.cpp:7",
                [&] { ints(stopped); });
    check_error("the run was stopped", [&] { context.enqueue("train", {stopped}); });
  }
  const std::vector<Tensor> inputs = {all(0)}, outputs = {stopped, Tensor(i32, {})};
  context.run_into("infer", inputs, outputs);
  CHECK(ints(stopped) == Ints{2, 4, 6, 8});
}

TEST_CASE("prepared values are right after a failure, which has advanced their sources' versions") {
  if (is_skipped()) return;
  const GpuModel model(Model::weight_index);
  Context context(model.bind()), reader(twin_of(model).bind());
  for (const int x : {1, -1, 7}) {
    context.enqueue("train", {all(x)});
    if (x == 7) reader.enqueue("infer", {all(0)});
  }
  context.enqueue("infer", {all(0)});
  CHECK_THROWS_AS(context.wait(), Error);
  CHECK(prepared(context) == Ints{4, 6, 8, 10});
  CHECK(prepared(reader) == Ints{4, 6, 8, 10});
}

TEST_CASE("a variable that the host sets between queued runs changes between them") {
  if (is_skipped()) return;
  const GpuModel model;
  Context context(model.bind());
  std::vector<Tensor> results;
  for (int i = 0; i < 4; ++i) {
    model.weight.set(ints(Ints(4, i)));
    results.push_back(context.enqueue("infer", {all(0)})[0]);
  }
  for (int i = 0; i < 4; ++i) CHECK(ints(results[i]) == Ints(4, 2 * i));

  context.enqueue("train", {all(1)});
  model.total.set(ints({10, 20, 30, 40}));
  context.enqueue("train", {all(2)});
  CHECK(ints(model.total.value()) == Ints{12, 22, 32, 42});
  context.enqueue("train", {all(-1)});
  model.total.set(ints({1, 2, 3, 4}));
  context.enqueue("train", {all(2)});
  CHECK_THROWS_AS(context.wait(), Error);
  CHECK(ints(model.total.value()) == Ints{1, 2, 3, 4});
}

TEST_CASE("the host, the CPU and other threads wait for the queued runs whose memory they use") {
  if (is_skipped()) return;
  const GpuModel model(Model::weight_index);
  Model on_host(Model::weight_index);
  on_host.weight = model.weight;
  Context context(model.bind()), other(twin_of(model, Model::weight_index).bind()), cpu(on_host.bind());
  context.enqueue("train", {all(1)});
  CHECK(prepared(cpu) == Ints{4, 6, 8, 10});
  context.enqueue("train", {all(1)});
  elsewhere([&] { CHECK(prepared(other) == Ints{6, 8, 10, 12}); });

  Tensor y = context.enqueue("infer", {all(0)})[0];
  elsewhere([&] { CHECK(ints(other.enqueue("infer", {y})[0]) == Ints{12, 16, 20, 24}); });
  context.enqueue("train", {all(1)});
  y = context.enqueue("infer", {all(0)})[0];
  elsewhere([&] { other.enqueue("train", {all(100)}); });
  CHECK(ints(y) == Ints{8, 10, 12, 14});

  const Tensor x = all(0);
  y = context.enqueue("infer", {x})[0];
  x.set(0, 1000);
  CHECK(ints(y) == Ints{208, 210, 212, 214});
  y = context.enqueue("infer", {all(0)})[0];
  model.weight.set(ints({1, 1, 1, 1}));
  elsewhere([&] { CHECK(prepared(other) == Ints{2, 2, 2, 2}); });
  CHECK(ints(y) == Ints{208, 210, 212, 214});
}

TEST_CASE("another thread finds the prepared values of a queued run complete") {
  if (is_skipped()) return;
  const GpuModel model;
  const Executable executable = model.bind();
  Context first(executable), second(executable);
  first.enqueue("infer", {all(0)});
  elsewhere([&] { CHECK(prepared(second) == Ints{2, 4, 6, 8}); });
}

TEST_CASE("threads queue runs at once, and a failure stops only its own thread's") {
  if (is_skipped()) return;
  const std::string file = serialize(take_snapshot(GpuModel().bind()));
  const Executable loaded = Executable::from_memory(std::as_bytes(std::span(file)));
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads(4);
    for (int number = -1; std::jthread& thread : threads)
      thread = std::jthread([&, n = number++] {
        Context context(loaded);
        const std::string error = error_of([&] {
          for (int i = 0; i < 30; ++i) context.enqueue("train", {all(n)});
        });
        right += error.ends_with("x is negative") == (n < 0);
        right += ints(context.variable("total").value()) == Ints(4, 30 * std::max(n, 0));
      });
  }
  CHECK(right == 8);
}

TEST_CASE("results and failures outlive their context, and one that nobody waits for is logged") {
  if (is_skipped()) return;
  const Tensor y = Context(GpuModel().bind()).enqueue("infer", {all(1)})[0];
  CHECK(ints(y) == Ints{3, 5, 7, 9});
  Context(GpuModel().bind()).enqueue("train", {all(-1)});
  check_error("x is negative", synchronize);
  const Log log;
  elsewhere([] { Context(GpuModel().bind()).enqueue("train", {all(-1)}); });
  CHECK(log.text.find("nothing waited for it: train.cpp:7") != std::string::npos);
}

TEST_CASE("an entry with a condition is not queued, and cancelling spares the runs that are") {
  if (is_skipped()) return;
  Context looping(bind(gpu_control_flow(), {}));
  CHECK(ints(looping.enqueue({all(1), Tensor::scalar(3), Tensor::scalar(true)})[0]) == Ints(4, 4));
  check_error("x is negative",
              [&] { looping.enqueue({all(-1), Tensor::scalar(INT32_MAX), Tensor::scalar(true)}); });

  const GpuModel model;
  Context context(model.bind());
  context.enqueue("train", {all(1)});
  context.cancel();
  CHECK_THROWS_AS(context.enqueue("train", {all(10)}), Cancelled);
  context.enqueue("train", {all(100)});
  CHECK(ints(model.total.value()) == Ints(4, 101));
}

TEST_CASE("the child of a fork gets errors for a GPU's tensors and queued runs") {
  if (is_skipped()) return;
  auto context = std::make_unique<Context>(GpuModel().bind());
  Tensor y = context->enqueue("infer", {all(1)})[0];
  const auto is_refused = [](const auto& action) {
    return error_of(action).find("fork") != std::string::npos;
  };
  CHECK(holds_in_child([&] {
    const bool is_right = is_refused([&] { ints(y); }) &&
                          is_refused([&] { context->enqueue("infer", {y}); }) &&
                          is_refused([&] { context->wait(); }) && is_refused([&] { all(1); });
    y = Tensor();
    context.reset();
    return is_right;
  }));
  CHECK(ints(y) == Ints{3, 5, 7, 9});
}
