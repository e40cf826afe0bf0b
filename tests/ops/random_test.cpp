#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <numbers>

#include "runtime/expect.h"
#include "support/cases.h"

using namespace weft;
using namespace weft::testing;

namespace {

using Block = std::array<uint32_t, 4>;

/// Philox4x32-10 (Salmon and others, 2011). No tensor is long enough to reach the counters of two of its
/// three published answers, so those pin this function, and it judges the graph.
Block philox(Block counter, std::array<uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const uint64_t even = counter[0] * uint64_t{0xD2511F53}, odd = counter[2] * uint64_t{0xCD9E8D57};
    counter = {static_cast<uint32_t>(odd >> 32) ^ counter[1] ^ key[0], static_cast<uint32_t>(odd),
               static_cast<uint32_t>(even >> 32) ^ counter[3] ^ key[1], static_cast<uint32_t>(even)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return counter;
}

Tensor expected_bits(uint64_t seed, uint64_t draws, uint64_t first, int64_t count) {
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  Tensor bits(u32, {count});
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t position = first + i, block = position / 4;
    bits.set(
        i, philox({low(block), low(block >> 32), low(draws), low(draws >> 32)}, {low(seed), low(seed >> 32)})
               .at(position % 4));
  }
  return bits;
}

constexpr int64_t draws = 100'000;

std::vector<double> draw(const std::function<Value()>& sampler, DType dtype) {
  manual_seed(1);
  const Tensor found = evaluate(sampler, {devices().front().options});
  CHECK(found.type() == TensorType{dtype, {draws}});
  return found.to_vector<double>();
}

/// Kolmogorov and Smirnov's test. A true sample exceeds 2.5 once in 100,000.
void check_distribution(std::vector<double> sample, const std::function<double(double)>& cumulative,
                        double slack = 0) {
  std::ranges::sort(sample);
  double distance = 0;
  for (size_t i = 0; i < sample.size(); ++i) {
    const bool ends_run = i + 1 == sample.size() || sample[i + 1] != sample[i];
    if (ends_run) distance = std::max(distance, std::abs(cumulative(sample[i]) - (i + 1.0) / sample.size()));
  }
  CHECK(distance < 2.5 / std::sqrt(sample.size()) + slack);
}

double correlation(const std::vector<double>& a, const std::vector<double>& b, size_t lag) {
  double total = 0;
  for (size_t i = 0; i + lag < a.size(); ++i) total += a[i] * b[i + lag];
  return total / a.size();
}

}  // namespace

TEST_CASE("the judge gives the known answers of Random123") {
  CHECK(philox({0, 0, 0, 0}, {0, 0}) == Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(philox({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}) == Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}) ==
        Block{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("random bits are Philox of the seed, the count of draws and the position") {
  const Generator generator;
  Graph graph;
  graph.output("first", random_bits({131}, generator));
  graph.output("second", flatten(random_bits({3, 7}, generator)));
  const auto check_runs = [&](const std::function<Tensors()>& run) {
    for (const auto& [seed, count] : {std::pair<uint64_t, uint64_t>{0, 0},
                                      {~0ULL, ~0ULL - 4},
                                      {0x299f31d0a4093822, 0x0370734413198a2e}}) {
      generator.manual_seed(seed);
      generator.draws().set(Tensor::scalar(count));
      for (const uint64_t before : {count, count + 2}) {
        const Tensors found = run();
        CHECK(mismatch(found[0], expected_bits(seed, before, 0, 131)) == "");
        CHECK(mismatch(found[1], expected_bits(seed, before + 1, 0, 21)) == "");
      }
    }
  };
  check_runs([&] { return interpret(graph, {}); });
  for (const Device& device : devices()) {
    INFO(device.name);
    Context context(compile(graph, device.options));
    check_runs([&] { return context.run({}); });
  }
}

TEST_CASE("positions past 2^34 reach the counter's second word") {
  constexpr int64_t first = (int64_t{5} << 34) - 9;
  const Generator generator(7);
  // Fusion never makes the elements in front.
  const Tensor found = evaluate([&] { return slice(random_bits({first + 37}, generator), 0, first); });
  CHECK(mismatch(found, expected_bits(7, 0, first, 37)) == "");
}

TEST_CASE("every sampler gives the interpreter's bits on every device") {
  Graph graph;
  int count = 0;
  const auto add = [&](const Value& value) { graph.output(std::to_string(count++), value); };
  for (const DType type : {f32, f64, f16, bf16, f8e4m3fn, f8e5m2}) {
    add(uniform({3, 67}, 0, 1, {type}));
    add(uniform({3, 67}, -0.3, 1.9, {type}));
  }
  for (const DType type : {boolean, u8, i32, u64, f16})
    add(randint(0, type == boolean ? 2 : 7, {67}, {type}));
  add(randint(INT64_MIN, INT64_MAX, {67}));
  add(bernoulli(linspace(0, 1, 67)));
  add(bernoulli(linspace(0, 1, 67, f64), {boolean}));
  add(uniform({0, 3}));
  add(uniform({}));
  const int exact = count;
  for (const DType type : {f32, f64, bf16}) add(randn({3, 67}, {type}));
  add(rrelu(linspace(-2, 2, 67), {.training = true}));

  manual_seed(3);
  const Tensors expected = interpret(graph, {});
  Tensors on_first_device;
  for (const Device& device : devices()) {
    manual_seed(3);
    const Tensors found = Context(compile(graph, device.options)).run({});
    if (on_first_device.empty()) on_first_device = found;
    for (int i = 0; i < count; ++i) {
      INFO("output ", i, " on ", device.name);
      // The interpreter has another logarithm and cosine.
      CHECK(mismatch(found[i], expected[i], i < exact ? Tolerance{} : Tolerance{8}) == "");
      CHECK(mismatch(found[i], on_first_device[i]) == "");
    }
  }
}

TEST_CASE("numbers are fresh on each call, and a seed repeats them") {
  const auto sample = jit([] { return std::vector{uniform({50}), uniform({50})}; });
  manual_seed(5);
  const Tensors first = sample(), second = sample();
  CHECK_FALSE(identical(first[0], first[1]));
  CHECK_FALSE(identical(first[0], second[0]));
  CHECK_FALSE(identical(first[1], second[0]));
  manual_seed(6);
  CHECK_FALSE(identical(sample()[0], first[0]));
  manual_seed(5);
  CHECK(identical(sample()[0], first[0]));
  CHECK(identical(sample()[1], second[1]));
  CHECK(sample.specializations() == 1);

  // Another generator has a stream of its own.
  manual_seed(5);
  const Generator own(5);
  CHECK(identical(evaluate([&] { return uniform({50}, 0, 1, {.generator = own}); }), first[0]));
  CHECK(identical(sample()[0], first[0]));
}

TEST_CASE("uniform fills its half-open range evenly") {
  for (const DType type : {f32, f64, f16, bf16, f8e4m3fn, f8e5m2}) {
    for (const auto& range : {std::pair{0.0, 1.0}, {-2.0, 6.0}, {0.3, 0.7}}) {
      const auto [low, high] = range;
      INFO(name_of(type), " from ", low, " to ", high);
      const std::vector<double> sample =
          draw([&] { return uniform({draws}, range.first, range.second, {type}); }, type);
      CHECK(std::ranges::min(sample) >= Scalar(low).to(type).as<double>());
      CHECK(std::ranges::max(sample) < high);
      // A number stands for those that round to it.
      const double spacing = limits_of(type).epsilon * high / (high - low);
      check_distribution(
          sample, [&](double x) { return (x - range.first) / (range.second - range.first); }, spacing);
    }
  }
}

TEST_CASE("randn is normal and independent") {
  for (const DType type : {f32, f64, f16}) {
    INFO(name_of(type));
    const std::vector<double> sample = draw([&] { return randn({draws}, {type}); }, type);
    check_distribution(sample, [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; });
    const double deviation = 1 / std::sqrt(draws);
    CHECK(std::abs(correlation(sample, sample, 0) - 1) < 5 * std::numbers::sqrt2 * deviation);
    for (const size_t lag : {1, 2, 4}) CHECK(std::abs(correlation(sample, sample, lag)) < 5 * deviation);
    const auto next = evaluate([&] { return randn({draws}, {type}); }).to_vector<double>();
    CHECK(std::abs(correlation(sample, next, 0)) < 5 * deviation);
  }
}

TEST_CASE("randn_like draws what randn does for that type and shape") {
  const Generator first(3), second(3);
  const auto [like, plain] = evaluate(
      [&] { return std::pair{randn_like(zeros({2, 3}, f64), first), randn({2, 3}, {f64, second})}; });
  CHECK(like.type() == plain.type());
  CHECK(like.to_vector<double>() == plain.to_vector<double>());
}

TEST_CASE("randint and bernoulli have their probabilities") {
  const std::vector<double> dice = draw([] { return randint(-3, 4, {draws}); }, i64);
  CHECK(std::ranges::min(dice) == -3);
  CHECK(std::ranges::max(dice) == 3);
  check_distribution(dice, [](double x) { return (x + 4) / 7; });
  check_distribution(draw([] { return randint(0, int64_t{1} << 50, {draws}); }, i64),
                     [](double x) { return x * 0x1p-50; });

  for (const double p : {0.0, 0.1, 0.5, 1.0}) {
    const std::vector<double> coins = draw([&] { return bernoulli(full({draws}, p)); }, f32);
    const double heads = std::ranges::count(coins, 1);
    CHECK(heads + std::ranges::count(coins, 0) == draws);
    CHECK(std::abs(heads - p * draws) <= 5 * std::sqrt(draws * p * (1 - p)));
  }
  check_error("bernoulli: a probability is outside [0, 1]",
              [] { jit([](Value p) { return bernoulli(p); })(1.5); });
}

TEST_CASE("multinomial draws in proportion to the weights") {
  const std::vector<double> weights{0, 3e37, 0, 1e37, 2e38, 6e37, 0};
  const double total = 3e38;
  const auto check_share = [](const std::vector<double>& sample, double position, double p) {
    INFO("position ", position);
    CHECK(std::abs(std::ranges::count(sample, position) - p * draws) <= 5 * std::sqrt(draws * p * (1 - p)));
  };
  const Tensor row = Tensor::from(weights).to(f32);
  const auto again = draw([&] { return multinomial(row, draws, {.replacement = true}); }, i64);
  const Tensor pairs = evaluate([&] { return multinomial(expand(row, {draws, -1}), 2); });
  const auto first = pairs[{ellipsis, 0}].to_vector<double>(),
             second = pairs[{ellipsis, 1}].to_vector<double>();
  CHECK(std::ranges::equal(first, second, std::not_equal_to()));
  for (size_t i = 0; i < weights.size(); ++i) {
    check_share(again, i, weights[i] / total);
    check_share(first, i, weights[i] / total);
    double after_another = 0;
    for (size_t j = 0; j < weights.size(); ++j)
      if (j != i) after_another += weights[j] / total * weights[i] / (total - weights[j]);
    check_share(second, i, after_another);
  }
}

TEST_CASE("multinomial draws nothing from the padding, and refuses what it cannot draw from") {
  for (const bool replacement : {false, true}) {
    const Tensor picks = jit([&](Value weights, Value counts) {
      return multinomial(with_lengths(weights, 1, counts), 2, {replacement});
    })(Tensor::full({f32, {50, 9}}, 1), Tensor::full({i64, {50}}, 3));
    CHECK(std::ranges::max(picks.to_vector<int>()) == 2);
  }
  const auto two = jit([](Value weights) { return multinomial(weights, 2); });
  check_error("a weight is negative or not finite", [&] { two(Tensor::from<float>({1, 1, -1})); });
  check_error("a weight is negative or not finite", [&] { two(Tensor::from<float>({1, 1, NAN})); });
  check_error("fewer than 2 positive weights", [&] { two(Tensor::from<float>({0, 1, 0})); });
  check_error("cannot draw 2 of the 1 positions", [&] { two(Tensor::from<float>({1})); });
}

TEST_CASE("rrelu draws its slopes in training, and its gradient has the same ones") {
  manual_seed(1);
  const Tensors found = evaluate([] {
    const Value x = full({draws}, -1.0), y = rrelu(x, {0.25, 0.5, true});
    return Values{-y, grad(sum(y), x), rrelu(-x, {0.25, 0.5, true})};
  });
  check_distribution(found[0].to_vector<double>(), [](double x) { return (x - 0.25) * 4; });
  CHECK(identical(found[0], found[1]));
  CHECK(identical(found[2], Tensor::full({f32, {draws}}, 1)));
}
