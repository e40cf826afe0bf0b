#include "weft/onnx/export.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include "onnx_export/round_trip.h"
#include "runtime/expect.h"
#include "support/random_tensors.h"
#include "support/temporary.h"
#include "weft/onnx.h"
#include "weft/runtime/files.h"

using namespace weft::testing;
using weft::f32, weft::Graph, weft::Shape, weft::Tensor, weft::Value, weft::Variable;
using weft::onnx::save;

namespace {

Tensor data(const Shape& shape) { return RandomTensors(weft::to_string(shape))({f32, shape}, {0.1, 1}); }

onnx::GraphProto exported(const Graph& graph, const weft::onnx::SaveOptions& options = {}) {
  const TemporaryFolder folder;
  save(graph, folder / "model.onnx", options);
  onnx::ModelProto model;
  REQUIRE(model.ParseFromString(weft::files::read(folder / "model.onnx")));
  return model.graph();
}

std::string ops_of(const onnx::GraphProto& graph) {
  std::string text;
  for (const onnx::NodeProto& node : graph.node()) text += (text.empty() ? "" : " ") + node.op_type();
  return text;
}

}  // namespace

TEST_CASE("layers become the standard nodes") {
  struct Row {
    const char* nodes;
    std::vector<Shape> shapes;
    Function function;
  };
  const Shape image{2, 3, 8, 8};
#define ROW(...) [](const Values& in) { return Values{__VA_ARGS__}; }
  const Row rows[] = {
      {"MatMul Add Relu", {{2, 3}, {3, 4}, {4}}, ROW(relu(matmul(in[0], in[1]) + in[2]))},
      {"Conv Clip",
       {image, {4, 3, 3, 3}, {4}},
       ROW(relu6(conv2d(in[0], in[1], {.bias = in[2], .stride = 2, .padding = 1})))},
      {"ConvTranspose",
       {image, {3, 4, 2, 2}, {4}},
       ROW(conv_transpose2d(in[0], in[1], {.bias = in[2], .stride = 2}))},
      {"MaxPool", {image}, ROW(max_pool2d(in[0], 3, {.stride = 2, .padding = 1}))},
      {"MaxPool", {image}, ROW(max_pool2d(in[0], 2))},
      {"AveragePool", {image}, ROW(avg_pool2d(in[0], 3, {.stride = 1, .padding = 1}))},
      {"AveragePool Reshape", {image}, ROW(flatten(adaptive_avg_pool2d(in[0], 1), 1))},
      {"ReduceMean", {image}, ROW(mean(in[0], {2, 3}, true))},
      {"LayerNormalization Gelu", {{2, 5}, {5}, {5}}, ROW(gelu(layer_norm(in[0], in[1], in[2])))},
      {"Mul Transpose MatMul Softmax MatMul",
       {image, image, image},
       ROW(scaled_dot_product_attention(in[0], in[1], in[2]))},
      {"Add Sqrt Div Expand BatchNormalization",
       {image, {3}, {3}},
       ROW(batch_norm(in[0], {.running_mean = in[1], .running_var = in[2], .bias = in[1]}))},
  };
#undef ROW
  for (const Row& row : rows) {
    Tensors operands;
    for (const Shape& shape : row.shapes) operands.push_back(data(shape));
    CHECK(ops_of(exported(graph_of(row.function, operands))) == std::string(row.nodes));
    check_round_trip({row.nodes, row.function, operands, interpreted(row.function, operands), {{16, 1}}});
  }
}

TEST_CASE("ports and variables keep their names") {
  Graph graph;
  const Variable weight("layer.weight", data({3})), namesake("x", data({3})), unused("unused", data({3}));
  const Value x = graph.input("x", f32, {2, 3}), y = x * weight + namesake;
  (void)(x + unused);
  graph.output("Mul", y);
  graph.output("again", y);
  graph.output("x", x);
  const onnx::GraphProto proto = exported(graph);
  const auto names = [](const auto& items) {
    std::vector<std::string> all;
    for (const auto& item : items) all.push_back(item.name());
    return fmt::format("{}", fmt::join(all, " "));
  };
  CHECK(names(proto.input()) == "x");
  CHECK(names(proto.output()) == "Mul again x");
  CHECK(names(proto.initializer()) == "layer.weight x_1");
  CHECK(ops_of(proto) == "Mul Add Identity");
  CHECK(proto.node(0).doc_string().starts_with("export_test.cpp:"));
}

TEST_CASE("a check stays, under its message") {
  Graph graph;
  graph.output("y", index_select(Variable("table", data({5, 3})), 0, graph.input("ids", weft::i64, {4})));
  const onnx::GraphProto proto = exported(graph);
  CHECK(std::ranges::count_if(proto.node(), [](const auto& node) {
          return node.name().ends_with("an index is outside [0, 5)");
        }) == 1);
}

TEST_CASE("weights go to a file of their own on request") {
  const TemporaryFolder folder;
  Graph graph;
  const Variable first("first", data({30, 30})), second("second", data({30, 20}));
  graph.output("y", matmul(matmul(graph.input("x", f32, {2, 30}), first), second) + 1);
  save(graph, folder / "a.onnx", {.external_data = true});
  CHECK(file_size(folder / "a.onnx") < 1000);
  CHECK(file_size(folder / "a.onnx.data") == 4096 + second.type().bytes());
  const Tensors inputs = {data({2, 30})};
  CHECK(identical(interpret(weft::onnx::Model::load(folder / "a.onnx").graph(), inputs)[0],
                  interpret(graph, inputs)[0]));

  create_directory(folder / "b.onnx.data");
  check_error("b.onnx.data", [&] { save(graph, folder / "b.onnx", {.external_data = true}); });
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 3);
}

TEST_CASE("one entry is exported") {
  Graph graph("twice");
  graph.output("y", graph.input("x", f32, {2}) * 2);
  for (const int64_t size : {2, 4}) {
    graph.add_entry("negate");
    graph.output("y", -graph.input("x", f32, {size}));
  }
  CHECK(ops_of(exported(graph, {.entry = "twice"})) == "Mul");
  CHECK(ops_of(exported(graph.with_entries({2}))) == "Neg");
  check_error("name one of: twice, negate", [&] { exported(graph); });
  check_error("no entry named 'other'", [&] { exported(graph, {.entry = "other"}); });
  check_error("several shapes", [&] { exported(graph, {.entry = "negate"}); });
}

TEST_CASE("what ONNX cannot express is refused all at once") {
  const TemporaryFolder folder;
  const Variable total("total", data({3}));
  Graph graph;
  const Value x = graph.input("x", f32, {3});
  const int line = __LINE__;
  assign(total, total + x);
  graph.output("x", x + weft::randn({3}));
  const auto path = folder.write("model.onnx", "earlier");
  CHECK(error_of([&] { save(graph, path); }) ==
        fmt::format("cannot export 'main' to ONNX:\n"
                    "  export_test.cpp:{1}: draws random numbers, which ONNX cannot repeat; turn training "
                    "off, or pass them in\n"
                    "  export_test.cpp:{0}: assigns the variable 'total', but ONNX has no state; make it an "
                    "input and an output\n"
                    "  export_test.cpp:{1}: an input and an output are both named 'x'; rename one",
                    line + 1, line + 2));
  CHECK(weft::files::read(path) == "earlier");
  check_error("no output", [] { exported(Graph()); });
}
