// Mistakes with modules that would otherwise go unnoticed: parts that nobody owns, and a mode never set.

#include "nn_fixtures.h"
#include "support/temporary.h"

using namespace weft;
using namespace weft::nn;
using namespace weft::testing;

namespace {

constexpr const char* not_owned = "the module that calls this one does not own it";

Tensor run(const Layer& layer) {
  return evaluate([&] { return layer(ones({3, 2})); });
}

/// A layer that owns one part, and whose `forward` is given.
struct Parent : Layer {
  explicit Parent(std::function<Value(const Parent&, Value)> body) : body(std::move(body)) {}
  Value forward(Value x) const override { return body(*this, x); }

  std::function<Value(const Parent&, Value)> body;
  Linear own = child("own", Linear(2, 2)), forgotten{2, 2};
  std::vector<Linear> list{Linear(2, 2)};
  Dropout dropout;
  GRU recurrent{2, 2};
  ReLU activation;
  Variable scale{"scale", Tensor::scalar(2.0F)};
};

Graph graph_of(const Layer& model) {
  Graph graph;
  graph.output("y", model(graph.input("x", f32, {3, 2})));
  return graph;
}

}  // namespace

TEST_CASE("a module that a parent calls and does not own is an error at that line") {
  const auto error = [](const std::function<Value(const Parent&, Value)>& body) {
    return error_of([&] { run(Parent(body)); });
  };
  const std::string message = error([](const Parent& self, Value x) { return self.forgotten(x); });
  CHECK(message.starts_with(fmt::format("ownership_test.cpp:{}: Linear: {}", __LINE__ - 1, not_owned)));
  CHECK(count_in(error([](const Parent& self, Value x) { return self.list[0](x); }), not_owned) == 1);
  CHECK(count_in(error([](const Parent& self, Value x) { return self.dropout(x); }), not_owned) == 1);
  CHECK(count_in(error([](const Parent& self, Value x) { return self.recurrent(x).output; }), not_owned) ==
        1);
  CHECK(count_in(error([](const Parent&, Value x) { return Linear(2, 2)(x); }), not_owned) == 1);
  CHECK(count_in(error([](const Parent&, Value x) { return Sequential(Dropout())(x); }), not_owned) == 1);
  CHECK(count_in(error([](const Parent& self, Value x) { return self.scale * x; }),
                 "variable 'scale' and does not own it") == 1);
  CHECK(count_in(error([](const Parent& self, Value x) { return self.forgotten.forward(x); }),
                 "does not own it") == 1);

  const Linear captured(2, 2);
  const Lambda function([&](Value x) { return captured(x); });
  check_error(not_owned, [&] { run(Sequential(function)); });
  CHECK(run(Sequential(captured, function)).size() == 6);
}

TEST_CASE("a module with nothing to train, save or switch needs no owner") {
  const Parent model([](const Parent& self, Value x) {
    return Lambda([&](Value y) { return self.own(y); })(GELU()(self.activation(x)));
  });
  check_values(run(model), evaluate([&] { return model.own(gelu(ones({3, 2}))); }));
}

TEST_CASE("nor does one whose buffers are never saved, such as a cache") {
  struct Scratch : Layer {
    Value forward(Value x) const override { return x + room; }
    Variable room = buffer("room", Tensor(f32, {2}), Saved::never);
  };
  const Scratch scratch;
  CHECK(run(Parent([&](const Parent&, Value x) { return scratch(x); })).size() == 6);
}

TEST_CASE("a borrowed module runs, and stays its owner's") {
  const Sequential teacher(Linear(2, 2), Dropout());
  teacher.eval();
  const Parent student([&](const Parent& self, Value x) { return self.scale * teacher(x); });
  check_error(not_owned, [&] { run(student); });
  student.borrow(teacher);
  student.borrow(student.scale);
  student.train();
  check_values(run(Sequential(student)), evaluate([&] { return 2 * teacher(ones({3, 2})); }));
  CHECK(student.parameters().size() == 2);
  CHECK(student.state_dict().size() == 2);
}

TEST_CASE("a layer may be made while a function is traced, but an older one not be initialised or loaded") {
  CHECK(jit([](Value x) {
          return TransformerEncoder(TransformerEncoderLayer(2, 1, {.dim_feedforward = 2}), 1)(x);
        })(Tensor(f32, {3, 2}))
            .size() == 6);
  const Linear layer(2, 2);
  const TensorMap saved = layer.state_dict();
  check_error("initialising 'weight' within a jit", [&] { jit([&] { init::normal(layer.weight); })(); });
  check_error("within a jit", [&] { jit([&] { layer.load_state_dict(saved); })(); });
  check_error("within a jit", [&] { jit([&] { layer.state_dict(); })(); });
}

TEST_CASE("a graph that trains nothing is not saved in a training mode that nobody chose") {
  const TemporaryFolder folder;
  for (const Sequential& model :
       {Sequential(Linear(2, 2), Dropout()), Sequential(Linear(2, 2), BatchNorm1d(2))}) {
    const Graph graph = graph_of(model);
    Context context(compile(graph));
    context.run({noise({3, 2}, 1)});
    check_error("call eval() on the model", [&] { compile(graph).save(folder / "a.weft"); });
    check_error("ownership_test.cpp:", [&] { context.save(folder / "a.weft"); });
    check_error("eval()", [&] { compile_object(graph.with_entries({0}), folder / "a.o"); });
    model.eval();  // too late for this graph
    check_error("eval()", [&] { graph.save(folder / "a.mlir"); });
    CHECK(std::filesystem::is_empty(folder.path()));
  }

  Graph by_hand;
  by_hand.output("y", dropout(by_hand.input("x", f32, {3, 2}), 0.5, Linear(2, 2).is_training()));
  check_error("eval()", [&] { by_hand.save(folder / "a.mlir"); });

  for (const bool is_training : {false, true}) {
    const Dropout model;
    model.train(is_training);
    graph_of(model).save(folder / "a.mlir");
    CHECK((count_in(inspect(Graph::load(folder / "a.mlir"), Stage::graph), "random_bits") > 0) ==
          is_training);
  }
}

TEST_CASE("each entry is judged alone, and one that trains is saved") {
  const TemporaryFolder folder;
  const Linear layer(2, 2);
  const Sequential model(layer, Dropout());
  Graph graph("train");
  assign(layer.weight, layer.weight - grad(sum(model(graph.input("x", f32, {3, 2}))), layer.weight));
  graph.save(folder / "a.mlir");
  graph.add_entry("predict");
  graph.output("y", model(graph.input("x", f32, {3, 2})));
  check_error("Dropout is in training mode", [&] { graph.save(folder / "a.mlir"); });
}
