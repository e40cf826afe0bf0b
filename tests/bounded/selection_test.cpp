// The ops whose sizes depend on data.

#include "frontend/expect.h"
#include "support/devices.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor floats(const std::vector<float>& elements) { return Tensor::from(elements); }
Tensor floats(const std::vector<float>& elements, Shape shape) {
  return Tensor::from(elements, std::move(shape));
}
Tensor integers(const std::vector<int64_t>& elements) { return Tensor::from(elements); }

/// Runs on a device in turn, with the first axis of each input bounded by more than it has.
std::vector<Tensor> run(const std::vector<Tensor>& inputs,
                        const std::function<std::vector<Value>(const std::vector<Value>&)>& function) {
  static uint64_t turn = 0;
  Graph graph;
  std::vector<Value> values;
  for (const Tensor& input : inputs) {
    const std::string name = fmt::format("x{}", values.size());
    Shape shape = input.shape();
    PortOptions options{.axes = std::vector<std::string>(shape.size()),
                        .pad_value = is_float(input.dtype()) ? Scalar(NAN) : Scalar(99)};
    if (!shape.empty()) {
      shape[0] += 3;
      options.axes[0] = name;
    }
    values.push_back(graph.input(name, input.dtype(), shape, options));
  }
  for (int i = 0; const Value& result : function(values)) graph.output(fmt::format("y{}", i++), result);
  return Context(compile(graph, devices()[turn++ % devices().size()].options)).run(inputs);
}

}  // namespace

TEST_CASE("nonzero gives coordinates in row-major order") {
  const auto coordinates = [](const auto& x) { return std::vector{nonzero(x[0])}; };
  check_values(run({floats({0, 2, NAN, 0, -0.0F, -1}, {2, 3})}, coordinates)[0],
               Tensor::from<int64_t>({0, 1, 0, 2, 1, 2}, {3, 2}));
  CHECK(run({floats({0, 0})}, coordinates)[0].shape() == Shape{0, 1});
}

TEST_CASE("y[m] = x[m] * 2, and its gradient") {
  const std::vector<Tensor> results = run({floats({1, -2, 3, -4})}, [](const auto& x) {
    const Value mask = x[0] > 0, y = masked_assign(x[0], mask, masked_select(x[0], mask) * 2);
    return std::vector{y, grad(sum(y * y), x[0]), masked_assign(x[0], mask, 0)};
  });
  check_values(results[0], floats({2, -2, 6, -4}));
  check_values(results[1], floats({8, -4, 24, -8}));
  check_values(results[2], floats({0, -2, 0, -4}));
}

TEST_CASE("a mask of the first axes selects whole rows, and updates must be as many") {
  const Tensor rows = floats({1, 2, 3, 4, 5, 6}, {3, 2});
  check_values(
      run({rows}, [](const auto& x) { return std::vector{masked_select(x[0], sum(x[0], 1) != 7)}; })[0],
      floats({1, 2, 5, 6}, {2, 2}));
  check_error("masked_assign", [] {
    run({floats({1, 2, 3}), floats({7, 8})},
        [](const auto& x) { return std::vector{masked_assign(x[0], x[0] > 0, x[1])}; });
  });
}

TEST_CASE("what a mask selects does not pass for its source") {
  const auto difference = jit([](Value x) { return masked_select(x, x > 0) - x; });
  check_values(difference(floats({1, 2, 3})), {0, 0, 0});
  check_error("lengths", [&] { difference(floats({1, -2, 3})); });
  check_error("lengths",
              [] { jit([](Value x) { return masked_assign(x, x > 0, x * 10); })(floats({1, -2, 3})); });
}

TEST_CASE("unique, sorted and in the order of first appearance") {
  for (const bool sorted : {true, false}) {
    const std::vector<Tensor> results = run({integers({5, 2, 5, 9, 2, 5})}, [&](const auto& x) {
      const Unique found = unique(x[0], {.sorted = sorted});
      return std::vector{found.values, found.first, found.inverse, found.counts};
    });
    check_values(results[0], sorted ? integers({2, 5, 9}) : integers({5, 2, 9}));
    check_values(results[1], sorted ? integers({1, 0, 3}) : integers({0, 1, 3}));
    check_values(results[2], sorted ? integers({1, 0, 1, 2, 0, 1}) : integers({0, 1, 0, 2, 1, 0}));
    check_values(results[3], sorted ? integers({2, 3, 1}) : integers({3, 2, 1}));
  }
  check_values(run({floats({2, 1, 1, 3, 2, 1, 1, 2}, {4, 2})},
                   [](const auto& x) { return std::vector{unique(x[0], {.axis = 0}).values}; })[0],
               floats({1, 2, 1, 3, 2, 1}, {3, 2}));
}

TEST_CASE("a box that was dropped suppresses no other") {
  const Tensor boxes = floats({0, 0, 2, 1, 0.5, 0, 2.5, 1, 1, 0, 3, 1, 9, 9, 10, 10}, {4, 4});
  const std::vector<Tensor> results = run({boxes, floats({0.9, 0.8, 0.7, 0.95})}, [](const auto& x) {
    return std::vector{nms(x[0], x[1], 0.5), nms(x[0], x[1], 0.5, 2), nms(x[0], x[1], 0.7)};
  });
  check_values(results[0], integers({3, 0, 2}));
  check_values(results[1], integers({3, 0}));
  check_values(results[2], integers({3, 0, 1, 2}));
}

TEST_CASE("repeat_interleave, and its gradient") {
  const auto repeat = [](const auto& x) {
    const Value y = repeat_interleave(x[0], x[1], 0, 7);
    return std::vector{y, grad(sum(y), x[0]), repeat_interleave(x[0], 2)};
  };
  const std::vector<Tensor> results = run({floats({1, 2, 3}), integers({2, 0, 3})}, repeat);
  check_values(results[0], floats({1, 1, 3, 3, 3}));
  check_values(results[1], floats({2, 0, 3}));
  check_values(results[2], floats({1, 1, 2, 2, 3, 3}));
  check_error("bound of 7", [&] { run({floats({1, 2}), integers({4, 4})}, repeat); });
  check_error("negative", [&] { run({floats({1, 2}), integers({4, -1})}, repeat); });
}

TEST_CASE("a range and a top-k of a size that the run decides") {
  const auto both = [](const auto& x) {
    const Ranked best = dynamic_topk(x[0], x[1]);
    return std::vector{best.values, best.indices, dynamic_arange(x[1], 10), dynamic_arange(length(x[0], 0))};
  };
  const std::vector<Tensor> results = run({floats({-3, -1, -2}), Tensor::scalar(int64_t{2})}, both);
  check_values(results[0], floats({-1, -2}));
  check_values(results[1], integers({1, 2}));
  check_values(results[2], integers({0, 1}));
  check_values(results[3], integers({0, 1, 2}));
  check_error("topk", [&] { run({floats({1, 2, 3}), Tensor::scalar(int64_t{4})}, both); });
}

TEST_CASE("embedding bags, of which one is empty") {
  const auto bags = [](const auto& x) {
    const Value total = embedding_bag(x[0], x[1], x[2], {.mode = BagMode::sum});
    return std::vector{
        total, embedding_bag(x[0], x[1], x[2]), embedding_bag(x[0], x[1], x[2], {.mode = BagMode::max}),
        embedding_bag(x[0], x[1], x[2], {.mode = BagMode::sum, .per_sample_weights = cast(x[0], f32)}),
        grad(sum(total), x[1])};
  };
  const Tensor indices = integers({0, 2, 2, 1, 2}), table = floats({1, -10, 2, -20, 4, -40}, {3, 2});
  const std::vector<Tensor> results = run({indices, table, integers({0, 3, 3})}, bags);
  check_values(results[0], floats({9, -90, 0, 0, 6, -60}, {3, 2}));
  check_values(results[1], floats({3, -30, 0, 0, 3, -30}, {3, 2}));
  check_values(results[2], floats({4, -10, 0, 0, 4, -20}, {3, 2}));
  check_values(results[3], floats({16, -160, 0, 0, 10, -100}, {3, 2}));
  check_values(results[4], floats({1, 1, 1, 1, 3, 3}, {3, 2}));
  for (const Tensor& offsets : {integers({1, 3}), integers({0, 3, 2}), integers({0, 6})})
    check_error("offsets", [&] { run({indices, table, offsets}, bags); });
}
