// usage: make-python-models FOLDER

#include <weft/nn.h>
#include <weft/optim.h>
#include <weft/weft.h>

#include <cstdio>

using namespace weft;

namespace {

/// y = x @ weight + bias, for any number of rows.
Graph affine() {
  const Variable weight("weight", Tensor::from<float>({1, 2, 3, 4, 5, 6}, {3, 2}));
  const Variable bias("bias", Tensor::from<float>({10, 20}), {.writable = true});
  Graph graph;
  const Value x = graph.input("x", f32, {4, 3},
                              {.axes = {batch_axis, ""}, .columns = {{"a"}, {"b", {"no", "yes"}}, {"c"}}});
  graph.output("y", matmul(x, weight) + bias, {.axes = {batch_axis, ""}});
  return graph;
}

/// Its function is that of tests/custom_kernels. The formula is off by 1, which shows whether that ran.
Graph custom() {
  Graph graph;
  const auto formula = [](const std::vector<Value>& x) {
    return std::vector{cumsum(x[0], 1) + 1, sum(x[0], 1)};
  };
  graph.output("y", custom_kernel({"running_sum", formula, CpuKernel{.scratch_bytes = 4}},
                                  {graph.input("x", f32, {2, 3})})[0]);
  return graph;
}

Graph training() {
  const nn::Linear model(2, 1);
  const optim::Adam adam(model.parameters(), {.lr = 0.05});
  Graph graph("train");
  const Value predicted = model(graph.input("x", f32, {16, 2}));
  const Value loss = nn::mse_loss(predicted, graph.input("y", f32, {16, 1}));
  adam.minimize(loss);
  graph.output("loss", loss);
  graph.add_entry("predict");
  graph.output("y", model(graph.input("x", f32, {1, 2})));
  return graph;
}

/// An entry for each element type that returns its input, and some with other features.
Graph assorted() {
  const Variable total("total", Tensor::scalar<int64_t>(0));
  Graph graph("count");
  assign(total,
         total + sum(gather(Tensor::from<int64_t>({1, 10, 100}), 0, graph.input("entry.0", i64, {1}))));
  graph.output("total", total);
  graph.add_entry("positive");
  const Value x = graph.input("x", f32, {6}, {.axes = {"n"}});
  graph.output("y", masked_select(x, x > 0));
  graph.add_entry("spin");
  const Value end = graph.input("end", f64, {});
  graph.output("y", while_loop([&](Value i) { return i < end; }, [](Value i) { return i + 1; }, end * 0));
  for (const DType dtype : all_dtypes) {
    graph.add_entry(std::string(name_of(dtype)));
    graph.output("y", graph.input("x", dtype, {2}));
  }
  return graph;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: make-python-models FOLDER");
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);
  compile(affine()).save(folder / "affine.weft");
  compile(affine(), {.target = "opencl"}).save(folder / "affine-opencl.weft");
  compile(custom()).save(folder / "custom.weft");
  compile(training()).save(folder / "training.weft");
  compile(assorted()).save(folder / "assorted.weft");
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
