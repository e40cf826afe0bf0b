// Support vector machines that are small enough to work out by hand.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cmath>

#include "support/comparison.h"
#include "text_model.h"

using namespace weft;
using namespace weft::testing;

namespace {

TextModel regressor(const std::string& attributes) {
  return {fmt::format(R"((float[1,2] x) => (float[1,1] y) {{
    y = ai.onnx.ml.SVMRegressor<n_supports = 2, support_vectors = [1.0, 0.0, 0.0, -2.0], coefficients = [2.0, -1.0],
                                rho = [0.25], kernel_params = [0.5, 1.0, 3.0], {}>(x) }})",
                      attributes)};
}

// Each class has one vector, which is an axis, so the decision between i and j is x[i] - x[j].
TextModel classifier(const std::string& attributes) {
  return {fmt::format(R"((float[batch,3] x) => (int64[batch] label, float[batch,3] scores) {{
    label, scores = ai.onnx.ml.SVMClassifier<classlabels_ints = [4, 5, 6], vectors_per_class = [1, 1, 1],
        support_vectors = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        coefficients = [1.0, -1.0, -1.0, 1.0, 1.0, -1.0], rho = [0.0, 0.0, 0.0]{}>(x) }})",
                      attributes)};
}

}  // namespace

TEST_CASE("a support vector regressor has each kernel") {
  // The products of (1, 2) with the vectors are 1 and -4, and its squared distances from them 4 and 17.
  const std::pair<const char*, double> cases[] = {
      {R"(kernel_type = "LINEAR")", 2 + 4 + 0.25},
      {R"(kernel_type = "POLY")", 2 * std::pow(1.5, 3) + 1 + 0.25},
      {R"(kernel_type = "RBF")", 2 * std::exp(-2) - std::exp(-8.5) + 0.25},
      {R"(kernel_type = "SIGMOID")", 2 * std::tanh(1.5) + std::tanh(1) + 0.25},
      {"one_class = 1", 1}};
  for (const auto& [attributes, expected] : cases)
    CHECK(run(regressor(attributes).load(), {floats({1, 2}, {1, 2})})[0].item<float>() ==
          doctest::Approx(expected));
}

TEST_CASE("a support vector classifier votes in pairs") {
  const std::vector<Tensor> found = run(classifier("").load(), {floats({1, 4, 2, 0, 1, 5}, {2, 3})});
  CHECK(mismatch(found[0], integers({5, 6})) == "");
  CHECK(mismatch(found[1], floats({-3, -1, 2, -1, -5, -4}, {2, 3})) == "");
}

TEST_CASE("its probabilities are those that the pairs agree on, for any number of rows") {
  const auto model = classifier(", prob_a = [-1.0, -1.0, -1.0], prob_b = [0.0, 0.0, 0.0]").load();
  const std::vector<float> shares{0.5, 0.3, 0.2, 0.1, 0.1, 0.8, 0.25, 0.7, 0.05};
  const Tensor x = evaluate([&] { return log(floats(shares, {3, 3})); });
  const Tensor found = Context(compile(model.graph({.dims = {{"batch", {1, 2}}}}))).run({x})[1];
  // The sweeps stop this far from the minimum.
  for (int64_t i = 0; i < found.size(); ++i) CHECK(std::abs(found.get(i).as<float>() - shares[i]) < 5e-3);
}

TEST_CASE("a machine whose attributes do not fit together is refused") {
  CHECK_THROWS_WITH(run(classifier(", prob_a = [1.0], prob_b = [0.0]").load(), {floats({1, 2, 3}, {1, 3})}),
                    doctest::Contains("has 1 elements, but must fill [3]"));
}
