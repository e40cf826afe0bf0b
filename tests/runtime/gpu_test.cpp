// What a context does on any GPU. This file is part of the test programs of OpenCL, CUDA and HIP.

#include <atomic>
#include <thread>

#include "deployment/log.h"
#include "runtime/gpu_fixture.h"
#include "weft/c_api.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor ones() { return ints({1, 1, 1, 1}); }

std::vector<Tensor> flow_inputs(const Ints& x, int n, bool loop) {
  return {ints(x), Tensor::scalar(n), Tensor::scalar(loop)};
}

}  // namespace

TEST_CASE("entries run over one set of variables, and a failed check changes none") {
  if (is_skipped()) return;
  const GpuModel model;
  Context context(model.bind());
  CHECK(ints(context.run("infer", {ones()})[0]) == Ints{3, 5, 7, 9});
  context.run("train", {ints({1, 2, 3, 4})});
  check_error("x is negative", [&] { context.run("train", {ints({1, 1, -1, 1})}); });
  CHECK(model.total.version() == 1);
  context.run("train", {ones()});
  CHECK(ints(model.total.value()) == Ints{2, 3, 4, 5});
  CHECK(model.total.version() == 2);
  CHECK(model.weight.version() == 0);
}

TEST_CASE("prepared values follow their sources") {
  if (is_skipped()) return;
  for (const Model::Index trained : {Model::total_index, Model::weight_index}) {
    const GpuModel model(trained);
    Context context(model.bind());
    CHECK(prepared(context) == Ints{2, 4, 6, 8});
    model.weight.set(ones());
    CHECK(prepared(context) == Ints{2, 2, 2, 2});
    context.run("train", {ones()});
    CHECK(prepared(context) == Ints(4, trained == Model::weight_index ? 4 : 2));
    CHECK(packs(context) == 1);  // it starts from zeros each time
  }
}

TEST_CASE("the host, the CPU and other executables see what a GPU assigned, and it sees theirs") {
  if (is_skipped()) return;
  const GpuModel model(Model::weight_index);
  GpuModel reader;
  Model on_host(Model::weight_index);
  reader.weight = on_host.weight = model.weight;
  Context training(model.bind()), reading(reader.bind()), cpu(on_host.bind());
  training.run("train", {ones()});
  CHECK(prepared(reading) == Ints{4, 6, 8, 10});
  CHECK(prepared(cpu) == Ints{4, 6, 8, 10});
  training.run("train", {ones()});
  cpu.run("train", {ones()});
  training.run("train", {ones()});
  CHECK(ints(model.weight.storage()) == Ints{5, 6, 7, 8});

  training.run("train", {ones()});
  model.weight.set(ones());
  CHECK(ints(model.weight.value()) == Ints{1, 1, 1, 1});
  training.run("train", {ones()});
  model.weight.storage().set(0, 10);
  model.weight.touch();
  CHECK(prepared(reading) == Ints{20, 4, 4, 4});
}

TEST_CASE("a variable outlives the contexts that assigned it") {
  if (is_skipped()) return;
  const GpuModel model;
  for (int i = 0; i < 2; ++i) Context(model.bind()).run("train", {ones()});
  CHECK(ints(model.total.value()) == Ints{2, 2, 2, 2});
}

TEST_CASE("loops and branches read their conditions, and a failed check ends a loop") {
  if (is_skipped()) return;
  Context context(bind(gpu_control_flow(), {}));
  CHECK(ints(context.run(flow_inputs({1, 2, 3, 4}, 3, true))[0]) == Ints{4, 8, 12, 16});
  check_error("x is negative", [&] { context.run(flow_inputs({1, -2, 3, 4}, INT32_MAX, true)); });
  CHECK(ints(context.run(flow_inputs({1, -2, 3, 4}, 3, false))[0]) == Ints{2, -4, 6, 8});
}

TEST_CASE("a call is split and padded") {
  if (is_skipped()) return;
  const Port x{"x", four(), {batch_axis}}, y{"y", four(), {batch_axis}};
  Context context(bind({.code = {gpu_code()},
                        .entries = {{.signature = {"main", {x}, {y}},
                                     .steps = {launch(add, {input(0), input(0), output(0)})}}}},
                       {}));
  CHECK(ints(context.run({ints({1, 2, 3, 4, 5, 6, 7, 8, 9})})[0]) == Ints{2, 4, 6, 8, 10, 12, 14, 16, 18});
  CHECK(ints(context.run({ints(Ints{7})})[0]) == Ints{14});
}

TEST_CASE("a kernel's phases run in order, with shared memory") {
  if (is_skipped()) return;
  Context context(one_kernel({"turn", 1, 16, 4, 4}, R"(
KERNEL turn(BUFFER(y), STATUS, uint phase) {
  SHARED int before[4];
  before[THREAD] = phase == 0 ? THREAD : AT(y)[THREAD] * 10 + phase;
  SYNC;
  AT(y)[THREAD] = before[3 - THREAD];
})"));
  CHECK(ints(context.run({})[0]) == Ints{123, 1123, 2123, 3123});
}

TEST_CASE("a launch passes its scalars before the phase, also from a file") {
  if (is_skipped()) return;
  Artifact artifact = contents(one_kernel({"digits", 1, 0, 4, 2}, R"(
KERNEL digits(BUFFER(y), STATUS, uint a, uint b, uint phase) {
  AT(y)[THREAD] = phase == 0 ? a : AT(y)[THREAD] * 100 + b * 10 + THREAD;
})"));
  std::get<Launch>(artifact.entries[0].steps[0].action).scalars = {7, 5};
  const std::string file = serialize({artifact});
  Context context(Executable::from_memory(std::as_bytes(std::span(file))));
  CHECK(ints(context.run({})[0]) == Ints{750, 751, 752, 753});
}

TEST_CASE("tensors, grids and code may be empty") {
  if (is_skipped()) return;
  const TensorType none{i32, {0}};
  const Variable state("state", Tensor(i32, {0}));
  const Operand x = input(0, 0), y = output(0, 0), kept = variable(0, 0);
  Artifact artifact = {
      .code = {gpu_code({{"seven"}, {"seven", 0}},
                        "KERNEL seven(BUFFER(a), BUFFER(b), BUFFER(c), BUFFER(y), STATUS) { *AT(y) = 7; }")},
      .variables = {{"state", none}},
      .entries = {{.signature = {"main", {{"x", none}}, {{"y", none}, {"z", {i32, {}}}}},
                   .steps = {{Launch{0, {x, kept, arena(0, 0), output(1, 4)}}},
                             {Launch{1, {x, x, x, y}}},
                             copy(x, y),
                             copy(x, kept)},
                   .writes = {0}}}};
  CHECK(Context(bind(artifact, {state})).run({Tensor(i32, {0})})[1].item<int>() == 7);
  CHECK(state.value().size() == 0);

  artifact = {.code = {{gpu_kind()}},
              .entries = {{.signature = {"main", {{"x", four()}}, {{"y", four()}}},
                           .steps = {copy(input(0), output(0))}}}};
  CHECK(ints(Context(bind(artifact, {})).run({ones()})[0]) == Ints{1, 1, 1, 1});
}

TEST_CASE("a cancelled run changes no variable, and the next is as usual") {
  if (is_skipped()) return;
  const GpuModel model;
  Context context(model.bind());
  context.cancel();
  CHECK_THROWS_AS(context.run("train", {ones()}), Cancelled);
  context.run("train", {ones()});
  CHECK(ints(model.total.value()) == Ints{1, 1, 1, 1});

  Context looping(bind(gpu_control_flow(), {}));
  {
    const std::jthread other([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      looping.cancel();
    });
    CHECK_THROWS_AS(looping.run(flow_inputs({0, 0, 0, 0}, INT32_MAX, true)), Cancelled);
  }
  CHECK(ints(looping.run(flow_inputs({1, 1, 1, 1}, 2, true))[0]) == Ints{3, 3, 3, 3});
}

TEST_CASE("a profile counts each launch") {
  if (is_skipped()) return;
  const Profile profile =
      Context(bind(gpu_control_flow(), {})).profile("", flow_inputs({1, 1, 1, 1}, 3, true), 2);
  REQUIRE(profile.kernels.size() == 3);
  CHECK(profile.kernels[1].name == "add");
  CHECK(profile.kernels[1].calls == 3);
  CHECK(profile.kernels[1].seconds > 0);
  CHECK(profile.events.size() == 9);
}

TEST_CASE("a file carries what was prepared on the host and what was assigned on the device") {
  if (is_skipped()) return;
  const TemporaryFolder folder;
  const GpuModel model;
  Context(model.bind()).run("train", {ones()});
  model.bind().save(folder / "a.weft");
  const Executable loaded = Executable::load(folder / "a.weft");
  CHECK(contents(loaded).prepares.empty());
  Context context(loaded), other(loaded);
  CHECK(prepared(context) == Ints{2, 4, 6, 8});
  context.run("train", {ones()});
  CHECK(ints(other.variable("total").value()) == Ints{1, 1, 1, 1});
  context.save(folder / "b.weft");
  CHECK(ints(Context(Executable::load(folder / "b.weft")).variable("total").value()) == Ints{2, 2, 2, 2});
  context.run("train", {ones()});
  context.reset();
  context.run("train", {ints({1, 2, 3, 4})});
  CHECK(ints(context.variable("total").value()) == Ints{2, 3, 4, 5});
}

TEST_CASE("contexts run on several threads at once") {
  if (is_skipped()) return;
  const TemporaryFolder folder;
  GpuModel(Model::total_index, {.writable = true}).bind().save(folder / "a.weft");
  const Executable loaded = Executable::load(folder / "a.weft");
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads(4);
    for (int number = 0; std::jthread& thread : threads)
      thread = std::jthread([&, n = ++number] {
        Context context(loaded);
        for (int i = 0; i < 50; ++i) {
          context.run("train", {ints(Ints(4, n))});
          right += ints(context.run("infer", {ints(Ints(4, n))})[0]) == Ints{n + 2, n + 4, n + 6, n + 8};
        }
        right += ints(context.variable("total").value()) == Ints(4, 50 * n);
      });
  }
  CHECK(right == 4 * 51);
}

TEST_CASE("a device is chosen by name, and a missing one is an error") {
  if (is_skipped()) return;
  const std::string first = gpu_kind() + ":0", missing = gpu_kind() + ":99";
  CHECK(find_device(gpu_kind()).name == first);
  CHECK(std::ranges::count(list_devices(), first, &DeviceInfo::name) == 1);
  const GpuModel model;
  Context context(model.bind(missing), {.device = first});
  CHECK(prepared(context) == Ints{2, 4, 6, 8});
  check_error("'" + missing + "' cannot be used: the last of its kind is",
              [&] { Context(model.bind(missing)); });
  check_error("so it cannot run on 'cpu'", [&] { Context(model.bind(), {.device = "cpu"}); });
  check_error("is unknown", [&] { Context(model.bind(), {.device = gpu_kind() + ":x"}); });
  check_error("an option for the CPU", [&] { Context(model.bind(), {.flush_subnormals = true}); });
}

TEST_CASE("C chooses a device, and reads and writes variables there") {
  if (is_skipped()) return;
  const std::string file = serialize(take_snapshot(GpuModel().bind())), missing = gpu_kind() + ":99";
  weft_executable* executable = nullptr;
  weft_context* context = nullptr;
  REQUIRE(weft_executable_from_memory(file.data(), file.size(), 0, &executable) == WEFT_OK);
  weft_context_options options{.size = sizeof options, .device = missing.c_str()};
  CHECK(weft_context_create(executable, &options, &context) == WEFT_ERROR);
  options.device = nullptr;
  REQUIRE(weft_context_create(executable, &options, &context) == WEFT_OK);
  Ints values = {1, 2, 3, 4};
  const int64_t shape = 4;
  const weft_tensor tensor{values.data(), WEFT_I32, 1, &shape};
  CHECK(weft_context_run(context, "train", &tensor, 1, nullptr, 0) == WEFT_OK);
  CHECK(weft_context_write(context, "total", &tensor) == WEFT_OK);
  CHECK(weft_context_run(context, "train", &tensor, 1, nullptr, 0) == WEFT_OK);
  CHECK(weft_context_read(context, "total", &tensor) == WEFT_OK);
  CHECK(values == Ints{2, 4, 6, 8});
  weft_context_free(context);
  weft_executable_free(executable);
}

TEST_CASE("code beyond the device's limits is refused") {
  if (is_skipped()) return;
  const DeviceInfo device = find_device(gpu_kind());
  const auto refuses = [](std::string_view message, const Executable& executable) {
    check_error(message, [&] { Context(executable).run({}); });
  };
  const char* source = "KERNEL k(BUFFER(y), STATUS) { *AT(y) = 1; }";
  refuses("threads in a block", one_kernel({"k", 1, 0, device.block_threads + 1}, source));
  refuses("bytes of shared memory", one_kernel({"k", 1, device.shared_bytes + uint64_t{1}}, source));
  refuses("bytes of parameters for its 100000 operands", one_kernel({"k"}, source, 4, 100'000));
  refuses("output 'y' needs", one_kernel({"k"}, source, device.largest_allocation / 4 + 1));
  refuses("kernel 'other'", one_kernel({"other"}, source));
  refuses("no_such_name", one_kernel({"k"}, "KERNEL k(BUFFER(y), STATUS) { *AT(y) = no_such_name; }"));
  // This one understates its needs.
  refuses("shared", one_kernel({"k", 1, 0, 2}, fmt::format(R"(
KERNEL k(BUFFER(y), STATUS) {{
  SHARED int large[{}];
  large[AT(y)[THREAD]] = 1;
  SYNC;
  AT(y)[THREAD] = large[THREAD];
}})",
                                                           device.shared_bytes / 2)));
}

TEST_CASE("built code is cached, and a damaged entry is replaced") {
  if (is_skipped()) return;
  const OwnCache cache;
  const Log log;
  const auto gives = [](int value) {
    const std::string source = fmt::format("KERNEL k(BUFFER(y), STATUS) {{ *AT(y) = {}; }}", value);
    return ints(Context(one_kernel({"k"}, source, 1)).run({})[0]) == Ints{value};
  };
  CHECK(gives(1));
  REQUIRE(cache.entries().size() == 1);
  // A second name shows whether the file is replaced.
  const std::filesystem::path entry = cache.entries()[0], link = cache / "link";
  std::filesystem::create_hard_link(entry, link);
  CHECK(gives(1));
  CHECK(gives(2));
  CHECK(std::filesystem::hard_link_count(link) == 2);
  CHECK(cache.entries().size() == 3);
  CHECK(log.text.empty());

  files::write(link, files::read(entry).substr(0, 100));
  std::filesystem::rename(link, entry);
  CHECK(gives(1));
  CHECK(gives(1));
  CHECK(std::ranges::count(log.text, '\n') == 1);
  CHECK(log.text.find("damaged") != std::string::npos);
}

TEST_CASE("the child of a fork gets errors, and the parent goes on") {
  if (is_skipped()) return;
  std::optional<GpuModel> model(std::in_place);
  auto context = std::make_unique<Context>(model->bind());
  context->run("train", {ones()});
  const auto is_refused = [](const auto& action) {
    return error_of(action).find("fork") != std::string::npos;
  };
  CHECK(holds_in_child([&] {
    const bool all = is_refused([&] { context->run("train", {ones()}); }) &&
                     is_refused([&] { Context(model->bind()); }) && is_refused([&] { model->total.value(); });
    context.reset();
    model.reset();
    Context cpu(Model().bind());
    return all && prepared(cpu) == Ints{2, 4, 6, 8};
  }));
  context->run("train", {ones()});
  CHECK(ints(model->total.value()) == Ints{2, 2, 2, 2});
}

namespace {
// Made before any driver starts, so destroyed after they have shut down.
std::unique_ptr<Context> lasting;
}  // namespace

TEST_CASE("a context may last until the exit") {
  if (is_skipped()) return;
  lasting = std::make_unique<Context>(GpuModel().bind());
  lasting->run("train", {ones()});
  CHECK(prepared(*lasting) == Ints{2, 4, 6, 8});
}
