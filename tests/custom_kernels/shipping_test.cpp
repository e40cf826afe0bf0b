// A user's own kernel in other processes: through graph text, artifacts and objects.

#include "custom_kernels/kernels.h"
#include "support/other_systems.h"
#include "support/shell.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// It holds the kernel as source and as a shared library, and an input.
class Project : public TemporaryFolder {
 public:
  Project() {
    std::filesystem::copy(SOURCE, path());
    std::filesystem::copy(LIBRARY, path() / "kernels.so");
    save_npy(path() / "x.npy", one_to_six());
  }
  Outcome weft(const std::string& arguments) const { return run_in(*this, "'" WEFT "' " + arguments); }
};

bool has(const std::string& text, std::string_view part) { return count_in(text, part) > 0; }

}  // namespace

TEST_CASE("weft check compares a kernel with its formula") {
  const Project project;
  graph_of(running_sum()).save(project / "right.mlir");
  graph_of(telltale()).save(project / "wrong.mlir");
  CHECK(has(project.weft("check right.mlir").err, "needs the custom kernel 'running_sum'"));
  CHECK(has(project.weft("check right.mlir --kernels absent.so").err, "absent.so"));
  std::vector<std::string> ways{"--kernels kernels.so"};
  for (const Device& device : devices()) {
    if (device.name != "opencl") continue;
    CHECK(has(project.weft("check right.mlir --device opencl").err, "--trust-kernels"));
    ways.emplace_back("--device opencl --trust-kernels");
  }
  for (const std::string& way : ways) {
    INFO(way);
    CHECK(has(project.weft("check " + way + " right.mlir").out, "2 passed, 0 failed"));
    const Outcome wrong = project.weft("check wrong.mlir " + way);
    CHECK(wrong.status == 1);
    INFO(wrong.out);
    CHECK(has(wrong.out, "= custom_kernel, f32[2,3], at kernels.h:"));
  }
}

TEST_CASE("a saved kernel may have no input and no axis") {
  const Project project;
  Graph graph;
  graph.output("y", custom_kernel({"two", [](const Values&) { return Values{ones({}) * 2}; }}, Values())[0]);
  graph.save(project / "first.mlir");
  Graph::load(project / "first.mlir").save(project / "m.mlir");
  check_values(interpret(Graph::load(project / "m.mlir"), {})[0], {2});
}

TEST_CASE("a dump without the formula is refused") {
  const Project project;
  project.write("dump.mlir", inspect(graph_of(running_sum()), Stage::optimized, {.prepare_weights = false}));
  check_error("lacks the formula", [&] { Graph::load(project / "dump.mlir"); });
}

TEST_CASE("an artifact names a function, and holds a GPU's source") {
  const Project project;
  CustomKernel kernel = telltale();
  for (const Device& device : devices()) {
    INFO(device.name);
    compile(graph_of(kernel), device.options).save(project / "m.weft");
    check_sums(Context(Executable::load(project / "m.weft")).run({one_to_six()}));
  }
  compile(graph_of(kernel)).save(project / "m.weft");
  CHECK(has(project.weft("run m.weft --input x=x.npy --output-dir out").err, "weft_custom_running_sum"));
  CHECK(project.weft("run m.weft --input x=x.npy --output-dir out --kernels kernels.so").status == 0);
  check_values(load_npy(project / "out/totals.npy"), {6, 15});

  kernel.name = "registered_later";
  kernel.cpu = CpuKernel{.scratch_bytes = 4};
  compile(graph_of(kernel)).save(project / "m.weft");
  const Executable loaded = Executable::load(project / "m.weft");
  check_error("register_kernel", [&] { Context{loaded}; });
  CHECK(weft_register_kernel("registered_later", nullptr) == WEFT_ERROR);
  CHECK(weft_register_kernel("registered_later", weft_custom_running_sum) == WEFT_OK);
  check_sums(Context(loaded).run({one_to_six()}));
}

TEST_CASE("an object calls the function that it is linked with") {
  const Project project;
  const Graph graph = graph_of(telltale());
  project.write("main.c", R"(
    #include "m.h"
    static _Alignas(64) char workspace[M_WORKSPACE_BYTES];
    static const float x[] = {1, 2, 3, 4, 5, 6};
    static float sums[6], totals[2];
    int run(void) { return m_run(workspace, x, sums, totals) == 0 && sums[4] == 9 && totals[1] == 15 ? 0 : 1; }
    #ifndef __wasm__
    int main(void) { return run(); }
    #endif
  )");
  const std::string files = " -Wall -Werror -I'" INCLUDE "' main.c running_sum.c m.o";
  compile_object(graph, project / "m.o");
  CHECK(has(files::read(project / "m.h"), "weft_custom_running_sum"));
  output_of(project, "clang-22" + files + " -o main && ./main");

  // Pointers are narrower there.
  if (const Device& wasm = other_systems().front(); !wasm.lacks.empty())
    return fmt::print("skipped: WebAssembly, for want of {}\n", wasm.lacks);
  compile_object(graph, project / "m.o", {}, {.triple = "wasm32"});
  project.write("host.js", R"(const bytes = require("fs").readFileSync("main.wasm");
    process.exitCode = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports.run();)");
  output_of(project, "clang-22 --target=wasm32 -nostdlib -Wl,--no-entry,--export=run" + files +
                         " -o main.wasm && node host.js");
}
