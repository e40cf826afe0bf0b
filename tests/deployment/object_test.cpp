// Compiled objects, loaded as shared libraries. tests/package links them as a user does.

#include <dlfcn.h>

#include <regex>
#include <thread>

#include "frontend/expect.h"
#include "support/shell.h"

using namespace weft;
using namespace weft::testing;

namespace {

class Shared : public TemporaryFolder {
 public:
  explicit Shared(const Graph& graph, const CompileOptions& options = {}) {
    compile_object(graph, path() / "m.so", {.shared = true}, options);
    header = files::read(path() / "m.h");
    handle_ = dlopen((path() / "m.so").c_str(), RTLD_NOW);
    REQUIRE(handle_ != nullptr);
  }
  ~Shared() { dlclose(handle_); }

  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    void* function = dlsym(handle_, name);
    REQUIRE(function != nullptr);
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }
  int64_t macro(const std::string& name) const {
    std::smatch match;
    REQUIRE(std::regex_search(header, match, std::regex("#define " + name + " (\\d+)")));
    return std::stoll(match[1]);
  }
  Tensor dirty(const std::string& size, int times = 1) const {
    return Tensor::full({u8, {times * macro(size)}}, 255);
  }

  std::string header;

 private:
  void* handle_;
};

}  // namespace

TEST_CASE("an object gives the runtime's bits, on one thread or on the caller's") {
  const Variable filter("filter", noise({16, 3, 3, 3}, 1)), weight("weight", noise({64, 64}, 2));
  Graph graph;
  const Value features = reshape(relu(conv2d(graph.input("x", f32, {2, 3, 34, 34}), filter)), {-1, 64});
  const Value small = while_loop([](Value x) { return max(x) > 1; }, [](Value x) { return x * 0.5; },
                                 matmul(features, weight));
  graph.output("y", cond(sum(small) > 0, [&] { return softmax(small, -1); }, [&] { return exp(small); }));

  for (const CompileOptions& options : {CompileOptions{}, CompileOptions{.cpu = "x86-64-v3"}}) {
    const Tensor x = noise({2, 3, 34, 34}, 3), expected = Context(compile(graph, options)).run({x})[0];
    const Shared model(graph, options);
    const Tensor workspace = model.dirty("M_WORKSPACE_BYTES", 3), y(f32, expected.shape()),
                 z(f32, expected.shape());
    CHECK(model.call("m_run", workspace.raw(), x.raw(), y.raw()) == 0);
    CHECK(identical(y, expected));

    int most = 0;
    const auto parallel_for = +[](void* user, int count, void (*job)(void*, int), void* argument) {
      *static_cast<int*>(user) = std::max(*static_cast<int*>(user), count);
      std::vector<std::jthread> threads(count);
      for (int i = 0; i < count; ++i) threads[i] = std::jthread(job, argument, i);
    };
    CHECK(model.call("m_run_parallel", workspace.raw(), parallel_for, &most, 3, x.raw(), z.raw()) == 0);
    CHECK(identical(z, expected));
    CHECK(most == 3);
    CHECK(model.call("m_run", workspace.raw() + 4, x.raw(), y.raw()) == -2);
    CHECK(count_in(model.header, "M_STATE_BYTES") == 0);
  }
}

TEST_CASE("an object takes sizes up to its bounds, and tells those of its outputs") {
  Graph graph;
  const Value x = graph.input("x", f32, {4}, {.axes = {"n"}});
  graph.output("twice", concat({x, x - mean(x)}));
  graph.output("large", masked_select(x, x > 1));
  const TemporaryFolder folder;
  compile_object(graph, folder / "m.o");
  folder.write("main.c", R"(
    #include <math.h>
    #include <stdio.h>
    #include "m.h"
    static _Alignas(64) char workspace[M_WORKSPACE_BYTES + 64];
    int main(void) {
      float x[4] = {1, 2, 6, NAN}, twice[8], large[4];
      int64_t all, kept;
      int status = m_run_sized(workspace, 3, x, twice, large, &all, &kept);
      printf("%d %d %d %g %g %g\n", status, (int)all, (int)kept, twice[3], twice[5], large[1]);
      puts(m_error(m_run_sized(workspace, 5, x, twice, large, &all, &kept)));
      x[3] = 7;
      status = m_run(workspace, x, twice, large);
      printf("%d %g\n", status, twice[7]);
    })");
  CHECK(output_of(folder, "cc -std=c11 -pedantic -Wall -Werror main.c m.o -o main && ./main") ==
        "0 6 2 -2 3 6\na size is outside its bound\n0 3\n");
}

TEST_CASE("an object's state is plain bytes, which a failed run leaves alone") {
  const Variable total("total", Tensor::from<float>({100, 200}));
  Graph graph("add");
  assign(total, total + gather(Tensor::from<float>({1, 2, 3}), 0, graph.input("index", i64, {2})));
  graph.add_entry("read");
  graph.output("twice", total * 2);
  const Shared model(graph);
  const Tensor workspace = model.dirty("M_WORKSPACE_BYTES"), state = model.dirty("M_STATE_BYTES");
  const auto add = [&](int64_t a, int64_t b) {
    return model.call("m_run_add", workspace.raw(), state.raw(), std::array{a, b}.data());
  };
  const auto read = [&](const Tensor& from) {
    std::vector<float> twice(2);
    CHECK(model.call("m_run_read", workspace.raw(), from.raw(), twice.data()) == 0);
    return twice;
  };
  model.call("m_reset", state.raw());
  CHECK(add(0, 2) == 0);
  const Tensor kept = state.clone();
  const int status = add(0, 3);
  CHECK(count_in(model.header, fmt::format("case {}: return \"object_test.cpp:", status)) == 1);
  CHECK(identical(state, kept));
  CHECK(add(1, 1) == 0);
  CHECK(read(state) == std::vector<float>{206, 410});
  CHECK(read(kept) == std::vector<float>{202, 406});
  CHECK(reinterpret_cast<const float*>(kept.raw() + model.macro("M_OFFSET_TOTAL"))[1] == 203);
}

TEST_CASE(
    "an object defines only its own names and needs two of C's, and the same input gives the same bytes") {
  const Variable weight("weight", noise({300, 300}, 1)), last("last", Tensor(f64, {300, 300}));
  Graph graph;
  const Value x = graph.input("x */", f32, {300, 300});
  graph.output("x", x);
  graph.output("y\n", cast(sin(last), bf16));
  assign(last, cast(matmul(x, weight), f64));
  const TemporaryFolder folder;
  for (const char* triple : {"", "aarch64-linux-gnu"}) {
    compile_object(graph, folder / "a.o", {"net"}, {.triple = triple});
    compile_object(graph, folder / "b.o", {"net"}, {.triple = triple});
    CHECK((files::read(folder / "a.o") == files::read(folder / "b.o")));
    CHECK(output_of(folder, "nm --extern-only --just-symbols a.o") ==
          "memcpy\nmemset\nnet_reset\nnet_run\nnet_run_parallel\n");
    output_of(folder,
              "cc -std=c99 -pedantic -Wall -Werror -fsyntax-only a.h && c++ -fsyntax-only -x c++ a.h");
  }
  folder.write("own.h", "int mine;");
  check_error("weft did not write this header", [&] { compile_object(graph, folder / "own.o"); });
  CHECK(files::read(folder / "own.h") == "int mine;");
  check_error("not a C identifier", [&] { compile_object(graph, folder / "my-model.o"); });
  CHECK(!std::filesystem::exists(folder / "my-model.h"));
}
