// A pool is a reduction over windows. With them an image is [leading..., outputs, taps, outputs, taps, ...].

#include "formulas/pooling.h"

#include <algorithm>
#include <limits>

#include <numeric>

#include "formulas/formula.h"
#include "formulas/resampling.h"

namespace weft {
namespace {

/// The first of the last `axes` axes, which the pool runs along.
int64_t first_spatial(const Scope& scope, const Operand& x, int64_t axes) {
  const Shape shape = x.type().shape;
  const int64_t first = std::ssize(shape) - axes;
  if ((first != 1 && first != 2) || std::count(shape.begin() + first, shape.end(), 0) > 0 ||
      x.type().dtype == boolean)
    scope.fail(
        fmt::format("expected numbers with {} or {} axes and an element along each spatial one, found {}",
                    axes + 1, axes + 2, to_string(x.type())));
  return first;
}

Shape spatial_axes(const Value& x, int64_t first) {
  Shape axes(x.rank() - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape tap_axes(int64_t first, int64_t axes) {
  Shape taps;
  for (int64_t i = 0; i < axes; ++i) taps.push_back(first + 2 * i + 1);
  return taps;
}

/// The windows of a pool along each spatial axis.
class Windows {
 public:
  Windows(const Scope& scope, const Operand& x, int64_t axes, const Sizes& size,
          const MaxPoolOptions& options)
      : ceil_mode_(options.ceil_mode),
        first_(first_spatial(scope, x, axes)),
        sizes_(size.resolve(scope, "the size", axes, 1)),
        strides_(options.stride.value_or(size).resolve(scope, "stride", axes, 1)),
        padding_(options.padding.resolve(scope, "padding", axes, 0)),
        dilations_(options.dilation.resolve(scope, "dilation", axes, 1)) {
    for (int64_t i = 0; i < axes; ++i) {
      const int64_t extent = x.type().shape[first_ + i], span = (sizes_[i] - 1) * dilations_[i] + 1,
                    stride = strides_[i];
      if (2 * padding_[i] > sizes_[i])
        scope.fail(fmt::format("a padding of {} is more than half a window of {}", padding_[i], sizes_[i]));
      const int64_t room = extent + 2 * padding_[i] - span + (options.ceil_mode ? stride - 1 : 0);
      if (room < 0)
        scope.fail(fmt::format("a window spans {}, but the padded input has only {}", span,
                               extent + 2 * padding_[i]));
      // A window must start before the padding at the end.
      const int64_t last_start = std::min(room, extent + padding_[i] - 1) / stride * stride;
      extents_.push_back(extent);
      counts_.push_back(last_start / stride + 1);
      ends_.push_back(last_start + span - padding_[i]);
    }
  }

  Shape taps() const { return tap_axes(first_, std::ssize(sizes_)); }

  Value of(Value x, Scalar filler) const {
    std::vector<int64_t> widths;
    for (int64_t i = std::ssize(sizes_) - 1; i >= 0; --i) {
      const bool is_fixed = !is_bounded(x, first_ + i);
      if (!is_fixed) x = slide(i).padded(x, filler);
      widths.insert(widths.end(), {is_fixed ? padding_[i] : 0, is_fixed ? ends_[i] - extents_[i] : 0});
    }
    x = pad(x, widths, {.value = filler});
    for (int64_t i = std::ssize(sizes_) - 1; i >= 0; --i)
      x = windows(x, first_ + i, sizes_[i], strides_[i], dilations_[i]);
    return x;
  }

  /// How many elements each window has, with or without those of the padding.
  Operand populations(const Value& x, bool with_padding) const {
    if (is_bounded(x, spatial_axes(x, first_))) {
      Value product = scalar(1);
      for (int64_t i = 0; i < std::ssize(sizes_); ++i)
        product *= slide(i).populations(x, counts_[i], with_padding);
      return cast(product, x.dtype());
    }
    Tensor result = Tensor::full({f64, counts_}, 1);
    int64_t inner = result.size();
    for (size_t i = 0; i < sizes_.size(); ++i) {
      const int64_t margin = with_padding ? padding_[i] : 0;
      inner /= counts_[i];
      for (int64_t position = 0; double& each : result.span<double>()) {
        const int64_t start = position++ / inner % counts_[i] * strides_[i] - padding_[i];
        each *= std::min(start + sizes_[i], extents_[i] + margin) - std::max(start, -margin);
      }
    }
    return result.to(x.dtype());
  }

  /// For each window, the row-major number of its first tap that is not padding. Empty if that is always 0.
  std::optional<Value> first_taps() const {
    std::optional<Value> numbers;
    int64_t inner = 1;
    for (int64_t i = std::ssize(sizes_) - 1; i >= 0; inner *= sizes_[i--]) {
      if (padding_[i] == 0) continue;
      Shape shape(2 * (sizes_.size() - i), 1);
      shape[0] = counts_[i];
      Tensor skipped(i32, shape);
      for (int64_t window = 0; int32_t& each : skipped.span<int32_t>()) {
        const int64_t outside = std::max<int64_t>(padding_[i] - window++ * strides_[i], 0);
        each = static_cast<int32_t>((outside + dilations_[i] - 1) / dilations_[i] * inner);
      }
      numbers = numbers ? *numbers + skipped : constant(skipped);
    }
    return numbers;
  }

 private:
  detail::BoundedSlide slide(int64_t i) const {
    return {first_ + i, sizes_[i], strides_[i], dilations_[i], padding_[i], padding_[i], ceil_mode_};
  }

  bool ceil_mode_;
  int64_t first_;
  Shape sizes_, strides_, padding_, dilations_, extents_, counts_, ends_;
};

Value max_pool(std::string_view name, int64_t axes, const Operand& x, const Sizes& size,
               const MaxPoolOptions& options) {
  const Scope scope(name, x);
  const Windows pool(scope, x, axes, size, options);
  const DType dtype = x.type().dtype;
  const Scalar least = Scalar(dtype == f8e4m3fn ? -448 : -std::numeric_limits<double>::infinity()).to(dtype);
  return detail::first_maximum(pool.of(x.value(), least), pool.taps(), pool.first_taps());
}

Value avg_pool(std::string_view name, int64_t axes, const Operand& x, const Sizes& size,
               const AvgPoolOptions& options) {
  const Scope scope(name, x);
  if (options.divisor_override == 0) scope.fail("divisor_override is 0");
  const Windows pool(scope, x, axes, size, {options.stride, options.padding, 1, options.ceil_mode});
  return detail::formula(name, x, [&](const Value& v) {
    const Value total = sum(pool.of(v, 0), pool.taps());
    return options.divisor_override ? total / *options.divisor_override
                                    : total / pool.populations(v, options.count_include_pad);
  });
}

/// The areas of an adaptive pool along one axis.
struct Areas {
  int64_t extent, count;

  int64_t begin(int64_t i) const { return i * extent / count; }
  int64_t size(int64_t i) const { return ((i + 1) * extent + count - 1) / count - begin(i); }

  /// Along a bounded axis: the position of each tap of each area, and whether the area has so many.
  std::pair<Value, Value> taps_along(const Value& x, int64_t axis) const {
    const Value length = detail::value_of(detail::common_length(x, axis)), i = unsqueeze(arange(count), 1);
    const Value place = trunc_divide(i * length, count) + arange((extent + count - 1) / count + 1),
                end = trunc_divide((i + 1) * length + (count - 1), count);
    return {minimum(place, end - 1), place < end};
  }

  /// As windows. Those with fewer elements than others repeat their last.
  Value of(const Value& x, int64_t axis) const {
    if (is_bounded(x, axis))
      return count == 1 ? unsqueeze(x, axis) : index_select(x, axis, taps_along(x, axis).first);
    if (extent % count == 0) return windows(x, axis, extent / count, extent / count);
    int64_t taps = 0;
    for (int64_t i = 0; i < count; ++i) taps = std::max(taps, size(i));
    return detail::pick(x, axis, count, taps,
                        [&](int64_t i, int64_t k) { return begin(i) + std::min(k, size(i) - 1); });
  }
};

Value adaptive_max_pool(std::string_view name, int64_t axes, const Operand& x, const Sizes& output_size) {
  const Scope scope(name, x);
  const int64_t first = first_spatial(scope, x, axes);
  const Shape sizes = output_size.resolve(scope, "the output size", axes, 1);
  Value taps = x.value();
  for (int64_t i = axes - 1; i >= 0; --i) taps = Areas{taps.shape(first + i), sizes[i]}.of(taps, first + i);
  return detail::first_maximum(taps, tap_axes(first, axes));
}

Value adaptive_avg_pool(std::string_view name, int64_t axes, const Operand& x, const Sizes& output_size) {
  const Scope scope(name, x);
  first_spatial(scope, x, axes);
  const Shape sizes = output_size.resolve(scope, "the output size", axes, 1);
  return detail::formula(name, x, [&](const Value& v) { return detail::average_areas(v, sizes); });
}

}  // namespace

Value detail::BoundedSlide::padded(const Value& x, Scalar filler) const {
  const int64_t span = (taps - 1) * dilation + 1, more = before + after - span + (ceil_mode ? stride - 1 : 0);
  check(lengths(x, axis) >= std::max<int64_t>(-more, 1),
        fmt::format("a pool's window that spans {} does not fit in axis {}", span, axis));
  const auto reach = [&](const Size& length) {
    // A window must start before the margin at the end.
    const Size room = greater(ceil_mode ? lesser(length + more, length + before - 1) : length + more, 0);
    return Part{-before, room / stride * stride + span};
  };
  return part_of(x, axis, reach, 1, filler);
}

Value detail::BoundedSlide::populations(const Value& x, int64_t count, bool with_padding) const {
  Shape shape(x.rank(), 1);
  shape[axis] = count;
  const Value start = reshape(arange(count), shape) * stride - before;
  const auto taps_before = [&](const Value& end) {
    return clip(floor_divide(end - start + (dilation - 1), dilation), 0, taps);
  };
  return taps_before(lengths(x, axis) + (with_padding ? after : 0)) -
         taps_before(scalar(with_padding ? -before : 0));
}

Value detail::first_maximum(const Value& taps, const Shape& axes, const std::optional<Value>& first_taps) {
  const Value best = max(taps, axes, true);
  if (!is_float(taps.dtype())) return squeeze(best, axes);
  Shape shape(taps.rank(), 1);
  for (int64_t axis : axes) shape[axis] = taps.shape(axis);
  const Value order = reshape(cast(arange(element_count(shape)), i32), shape);
  Value chosen = min(where((taps == best) | isnan(taps), order, INT32_MAX), axes, true);
  // Padding has the maximum only when every tap does.
  if (first_taps) chosen = maximum(chosen, *first_taps);
  return squeeze(custom_gradient(
                     best, {taps},
                     [&](const Value&, const Value& g) { return std::vector{where(order == chosen, g, 0)}; }),
                 axes);
}

// Even axes share one reduction, and each other has its own.
Value detail::average_areas(Value x, const Shape& sizes) {
  const int64_t axes = std::ssize(sizes), first = x.rank() - axes;
  for (int64_t axis = first; axis < x.rank(); ++axis) {
    const Areas areas{x.shape(axis), sizes[axis - first]};
    if (is_bounded(x, axis) && areas.count > 1) {
      Value is_inside = areas.taps_along(x, axis).second;
      while (is_inside.rank() <= x.rank() - axis) is_inside = unsqueeze(is_inside, -1);
      x = sum(where(is_inside, areas.of(x, axis), 0), axis + 1) / cast(sum(is_inside, 1), x.dtype());
      continue;
    }
    if (is_bounded(x, axis) || areas.extent % areas.count == 0) continue;
    const Value taps = areas.of(x, axis);
    const Value weights = weights_for(
        taps, axis, [&](int64_t i, int64_t k) { return k < areas.size(i) ? 1.0 / areas.size(i) : 0; });
    x = sum(where(weights > 0, taps, 0) * weights, axis + 1);
  }
  for (int64_t i = axes - 1; i >= 0; --i) x = Areas{x.shape(first + i), sizes[i]}.of(x, first + i);
  return mean(x, tap_axes(first, axes));
}

Value max_pool1d(const Operand& x, const Sizes& size, const MaxPoolOptions& options) {
  return max_pool("max_pool1d", 1, x, size, options);
}
Value max_pool2d(const Operand& x, const Sizes& size, const MaxPoolOptions& options) {
  return max_pool("max_pool2d", 2, x, size, options);
}
Value max_pool3d(const Operand& x, const Sizes& size, const MaxPoolOptions& options) {
  return max_pool("max_pool3d", 3, x, size, options);
}

Value avg_pool1d(const Operand& x, const Sizes& size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool1d", 1, x, size, options);
}
Value avg_pool2d(const Operand& x, const Sizes& size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool2d", 2, x, size, options);
}
Value avg_pool3d(const Operand& x, const Sizes& size, const AvgPoolOptions& options) {
  return avg_pool("avg_pool3d", 3, x, size, options);
}

Value adaptive_max_pool1d(const Operand& x, const Sizes& output_size) {
  return adaptive_max_pool("adaptive_max_pool1d", 1, x, output_size);
}
Value adaptive_max_pool2d(const Operand& x, const Sizes& output_size) {
  return adaptive_max_pool("adaptive_max_pool2d", 2, x, output_size);
}
Value adaptive_max_pool3d(const Operand& x, const Sizes& output_size) {
  return adaptive_max_pool("adaptive_max_pool3d", 3, x, output_size);
}

Value adaptive_avg_pool1d(const Operand& x, const Sizes& output_size) {
  return adaptive_avg_pool("adaptive_avg_pool1d", 1, x, output_size);
}
Value adaptive_avg_pool2d(const Operand& x, const Sizes& output_size) {
  return adaptive_avg_pool("adaptive_avg_pool2d", 2, x, output_size);
}
Value adaptive_avg_pool3d(const Operand& x, const Sizes& output_size) {
  return adaptive_avg_pool("adaptive_avg_pool3d", 3, x, output_size);
}

}  // namespace weft
