// Graphs, page-locked memory and events, as the runtime uses them.

#include <thread>

#include "cuda/fixture.h"
#include "cuda/watch.h"

using namespace weft;
using namespace weft::testing;

namespace {

using C = CudaCounters;

GpuModel fast_model(Model::Index trained = Model::total_index) {
  GpuModel model(trained);
  model.artifact.graph_capture = model.artifact.pinned_staging = true;
  return model;
}

/// main(x) adds x to a variable so many times, in a loop.
Artifact repeated_sum(uint64_t trips) {
  const Step add{Launch{0, {input(0), variable(0), variable(0)}}};
  return {.code = {gpu_code()},
          .variables = {{"sum", four()}},
          .entries = {{.signature = {"main", {{"x", four()}}},
                       .arena_bytes = 16,
                       .steps = {{Loop{arena(0, 1), {add}, trips}}},
                       .reads = {0},
                       .writes = {0}}},
          .graph_capture = true};
}

}  // namespace

TEST_CASE(
    "an entry becomes a graph in its second run, with no capture, and is then one launch with any data") {
  if (lacks_stand_in()) return;
  const GpuModel model = fast_model();
  Context context(model.bind());
  const Spending all;
  context.run("train", {ints({1, 1, 1, 1})});
  CHECK(all(&C::graphs) == 0);
  context.run("train", {ints({1, 2, 3, 4})});
  const Spending warm;
  context.run("train", {ints({10, 20, 30, 40})});
  CHECK(warm(&C::synchronizations) == 1);
  CHECK(ints(model.total.value()) == Ints{12, 23, 34, 45});
  model.total.set(ints({5, 5, 5, 5}));
  std::thread([&] { context.run("train", {ints({1, 2, 3, 4})}); }).join();
  CHECK(ints(model.total.value()) == Ints{6, 7, 8, 9});
  CHECK(all(&C::graphs) == 1);
  CHECK(all(&C::captures) == 0);
  CHECK(warm(&C::replays) == 2);
  CHECK(warm(&C::launches) == 0);
}

TEST_CASE("a replayed entry fails its checks, is cancelled and sees weights that are prepared again") {
  if (lacks_stand_in()) return;
  const GpuModel model = fast_model();
  Context context(model.bind());
  const std::vector<Tensor> x = {ints({1, 1, 1, 1})};
  for (int i = 0; i < 2; ++i) {
    context.run("train", x);
    CHECK(prepared(context) == Ints{2, 4, 6, 8});
  }
  const Spending spent;
  CHECK_THROWS_AS(context.run("train", {ints({-9, 1, 1, 1})}), Error);
  context.cancel();
  CHECK_THROWS_AS(context.run("train", x), Cancelled);
  context.run("train", x);
  CHECK(ints(model.total.value()) == Ints{3, 3, 3, 3});
  model.weight.set(ints({4, 3, 2, 1}));
  CHECK(prepared(context) == Ints{8, 6, 4, 2});
  CHECK(spent(&C::replays) == 3);
}

TEST_CASE("a loop of known trips is a graph, unless it is very long; a condition is not") {
  if (lacks_stand_in()) return;
  for (const int trips : {5, 70'000}) {
    const Variable sum("sum", ints({0, 0, 0, 0}));
    Context context(bind(repeated_sum(trips), {sum}));
    const Spending spent;
    for (int i = 0; i < 2; ++i) context.run({ints({1, 0, 0, 2})});
    CHECK(ints(sum.value()) == Ints{2 * trips, 0, 0, 4 * trips});
    CHECK(spent(&C::replays) == (trips == 5 ? 1 : 0));
  }
  Artifact artifact = gpu_control_flow();
  const std::vector<Tensor> inputs = {ints({1, 1, 1, 1}), Tensor::scalar(3), Tensor::scalar(true)};
  const Ints expected = ints(Context(bind(artifact, {})).run(inputs)[0]);
  artifact.graph_capture = artifact.pinned_staging = true;
  Context context(bind(artifact, {}));
  const Warnings warnings;
  const Spending spent;
  for (int i = 0; i < 3; ++i) CHECK(ints(context.run(inputs)[0]) == expected);
  CHECK(spent(&C::graphs) == 0);
  CHECK(warnings.text.empty());
}

TEST_CASE("a graph that cannot be made is reported once, and the steps still run") {
  if (lacks_stand_in()) return;
  const GpuModel model = fast_model();
  Context context(model.bind());
  const Refusal refusal("graphs");
  const Warnings warnings;
  for (int i = 0; i < 4; ++i) context.run("train", {ints({1, 2, 3, 4})});
  CHECK(ints(model.total.value()) == Ints{4, 8, 12, 16});
  CHECK(warnings.text.starts_with("train: its steps are launched one by one"));
  CHECK(std::ranges::count(warnings.text, '\n') == 1);
}

TEST_CASE("a capture that another thread spoils costs only the library calls their place in the graph") {
  if (lacks_stand_in()) return;
  GpuModel model = fast_model();
  model.artifact.capture_libraries = true;
  const std::string file = serialize(take_snapshot(model.bind()));
  Context context(Executable::from_memory(std::as_bytes(std::span(file))));
  const Refusal refusal("capture");
  const Warnings warnings;
  const Spending spent;
  for (int i = 0; i < 4; ++i) context.run("train", {ints({1, 2, 3, 4})});
  CHECK(ints(context.variable("total").value()) == Ints{4, 8, 12, 16});
  CHECK(warnings.text.starts_with("train: its library calls are launched one by one"));
  CHECK(spent(&C::replays) == 3);
}

TEST_CASE("the next batch goes up while a step has work to do, and only once") {
  if (lacks_stand_in()) return;
  const GpuModel model = fast_model();
  Context context(model.bind());
  std::vector<std::vector<Tensor>> batches;
  for (int scale = 1; scale <= 10'000; scale *= 10)
    batches.push_back({ints({scale, 2 * scale, 3 * scale, 0})});
  context.run("train", {ints({0, 0, 0, 0})});
  const Spending spent;
  for (size_t i = 0; i < batches.size(); ++i) {
    if (i + 1 < batches.size()) context.prefetch(batches[i + 1]);
    context.run("train", batches[i]);
  }
  CHECK(spent(&C::bytes_up) == 5 * 16);
  CHECK(spent(&C::bytes_pinned) == 5 * 16);
  CHECK(spent(&C::bytes_overlapped) == 4 * 16);
  CHECK(ints(model.total.value()) == Ints{11111, 22222, 33333, 0});
}

TEST_CASE("a prefetched batch serves only the run that it was named for") {
  if (lacks_stand_in()) return;
  const GpuModel model = fast_model();
  Context context(model.bind());
  const Tensor zeros = ints({0, 0, 0, 0}), named = ints({1, 1, 1, 1});
  context.prefetch({named});
  context.run("train", {zeros});
  context.run("train", {ints({10, 10, 10, 10})});
  named.set(0, 100);
  context.run("train", {named});
  CHECK(ints(model.total.value()) == Ints{110, 11, 11, 11});
  check_error("prefetch: ", [&] { context.prefetch({named, named}); });
  check_error("prefetch: ", [&] { context.prefetch({Tensor(f32, {4})}); });
}

TEST_CASE("without staging nothing is locked or prefetched; with it, a refusal names the option") {
  if (lacks_stand_in()) return;
  const Refusal refusal("pinning");
  const GpuModel model;
  Context context(model.bind());
  const std::vector<Tensor> x = {ints({1, 1, 1, 1})};
  context.run("train", x);
  const Spending spent;
  context.prefetch(x);
  context.run("train", x);
  CHECK(spent(&C::bytes_up) == 16);
  CHECK(spent(&C::replays) == 0);
  check_error("pinned_staging", [&] { Context(fast_model().bind()); });
}

TEST_CASE("a large input is staged in pieces, and an output comes back through locked memory") {
  if (lacks_stand_in()) return;
  const Tensor x(i32, {(1 << 20) + 5});
  for (int i = 0; int& element : x.span<int>()) element = ++i;
  Context context(bind({.code = {{"cuda"}},
                        .entries = {{.signature = {"main", {{"x", x.type()}}, {{"y", x.type()}}},
                                     .steps = {{Copy{input(0, x.bytes()), output(0, x.bytes())}}}}},
                        .pinned_staging = true},
                       {}));
  const Spending spent;
  CHECK(identical(context.run({x})[0], x));
  CHECK(spent(&C::bytes_pinned) == 2 * x.bytes());
}

TEST_CASE("a profile and a timing read events, and wait for no kernel") {
  if (lacks_stand_in()) return;
  const Variable sum("sum", ints({0, 0, 0, 0}));
  const std::vector<Tensor> x = {ints({1, 0, 0, 0})};
  Context context(bind(repeated_sum(1500), {sum}));
  for (int i = 0; i < 2; ++i) context.run(x);
  const Spending timed;
  CHECK(context.time("", x) > 0);
  CHECK(timed(&C::replays) == 1);
  CHECK(timed(&C::synchronizations) == 1);
  CHECK(ints(sum.value())[0] == 4500);

  const Spending profiled;
  const Profile profile = context.profile("", x);
  CHECK(profiled(&C::synchronizations) == 2);  // one for each 1,024 kernels
  CHECK(profile.has_device_clock);
  REQUIRE(profile.events.size() == 1500);
  CHECK(profile.kernels.at(0).calls == 1500);
  CHECK(profile.kernels.at(0).seconds > 0);
  CHECK(std::ranges::is_sorted(profile.events, {}, &Profile::Event::start));
}

TEST_CASE("the options survive a file, and a context frees its graphs, events and locked memory") {
  if (lacks_stand_in()) return;
  const std::vector<Tensor> x = {ints({1, 1, 1, 1})};
  Context(GpuModel().bind()).run("train", x);  // the device keeps one stream
  const Spending spent;
  {
    const std::string file = serialize(take_snapshot(fast_model().bind()));
    Context context(Executable::from_memory(std::as_bytes(std::span(file))));
    context.prefetch(x);
    for (int i = 0; i < 2; ++i) context.time("train", x);
  }
  CHECK(spent(&C::replays) == 1);
  CHECK(spent(&C::bytes_overlapped) == 16);
  CHECK(spent(&C::objects) == 0);
}
