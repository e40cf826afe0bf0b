// Resizing goes along one axis at a time: each result is a weighted sum of a few elements.

#include "formulas/resampling.h"
#include "ops/common.h"

namespace weft::onnx {
namespace {

// As in ONNX Runtime, a place this near to a tie is one: 4.5 over 0.3 is 15.
constexpr double slack = 1e-6;

enum class Filter : uint8_t { nearest, linear, cubic };
enum class Mapping : uint8_t {
  half_pixel,
  asymmetric,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  tf_half_pixel_for_nn,
  crop
};

/// One axis of a resize. The ratio `length / extent` is the scale; a length from a scale may have a fraction.
struct Stretch {
  int64_t axis, extent, count;
  double length;
  double begin = 0, end = 1;  ///< of a crop

  /// The place in the input that a result stands for.
  double source(Mapping mapping, int64_t i) const {
    const double centre = (i + 0.5) * extent / length, last = extent - 1;
    switch (mapping) {
      case Mapping::half_pixel: return centre - 0.5;
      case Mapping::asymmetric: return static_cast<double>(i) * extent / length;
      case Mapping::half_pixel_symmetric: return extent / 2.0 * (1 - count / length) + centre - 0.5;
      case Mapping::pytorch_half_pixel: return count > 1 ? centre - 0.5 : 0;
      case Mapping::align_corners: return count > 1 ? i * last / (count - 1) : 0;
      case Mapping::tf_half_pixel_for_nn: return centre;
      case Mapping::crop:
        return last * (count > 1 ? begin + i * (end - begin) / (count - 1) : (begin + end) / 2);
    }
    return 0;
  }
};

class Resize {
 public:
  Resize(const Node& node, bool is_old)
      : node_(node),
        is_old_(is_old),
        filter_(static_cast<Filter>(choice(node, "mode", {"nearest", "linear", "cubic"}))),
        mapping_(is_old ? Mapping::asymmetric
                        : static_cast<Mapping>(choice(
                              node, "coordinate_transformation_mode",
                              {"half_pixel", "asymmetric", "half_pixel_symmetric", "pytorch_half_pixel",
                               "align_corners", "tf_half_pixel_for_nn", "tf_crop_and_resize"}))) {}

  Value result() const {
    const Value x = node_[0];
    Value y = filter_ == Filter::nearest ? x : widened(x);
    if (has_open_sizes()) {
      y = resize_any_size(y);
      return as(is_float(x.dtype()) || filter_ == Filter::nearest ? y : round(y), x.dtype());
    }
    std::vector<Stretch> stretches = plan();
    std::erase_if(stretches,
                  [](const Stretch& s) { return s.length == s.extent && s.begin == 0 && s.end == 1; });
    std::ranges::reverse(stretches);
    for (const Stretch& s : stretches) y = filter_ == Filter::nearest ? nearest(y, s) : blend(y, s);
    for (const Stretch& s : mapping_ == Mapping::crop ? stretches : std::vector<Stretch>()) {
      const auto is_inside = [&](int64_t i) {
        return rounded_source(s, i) >= 0 && rounded_source(s, i) <= s.extent - 1;
      };
      y = where(along(table(boolean, {s.count}, is_inside), s.axis, y.rank()), y,
                scalar(node_.number("extrapolation_value", 0), y.dtype()));
    }
    return as(is_float(x.dtype()) || filter_ == Filter::nearest ? y : round(y), x.dtype());
  }

 private:
  std::vector<double> numbers(size_t input) const {
    return node_.has_input(input) && node_[input].size() > 0 ? node_.constant(input).to_vector<double>()
                                                             : std::vector<double>();
  }

  bool has_sizes() const { return node_.has_input(3) && node_[3].size() > 0; }
  bool has_open_sizes() const {
    return is_bounded(node_[0]) ||
           (has_sizes() && !node_.is_constant(3) && Invocation::of(node_).input(3).is_size);
  }

  /// The places are computed when the model runs, and not kept in tables.
  Value resize_any_size(Value y) const {
    const Shape axes = axes_in(y.rank(), node_.has("axes") ? node_.integers("axes") : count_up(0, y.rank()));
    const std::vector<double> scales =
        node_.has("scales") ? node_.numbers("scales") : numbers(is_old_ ? 1 : 2);
    const Dims sizes = has_sizes() ? sizes_of(node_, 3) : Dims();
    if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != axes.size())
      fail("it needs either a scale or a size for each of {} axes", axes.size());
    if (mapping_ == Mapping::crop || node_.text("keep_aspect_ratio_policy", "stretch") != "stretch")
      fail("a crop and an aspect ratio need fixed sizes");
    for (size_t i = axes.size(); i-- > 0;) {
      const int64_t axis = axes[i];
      if (sizes.empty() ? scales[i] == 1 : sizes[i] == length_of(y, axis)) continue;
      const std::optional<int64_t> count = sizes.empty() ? std::nullopt : sizes[i].constant();
      if (!is_bounded(y, axis) && (sizes.empty() || count)) {
        const Stretch s = stretch(axis, y.shape(axis), count ? *count : y.shape(axis) * scales[i], !count);
        y = filter_ == Filter::nearest ? nearest(y, s) : blend(y, s);
      } else {
        y = stretch_any_size(y, axis, sizes.empty() ? scales[i] : 0, sizes.empty() ? Size() : sizes[i]);
      }
    }
    return y;
  }

  /// By a scale, or if that is 0 to a size.
  Value stretch_any_size(const Value& x, int64_t axis, double scale, Size size) const {
    if (filter_ != Filter::nearest &&
        (node_.integer("antialias", 0) != 0 || node_.integer("exclude_outside", 0) != 0))
      fail("antialias and exclude_outside need fixed sizes");
    const size_t mode = nearest_mode(scale > 0 && scale < 1);
    const bool is_whole = scale >= 1 && scale <= INT32_MAX && scale == std::floor(scale);
    if (is_whole && filter_ == Filter::nearest && mapping_ == Mapping::asymmetric && mode == 2)
      return detail::repeated(x, axis, static_cast<int64_t>(scale));
    const Size own = detail::common_length(x, axis);
    const Value extent = cast(detail::value_of(own), f64);
    const Value length = scale > 0 ? extent * scale : cast(detail::value_of(size), f64);
    if (scale > 0)
      size = is_whole ? own * static_cast<int64_t>(scale) : detail::sizes_in(cast(cast(length, f32), i64))[0];
    const Value i = cast(detail::count_up_to(size), f64), count = cast(detail::value_of(size), f64);
    const Value centre = (i + 0.5) * extent / length;
    Value place = centre - 0.5;
    if (mapping_ == Mapping::asymmetric) place = i * extent / length;
    if (mapping_ == Mapping::half_pixel_symmetric) place += extent / 2 * (1 - count / length);
    if (mapping_ == Mapping::pytorch_half_pixel) place = where(count > 1, place, 0);
    if (mapping_ == Mapping::align_corners) place = where(count > 1, i * (extent - 1) / (count - 1), 0);
    if (mapping_ == Mapping::tf_half_pixel_for_nn) place = centre;
    if (filter_ != Filter::nearest)
      return detail::blend_at(
          x, axis, place,
          filter_ == Filter::cubic ? std::optional(node_.number("cubic_coeff_a", -0.75)) : std::nullopt);
    place = cast(cast(place + half(), f32), f64) - half();
    return detail::nearest_at(
        x, axis,
        std::array{ceil(place - 0.5 - slack), floor(place + 0.5 + slack), floor(place), ceil(place)}[mode]);
  }

  size_t nearest_mode(bool shrinks) const {
    if (is_old_) return shrinks ? 3 : 2;
    return choice(node_, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  }

  double half() const {
    return mapping_ == Mapping::half_pixel || mapping_ == Mapping::half_pixel_symmetric ||
                   mapping_ == Mapping::pytorch_half_pixel
               ? 0.5
               : 0;
  }

  Stretch stretch(int64_t axis, int64_t extent, double length, bool is_scaled) const {
    // A scale is an f32, and so is its product: 10 times 0.7 is 7.
    const double count = std::floor(is_scaled ? static_cast<float>(length) : length + 0.5);
    if (std::isnan(count) || count < 0 || count > INT32_MAX || (extent == 0 && count > 0))
      fail("axis {} of {} would get {} elements", axis, weft::to_string(node_[0].type()), count);
    return {axis, extent, static_cast<int64_t>(count), length};
  }

  std::vector<Stretch> plan() const {
    const Value x = node_[0];
    const Shape axes = axes_in(x.rank(), node_.has("axes") ? node_.integers("axes") : count_up(0, x.rank()));
    const std::vector<double> scales =
                                  node_.has("scales") ? node_.numbers("scales") : numbers(is_old_ ? 1 : 2),
                              sizes = numbers(3),
                              roi = mapping_ == Mapping::crop ? numbers(1) : std::vector<double>();
    if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != axes.size() ||
        (!roi.empty() && roi.size() != 2 * axes.size()))
      fail("it needs either a scale or a size for each of {} axes, and for a crop both its ends",
           axes.size());
    std::vector<double> ratios(sizes.size());
    for (size_t i = 0; i < sizes.size(); ++i) ratios[i] = sizes[i] / x.shape(axes[i]);
    const size_t policy = choice(node_, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});

    std::vector<Stretch> stretches;
    for (size_t i = 0; i < axes.size(); ++i) {
      Stretch s{axes[i], x.shape(axes[i])};
      if (!roi.empty()) std::tie(s.begin, s.end) = std::pair{roi[i], roi[axes.size() + i]};
      s.length = !scales.empty() ? s.extent * (s.end - s.begin) * scales[i]
                 : policy == 0
                     ? sizes[i]
                     : s.extent * (policy == 1 ? std::ranges::min(ratios) : std::ranges::max(ratios));
      s.count = stretch(s.axis, s.extent, s.length, !scales.empty()).count;
      stretches.push_back(s);
    }
    return stretches;
  }

  /// The quotient by the scale is rounded to an f32, like the scale, so that one that is meant to be whole
  /// is: 3 over a third is 9.
  double rounded_source(const Stretch& s, int64_t i) const {
    return static_cast<float>(s.source(mapping_, i) + half()) - half();
  }

  static int64_t inside(const Stretch& s, double place) {
    return std::clamp<int64_t>(Scalar(place).as<int64_t>(), 0, s.extent - 1);
  }

  Value nearest(const Value& x, const Stretch& s) const {
    const size_t mode = nearest_mode(s.length < s.extent);
    const auto source = [&](int64_t i) {
      const double place = rounded_source(s, i);
      return inside(s, std::array{std::ceil(place - 0.5 - slack), std::floor(place + 0.5 + slack),
                                  std::floor(place), std::ceil(place)}[mode]);
    };
    bool only_repeats = s.count % s.extent == 0;
    for (int64_t i = 0; i < s.count && only_repeats; ++i)
      only_repeats = source(i) == i / (s.count / s.extent);
    if (!only_repeats) return index_select(x, s.axis, table(i64, {s.count}, source));
    return detail::repeated(x, s.axis, s.count / s.extent);
  }

  double response(double distance) const {
    if (filter_ == Filter::linear) return std::max(1 - distance, 0.0);
    const double a = node_.number("cubic_coeff_a", -0.75), d = distance;
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? ((d - 5) * d + 8) * a * d - 4 * a : 0;
  }

  Value blend(const Value& x, const Stretch& s) const {
    const double width =
        node_.integer("antialias", 0) != 0 && s.count > 0 ? std::max(s.extent / s.length, 1.0) : 1;
    const auto reach = static_cast<int64_t>(std::ceil(width * (filter_ == Filter::cubic ? 2 : 1))),
               taps = 2 * reach;
    const bool excludes = node_.integer("exclude_outside", 0) != 0;
    const auto place = [&](int64_t i) {
      return std::floor(s.source(mapping_, i / taps)) + 1 - reach + i % taps;
    };
    const auto weight = [&](int64_t i) {
      return excludes && place(i) != inside(s, place(i))
                 ? 0
                 : response(std::abs(place(i) - s.source(mapping_, i / taps)) / width);
    };
    double total = 0;
    const Value weights =
        table(x.dtype(), Shape{s.count, taps} + Shape(x.rank() - 1 - s.axis, 1), [&](int64_t i) {
          if (i % taps == 0) total = 0;
          for (int64_t tap = 0; tap < taps && i % taps == 0; ++tap) total += weight(i + tap);
          return weight(i) / total;
        });
    const Value picked =
        index_select(x, s.axis, table(i64, {s.count, taps}, [&](int64_t i) { return inside(s, place(i)); }));
    // A stretched filter has spare taps beyond its reach, which must not bring a NaN in.
    return sum((width > 1 ? where(weights == 0, 0, picked) : picked) * weights, s.axis + 1);
  }

  const Node& node_;
  bool is_old_;  // Upsample, or Resize before opset 11
  Filter filter_;
  Mapping mapping_;
};

}  // namespace

Ops resize_ops() {
  return {
      {"Resize",
       "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
       "keep_aspect_ratio_policy mode nearest_mode",
       [](const Node& node) { return Resize(node, node.opset() < 11).result(); }},
      {"Upsample", "mode scales", [](const Node& node) { return Resize(node, true).result(); }},
  };
}

}  // namespace weft::onnx
