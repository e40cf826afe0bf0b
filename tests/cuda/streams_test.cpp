// What queued runs and tensors on the device ask of the driver, and the caller's own streams and memory.

#include <bit>

#include "cuda/fixture.h"
#include "cuda/watch.h"
#include "gpu/cuda/api.h"
#include "weft/data/loader.h"

using namespace weft;
using namespace weft::testing;
namespace cu = weft::gpu::cuda;

namespace {

using C = CudaCounters;

/// Another library of the process, with a stream and eight integers on a device.
struct Caller {
  explicit Caller(int device = 0) {
    cu::Context* context = nullptr;
    REQUIRE(api.initialize(0) == 0);
    REQUIRE(api.retain_context(&context, device) == 0);
    REQUIRE(api.push_context(context) == 0);
    REQUIRE(api.create_stream(&stream, cu::stream_non_blocking) == 0);
    REQUIRE(api.allocate(&memory, 32) == 0);
  }
  Caller(const Caller&) = delete;
  ~Caller() {
    cu::Context* context = nullptr;
    api.free(memory);
    api.destroy_stream(stream);
    api.pop_context(&context);
  }

  Tensor half(size_t which) const {
    return Tensor::borrow_device(four(), "cuda:0", {std::bit_cast<void*>(memory), 16 * which});
  }

  const cu::DriverApi& api = cu::driver();
  cu::CuStream* stream = nullptr;
  cu::Pointer memory = 0;
};

/// Its entry "train" also gives x + 2 * weight, which stands for a loss that depends on a learning rate.
GpuModel trainer() {
  GpuModel model;
  model.artifact.graph_capture = model.artifact.pinned_staging = true;
  Program& train = model.artifact.entries[1];
  train.signature.outputs = {{"loss", four()}};
  train.steps.push_back(launch(add, {input(0), variable(Model::packed_index), output(0)}));
  train.reads = {Model::packed_index, Model::total_index};
  train.prepares = {0};
  return model;
}

}  // namespace

TEST_CASE("a warm training loop with a loader, a schedule and a loss that it reads late never stalls") {
  if (lacks_stand_in()) return;
  const GpuModel model = trainer();
  Context context(model.bind());
  const Tensor examples = Tensor::full({i32, {400}}, 1);
  const data::DataLoader loader({examples, examples}, {.batch_size = 4, .device = "cuda"});
  std::optional<Spending> warm;
  Tensor earlier;
  for (int step = 0; const auto [x, y] : loader) {
    if (step == 20) warm.emplace();
    model.weight.set(ints(Ints(4, step)));
    const Tensor loss = context.enqueue("train", {x})[0];
    if (step++ % 10 == 9) CHECK(ints(earlier) == Ints(4, 1 + 2 * (step - 2)));
    earlier = loss;
  }
  const Spending spent = warm.value_or(Spending());
  CHECK(spent(&C::replays) == 80);
  CHECK(spent(&C::stalls) == 0);
  CHECK(spent(&C::allocator_calls) == 0);
  // A status word for each step, and eight losses.
  CHECK(spent(&C::bytes_down) == 80 * 4 + 8 * 16);
  CHECK(ints(model.total.value()) == Ints(4, 100));
  CHECK(spent(&C::stalls) > 0);
  check_error("'cuda:99' cannot be used",
              [&] { data::DataLoader({examples, examples}, {.device = "cuda:99"}); });
}

TEST_CASE("queueing a run on the device's tensors neither waits nor moves them through the host") {
  if (lacks_stand_in()) return;
  Context context(trainer().bind());
  Tensor x = context.run("infer", {on_gpu({0, 0, 0, 0})})[0];
  const Spending spent;
  for (int i = 0; i < 8; ++i) x = context.enqueue("infer", {x})[0];
  for (const auto counter : {&C::synchronizations, &C::event_waits, &C::bytes_up, &C::bytes_down})
    CHECK(spent(counter) == 0);
  context.enqueue("infer", {x});
  CHECK(spent(&C::event_waits) == 1);
  CHECK(spent(&C::stalls) == 0);
  CHECK(ints(x) == Ints{18, 36, 54, 72});
}

TEST_CASE("a replayed or captured graph is stopped by a failure before it") {
  if (lacks_stand_in()) return;
  for (const bool captures : {false, true}) {
    GpuModel model = trainer();
    model.artifact.capture_libraries = captures;
    Context context(model.bind());
    const Spending spent;
    for (const int x : {1, 2, -1, 4}) context.enqueue("train", {on_gpu(Ints(4, x))});
    check_error("x is negative", [&] { context.wait(); });
    context.enqueue("train", {on_gpu(Ints(4, 10))});
    CHECK(ints(model.total.value()) == Ints(4, 13));
    CHECK(spent(&C::replays) == 4);
    CHECK(spent(&C::captures) == captures);
  }
}

TEST_CASE("a run on the caller's stream lies between the caller's own work") {
  if (lacks_stand_in()) return;
  const Caller caller;
  const GpuModel model = trainer();
  Context context(model.bind(), {.stream = caller.stream});
  const std::vector<Tensor> inputs = {caller.half(0)}, outputs = {caller.half(1)};
  context.run("infer", {Tensor(i32, {4})});
  context.run("train", {Tensor(i32, {4})});
  const Ints x = {10, 20, 30, 40};
  Ints y(4);
  const Spending spent;
  REQUIRE(caller.api.upload(caller.memory, x.data(), 16, caller.stream) == 0);
  context.enqueue_into("train", inputs, outputs);
  REQUIRE(caller.api.download(y.data(), caller.memory + 16, 16, caller.stream) == 0);
  CHECK(spent(&C::synchronizations) + spent(&C::event_waits) == 0);
  REQUIRE(caller.api.synchronize(caller.stream) == 0);
  CHECK(y == Ints{12, 24, 36, 48});
}

TEST_CASE("contexts on one stream of the caller's share its failures, and other streams do not") {
  if (lacks_stand_in()) return;
  const Caller caller;
  const GpuModel failing, behind, apart;
  Context first(failing.bind(), {.stream = caller.stream}), second(behind.bind(), {.stream = caller.stream});
  Context third(apart.bind());
  first.enqueue("train", {on_gpu({-1, 1, 1, 1})});
  second.enqueue("train", {on_gpu({1, 1, 1, 1})});
  third.enqueue("train", {on_gpu({1, 1, 1, 1})});
  CHECK(ints(apart.total.value()) == Ints(4, 1));
  check_error("x is negative", synchronize);
  CHECK(ints(behind.total.value()) == Ints(4, 0));
}

TEST_CASE("a stream, memory or a tensor of another device is refused, and `to` moves a tensor") {
  if (lacks_stand_in()) return;
  const Caller caller(1);
  Ints host(4);
  check_error("of another device", [&] { Context(GpuModel().bind(), {.stream = caller.stream}); });
  check_error("not all memory of cuda:0", [&] { caller.half(0); });
  check_error("not all memory of cuda:0", [&] { Tensor::borrow_device(four(), "cuda", {host.data()}); });
  Context context(GpuModel().bind());
  const Tensor far = on_gpu({1, 1, 1, 1}).to("cuda:1");
  check_error("input 'x' is on cuda:1, but the context runs on cuda:0",
              [&] { context.enqueue("infer", {far}); });
  CHECK(ints(context.run("infer", {far.to("cuda:0")})[0]) == Ints{3, 5, 7, 9});
}

TEST_CASE("a fault of the device fails the queued runs and their results") {
  if (lacks_stand_in()) return;
  Context context(one_kernel({"k"}, "KERNEL k(BUFFER(y), STATUS) { y[20] = 1; }"));
  const Tensor y = context.enqueue({})[0];
  check_error("cannot finish its work", [&] { context.wait(); });
  check_error("cannot finish its work", [&] { ints(y); });
}

TEST_CASE("the memory that tensors have left is freed when the device runs out") {
  if (lacks_stand_in()) return;
  Tensor::uninitialized({u8, {1 << 20}}, "cuda");
  const Spending spent;
  const auto all = static_cast<int64_t>(find_device("cuda").memory_bytes);
  const Caller caller;
  check_error("out of memory", [&] { Tensor::uninitialized({u8, {all}}, "cuda"); });
  CHECK(spent(&C::bytes_allocated) <= 32 - (1 << 20));
}
