#include <thread>

#include "runtime/fixture.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("entries run on live variables at any thread count") {
  for (int threads : {0, 1, 2, 3, 8}) {
    CAPTURE(threads);
    const Model model;
    Context context(model.bind(), {.threads = threads});
    CHECK(ints(context.run("infer", {ints({10, 20, 30, 40})})[0]) == Ints{12, 24, 36, 48});
    for (int i = 0; i < 3; ++i) context.run("train", {ints({1, 2, 3, 4})});
    CHECK(ints(model.total.value()) == Ints{3, 6, 9, 12});
    CHECK(model.total.version() == 3);
    CHECK(model.weight.version() == 0);
    CHECK(context.variable("total").is(model.total));
    CHECK(context.variables().size() == 2);
  }
}

TEST_CASE("loops and branches") {
  const Executable executable = artifact::bind(control_flow(), {});
  Context context(executable);
  const auto run = [&](const Ints& x, int n, bool loop) {
    return ints(context.run({ints(x), Tensor::scalar(n), Tensor::scalar(loop)})[0]);
  };
  CHECK(run({1, 2, 3, 4}, 9, true) == Ints{10, 20, 30, 40});
  CHECK(run({1, 2, 3, 4}, 9, false) == Ints{2, 4, 6, 8});
  // Without the failed check, this loop would take many minutes.
  check_error("x is negative", [&] { run({-1, 0, 0, 0}, INT32_MAX, true); });
  CHECK(executable.statistics().kernels == 4);
  CHECK(executable.statistics().copies == 3);
  CHECK(executable.statistics().arena_bytes == 8);
}

TEST_CASE("a failed check changes no variable, and the next run succeeds") {
  const Model model;
  Context context(model.bind());
  check_error("train.cpp:7: x is negative", [&] { context.run("train", {ints({1, -1, 1, 1})}); });
  CHECK(ints(model.total.value()) == Ints{0, 0, 0, 0});
  CHECK(model.total.version() == 0);
  context.run("train", {ints({1, 1, 1, 1})});
  CHECK(ints(model.total.value()) == Ints{1, 1, 1, 1});
}

TEST_CASE("contexts share a prepared variable, which follows its source") {
  const Model model;
  const Executable executable = model.bind();
  Context first(executable), second(executable);
  CHECK(packs(first) == 1);
  CHECK(packs(first) == 1);
  model.weight.set(ints({5, 6, 7, 8}));
  CHECK(prepared(second) == Ints{10, 12, 14, 16});
  CHECK(packs(second) == 2);
  CHECK(packs(first) == 2);
}

TEST_CASE("a variable prepared from an assigned one belongs to each context") {
  const Model model(Model::weight_index);
  const Executable executable = model.bind();
  Context first(executable), second(executable);
  CHECK(packs(first) == 1);
  first.run("train", {ints({1, 1, 1, 1})});
  CHECK(prepared(first) == Ints{4, 6, 8, 10});
  CHECK(prepared(second) == Ints{4, 6, 8, 10});
  CHECK(packs(first) == 2);
  CHECK(packs(second) == 1);
}

TEST_CASE("eight contexts run at once and prepare once") {
  const Executable executable = Model().bind();
  std::vector<int> right(8);
  {
    std::vector<std::jthread> threads;
    threads.reserve(right.size());
    for (int& count : right)
      threads.emplace_back([&] {
        Context context(executable, {.threads = 3});
        for (int i = 0; i < 200; ++i) count += prepared(context) == Ints{2, 4, 6, 8} && packs(context) == 1;
      });
  }
  CHECK(right == std::vector<int>(8, 200));
}

TEST_CASE("wrong calls are refused") {
  const Model model;
  Context context(model.bind());
  const Tensor x(i32, {4}), y(i32, {4}), count(i32, {}), wide(i32, {7});
  const auto corner = [](const Tensor& tensor) { return tensor.rows(3, 4).reshape({}); };
  const struct {
    const char* entry;
    std::vector<Tensor> inputs, outputs;
    const char* message;
  } cases[] = {
      {"", {x}, {}, "2 entries, so name one of: infer, train"},
      {"test", {x}, {}, "no entry 'test'; it has: infer, train"},
      {"train", {}, {}, "train: expected 1 input (x: i32[4]), found 0"},
      {"train", {Tensor(f32, {4})}, {}, "input 'x': expected i32[4], found f32[4]"},
      {"train", {Tensor(i32, {2, 2})}, {}, "input 'x': expected i32[4], found i32[2,2]"},
      {"infer", {x}, {y}, "expected 2 outputs"},
      {"infer", {x}, {wide, count}, "output 'y': expected i32[4], found i32[7]"},
      {"infer", {wide.rows(0, 4)}, {wide.rows(3, 7), count}, "output 'y' overlaps input 'x'"},
      {"infer", {x}, {y, corner(y)}, "output 'packs' overlaps output 'y'"},
      {"infer", {x}, {model.weight.storage(), count}, "output 'y' overlaps variable 'weight'"},
      {"train", {model.total.storage()}, {}, "input 'x' overlaps variable 'total'"},
  };
  for (const auto& test : cases)
    check_error(test.message, [&] { context.run_into(test.entry, test.inputs, test.outputs); });
  check_error("no variable 'packed'; it has: weight, total", [&] { context.variable("packed"); });
  check_error("found -1", [&] { Context(model.bind(), {.threads = -1}); });
  CHECK(ints(context.run("infer", {model.weight.storage()})[0]) == Ints{3, 6, 9, 12});
}

TEST_CASE("an entry needs no code, and its tensors may be empty") {
  const TensorType empty{f32, {0, 3}};
  Context context(artifact::bind({.entries = {{.signature = {"main", {{"x", empty}}, {{"y", empty}}},
                                               .steps = {copy(input(0, 0), output(0, 0))}}}},
                                 {}));
  CHECK(context.run({Tensor(f32, {0, 3})})[0].type() == empty);
}

TEST_CASE("the first code that the processor supports is loaded") {
  Model model;
  std::vector<Code>& code = model.artifact.code;
  code.insert(code.begin(), {"future", code[0].kernels, {}});
  code.push_back({"x86-64-v3", code[0].kernels, {}});
  Context context(model.bind());
  CHECK(prepared(context) == Ints{2, 4, 6, 8});

  code[1].kernels[0].symbol = "absent";
  check_error("lacks the kernel 'absent'", [&] { Context{model.bind()}; });
  code.erase(code.begin() + 1);
  check_error("cannot load the executable's code", [&] { Context{model.bind()}; });
  code.pop_back();
  check_error("cannot run the executable, which needs future", [&] { Context{model.bind()}; });
}

TEST_CASE("an executable gives back its code and descriptor") {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto mapped = [] { return files::read("/proc/self/maps").find("weft-kernels") != std::string::npos; };
  const auto before = descriptors();
  {
    const Context context(Model().bind());
    CHECK(mapped());
  }
  CHECK(!mapped());
  CHECK(descriptors() == before);
}

TEST_CASE("an arena that is too big is an error") {
  Model model;
  model.artifact.entries[1].arena_bytes = UINT64_MAX;
  check_error("out of memory", [&] { Context{model.bind()}; });
}

TEST_CASE("a profile leaves the variables as they were") {
  const Model model;
  CHECK(Context(model.bind()).profile("train", {ints({1, 1, 1, 1})}, 3).kernels.size() == 2);
  CHECK(ints(model.total.value()) == Ints{0, 0, 0, 0});
}
