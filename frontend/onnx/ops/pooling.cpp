#include "formulas/pooling.h"

#include "ops/geometry.h"

namespace weft::onnx {
namespace {

/// A pool is a reduction over windows. With them an image is [batch, channels, outputs, taps, outputs, taps,
/// ...].
class Pool {
 public:
  explicit Pool(const Node& node)
      : node_(node),
        slides_(slides_of(node, part(of_rank(node[0], 3, true).shape(), 2), node.integers("kernel_shape"))),
        rounds_up_(node.integer("ceil_mode", 0) != 0 && auto_pad(node) == AutoPad::none) {
    for (Slide s : slides_) {
      // ONNX's shape inference and ONNX Runtime round the number of steps toward zero. So a window that is
      // larger than the image by less than a stride is kept, as it is when they round up.
      if (rounds_up_ || s.extent + s.before + s.after < s.span()) s.after += s.stride - 1;
      if (const Slide& given = slides_[counts_.size()]; s.extent + s.before + s.after < s.span())
        fail("a window spans {}, which is at least a stride more than the {} of the padded input", s.span(),
             given.extent + given.before + given.after);
      // A last window that would start in the padding is dropped.
      counts_.push_back(s.count() - (rounds_up_ && s.source(s.count() - 1, 0) >= s.extent ? 1 : 0));
    }
  }

  Shape taps() const {
    Shape axes;
    for (size_t i = 0; i < slides_.size(); ++i) axes.push_back(3 + 2 * i);
    return axes;
  }

  Value of(Value x, Scalar filler) const {
    for (int64_t i = std::ssize(slides_) - 1; i >= 0; --i) {
      const Slide& s = slides_[i];
      x = has_varying_margins(node_, x, 2 + i, s) ? with_varying_margins(node_, x, 2 + i, s, filler)
          : is_bounded(x, 2 + i)
              ? with_bounded_margins(x, i, filler)
              : pad_axis(x, 2 + i, s.before, s.source(counts_[i] - 1, s.taps - 1) + 1 - s.extent,
                         {.value = filler});
    }
    for (int64_t i = std::ssize(slides_) - 1; i >= 0; --i)
      x = windows(x, 2 + i, slides_[i].taps, slides_[i].stride, slides_[i].dilation);
    return x;
  }

  /// As `first_maximum` takes them.
  std::optional<Value> first_taps() const {
    std::optional<Value> numbers;
    int64_t inner = 1;
    for (int64_t i = std::ssize(slides_) - 1; i >= 0; inner *= slides_[i--].taps) {
      const Slide& s = slides_[i];
      if (s.before == 0) continue;
      const auto skipped = [&](int64_t window) {
        return (std::max<int64_t>(-s.source(window, 0), 0) + s.dilation - 1) / s.dilation * inner;
      };
      const Value each = along(table(i32, {counts_[i]}, skipped), 2 * i, 2 * std::ssize(slides_));
      numbers = numbers ? *numbers + each : each;
    }
    return numbers;
  }

  /// How many elements each window has, with or without those of the padding.
  Value populations(const Value& x, bool with_padding) const {
    const DType dtype = x.dtype();
    // It matters for a window that is larger than its image, all of which ONNX Runtime counts until opset 19.
    if (with_padding && !rounds_up_ && node_.opset() < 19)
      return scalar(element_count(each(slides_, &Slide::taps)), dtype);
    for (int64_t axis = 2; const Slide& s : slides_)
      if (has_varying_margins(node_, x, axis++, s))
        return sum(of(ones_like(x), with_padding ? 1 : 0), taps());
    Value product = scalar(1, dtype);
    for (int64_t i = 0; const Slide& s : slides_) {
      const int64_t first = with_padding ? -s.before : 0, end = s.extent + (with_padding ? s.after : 0);
      const auto population = [&](int64_t window) {
        const auto taps_before = [&](int64_t bound) {
          return std::clamp<int64_t>((bound - s.source(window, 0) + s.dilation - 1) / s.dilation, 0, s.taps);
        };
        return taps_before(end) - taps_before(first);
      };
      product *= is_bounded(x, 2 + i) ? cast(bounded_slide(i).populations(x, counts_[i], with_padding), dtype)
                                      : along(table(dtype, {counts_[i]}, population), i, std::ssize(slides_));
      ++i;
    }
    return product;
  }

 private:
  detail::BoundedSlide bounded_slide(int64_t i) const {
    const Slide& s = slides_[i];
    return {2 + i, s.taps, s.stride, s.dilation, s.before, s.after, rounds_up_};
  }

  Value with_bounded_margins(const Value& x, int64_t i, Scalar filler) const {
    if (rounds_up_) return bounded_slide(i).padded(x, filler);
    const Slide& s = slides_[i];
    const int64_t more = s.before + s.after - s.span();
    check(lengths(x, 2 + i) >= std::max<int64_t>(1 - more - s.stride, 1),
          fmt::format("a pool's window that spans {} does not fit in axis {}", s.span(), 2 + i));
    const auto reach = [&](const Size& length) {
      return Part{-s.before, greater(length + more, 0) / s.stride * s.stride + s.span()};
    };
    return detail::part_of(x, 2 + i, reach, 1, filler);
  }

  const Node& node_;
  Slides slides_;
  bool rounds_up_;
  Shape counts_;
};

Results max_pool(const Node& node) {
  const Value x = node[0];
  const Pool pool(node);
  const Value taps = pool.of(x, extreme(x.dtype(), false)),
              y = detail::first_maximum(taps, pool.taps(), pool.first_taps());
  if (!node.has_output(1)) return y;
  expect_fixed(x, count_up(1, x.rank()), "the output of indices");
  const Value best = max(taps, pool.taps(), true);
  const Value places = pool.of(reshape(arange(x.size()), x.shape()), INT64_MAX);
  Value first = min(where((taps == best) | isnan(taps), places, INT64_MAX), pool.taps());
  if (node.integer("storage_order", 0) != 0) {
    Shape reversed = x.shape(), order = count_up(0, x.rank());
    std::reverse(reversed.begin() + 2, reversed.end());
    std::reverse(order.begin() + 2, order.end());
    first = index_select(flatten(permute(reshape(arange(x.size()), reversed), order)), 0, first);
  }
  return {y, first};
}

Value average_pool(const Node& node) {
  const Value x = widened(node[0]);
  const Pool pool(node);
  return as(sum(pool.of(x, 0), pool.taps()) / pool.populations(x, node.integer("count_include_pad", 0) != 0),
            node[0].dtype());
}

Value norm(const Node& node, const Value& x, const Shape& axes, bool keepdim) {
  const double p = node.opset() < 2 ? node.number("p", 2) : positive(node, "p", 2);
  const Value total = sum(pow(abs(widened(x)), p), axes, keepdim);
  return as(root_of(total, [&](const Value& v) { return pow(v, 1 / p); }), x.dtype());
}

Value lp_pool(const Node& node) {
  const Pool pool(node);
  return norm(node, pool.of(node[0], 0), pool.taps(), false);
}

Shape spatial(const Node& node) { return count_up(2, of_rank(node[0], 2, true).rank()); }

Value global_max_pool(const Node& node) {
  const Shape axes = spatial(node);
  return reshape(detail::first_maximum(node[0], axes), part(node[0].shape(), 0, 2) + Shape(axes.size(), 1));
}

// The indices are into the result, whose shape is `output_shape` or else the one that the pool implies.
Value max_unpool(const Node& node) {
  const Value x = of_rank(node[0], 3, true);
  const Slides slides = slides_of(node, part(x.shape(), 2), node.integers("kernel_shape"));
  const Shape implied = part(x.shape(), 0, 2) + each(slides, [](const Slide& s) {
                          return (s.extent - 1) * s.stride + s.taps - s.before - s.after;
                        });
  const Shape shape = listed(node, "output_shape", 2).value_or(implied);
  if (shape.size() != implied.size() || part(shape, 0, 2) != part(implied, 0, 2))
    fail("the output shape {} does not suit {}", weft::to_string(shape), weft::to_string(x.type()));
  return reshape(scatter(flatten(zeros(shape, x.dtype())), 0, flatten(node[1]), flatten(x)), shape);
}

// A cell is the maximum over a range of rows and one of columns, which are masks.
Value max_roi_pool(const Node& node) {
  const Value x = of_rank(node[0], 4), rois = widened(of_rank(node[1], 2));
  const Shape cells = sizes(node, "pooled_shape", 2, 1, 0);
  const Value scaled = slice(rois, 1, 1) * node.number("spatial_scale", 1),
              corners = sign(scaled) * floor(abs(scaled) + 0.5);
  Value y = index_select(x, 0, cast(select(rois, 1, 0), i64));
  for (const int64_t axis : {3, 2}) {
    const Value start = along(select(corners, 1, 3 - axis), 0, 5),
                end = along(select(corners, 1, 5 - axis), 0, 5);
    const Value size = maximum(end - start + 1, 1) / cells[axis - 2],
                cell = along(cast(arange(cells[axis - 2]), rois.dtype()), axis, 5);
    y = unsqueeze(y, axis);
    const Value place = cast(positions(y, axis + 1), rois.dtype()) - start;
    y = max(where((place >= floor(cell * size)) & (place < ceil((cell + 1) * size)), y, -infinity), axis + 1);
  }
  return where(y == -infinity, 0, y);
}

}  // namespace

Ops pooling_ops() {
  using N = const Node&;
  return {
      {"MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", max_pool},
      {"AveragePool", "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
       average_pool},
      {"LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides", lp_pool},
      {"GlobalAveragePool", "", [](N n) { return mean(n[0], spatial(n), true); }},
      {"GlobalMaxPool", "", global_max_pool},
      {"GlobalLpPool", "p", [](N n) { return norm(n, n[0], spatial(n), true); }},
      {"MaxUnpool", "kernel_shape pads strides", max_unpool},
      {"MaxRoiPool", "pooled_shape spatial_scale", max_roi_pool},
  };
}

}  // namespace weft::onnx
