#include <bit>
#include <cmath>
#include <numbers>

#include "formulas/formula.h"
#include "weft/control_flow.h"

namespace weft {
namespace {

DType float_option(const Scope& scope, const RandomOptions& options) {
  const DType dtype = options.dtype.value_or(f32);
  if (!is_float(dtype)) scope.fail(fmt::format("expected a float type, found {}", name_of(dtype)));
  return dtype;
}

Value random_u64(const Shape& shape, const Generator& generator) {
  const Value high = cast(random_bits(shape, generator), u64) << 32;
  return high | cast(random_bits(shape, generator), u64);
}

/// Uniform in [0, 1), in f64 for f64 and else in f32, with only as many bits as `dtype` holds.
Value unit_interval(const Shape& shape, DType dtype, const Generator& generator) {
  if (dtype == f64) return cast(cast(random_u64(shape, generator) >> 11, i64), f64) * 0x1p-53;
  const int bits = dtype == f32 ? 24 : dtype == f16 ? 11 : dtype == bf16 ? 8 : dtype == f8e4m3fn ? 4 : 3;
  return cast(cast(random_bits(shape, generator) >> (32 - bits), i32), f32) * std::ldexp(1.0, -bits);
}

/// Each draw is a point among the running sums, which a binary search finds. The sums are integers, so that
/// no weight is lost beside those before it.
Value draw_with_replacement(const Value& weights, int64_t count, const Generator& generator) {
  Shape shape = weights.shape();
  const uint64_t extent = std::exchange(shape.back(), count);
  const Value shares = cast(weights / sum(weights, -1, true) * 0x1p44, i64), ends = cumsum(shares, -1);
  const Value points = fmod(cast(random_u64(shape, generator) >> 1, i64), sum(shares, -1, true));
  const Value last = lengths(weights, -1) - 1;
  const auto halve = [&](const Value& passed, const Value& bit) {
    const Value further = passed + (1 << bit);
    return std::pair{where(gather(ends, -1, minimum(further - 1, last)) <= points, further, passed),
                     std::tuple()};
  };
  return scan(halve, zeros_like(points), arange(std::bit_width(extent)), {.reverse = true}).first;
}

/// A race in which each position arrives after an exponential time, at the rate of its weight.
Value draw_without_replacement(const Value& weights, int64_t count, const Generator& generator) {
  // Only the shortest times let a small weight win, so near 0 they need more bits than `unit_interval` has.
  const Value bits = cast(random_u64(weights.shape(), generator) >> 1, i64);
  const Value times = -log1p(-minimum((cast(bits, weights.dtype()) + 1) * 0x1p-63, 1 - 0x1p-24));
  return topk(log(weights) - log(times), count).indices;
}

}  // namespace

Generator::Generator(uint64_t seed)
    : seed_("random.seed", Tensor::scalar(seed), {.trainable = false, .writable = true}),
      draws_("random.draws", Tensor(u64, {}), {.trainable = false}) {}

const Generator& Generator::global() {
  static const Generator generator;
  return generator;
}

void Generator::manual_seed(uint64_t seed) const {
  seed_.set(Tensor::scalar(seed));
  draws_.set(Tensor(u64, {}));
}

Value uniform(Shape shape, double low, double high, const RandomOptions& options, Location where) {
  const Scope scope("uniform", where);
  const DType dtype = float_option(scope, options);
  if (!std::isfinite(high - low) || low > high)
    scope.fail(fmt::format("[{}, {}) is not a finite range", low, high));
  for (const double end : {low, high})
    if (!std::isfinite(Scalar(end).to(dtype).as<double>()))
      scope.fail(fmt::format("[{}, {}) is not a finite range in {}", low, high, name_of(dtype)));
  const Value unit = unit_interval(shape, dtype, options.generator);
  if (low == 0 && high == 1) return cast(unit, dtype);
  // The minimum changes no number, but keeps a device from fusing the product with the sum and so rounding
  // differently from another.
  const Value scaled = cast(minimum(unit * (high - low), high - low) + low, dtype);
  return weft::where(scaled < high, scaled, low);  // rounding may reach the open end
}

// Box and Muller's transform.
Value randn(Shape shape, const RandomOptions& options, Location where) {
  const Scope scope("randn", where);
  const DType dtype = float_option(scope, options), wide = dtype == f64 ? f64 : f32;
  const Value radius = sqrt(-2 * log(1 - unit_interval(shape, wide, options.generator)));
  return cast(radius * cos(2 * std::numbers::pi * unit_interval(shape, wide, options.generator)), dtype);
}

Value randn_like(const Operand& model, const Generator& generator) {
  const Value noise = randn(model.type().shape, {model.type().dtype, generator}, model.location());
  return is_bounded(model) ? expand_as(noise, model) : noise;
}

// The remainder of 64 bits favours low numbers by at most range / 2^64.
Value randint(int64_t low, int64_t high, Shape shape, const RandomOptions& options, Location where) {
  const Scope scope("randint", where);
  const DType dtype = options.dtype.value_or(i64);
  if (low >= high) scope.fail(fmt::format("[{}, {}) is empty", low, high));
  for (int64_t end : {low, high - 1})
    if (Scalar(end).to(dtype).as<int64_t>() != end || (end < 0 && is_unsigned(dtype)))
      scope.fail(fmt::format("{} does not fit in {}", end, name_of(dtype)));
  const uint64_t range = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  return cast(cast(fmod(random_u64(shape, options.generator), range), i64) + low, dtype);
}

Value bernoulli(const Operand& probabilities, const RandomOptions& options) {
  const Scope scope("bernoulli", probabilities);
  const Value p = detail::widened(probabilities);
  check((p >= 0) & (p <= 1), scope.label("a probability is outside [0, 1]"));
  return cast(unit_interval(p.shape(), p.dtype(), options.generator) < p,
              options.dtype.value_or(detail::float_type(probabilities)));
}

Value multinomial(const Operand& weights, int64_t count, const MultinomialOptions& options) {
  const Scope scope("multinomial", weights);
  const Value given = stop_gradient(detail::widened(weights));
  const int64_t extent = given.shape(-1), needed = options.replacement ? 1 : count;
  if (count < 1 || needed > extent)
    scope.fail(fmt::format("cannot draw {} of the {} positions of {}{}", count, extent,
                           to_string(weights.type()), options.replacement ? "" : " without replacement"));
  check(given >= 0 && isfinite(given), scope.label("a weight is negative or not finite"));
  check(sum(given > 0, -1) >= needed,
        scope.label(needed == 1 ? "all weights of a row are 0"
                                : fmt::format("a row has fewer than {} positive weights", needed)));
  return options.replacement ? draw_with_replacement(given / max(given, -1, true), count, options.generator)
                             : draw_without_replacement(given, count, options.generator);
}

}  // namespace weft
