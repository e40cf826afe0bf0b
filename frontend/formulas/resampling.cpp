// Resizing goes along one axis at a time: each result is a weighted sum of a few elements.

#include "formulas/resampling.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "formulas/formula.h"

namespace weft {
namespace {

template <class T>
Tensor tabulate(int64_t count, int64_t taps, const std::function<T(int64_t, int64_t)>& element) {
  Tensor table(dtype_of<T>(), {count, taps});
  for (int64_t i = 0; T& each : table.span<T>()) {
    each = element(i / taps, i % taps);
    ++i;
  }
  return table;
}

/// Keys's kernel with a = -3/4.
double cubic_weight(double distance) {
  constexpr double a = -0.75;
  return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                       : ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

/// `step` is the distance between neighbouring results, in elements of `x`.
Value nearest(const Value& x, int64_t axis, int64_t count, double step, bool is_exact) {
  const int64_t extent = x.shape(axis), repeats = count / extent;
  // PyTorch rounds these positions to f32.
  const auto source = [&](int64_t i, int64_t) {
    return std::min<int64_t>((static_cast<float>(i) + (is_exact ? 0.5F : 0)) * static_cast<float>(step),
                             extent - 1);
  };
  bool only_repeats = count % extent == 0;
  for (int64_t i = 0; i < count && only_repeats; ++i) only_repeats = source(i, 0) == i / repeats;
  if (!only_repeats) return squeeze(detail::pick(x, axis, count, 1, source), axis + 1);
  return detail::repeated(x, axis, repeats);
}

Value blend(const Value& x, int64_t axis, int64_t count, double step, const InterpolateOptions& options) {
  const int64_t extent = x.shape(axis), taps = options.mode == Interpolation::cubic ? 4 : 2;
  if (options.align_corners) step = count > 1 ? (extent - 1.0) / (count - 1) : 0;
  // As in PyTorch, a linear blend that keeps the extent ignores the scale factor, and a cubic one does not.
  if (count == extent && (step == 1 || taps == 2)) return x;
  const auto centre = [&](int64_t i) {
    const double position = options.align_corners ? i * step : (i + 0.5) * step - 0.5;
    return taps == 2 ? std::max(position, 0.0) : position;
  };
  const auto source = [&](int64_t i, int64_t k) {
    return static_cast<int64_t>(std::floor(centre(i))) + k + 1 - taps / 2;
  };
  const Value picked = detail::pick(x, axis, count, taps, [&](int64_t i, int64_t k) {
    return std::clamp<int64_t>(source(i, k), 0, extent - 1);
  });
  const Value weights = detail::weights_for(picked, axis, [&](int64_t i, int64_t k) {
    const double distance = std::abs(centre(i) - source(i, k));
    return taps == 2 ? 1 - distance : cubic_weight(distance);
  });
  return sum(picked * weights, axis + 1);
}

/// `nearest` or `blend` along a bounded axis. Without a `factor`, the result has `size` positions.
Value resize_bounded(const Value& x, int64_t axis, int64_t size, std::optional<double> factor,
                     const InterpolateOptions& options) {
  const bool blends = options.mode == Interpolation::linear || options.mode == Interpolation::cubic;
  if (!blends && factor && std::has_single_bit(static_cast<uint64_t>(*factor)) &&
      *factor == std::floor(*factor))
    return detail::repeated(x, axis, static_cast<int64_t>(*factor));
  const Value length = cast(detail::value_of(detail::common_length(x, axis)), f64);
  const Value whole = factor ? cast(length * *factor, i64) : scalar(size), count = cast(whole, f64),
              i = cast(dynamic_arange(whole), f64);
  const Value step = factor ? scalar(1 / *factor, f64) : length / count;
  if (!blends)
    return detail::nearest_at(
        x, axis, (cast(i, f32) + (options.mode == Interpolation::nearest_exact ? 0.5 : 0)) * cast(step, f32));
  const bool is_cubic = options.mode == Interpolation::cubic;
  Value places =
      options.align_corners ? i * where(count > 1, (length - 1) / (count - 1), 0) : (i + 0.5) * step - 0.5;
  if (!is_cubic) places = where(count == length, i, maximum(places, 0));
  return detail::blend_at(x, axis, places, is_cubic ? std::optional(-0.75) : std::nullopt);
}

/// The extents of the result, and the step along each axis.
std::pair<Shape, std::vector<double>> plan_resize(const Scope& scope, const Shape& extents,
                                                  const InterpolateOptions& options) {
  const std::vector<double>& factors = options.scale_factor;
  if (options.size.has_value() != factors.empty()) scope.fail("give either size or scale_factor");
  if (factors.size() > 1 && factors.size() != extents.size())
    scope.fail(fmt::format("scale_factor has {} numbers, but there are {} spatial axes", factors.size(),
                           extents.size()));
  Shape sizes = options.size ? options.size->resolve(scope, "size", std::ssize(extents), 1) : extents;
  std::vector<double> steps(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!options.size) {
      const double scaled = extents[i] * factors[i % factors.size()];
      if (!(scaled >= 1) || scaled > INT32_MAX)
        scope.fail(fmt::format("scale_factor would make {} elements of {}", scaled, extents[i]));
      sizes[i] = static_cast<int64_t>(scaled);
    }
    steps[i] = options.size ? static_cast<double>(extents[i]) / sizes[i] : 1 / factors[i % factors.size()];
  }
  return {sizes, steps};
}

}  // namespace

Value detail::pick(const Value& x, int64_t axis, int64_t count, int64_t taps,
                   const std::function<int64_t(int64_t, int64_t)>& source) {
  return index_select(x, axis, tabulate(count, taps, source));
}

Value detail::weights_for(const Value& picked, int64_t axis,
                          const std::function<double(int64_t, int64_t)>& weight) {
  Shape shape{picked.shape(axis), picked.shape(axis + 1)};
  shape.resize(picked.rank() - axis, 1);
  return constant(tabulate(shape[0], shape[1], weight).to(picked.dtype()).reshape(shape));
}

Value detail::repeated(const Value& x, int64_t axis, int64_t times) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis + 1, times);
  return flatten(expand(unsqueeze(x, axis + 1), shape), axis, axis + 1);
}

Value detail::nearest_at(const Value& x, int64_t axis, const Value& places) {
  return index_select(x, axis, maximum(minimum(cast(places, i64), value_of(common_length(x, axis)) - 1), 0));
}

Value detail::blend_at(const Value& x, int64_t axis, const Value& places, std::optional<double> cubic_a) {
  const int64_t reach = cubic_a ? 2 : 1;
  const Value centres = unsqueeze(places, 1), taps = floor(centres) + cast(arange(1 - reach, reach + 1), f64),
              d = abs(taps - centres);
  const double a = cubic_a.value_or(0);
  Value weights =
      !cubic_a ? 1 - d : where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a);
  while (weights.rank() <= x.rank() - axis) weights = unsqueeze(weights, -1);
  return sum(nearest_at(x, axis, taps) * cast(weights, x.dtype()), axis + 1);
}

Value interpolate(const Operand& x, const InterpolateOptions& options) {
  const Scope scope("interpolate", x);
  const Shape shape = x.type().shape;
  if (shape.size() < 3 || std::count(shape.begin() + 2, shape.end(), 0) > 0)
    scope.fail(fmt::format(
        "expected [batch, channels, spatial...] with an element along each spatial axis, found {}",
        to_string(x.type())));
  const bool blends = options.mode == Interpolation::linear || options.mode == Interpolation::cubic;
  if (options.align_corners && !blends) scope.fail("align_corners is only for linear and cubic");
  const auto [sizes, steps] = plan_resize(scope, {shape.begin() + 2, shape.end()}, options);
  const auto resize = [&](Value y) {
    const std::vector<double>& factors = options.scale_factor;
    for (int64_t i = 0; i < std::ssize(sizes); ++i)
      if (options.mode == Interpolation::area && !factors.empty() && is_bounded(y, i + 2))
        scope.fail("areas along a bounded axis need a size, not a scale_factor");
    if (options.mode == Interpolation::area) return detail::average_areas(y, sizes);
    for (int64_t i = std::ssize(sizes) - 1; i >= 0; --i)
      y = is_bounded(y, i + 2)
              ? resize_bounded(y, i + 2, sizes[i],
                               factors.empty() ? std::nullopt : std::optional(factors[i % factors.size()]),
                               options)
          : blends ? blend(y, i + 2, sizes[i], steps[i], options)
                   : nearest(y, i + 2, sizes[i], steps[i], options.mode == Interpolation::nearest_exact);
    return y;
  };
  return blends || options.mode == Interpolation::area ? detail::formula("interpolate", x, resize)
                                                       : resize(x.value());
}

}  // namespace weft
