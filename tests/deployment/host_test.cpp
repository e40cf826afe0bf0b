// weft inside a program that lives long and has threads of its own.

#include <future>
#include <latch>
#include <nlohmann/json.hpp>
#include <thread>

#include "deployment/log.h"
#include "frontend/expect.h"
#include "weft/runtime/files.h"

using namespace weft;
using namespace weft::testing;

namespace {

void on_threads(int count, const std::function<void(int)>& job) {
  std::vector<std::jthread> threads(count);
  for (int i = 0; i < count; ++i) threads[i] = std::jthread(job, i);
}

Executable layer(int& line) {
  Graph graph;
  const Value x = graph.input("x", f32, {256, 256});
  line = __LINE__ + 1;
  const Value product = matmul(x, x);
  graph.output("y", softmax(product, -1));
  return compile(graph);
}

}  // namespace

TEST_CASE("the caller's threads give the same bits") {
  int line = 0, most = 0;
  const Executable executable = layer(line);
  const auto own = [&](int count, const std::function<void(int)>& job) {
    most = std::max(most, count);
    on_threads(count, job);
  };
  const Tensor x = noise({256, 256}, 1);
  CHECK(identical(Context(executable, {.threads = 3, .parallel_for = own}).run({x})[0],
                  Context(executable).run({x})[0]));
  CHECK(most == 3);
}

TEST_CASE("an endless run can be cancelled, and changes nothing") {
  const Variable runs("runs", Tensor::scalar(0));
  Graph graph;
  const Value limit = graph.input("limit", f32, {});
  const Value reached =
      while_loop([&](Value x) { return x < limit; }, [](Value x) { return x + 1; }, zeros({}));
  assign(runs, runs + 1);
  graph.output("reached", reached);
  Context context(compile(graph));
  auto endless = std::async(std::launch::async, [&] { context.run({Tensor::scalar(1e30F)}); });
  CHECK(endless.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout);
  context.cancel();
  CHECK_THROWS_AS(endless.get(), Cancelled);
  CHECK(runs.value().item<int>() == 0);
  CHECK(context.run({Tensor::scalar(5.0F)})[0].item<float>() == 5);
  CHECK(runs.value().item<int>() == 1);
}

TEST_CASE("a profile has each kernel's work and line") {
  int line = 0;
  const Profile profile = Context(layer(line)).profile("", {noise({256, 256}, 1)}, 3);
  const auto product = std::ranges::max_element(profile.kernels, {}, &Profile::Kernel::flops);
  REQUIRE(product != profile.kernels.end());
  CHECK(product->flops == doctest::Approx(2.0 * 256 * 256 * 256).epsilon(0.01));
  CHECK(product->bytes >= 2 * 4 * 256 * 256 - 1);
  CHECK(product->calls == doctest::Approx(1));
  CHECK(product->source.find(fmt::format("host_test.cpp:{}", line)) != std::string::npos);
  for (const char* part : {"GFLOP/s", "GB/s", "host_test.cpp:"}) CHECK(count_in(profile.table(), part) > 0);
  const auto events = nlohmann::json::parse(profile.chrome_trace()).at("traceEvents");
  REQUIRE(events.size() == profile.kernels.size());
  CHECK(events[0].at("ph") == "X");
  CHECK(events[0].at("dur") > 0);
}

TEST_CASE("each shape compiles once, however many threads ask") {
  const Log log;
  const auto square = jit([](Value x) { return sum(x * x); });
  std::atomic<int> right = 0;
  on_threads(9, [&](int i) {
    right += square(Tensor::full({f32, {1 + i % 3}}, 2)).item<float>() == 4 * (1 + i % 3);
  });
  CHECK(right == 9);
  CHECK(count_in(log.text, "jit: compiled for (f32[") == 3);
  CHECK(count_in(log.text, "host_test.cpp:") == 3);
  CHECK(count_in(log.text, "new input types") == 2);
}

TEST_CASE("a shape that is being compiled holds up no call with another") {
  std::latch tracing(1), served(1);
  const auto function = jit([&](Value x) {
    if (x.shape() == Shape{2}) {
      tracing.count_down();
      served.wait();
    }
    return x + 1;
  });
  function(0);
  auto slow = std::async(std::launch::async, [&] { return function(Tensor(f32, {2})); });
  tracing.wait();
  CHECK(function(1).item<int>() == 2);
  served.count_down();
  check_values(slow.get(), {1.0, 1.0});
}

TEST_CASE("specialisations are bounded, and those dropped give back their code and descriptors") {
  const auto held = [] {
    return std::pair(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}),
                     count_in(files::read("/proc/self/maps"), "weft-kernels"));
  };
  int traces = 0;
  const auto function = jit([&](Value x) { return x + ++traces; }, {.max_specializations = 2});
  function(Tensor(f32, {1}));
  function(Tensor(f32, {2}));
  const auto before = held();
  for (int64_t size = 3; size < 10; ++size) {
    function(Tensor(f32, {1}));
    function(Tensor(f32, {size}));
  }
  CHECK(traces == 9);
  CHECK(function.specializations() == 2);
  CHECK(before.second > 0);
  CHECK(held() == before);
}

TEST_CASE("the child of a fork compiles and runs, whatever other threads were doing") {
  const Variable calls("calls", Tensor::scalar(0));
  const auto total =
      jit([&](Value x) { return assign(calls, calls + 1), sum(x + 1); }, {.max_specializations = 1});
  const auto is_right = [&](int64_t size) { return total(Tensor(f32, {size})).item<float>() == size; };
  const std::jthread busy([&](const std::stop_token& stop) {
    for (int64_t size = 100'000; !stop.stop_requested(); ++size)
      for (int i = 0; i < 50; ++i) is_right(size);
  });
  for (int64_t size = 200'000; size < 200'008; ++size) CHECK(holds_in_child([&] { return is_right(size); }));
}

TEST_CASE("a compiled form holds no descriptor, and runs its own code") {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto function = jit([](Value x) { return sum(x + x.size()); });
  function(Tensor(i32, {1}));
  const auto before = descriptors();
  for (int round = 0; round < 2; ++round)
    for (int size = 1; size <= 20; ++size) CHECK(function(Tensor(i32, {size})).item<int>() == size * size);
  CHECK(descriptors() == before);
}
