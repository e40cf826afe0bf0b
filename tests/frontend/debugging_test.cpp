#include <limits>

#include "frontend/expect.h"
#include "support/temporary.h"

using namespace weft;
using namespace weft::testing;

TEST_CASE("a jit function saves its graph, variables and inputs") {
  const Variable weight("weight", noise({3}, 1));
  const auto f = jit([&](Value x, Value y) { return x * weight + y; });
  const Tensor x = noise({2, 3}, 2), y = noise({3}, 3, bf16);
  const TemporaryFolder folder;
  f.save(folder / "f.mlir", x, y);
  const std::vector inputs{load_npy(folder / "f.input0.npy"),
                           load_safetensors(folder / "f.input1.safetensors").at("input1")};
  CHECK(identical(Context(compile(Graph::load(folder / "f.mlir"))).run(inputs)[0], f(x, y)));
}

TEST_CASE("check_finite names the first op that makes a NaN or an infinity") {
  const Variable calls("calls", Tensor::scalar(0));
  std::string root, logarithm;
  const auto f = jit(
      [&](Value x) {
        assign(calls, calls + 1);
        const Value a = (root = here("check_finite: "), sqrt(x + 1));
        const Value b = (logarithm = here("check_finite: "), log(abs(x)));
        const Value masked = softmax(where(arange(2) > 0, -std::numeric_limits<float>::infinity(), a * b), 0);
        return grad(sum(masked * a), x);
      },
      {.compile = {.check_finite = true}});
  const auto at = [&](float x) { return [&, x] { f(Tensor::from<float>({2, x})); }; };
  CHECK_NOTHROW(at(3)());  // the mask's infinity is meant
  check_error(root + "sqrt made a NaN", at(-2));
  check_error(logarithm + "log made an infinity", at(0));
  check_error(root + "div in the gradient of this line made a NaN", at(-1));
  check_error("input 'input0' holds a NaN", at(std::numeric_limits<float>::quiet_NaN()));
  CHECK(calls.value().item<int>() == 1);
}
