// Tuning for a CPU, and each candidate that it tries.

#include "cuda/watch.h"
#include "frontend/expect.h"
#include "support/cases.h"
#include "support/temporary.h"
#include "weft/runtime/files.h"
#include "weft/tune.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("each candidate of a matmul, a norm and a depthwise convolution agrees with the interpreter") {
  const auto all = [](const Values& x) -> Values {
    return {matmul(x[0], x[1]), matmul(transpose(x[2]), x[1]), layer_norm(exp(x[1])),
            conv2d(x[3], x[4], {.padding = 1, .groups = 72})};
  };
  const Case each =
      noisy_case("all", all, {{37, 700}, {700, 150}, {700, 26}, {1, 72, 20, 21}, {72, 1, 3, 3}});
  for (const Device& device : devices()) {
    if (device.name != "host" && device.name != "avx2") continue;
    const std::set<std::string> choices = check_candidates({&each, 1}, device);
    for (const char* algorithm : {"blocked_matmul", "by_rows", "depthwise"}) {
      INFO(device.name, " ", std::string(algorithm));
      CHECK(std::ranges::count_if(
                choices, [&](const std::string& choice) { return choice.starts_with(algorithm); }) > 2);
    }
  }
}

TEST_CASE("so does each candidate of a convolution, of products of bytes and of bf16, and of decoding") {
  const auto all = [](const Values& x) -> Values {
    const auto bytes = [](const Value& floats) { return cast(cast(floats * 100, i8), i32); };
    const auto narrow = [](const Value& floats) { return cast(cast(floats, bf16), f32); };
    return {conv2d(x[0], x[1], {.stride = 2, .padding = 1}), cast(matmul(bytes(x[2]), bytes(x[3])), f32),
            matmul(narrow(x[2]), narrow(x[3])), scaled_dot_product_attention(x[4], x[5], x[5])};
  };
  const Case each = noisy_case(
      "all", all, {{1, 20, 17, 18}, {72, 20, 3, 3}, {29, 520}, {520, 72}, {4, 1, 32}, {4, 300, 32}});
  for (const Device& device : devices())
    if (device.name == "host" || device.name == "avx2")
      CHECK(check_candidates({&each, 1}, device).size() > 8);
}

TEST_CASE("a tuning file decides the code of a run, an artifact and an object, at any thread count") {
  const TemporaryFolder folder;
  const std::vector<Tensor> inputs{noise({48, 600}, 1), noise({600, 192}, 2)};
  const Graph graph = jit([](Value a, Value b) { return matmul(a, b); }).graph(inputs[0], inputs[1]);
  const CompileOptions options{.tuning = folder / "m.tuning"};
  const TuningReport::Work work = tune(graph, inputs, options).work.at(0);

  // Another level of processor adds to the file.
  const CompileOptions older{.cpu = "x86-64-v3", .tuning = options.tuning};
  const std::string other = tune(graph, inputs, older).work.at(0).key;
  CHECK(other.starts_with("x86-64-v3"));
  CHECK(count_in(files::read(options.tuning), work.key) == 1);

  // Shorter slabs add the products in another order.
  const auto shallow = std::ranges::find_if(
      work.candidates, [](const auto& each) { return count_in(each.choice, " slab=64 ") > 0; });
  REQUIRE(shallow != work.candidates.end());
  folder.write("m.tuning",
               fmt::format(R"({{"weft_tuning": 1, "choices": {{"{}": "{}"}}}})", work.key, shallow->choice));
  const Tensor tuned = Context(compile(graph, options), {.threads = 1}).run(inputs)[0];
  CHECK_FALSE(identical(tuned, Context(compile(graph)).run(inputs)[0]));
  compile(graph, options).save(folder / "m.weft");
  CHECK(identical(tuned, Context(Executable::load(folder / "m.weft"), {.threads = 5}).run(inputs)[0]));

  compile_object(graph, folder / "m.o");
  const std::string untuned = files::read(folder / "m.o");
  compile_object(graph, folder / "m.o", {}, options);
  CHECK((files::read(folder / "m.o") != untuned));

  folder.write("m.tuning", fmt::format(R"({{"weft_tuning": 1, "choices": {{"{}": "other"}}}})", work.key));
  const Warnings warnings;
  compile(graph, options);
  CHECK(count_in(warnings.text, "1 of the tuning file's choices cannot be made") == 1);
}
