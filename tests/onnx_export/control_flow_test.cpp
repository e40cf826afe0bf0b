#include <doctest/doctest.h>

#include "onnx_export/round_trip.h"
#include "support/random_tensors.h"
#include "weft/trees.h"

using namespace weft;
using namespace weft::testing;

namespace {

Tensor data(const Shape& shape, DType dtype = f32) {
  return RandomTensors(to_string(shape))({dtype, shape}, {-1, 1});
}

void check(std::string name, const Tensors& operands, const Function& function) {
  const Tensors expected = interpreted(function, operands);
  check_round_trip(
      {std::move(name), function, operands, expected, std::vector(expected.size(), Tolerance{16, 1})});
}

Values recurrent(const Values& in, bool reverse) {
  const auto step = [&](Value h, Value x) {
    const Value next = tanh(matmul(h, in[0]) + x);
    return std::pair{next, next};
  };
  const auto [last, states] = scan(step, in[1], in[2], {.reverse = reverse});
  return {last, states};
}

}  // namespace

TEST_CASE("scans are exported") {
  for (const bool reverse : {false, true}) {
    for (const int64_t length : {0, 1, 5}) {
      const Tensors operands = {data({3, 3}), data({2, 3}), data({length, 2, 3})};
      check("scan", operands, [=](const Values& in) { return recurrent(in, reverse); });
      check("the gradient of a scan", operands,
            [=](const Values& in) { return grad(sum(recurrent(in, reverse)[1]), in); });
    }
  }
  check("a scan without a sequence", {data({3})}, [](const Values& in) {
    const auto step = [&](Value x, std::tuple<>) {
      return std::pair{x * in[0], Values{x, in[0], ones({2}, f32)}};
    };
    auto [last, stacks] = scan(step, in[0], std::tuple(), {.length = 4});
    stacks.push_back(last);
    return stacks;
  });
}

TEST_CASE("loops and branches are exported") {
  for (const int limit : {0, 7}) {
    check("a branch in a loop", {data({4}), Tensor::scalar(limit)}, [](const Values& in) {
      const auto body = [&](Values state) {
        const Value next =
            cond(state[0] % 2 == 0, [&] { return state[1] * 0.5 + in[0]; }, [&] { return state[1]; });
        return Values{state[0] + 1, next};
      };
      return while_loop([&](Values state) { return state[0] < in[1]; }, body, Values{zeros({}, i32), in[0]});
    });
  }
  for (const bool taken : {false, true}) {
    check("the gradient of a branch", {data({4}), Tensor::scalar(taken)}, [](const Values& in) {
      const Value y = cond(in[1], [&] { return sin(in[0]); }, [&] { return ones({4}, f32); });
      return Values{y, grad(sum(y * y), Values{in[0]})[0]};
    });
    check("a branch that only checks", {data({4}), Tensor::scalar(taken)}, [](const Values& in) {
      cond(in[1], [&] { weft::check(in[0] < 2, "too large"); }, [] {});
      return Values{in[0], in[0]};
    });
  }
}

TEST_CASE("the gradients of convolutions are exported whatever their strides leave over") {
  for (const int64_t size : {7, 8, 9}) {
    for (const int64_t padding : {0, 2}) {
      check("conv2d", {data({2, 4, size, 7}), data({6, 2, 2, 3})}, [=](const Values& in) {
        const Value y =
            conv2d(in[0], in[1], {.stride = {3, 1}, .padding = padding, .dilation = {1, 2}, .groups = 2});
        return grad(mean(y * y), in);
      });
    }
  }
}

TEST_CASE("trees are exported, as a scan down their levels") {
  const Forest forest{
      .nodes = {{Forest::at_most, 0, 0, 1, 2, true}, {Forest::less, 1, 0.5, 3, 4}, {}, {}, {}},
      .roots = {0, 1},
      .votes = {{2, 0, 1}, {3, 1, 2}, {4, 0, 4}, {4, 1, 8}},
      .outputs = 2};
  check_round_trip({"trees",
                    [&](const Values& in) { return Values{tree_ensemble(in[0], forest)}; },
                    {Tensor::from<float>({0, 0, NAN, 0.5, 1, NAN}, {3, 2})},
                    {Tensor::from<float>({0, 4, 8, 16, 5, 8}, {3, 2})}});
}
