// Products that are large enough for CLBlast. The op table has the small ones, on the device
// `opencl-clblast`.

#include "cuda/watch.h"
#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/parts.h"
#include "support/shell.h"
#include "weft/io.h"
#include "weft/report.h"

using namespace weft;
using namespace weft::testing;

namespace {

const CompileOptions opencl{.target = "opencl", .verify_passes = true};

Value product(Value a, Value b) { return matmul(a, b); }

bool calls_clblast(const Shape& a, const Shape& b, DType dtype, const CompileOptions& options = opencl) {
  const Report made = report(compile(jit(product).graph(Tensor(dtype, a), Tensor(dtype, b)), options));
  return std::ranges::count(made.entries[0].steps, "clblast_gemm", &Report::Step::name) > 0;
}

bool lacks_opencl() {
  if (find_device("opencl").problem.empty()) return false;
  std::puts("skipped: no GPU for OpenCL");
  return true;
}

}  // namespace

TEST_CASE("the option and the size choose CLBlast") {
  for (const DType dtype : {f32, f64}) CHECK(calls_clblast({512, 512}, {512, 512}, dtype));
  CHECK(!calls_clblast({512, 512}, {512, 512}, i32));
  CHECK(!calls_clblast({512, 512}, {512, 512}, f32, {.target = "opencl", .gpu = {.clblast = false}}));
  CHECK(!calls_clblast({4096, 32, 32}, {4096, 32, 32}, f32));
  CHECK(calls_clblast({8, 8}, {8, 8}, f32, {.target = "opencl", .optimize = false}));
}

// The library pads large matrices into buffers of its own, unless they are whole tiles at the start of
// theirs.
TEST_CASE("CLBlast multiplies large batches that lie within the arena, whatever was there") {
  if (lacks_opencl()) return;
  const auto function = [](Value a, Value b) { return matmul(transpose(a * 2), b + 1) * 3; };
  for (const int64_t n : {1024, 771}) {
    const Tensor a = noise({2, 1024, n}, 0), b = noise({2, 1024, 1024}, 1);
    const Warnings warnings;
    Context context(compile(jit(function).graph(a, b), opencl));
    if (count_in(warnings.text, "cannot load CLBlast") > 0)
      return static_cast<void>(std::puts("skipped: no GPU library CLBlast"));
    context.run({Tensor::full(a.type(), NAN), b});
    const Tensor expected = jit(function)(a, b);
    CHECK(
        jit([](Value x, Value y) { return max(abs(x - y)) / max(abs(y)); })(context.run({a, b})[0], expected)
            .item<float>() < 1e-5);
    CHECK(std::ranges::count(context.profile("", {a, b}).kernels, "clblast_gemm", &Profile::Kernel::name) ==
          1);
  }
}

TEST_CASE("without CLBlast, a generated kernel runs and the log says why") {
  if (lacks_opencl()) return;
  const TemporaryFolder folder;
  const Tensor a = noise({9, 21}, 0), b = noise({21, 13}, 1);
  Graph graph;
  const Value left = graph.input("a", f32, a.shape());
  graph.output("y", matmul(left, graph.input("b", f32, b.shape())));
  compile(graph, {.target = "opencl", .optimize = false}).save(folder / "product.weft");
  save_npy(folder / "a.npy", a);
  save_npy(folder / "b.npy", b);
  folder.write("libclblast.so.1", "");  // which the loader finds first, and cannot load
  const Outcome outcome =
      run_in(folder, "LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH '" WEFT_COMMAND
                     "' run product.weft --input a=a.npy --input b=b.npy --output-dir out");
  REQUIRE(outcome.status == 0);
  check_parts(outcome.err,
              {"generated kernels run in place of a library: cannot load CLBlast", "libclblast.so.1"});
  check_values(load_npy(folder / "out/y.npy"), jit(product)(a, b), 1e-5);
}
