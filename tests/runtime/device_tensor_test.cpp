// Tensors on any GPU. This file is part of the test programs of OpenCL, CUDA and HIP.

#include <numeric>

#include "runtime/gpu_fixture.h"
#include "weft/dlpack.h"
#include "weft/runtime/meeting.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor counting(const Shape& shape) {
  Tensor tensor(i32, shape);
  std::iota(tensor.span<int>().begin(), tensor.span<int>().end(), 1);
  return tensor;
}

/// main(x) gives x. Without a batch axis, it also keeps x with its padding in `seen`.
Executable echo(const std::vector<std::string>& axes, const Variable& seen) {
  const Port x{.name = "x", .type = seen.type(), .axes = axes, .pad_value = -7}, y{"y", x.type, axes};
  const uint64_t bytes = x.type.bytes();
  const bool is_split = std::ranges::count(axes, batch_axis) > 0;
  Program entry{.signature = {"main", {x}, {y}}, .steps = {copy(input(0, bytes), output(0, bytes))}};
  if (!is_split) {
    entry.steps.push_back(copy(input(0, bytes), variable(0, bytes)));
    entry.writes = {0};
  }
  return bind({.code = {{gpu_kind()}}, .variables = {{"seen", x.type}}, .entries = {entry}}, {seen});
}

}  // namespace

TEST_CASE("a tensor goes to a GPU and back, with every type and with no elements") {
  if (is_skipped()) return;
  for (const DType dtype : all_dtypes)
    for (const Shape& shape : {Shape{}, Shape{3, 0}, Shape{2, 5}}) {
      const Tensor host = counting(shape).to(dtype), there = host.to(gpu_kind());
      CHECK(there.device() == gpu_kind() + ":0");
      CHECK(!there.is_on_host());
      CHECK(identical(there.to("cpu"), host));
    }
  const Tensor host = ints({1, 2}), there = host.to(gpu_kind());
  CHECK(host.to("cpu").raw() == host.raw());
  CHECK(there.to(gpu_kind()).device_address().memory == there.device_address().memory);
  check_error("is unknown", [&] { host.to("gpu"); });
  check_error("cannot be used", [&] { host.to(gpu_kind() + ":99"); });
  check_error("is on the host", [&] { host.device_address(); });
}

TEST_CASE("the host reads and writes a GPU's tensor through copies, and gets no pointer to it") {
  if (is_skipped()) return;
  const Tensor host = counting({3, 2}), tensor = host.to(gpu_kind()), copy = tensor.clone();
  CHECK(to_string(tensor) == to_string(host));
  CHECK(tensor[-1].device() == tensor.device());
  CHECK(identical(tensor[Slice{.step = -2}].to("cpu"), host[Slice{.step = -2}]));
  CHECK(identical(tensor.argmax(), host.argmax()));
  CHECK(tensor.get(3).as<int>() == 4);
  CHECK(tensor.rows(1, 3).reshape({4}).rows(2, 3).item<int>() == 5);
  tensor.rows(2, 3).set(1, 60);
  CHECK(ints(tensor) == Ints{1, 2, 3, 4, 5, 60});
  CHECK(copy.device() == tensor.device());
  CHECK(ints(copy) == ints(host));
  CHECK(copy.to(f64).device() == tensor.device());
  CHECK(identical(copy.to(f64).to("cpu"), host.to(f64)));
  check_error("out of range", [&] { tensor.get(6); });
  check_error("copy it with to(\"cpu\")", [&] { tensor.raw(); });
  check_error("copy it with to(\"cpu\")", [&] { tensor.raw_span(); });
  check_error("copy it with to(\"cpu\")", [&] { tensor.span<int>(); });

  const TemporaryFolder folder;
  save_npy(folder / "a.npy", copy);
  save_safetensors(folder / "a.safetensors", {{"a", copy}});
  CHECK(identical(load_npy(folder / "a.npy"), host));
  CHECK(identical(load_safetensors(folder / "a.safetensors").at("a"), host));
  CHECK(identical(Variable::adopt("a", copy).value(), host));
  const Variable variable("a", copy);
  CHECK(identical(variable.value(), host));
  variable.set(tensor);
  CHECK(ints(variable.value()) == ints(tensor));
  CHECK(ints(Communicator::world()->all_reduce(copy, Combine::sum)) == ints(host));
}

TEST_CASE("a run takes tensors of its GPU and of the host in any mix") {
  if (is_skipped()) return;
  const GpuModel model;
  Context context(model.bind());
  const Tensor x = on_gpu({0, 0, 0, 0, 1, 1, 1, 1}).rows(4, 8);
  const Tensor y = context.run("infer", {x})[0];
  CHECK(y.device() == x.device());
  CHECK(ints(context.run("infer", {y})[0]) == Ints{5, 9, 13, 17});
  for (const Tensor& input : {x, x.to("cpu")})
    for (const std::string& device : {gpu_kind(), std::string("cpu")}) {
      const std::vector<Tensor> outputs = {Tensor::uninitialized(four(), device), Tensor(i32, {})};
      context.run_into("infer", {&input, 1}, outputs);
      CHECK(ints(outputs[0]) == Ints{3, 5, 7, 9});
      CHECK(outputs[1].item<int>() == 1);
    }
  check_error("x is negative", [&] { context.run("train", {on_gpu({1, -1, 1, 1})}); });
  CHECK(model.total.version() == 0);
  CHECK(context.profile("train", {x}).kernels.size() == 3);
  CHECK(context.time("train", {x}) > 0);
  context.prefetch({x});
  context.run("train", {x.to("cpu")});
  CHECK(ints(model.total.value()) == Ints{2, 2, 2, 2});

  const std::vector<Tensor> overlapping = {x, Tensor(i32, {})};
  check_error("output 'y' overlaps input 'x'", [&] { context.run_into("infer", {&x, 1}, overlapping); });
  Context cpu(Model().bind());
  check_error("but the context runs on cpu", [&] { cpu.run("infer", {x}); });
  check_error("but the context runs on cpu", [&] { cpu.enqueue_into("train", {&x, 1}, {}); });
  CHECK(cpu.enqueue("infer", {x.to("cpu")})[0].is_on_host());
  check_error("an option for a GPU", [&] { Context(Model().bind(), {.stream = nullptr}); });
}

TEST_CASE("a call on a GPU's tensors is padded and split as one on the host's") {
  if (is_skipped()) return;
  const std::string batch(batch_axis);
  const std::pair<std::vector<std::string>, Shape> cases[] = {
      {{"a", "b", ""}, {2, 2, 2}},   {{"", "", "c"}, {4, 3, 1}},     {{"a", "", ""}, {0, 3, 2}},
      {{batch, "", ""}, {11, 3, 2}}, {{batch, "b", ""}, {45, 1, 2}}, {{"a", batch, ""}, {3, 7, 2}},
      {{batch, "", ""}, {0, 3, 2}}};
  for (const auto& [axes, shape] : cases) {
    const Variable seen("seen", Tensor(i32, {4, 3, 2}));
    Context context(echo(axes, seen));
    const Tensor x = counting(shape);
    CHECK(identical(context.run({x})[0], x));
    const Tensor padded = seen.value();
    for (const bool queues : {false, true}) {
      context.run({Tensor(i32, {4, 3, 2})});
      const std::vector<Tensor> inputs = {x.to(gpu_kind())};
      CHECK(identical((queues ? context.enqueue(inputs) : context.run(inputs))[0].to("cpu"), x));
      CHECK(identical(seen.value(), padded));
    }
  }
}

TEST_CASE("the rows that fill a batch on a GPU repeat its last, so they pass its checks") {
  if (is_skipped()) return;
  const Port x{.name = "x", .type = four(), .axes = {batch_axis}, .pad_value = -1},
      y{"y", four(), {batch_axis}};
  Context context(bind({.code = {gpu_code()},
                        .entries = {{.signature = {"main", {x}, {y}},
                                     .steps = {launch(check, {input(0)}), copy(input(0), output(0))},
                                     .checks = {"unused", "x is negative"},
                                     .index_checks = {{.check = 1, .input = 0, .bound = 100}}}}},
                       {}));
  const Tensor failed = context.enqueue({on_gpu({1, 2, 3, 4, 5, -6, -7, -8})})[0];
  check_error("x is negative; input 'x' has -6 at [5]", [&] { ints(failed); });
  CHECK(ints(context.enqueue({on_gpu(Ints{9})})[0]) == Ints{9});
}

TEST_CASE("borrowed memory of a GPU is checked, and its owner lasts until its runs have ended") {
  if (is_skipped()) return;
  const Tensor whole = on_gpu({0, 0, 1, 2, 3, 4});
  const DeviceAddress start = whole.device_address(), tail{start.memory, start.offset + 8};
  const GpuModel model;
  Context context(model.bind());
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> watch = owner;
  context.enqueue("train", {Tensor::borrow_device(four(), gpu_kind(), tail, std::move(owner))});
  CHECK(!watch.expired());
  context.wait();
  CHECK(watch.expired());
  CHECK(ints(model.total.value()) == Ints{1, 2, 3, 4});
  check_error("null pointer", [&] { Tensor::borrow_device(four(), gpu_kind(), {}); });
  check_error("cannot borrow", [&] { Tensor::borrow_device({i32, {int64_t{1} << 40}}, gpu_kind(), start); });
}

TEST_CASE("a shard on a GPU counts while the program has it, and not while only a queued run does") {
  if (is_skipped()) return;
  GpuModel model;
  model.artifact.entries[1].trains_alone = true;
  Context context(model.bind());
  const std::vector<Tensor> x = {on_gpu({1, 1, 1, 1})};
  Tensor shard = as_shard(x[0]);
  const Tensor y = context.enqueue("infer", {shard})[0];
  check_error("a sharded loader", [&] { context.enqueue("train", x); });
  shard = Tensor();
  context.enqueue("train", x);
  CHECK(ints(y) == Ints{3, 5, 7, 9});
  CHECK(ints(model.total.value()) == Ints{1, 1, 1, 1});
}

TEST_CASE("DLPack shares a GPU's tensor in both versions") {
  if (is_skipped()) return;
  Context context(GpuModel().bind());
  const Tensor y = context.enqueue("infer", {on_gpu({1, 1, 1, 1})})[0].rows(1, 4);
  DLManagedTensorVersioned* exported = to_dlpack_versioned(y);
  CHECK(exported->version.major == 1);
  CHECK(exported->flags == 0);
  CHECK(exported->dl_tensor.device.device_type == (gpu_kind() == "cuda"  ? kDLCUDA
                                                   : gpu_kind() == "hip" ? kDLROCM
                                                                         : kDLOpenCL));
  CHECK(exported->dl_tensor.strides[0] == 1);
  exported->version.major = 2;
  check_error("expected version 1, found 2", [&] { from_dlpack(exported); });
  exported->version.major = 1;
  const Tensor back = from_dlpack(exported);
  CHECK(ints(back) == Ints{5, 7, 9});
  from_dlpack(to_dlpack(back)).set(0, 50);
  CHECK(ints(y) == Ints{50, 7, 9});
}

TEST_CASE("nothing writes to a read-only tensor of DLPack") {
  if (is_skipped()) return;
  const auto read_only = [](const Tensor& tensor) {
    DLManagedTensorVersioned* exported = to_dlpack_versioned(tensor);
    exported->flags = 1;
    return from_dlpack(exported);
  };
  const Tensor host = ints({1, 2, 3, 4}), there = read_only(host.to(gpu_kind()));
  read_only(host).set(0, 9);
  CHECK(ints(host) == Ints{1, 2, 3, 4});
  Context context(GpuModel().bind());
  CHECK(ints(context.run("infer", {there})[0]) == Ints{3, 6, 9, 12});
  const std::vector<Tensor> outputs = {there, Tensor(i32, {})};
  check_error("read-only", [&] { context.run_into("infer", {&host, 1}, outputs); });
  check_error("read-only", [&] { there.set(0, 9); });
  check_error("read-only", [&] { to_dlpack(there); });
  check_error("read-only", [&] { from_dlpack(to_dlpack_versioned(there)).set(0, 9); });
}

TEST_CASE("C queues runs on tensors of a GPU") {
  if (is_skipped()) return;
  const std::string file = serialize(take_snapshot(GpuModel().bind())), kind = gpu_kind();
  weft_executable* executable = nullptr;
  weft_context* context = nullptr;
  REQUIRE(weft_executable_from_memory(file.data(), file.size(), 0, &executable) == WEFT_OK);
  // The options of version 1 end before the stream.
  const weft_context_options options{.size = offsetof(weft_context_options, use_stream), .use_stream = 1};
  REQUIRE(weft_context_create(executable, &options, &context) == WEFT_OK);

  Ints values = {1, -2, 3, 4};
  const int64_t shape = 4;
  const Tensor memory = Tensor::uninitialized(four(), kind);
  const weft_tensor host{values.data(), WEFT_I32, 1, &shape}, number{nullptr, WEFT_I32, 0, nullptr},
      borrowed{memory.device_address().memory, WEFT_I32, 1, &shape};
  weft_device_tensor *x = nullptr, *outputs[2] = {}, *shared = nullptr;
  CHECK(weft_device_tensor_create("gpu", &host, &x) == WEFT_ERROR);
  REQUIRE(weft_device_tensor_create(kind.c_str(), &host, &x) == WEFT_OK);
  REQUIRE(weft_device_tensor_borrow(kind.c_str(), &borrowed, 0, &outputs[0]) == WEFT_OK);
  CHECK(weft_context_enqueue(context, "infer", &x, 1, outputs, 2) == WEFT_ERROR);
  CHECK(std::string(weft_last_error()) == "a tensor is null");
  REQUIRE(weft_device_tensor_create(kind.c_str(), &number, &outputs[1]) == WEFT_OK);
  CHECK(weft_context_enqueue(context, "infer", &x, 1, outputs, 2) == WEFT_OK);
  CHECK(weft_context_enqueue(context, "train", &x, 1, nullptr, 0) == WEFT_OK);
  weft_device_tensor_free(x);
  CHECK(weft_context_wait(context) == WEFT_ERROR);
  CHECK(std::string(weft_last_error()) == "train.cpp:7: x is negative");
  CHECK(weft_context_wait(context) == WEFT_OK);

  DLManagedTensorVersioned* exported = nullptr;
  REQUIRE(weft_device_tensor_to_dlpack(outputs[0], &exported) == WEFT_OK);
  REQUIRE(weft_device_tensor_from_dlpack(exported, &shared) == WEFT_OK);
  weft_tensor type{};
  const char* device = nullptr;
  REQUIRE(weft_device_tensor_describe(shared, &type, &device) == WEFT_OK);
  CHECK(device == kind + ":0");
  CHECK(Shape(type.shape, type.shape + type.rank) == Shape{4});
  CHECK(weft_device_tensor_read(shared, &number) == WEFT_ERROR);
  CHECK(weft_device_tensor_read(shared, &host) == WEFT_OK);
  CHECK(values == Ints{3, 2, 9, 12});
  CHECK(ints(memory) == values);
  for (weft_device_tensor* each : {shared, outputs[0], outputs[1]}) weft_device_tensor_free(each);
  weft_context_free(context);
  weft_executable_free(executable);
}
