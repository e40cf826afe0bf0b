#include "weft/text/sampler.h"

#include <cmath>

#include "runtime/expect.h"

using namespace weft::testing;
using namespace weft::text;

TEST_CASE("draws follow the softmax at the temperature, among the likeliest") {
  const std::vector<float> logits{std::log(2.0F), std::log(4.0F), 0, std::log(2.0F), -200};
  struct Case {
    SamplingOptions options;
    std::vector<double> shares;
  };
  for (const auto& [options, shares] :
       std::vector<Case>{{{}, {0, 1, 0, 0, 0}},
                         {{.temperature = 1}, {2 / 9.0, 4 / 9.0, 1 / 9.0, 2 / 9.0, 0}},
                         {{.temperature = 0.5, .top_k = 99}, {0.16, 0.64, 0.04, 0.16, 0}},
                         {{.temperature = 1, .top_k = 2}, {1 / 3.0, 2 / 3.0, 0, 0, 0}},
                         {{.temperature = 1, .top_p = 0.6}, {1 / 3.0, 2 / 3.0, 0, 0, 0}},
                         {{.temperature = 1, .top_p = 0}, {0, 1, 0, 0, 0}},
                         {{.temperature = 1, .top_k = 3, .top_p = 0.7}, {1 / 3.0, 2 / 3.0, 0, 0, 0}},
                         {{.temperature = 1, .min_p = 0.3}, {0.25, 0.5, 0, 0.25, 0}},
                         {{.temperature = 0.5, .min_p = 0.3}, {0, 1, 0, 0, 0}},
                         {{.temperature = 1e-300}, {0, 1, 0, 0, 0}}}) {
    constexpr int draws = 20000;
    Sampler sample(options);
    std::vector<double> counts(logits.size());
    for (int i = 0; i < draws; ++i) ++counts.at(sample(logits));
    for (size_t i = 0; i < counts.size(); ++i)
      CHECK(std::abs(counts[i] - draws * shares[i]) <= 4 * std::sqrt(draws * shares[i] * (1 - shares[i])));
  }
}

TEST_CASE("a sampler refuses what has no distribution") {
  check_error("the temperature is -1", [] { return Sampler({.temperature = -1}); });
  check_error("top-p is 1.5", [] { return Sampler({.temperature = 1, .top_p = 1.5}); });
  check_error("need a temperature", [] { return Sampler({.min_p = 0.1}); });
  for (const float wrong : {NAN, INFINITY, -INFINITY})
    check_error("not finite", [&] { Sampler({})(std::vector<float>{1, wrong}); });
}
