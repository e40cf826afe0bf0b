// A call is split along its batch only where the rows are proved independent.

#include "frontend/expect.h"
#include "support/shell.h"
#include "weft/nn.h"

using namespace weft;
using namespace weft::testing;

namespace {

using Function = std::function<Value(Value)>;
constexpr int64_t width = 6;

Graph graph_of(const Function& function, const std::vector<int64_t>& batches) {
  const auto axes = [](int64_t rank) {
    std::vector<std::string> names(rank);
    names[0] = batch_axis;
    return PortOptions{names};
  };
  Graph graph;
  for (const int64_t rows : batches) {
    graph.add_entry("main");
    const Value y = function(graph.input("x", f32, {rows, width}, axes(2)));
    graph.output("y", y, axes(y.rank()));
  }
  return graph;
}

/// The function at exactly this size.
Tensor whole(const Function& function, const Tensor& x) {
  return interpret(graph_of(function, {x.shape()[0]}), {x})[0];
}

/// Whether the compiler would split a call, which needs no code.
bool is_proved(const Function& function, const std::vector<int64_t>& batches) {
  return count_in(inspect(graph_of(function, batches), Stage::autodiff), "weft.unsplittable") == 0;
}

Value positions(const Value& x) { return unsqueeze(cast(arange(x.shape(0)), f32), 1); }

/// A table with a row for each of the batch, as an importer folds them.
Value table(int64_t rows, const std::function<int64_t(int64_t row, int64_t column)>& element) {
  const Tensor elements(i64, {rows, width});
  for (int64_t i = 0; i < elements.size(); ++i) elements.set(i, element(i / width, i % width));
  return constant(elements);
}

}  // namespace

TEST_CASE("layers and movement that keep rows apart are split") {
  manual_seed(1);
  const nn::Sequential convolutions(nn::Conv2d(1, 3, 2, {.padding = 1}), nn::BatchNorm2d(3), nn::ReLU(),
                                    nn::MaxPool2d(2), nn::Flatten());
  const nn::Sequential encoder(
      nn::Embedding(5, 4), nn::TransformerEncoderLayer(4, 2, {.dim_feedforward = 8, .batch_first = true}));
  const nn::LSTM lstm(2, 3, {.batch_first = true, .bidirectional = true});
  convolutions.eval();
  encoder.eval();
  const Variable w("w", noise({width, width}, 1));
  const std::pair<const char*, Function> cases[] = {
      {"convolutions", [&](Value x) { return convolutions(reshape(x, {-1, 1, 2, 3})); }},
      {"a transformer", [&](Value x) { return encoder(cast(x * 2 + 2, i64)); }},
      {"a recurrent layer", [&](Value x) { return lstm(reshape(x, {-1, 3, 2})).output; }},
      {"the batch inside a merged axis",
       [](Value x) {
         const Value merged = reshape(transpose(reshape(x, {-1, 3, 2}), 0, 1), {-1, 2});
         return transpose(reshape(softmax(merged, 1), {3, -1, 2}), 0, 1);
       }},
      {"two batches in one",
       [&](Value x) {
         const std::vector<Value> halves = split(tanh(matmul(concat({x, x * x}, 0), w)), x.shape(0));
         return halves[0] - halves[1];
       }},
      {"sorting", [](Value x) { return cumsum(topk(x, 3).values, 1); }},
      {"a table of equal rows",
       [](Value x) { return x + table(x.shape(0), [](int64_t, int64_t column) { return column; }); }},
      {"indices that stay in their rows",
       [](Value x) {
         const auto mirrored = [](int64_t row, int64_t column) { return (row + 1) * width - 1 - column; };
         const Value places = flatten(table(x.shape(0), mirrored));
         return reshape(scatter_add(index_select(flatten(x), 0, places), 0, places, exp(flatten(x))),
                        x.shape());
       }},
      {"a loop and a branch that the rows do not decide",
       [&](Value x) {
         const auto step = [&](const std::vector<Value>& state) {
           return std::vector{state[0] + 1, tanh(matmul(state[1] + x, w))};
         };
         Value y = while_loop([](const std::vector<Value>& state) { return state[0] < 3; }, step,
                              std::vector{scalar(0), zeros_like(x)})[1];
         return cond(sum(w) > 0, [&] { return y; }, [&] { return ones_like(y); });
       }},
      {"a branch that only saves work",
       [](Value x) {
         const Value is_small = x < 0.9;
         return cond(all(is_small), [&] { return x; }, [&] { return where(is_small, x, exp(x)); });
       }},
      {"a scan over blocks of rows",
       [](Value x) {
         const auto step = [](std::tuple<> nothing, Value block) {
           return std::pair(nothing, softmax(block, 1));
         };
         const int64_t block = x.shape(0) % 2 == 0 ? 2 : x.shape(0);
         return flatten(scan(step, std::tuple<>(), reshape(x, {-1, block, width})).second, 0, 1);
       }},
      {"the gradient of a sum", [&](Value x) { return grad(sum(tanh(matmul(x, w))), x); }},
      {"a check of all rows",
       [](Value x) {
         check(all(x < 2) & ~any(x < -2), "out of range");
         return x;
       }},
  };
  for (const auto& [name, function] : cases) {
    INFO(std::string(name));
    CHECK(is_proved(function, {1}));
    const Tensor x = noise({7, width}, 2);
    check_values(Context(compile(graph_of(function, {4}))).run({x})[0], whole(function, x), 1e-5);
  }
}

TEST_CASE("whatever lets rows affect each other is named, and no larger call runs") {
  const Variable per_row("per_row", noise({4, width}, 1)), w("w", noise({width}, 2));
  const auto running_sum = [](Value total, Value row) { return std::pair(total + row, total + row); };
  const std::pair<const char*, Function> cases[] = {
      {"softmax combines", [](Value x) { return softmax(x, 0); }},
      {"sum combines", [](Value x) { return x - mean(x, 0); }},
      {"max combines", [](Value x) { return round(x * 127 / max(abs(x))); }},
      {"recurrence combines", [](Value x) { return cumsum(x, 0); }},
      {"argsort combines", [](Value x) { return sort(x, 0).values; }},
      {"matmul pairs", [](Value x) { return matmul(matmul(x, transpose(x)), x); }},
      {"gather has indices", [](Value x) { return flip(x, 0); }},
      {"slice moves", [](Value x) { return concat({slice(x, 0, 1), slice(x, 0, 0, 1)}, 0); }},
      {"reshape moves", [](Value x) { return reshape(softmax(reshape(x, {3, 8}), 1), x.shape()); }},
      {"reshape moves", [](Value x) { return reshape(transpose(x), x.shape()); }},
      {"another axis", [](Value x) { return transpose(slice(x, 1, 0, 4)); }},
      {"add has an operand that differs", [](Value x) { return x + positions(x); }},
      {"mul has an operand that differs", [&](Value x) { return x * per_row; }},
      {"add has an operand that differs",
       [](Value x) { return x + table(4, [](int64_t row, int64_t) { return row / 3; }); }},
      {"differs with a row's position", [](Value x) { return positions(x); }},
      {"gather has indices", [](Value x) { return index_select(x, 0, Tensor::from<int64_t>({0, 1, 3, 2})); }},
      {"gather has indices", [](Value x) { return index_select(x, 0, cast(select(x, 1, 0) > 0, i64)); }},
      {"scatter has indices",
       [](Value x) { return index_add(zeros_like(x), 0, Tensor::from<int64_t>({0, 0, 1, 1}), x); }},
      {"scan goes through", [&](Value x) { return scan(running_sum, zeros({width}), x).second; }},
      {"softmax combines",
       [](Value x) {
         const auto step = [](std::tuple<> nothing, Value block) {
           return std::pair(nothing, softmax(block, 0));
         };
         return flatten(scan(step, std::tuple<>(), reshape(x, {2, 2, width})).second, 0, 1);
       }},
      {"cond has a condition",
       [](Value x) { return cond(all(x < 0.9), [&] { return x; }, [&] { return exp(x); }); }},
      {"while has a condition",
       [](Value x) {
         return while_loop([](Value y) { return max(y) > 0.1; }, [](Value y) { return y / 2; }, x);
       }},
      {"sum combines", [](Value x) { return grad(mean(tanh(x)), x); }},
      {"grad sums over", [&](Value x) { return x + grad(sum(tanh(x * w)), w); }},
      {"max combines",
       [](Value x) {
         check(any(x > 0), "nothing is positive");
         return x;
       }},
  };
  for (const auto& [message, function] : cases) {
    INFO(std::string(message));
    Context context(compile(graph_of(function, {4})));
    const Tensor x = noise({4, width}, 3);
    check_values(context.run({x})[0], whole(function, x), 1e-5);
    check_error(message, [&] { context.run({noise({8, width}, 3)}); });
  }
}

TEST_CASE("an entry for one row is no proof of an op along the batch") {
  CHECK(!is_proved([](Value x) { return softmax(x, 0); }, {1}));
  CHECK(!is_proved([](Value x) { return x - mean(x); }, {1}));
  CHECK(!is_proved([](Value x) { return x - mean(tanh(reshape(x, {-1, 2, 3}))); }, {1}));
  CHECK(is_proved([](Value x) { return x - mean(x, 1, true); }, {1}));
}

TEST_CASE("a factor that follows the size of the batch keeps it from being split") {
  Context context(compile(graph_of([](Value x) { return tanh(x / x.shape(0)); }, {1, 16})));
  check_error("div depends on the size of the batch", [&] { context.run({Tensor(f32, {17, width})}); });
}

TEST_CASE("so does a custom gradient that leads into other rows") {
  const auto slope = [](Value x) {
    return grad(sum(custom_gradient(x, {softmax(x, 0)}, [](Value, Value g) { return std::vector{g}; })), x);
  };
  Context context(compile(graph_of(slope, {1, 4})));
  check_error("softmax combines the rows", [&] { context.run({Tensor(f32, {5, width})}); });
}

TEST_CASE("the refusal is kept in a file, and an object has it too") {
  const TemporaryFolder folder;
  const Function function = [](Value x) { return softmax(x, 0); };
  const Graph graph = graph_of(function, {1, 4});
  compile(graph).save(folder / "m.weft");
  const Executable loaded = Executable::load(folder / "m.weft");
  CHECK(to_string(loaded.entries()[1]) == "main(x: f32[batch<=4,6])");
  const Tensor few = noise({3, width}, 1);
  check_values(Context(loaded).run({few})[0], whole(function, few));
  for (const char* part : {"batch_test.cpp:", "softmax combines the rows of the batch"})
    check_error(part, [&] { Context(loaded).run({noise({5, width}, 1)}); });

  compile_object(graph, folder / "m.o");
  folder.write("main.c", R"(#include <stdio.h>
#include "m.h"
static _Alignas(64) char workspace[M_WORKSPACE_BYTES];
int main(void) {
  float x[5 * 6] = {0}, y[5 * 6];
  const int status = m_run_rows(workspace, 4, x, y);
  printf("%d %g\n%s", status, y[0], m_error(m_run_rows(workspace, 5, x, y)));
})");
  const std::string printed = output_of(folder, "cc -Wall -Werror main.c m.o -lm -o main && ./main");
  CHECK(printed.starts_with("0 0.25\nno entry has this number of rows"));
  CHECK(printed.ends_with("softmax combines the rows of the batch"));
}
