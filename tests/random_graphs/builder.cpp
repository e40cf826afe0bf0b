#include "random_graphs/builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace weft::testing {
namespace {

/// The elements of `x`, repeated or cut to fill another type.
Value fit(const Value& x, const TensorType& type) {
  Value converted = cast(x, type.dtype);
  if (x.shape() == type.shape) return converted;
  const Value repeated = tile(flatten(converted), {(type.size() + x.size() - 1) / x.size()});
  return reshape(slice(repeated, 0, 0, type.size()), type.shape);
}

/// Uniform in [-1, 1).
double signed_unit(std::mt19937_64& engine) { return static_cast<double>(engine() >> 11) * 0x1p-52 - 1; }

}  // namespace

Recipe::Recipe(uint64_t seed) : seed(seed) {
  std::mt19937_64 engine(seed);
  precision = engine() % 3 == 0 ? f64 : f32;
  steps.resize(5 + engine() % (engine() % 4 == 0 ? 56 : 16));
  numbers =
      std::array{Numbers::wide, Numbers::non_finite, Numbers::ordinary}[std::min<uint64_t>(engine() % 5, 2)];
}

RandomGraph build(Recipe& recipe, uint64_t noise) { return Builder(recipe, noise).build(); }

RandomGraph Builder::build() && {
  const Shape common = shape();
  for (int i = 0; i < 3; ++i)
    result_.state.emplace_back(fmt::format("state{}", i),
                               random_tensor({precision(), i < 2 ? common : shape()}));

  std::set<size_t> used;
  for (const Recipe::Step& step : recipe_.steps)
    if (step.is_kept) used.insert(step.reads.begin(), step.reads.end());
  for (; step_ < recipe_.steps.size(); ++step_) {
    Recipe::Step& step = recipe_.steps[step_];
    engine_.seed(recipe_.seed * 64 + step_);
    Value value;
    if (step.is_kept) {
      value = take_step(*this);
      step.type = value.type();
    } else if (used.contains(step_)) {
      value = input(step.type);
    }
    pool_.push_back({step.type, value});
    if (step.is_kept) used.insert(step.reads.begin(), step.reads.end());
  }
  for (size_t i = 0; i < pool_.size(); ++i)
    if (recipe_.steps[i].is_kept && (!used.contains(i) || (recipe_.seed + i) % 7 == 0))
      result_.graph.output(fmt::format("step{}", i), pool_[i].value);
  return std::move(result_);
}

int64_t Builder::extent() { return one_in(3) ? choose({1, 7, 8, 9, 16, 17, 24, 33, 64, 70}) : 1 + below(6); }

Shape Builder::shape() {
  if (one_in(40)) return {choose({3, 100, 129}), choose({67, 128, 300})};  // enough for several tasks
  for (;;) {
    Shape extents(choose({0, 1, 1, 2, 2, 2, 2, 3, 3, 4}));
    for (int64_t& each : extents) each = extent();
    if (element_count(extents) <= 1500) return extents;
  }
}

Shape Builder::permutation(int64_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  for (int64_t i = 1; i < rank; ++i) std::swap(axes[i], axes[below(i + 1)]);
  return axes;
}

Tensor Builder::random_tensor(const TensorType& type) {
  std::mt19937_64 engine(engine_());
  Tensor tensor = Tensor::uninitialized(type);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (is_float(type.dtype))
      tensor.set(i, 1.5 * signed_unit(engine));
    else
      tensor.set(i,
                 type.dtype == boolean ? static_cast<int>(engine() % 2) : static_cast<int>(engine() % 9) - 4);
  }
  return tensor;
}

/// It draws from the elements themselves, so that a seed's steps do not depend on its kind of numbers.
void Builder::spread(const Tensor& input) const {
  if (!is_float(input.dtype()) || input.size() == 0) return;
  std::mt19937_64 engine(input.get(0).bits(f64));
  if (recipe_.numbers == Recipe::Numbers::wide)
    for (int64_t i = 0; i < input.size(); ++i)
      input.set(i, input.get(i).as<double>() * std::pow(10, 4 * signed_unit(engine)));
  if (recipe_.numbers == Recipe::Numbers::non_finite)
    for (uint64_t count = engine() % 3; count > 0; --count) {
      const double edge = std::array<double, 3>{NAN, HUGE_VAL, -HUGE_VAL}[engine() % 3];
      input.set(static_cast<int64_t>(engine() % input.size()), edge);
    }
}

Value Builder::input(const TensorType& type) {
  spread(result_.inputs.emplace_back(random_tensor(type)));
  return result_.graph.input(fmt::format("x{}", result_.inputs.size()), type.dtype, type.shape);
}

Value Builder::fresh(const TensorType& type) {
  if (depth_ == 0 && !one_in(4)) return input(type);
  if (one_in(6)) return full(type.shape, choose({0, 1, 2}), type.dtype);
  return one_in(2) ? constant(random_tensor(type)) : Value(Variable("weight", random_tensor(type)));
}

std::optional<Value> Builder::find(const std::function<bool(const TensorType&)>& accept) {
  std::vector<size_t> fitting;
  for (size_t i = pool_.size(); i-- > 0;)
    if (pool_[i].type.size() <= 50'000 && accept(pool_[i].type)) fitting.push_back(i);
  if (fitting.empty()) return std::nullopt;
  const size_t chosen =
      fitting[one_in(2) ? 0 : below(std::min<int64_t>(std::ssize(fitting), one_in(3) ? 99 : 4))];
  if (chosen < step_) recipe_.steps[step_].reads.insert(chosen);
  return pool_[chosen].value;
}

Value Builder::any(int64_t min_rank) {
  const auto found = find([&](const TensorType& type) { return std::ssize(type.shape) >= min_rank; });
  return found ? *found : floats(min_rank);
}

Value Builder::floats(int64_t min_rank) {
  if (const auto found = find(
          [&](const TensorType& type) { return is_float(type.dtype) && std::ssize(type.shape) >= min_rank; }))
    return *found;
  Shape extents = shape();
  while (std::ssize(extents) < min_rank) extents.push_back(1 + below(6));
  return fresh({precision(), extents});
}

Value Builder::of_type(const TensorType& type) {
  const auto found =
      one_in(4) ? std::nullopt : find([&](const TensorType& other) { return other.size() == type.size(); });
  return found ? fit(*found, type) : fresh(type);
}

Value Builder::beside(const TensorType& type) {
  Shape extents = type.shape;
  if (one_in(3)) {
    extents.erase(extents.begin(), extents.begin() + below(std::ssize(extents) + 1));
    for (int64_t& each : extents) each = one_in(3) ? 1 : each;
  }
  return of_type({type.dtype, extents});
}

Value Builder::indices(const Shape& shape, int64_t bound) {
  const Value raw = one_in(4) ? of_type({i64, shape}) : fresh({i64, shape});
  return raw * 7 % bound;
}

Value Builder::finite(const Value& value) const {
  return recipe_.numbers == Recipe::Numbers::ordinary ? value : where(isfinite(value), value, 0);
}

Value Builder::inexact(const Value& value, double rounding) {
  if (noise_ == 0 || !is_float(value.dtype())) return value;
  const double size = std::max(rounding, is_narrow_float(value.dtype()) ? 0x1p-7
                                         : precision() == f32           ? 0x1p-18
                                                                        : 0x1p-44);
  Tensor noise(f64, value.shape());
  for (double& each : noise.span<double>()) each = size * signed_unit(noise_engine_);
  const Value wide = cast(value, f64), scale = 1 + max(where(isfinite(wide), abs(wide), 0));
  return cast(wide + stop_gradient(scale * noise), value.dtype());
}

std::vector<Value> Builder::body(const std::vector<Value>& arguments,
                                 const std::vector<TensorType>& results) {
  const size_t outside = pool_.size();
  ++depth_;
  for (const Value& argument : arguments) pool_.push_back({argument.type(), argument});
  for (int64_t steps = 1 + below(4); steps > 0; --steps) {
    const Value value = take_step(*this);
    pool_.push_back({value.type(), value});
  }
  std::vector<Value> values;
  values.reserve(results.size());
  for (const TensorType& type : results) values.push_back(one_in(2) ? fit(any(), type) : of_type(type));
  --depth_;
  pool_.resize(outside);
  return values;
}

}  // namespace weft::testing
