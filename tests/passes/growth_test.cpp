// What the compiler makes of large graphs, and keeps while it does so, grows no faster than they do.

#include <malloc.h>

#include "frontend/expect.h"
#include "support/devices.h"
#include "weft/inspect.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("the memory for the gradients of many variables is linear in their number") {
  const auto bytes_for = [](int count) {
    Graph graph;
    Value x = graph.input("x", f32, {2});
    for (int i = 0; i < count; ++i) x = x * Variable(fmt::format("w{}", i), Tensor(f32, {2}));
    graph.output("y", x);
    const auto in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const size_t before = in_use();
    const Graph differentiated = graph.with_gradients();
    const size_t after = in_use();
    CHECK(differentiated.entries()[0].outputs.back().name == fmt::format("grad.w{}", count - 1));
    return after - before;
  };
  const size_t few = bytes_for(400);
  CHECK(bytes_for(4000) <= 20 * few);
}

TEST_CASE("no kernel chooses among the many parts of a concat") {
  constexpr int64_t parts = 1000;
  Graph graph;
  const Value x = graph.input("x", f32, {parts, 3});
  std::vector<Value> rows;
  for (int64_t i = parts; i-- > 0;) rows.push_back(relu(slice(x, 0, i, i + 1)));
  graph.output("y", concat(rows, 0));
  const std::string text = inspect(graph, Stage::fused);
  size_t most = 0;
  for (size_t at = 0; (at = text.find("weft.concat", at)) != std::string::npos; ++at)
    most = std::max(most, count_in(text.substr(at, text.find('\n', at) - at), "%"));
  CHECK(most == 31);
  const Tensor input = noise({parts, 3}, 1);
  check_values(Context(compile(graph)).run({input})[0], interpret(graph, {input})[0], 0);
}

TEST_CASE("topk of bytes sorts only a few of them, on every device") {
  constexpr int64_t length = 20011;
  for (const DType dtype : {u8, i8, boolean, f8e4m3fn, f8e5m2}) {
    const Tensor numbers = noise({length}, 1);
    for (int64_t i = 0; i < length; ++i)
      numbers.set(i, dtype == boolean ? i % 9000 == 8999
                     : i == 777       ? NAN
                                      : numbers.get(i).as<double>() * 120);
    const Tensor x = numbers.to(dtype);
    Graph graph;
    const Value input = graph.input("x", dtype, {length});
    for (const bool largest : {true, false})
      graph.output(largest ? "largest" : "least", topk(input, 3, 0, largest).indices);
    CHECK(count_in(inspect(graph, Stage::graph), fmt::format("-> tensor<{}xi64>", length)) == 0);

    const auto [largest, least] = jit([](Value v) {
      return std::pair{slice(argsort(v, 0, true), 0, 0, 3), slice(argsort(v, 0, false), 0, 0, 3)};
    })(x);
    for (const Device& device : devices()) {
      if (device.share == 1 && dtype != u8 && dtype != f8e4m3fn) continue;
      INFO(name_of(dtype), " on ", device.name);
      const std::vector<Tensor> found = Context(compile(graph, device.options)).run({x});
      check_values(found[0], largest, 0);
      check_values(found[1], least, 0);
    }
  }
}
