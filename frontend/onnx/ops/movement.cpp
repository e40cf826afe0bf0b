#include "ops/common.h"

namespace weft::onnx {
namespace {

Shape required(const Node& node, const std::string& attribute, size_t input) {
  return node.has(attribute) ? node.integers(attribute) : node.constant(input).to_vector<int64_t>();
}

/// The sizes of a shape of which nothing is known at import, so that any of them may be a 0 or a -1.
Dims resolved_in_run(const Node& node) {
  const Dims own = lengths_of(node[0]);
  Value shape = as(flatten(node[1]), i64);
  if (node.integer("allowzero", 0) == 0) {
    Values copies;
    for (int64_t i = 0; i < shape.size(); ++i)
      copies.push_back(detail::value_of(i < std::ssize(own) ? own[i] : Size(0)));
    shape = where(shape == 0, stack(copies), shape);
  }
  const Value total = detail::value_of(std::accumulate(own.begin(), own.end(), Size(1), std::multiplies()));
  return detail::sizes_in(where(shape == -1, trunc_divide(total, prod(where(shape == -1, 1, shape))), shape));
}

Value reshaped(const Node& node) {
  const Value x = node[0];
  Dims sizes = sizes_of(node, 1, "shape");
  if (!sizes.empty() && !node.has("shape") && !Invocation::of(node).input(1).is_size &&
      std::ranges::none_of(sizes, [](const Size& size) { return size.constant() || is_at_most(0, size); }))
    sizes = resolved_in_run(node);
  for (int64_t i = 0; Size& size : sizes) {
    if (size == 0 && node.integer("allowzero", 0) == 0) size = length_of(x, i);
    ++i;
  }
  const std::optional<Shape> shape = detail::fixed_shape(sizes);
  return shape && !is_bounded(x) ? reshape(x, *shape) : detail::reshape_to(x, sizes);
}

Value flattened(const Node& node) {
  const Value x = node[0];
  const int64_t given = node.integer("axis", 1), axis = given == x.rank() ? given : axis_in(x.rank(), given);
  return reshape(x, {element_count(part(x.shape(), 0, axis)), element_count(part(x.shape(), axis))});
}

Value squeezed(const Node& node) {
  Value x = node[0];
  const Shape axes = listed(node, "axes", 1).value_or(Shape());
  for (const int64_t axis : axes)
    x = detail::with_equal_length(
        x, axis, 1, fmt::format("axis {} of {} is not of extent 1", axis, weft::to_string(x.type())));
  for (int64_t axis = 0; axes.empty() && axis < x.rank(); ++axis)
    if (is_bounded(x, axis))
      detail::expect_at_most(2, length_of(x, axis) + 2 * greater(1 - length_of(x, axis), 0),
                             "without axes, its rank would depend on a length of 1");
  return axes.empty() ? squeeze(x) : squeeze(x, axes);
}

Value unsqueezed(const Node& node) {
  Shape shape = node[0].shape(), axes = required(node, "axes", 1);
  axes = axes_in(std::ssize(shape) + std::ssize(axes), axes);
  std::ranges::sort(axes);
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(node[0], shape);
}

Value transposed(const Node& node) {
  Shape order = count_up(0, node[0].rank());
  std::ranges::reverse(order);
  return permute(node[0], node.has("perm") ? node.integers("perm") : order);
}

// Unlike `expand`, it also broadcasts the other way.
Value expanded(const Node& node) {
  const Value x = node[0];
  const Dims sizes = sizes_of(node, 1);
  const std::optional<Shape> fixed = detail::fixed_shape(sizes);
  if (!fixed || is_bounded(x)) return detail::expand_to(x, sizes);
  Shape shape = *fixed;
  shape = Shape(std::max<int64_t>(x.rank() - std::ssize(shape), 0), 1) + shape;
  for (int64_t i = 1; i <= x.rank(); ++i)
    if (shape.end()[-i] == 1) shape.end()[-i] = x.shape(-i);
  return expand(x, shape);
}

Value concatenated(const Node& node) {
  Values parts;
  for (size_t i = 0; i < node.input_count(); ++i) parts.push_back(node[i]);
  return concat(parts, node.integer("axis", 1));
}

/// Along a bounded axis, or by sizes that are not known yet.
Values pieces_of_any_size(const Node& node, int64_t axis, int64_t count, Dims sizes) {
  const Value x = node[0];
  const Size length = detail::common_length(x, axis), even = (length + (count - 1)) / count;
  const bool is_even = sizes.empty();
  if (is_even && node.opset() < 18)
    detail::expect_at_most(even * count, length, "the axis does not split into equal parts");
  for (int64_t i = 0; is_even && i < count; ++i) sizes.push_back(clamped(length - even * i, 0, even));
  Values parts;
  Size start;
  for (const Size& size : sizes) {
    detail::expect_at_most(0, size, "a size is negative");
    parts.push_back(
        detail::part_of(x, axis, [&](const Size&) { return Part{start, clamped(size, 0, length)}; }));
    start = start + size;
  }
  for (const auto& [a, b] : {std::pair(start, length), std::pair(length, start)})
    detail::expect_at_most(a, b, "the sizes do not add up to the axis");
  return parts;
}

Values pieces(const Node& node) {
  const Value x = node[0];
  const int64_t axis = node.integer("axis", 0), count = positive(node, "num_outputs", node.output_count()),
                extent = x.shape(axis);
  const Dims sizes = node.has("split") || node.has_input(1) ? sizes_of(node, 1, "split") : Dims();
  const std::optional<Shape> fixed = detail::fixed_shape(sizes);
  if (!fixed || is_bounded(x, axis)) return pieces_of_any_size(node, axis, count, sizes);
  if (!fixed->empty()) return split(x, *fixed, axis);
  if (std::cmp_not_equal(count, node.output_count()))
    fail("num_outputs is {}, but it has {} outputs", count, node.output_count());
  if (node.opset() < 18 && extent % count != 0) fail("{} does not split into {} equal parts", extent, count);
  const int64_t size = (extent + count - 1) / count;
  Values parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(slice(x, axis, i * size, (i + 1) * size));
  return parts;
}

Value sliced(const Node& node) {
  Value x = node[0];
  const Dims starts = sizes_of(node, 1, "starts"), ends = sizes_of(node, 2, "ends");
  const Shape axes = axes_in(x.rank(), listed(node, "axes", 3).value_or(count_up(0, std::ssize(starts))));
  const Shape steps = listed(node, "steps", 4).value_or(Shape(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    fail("its starts, ends, axes and steps differ in number");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t extent = x.shape(axes[i]);
    // Unlike in Python, a start before the first position is the first, whichever the direction.
    const int64_t step = std::clamp(steps[i], -extent - 1, extent + 1);
    const std::optional<int64_t> start = starts[i].constant(), end = ends[i].constant();
    const auto choose = [&](const Size& length) {
      return detail::slice_of(length, step > 0 ? starts[i] : greater(starts[i], 0 - length), ends[i], step);
    };
    x = step == 0 || (start && end && (step > 0 || !is_bounded(x, axes[i])))
            ? slice(x, axes[i], std::max(start.value_or(0), -extent),
                    std::clamp(end.value_or(0), -extent - 1, extent), step)
            : detail::part_of(x, axes[i], choose, step);
    // `x[i:i + 1]` is meant to broadcast.
    if (!start && is_bounded(x, axes[i]) && is_at_most(length_of(x, axes[i]), 1))
      x = detail::with_equal_length(x, axes[i], 1, "the slice of one position is outside its axis");
  }
  return x;
}

/// Padding with copies, to any width.
Value pad_by_copies(Value x, int64_t axis, int64_t before, int64_t after, PadMode mode) {
  x = pad_axis(x, axis, std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
  before = std::max<int64_t>(before, 0);
  after = std::max<int64_t>(after, 0);
  const int64_t extent = x.shape(axis), period = mode == PadMode::circular ? extent : 2 * extent - 2;
  if (is_bounded(x, axis)) return pad_axis(x, axis, before, after, {mode});
  if (mode == PadMode::replicate || extent <= 1)
    return pad_axis(x, axis, before, after, {PadMode::replicate});
  if (std::max(before, after) < extent || std::max(before, after) > max_elements)
    return pad_axis(x, axis, before, after, {mode});
  const Value phase = remainder(arange(-before, extent + after), period);
  return index_select(x, axis, where(phase < extent, phase, period - phase));
}

Value padded(const Node& node) {
  Value x = node[0];
  const Dims widths = sizes_of(node, 1, node.has("paddings") ? "paddings" : "pads");
  const Shape axes = axes_in(x.rank(), listed(node, "axes", 3).value_or(count_up(0, x.rank())));
  if (widths.size() != 2 * axes.size()) fail("expected {} widths, found {}", 2 * axes.size(), widths.size());
  const auto mode = static_cast<PadMode>(choice(node, "mode", {"constant", "reflect", "edge", "wrap"}));
  const Scalar filler = node.is_constant(2) ? constant_number(node, 2) : node.number("value", 0);
  const bool fills_later = mode == PadMode::constant && node.has_input(2) && !node.is_constant(2);
  if (mode != PadMode::constant && !detail::fixed_shape(widths)) node.constant(1);
  Value is_inside = expand_as(true, x);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size &before = widths[i], &after = widths[axes.size() + i];
    const std::optional<Shape> both = detail::fixed_shape({before, after});
    const auto filled = [&](const Value& y, Scalar value) {
      if (both) return pad_axis(y, axes[i], both->front(), both->back(), {.value = value});
      return detail::part_of(
          y, axes[i], [&](const Size& length) { return Part{0 - before, length + before + after}; }, 1,
          value);
    };
    x = mode == PadMode::constant || !both ? filled(x, filler)
                                           : pad_by_copies(x, axes[i], both->front(), both->back(), mode);
    if (fills_later) is_inside = filled(is_inside, false);
  }
  return fills_later ? where(is_inside, x, reshape(node[2], {})) : x;
}

Value centre_cropped(const Node& node) {
  Value x = node[0];
  const Shape sizes = node.constant(1).to_vector<int64_t>();
  const Shape axes = axes_in(x.rank(), node.has("axes") ? node.integers("axes") : count_up(0, x.rank()));
  if (sizes.size() != axes.size()) fail("expected {} sizes, found {}", axes.size(), weft::to_string(sizes));
  element_count(sizes);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t growth = sizes[i] - x.shape(axes[i]);
    x = pad_axis(x, axes[i], growth / 2, growth - growth / 2);
  }
  return x;
}

Value depth_to_space(const Node& node) {
  const Shape s = of_rank(node[0], 4).shape();
  expect_fixed(node[0], 1, "the number of channels");
  const int64_t block = positive(node, "blocksize"), channels = s[1] / (block * block);
  const Value moved =
      choice(node, "mode", {"DCR", "CRD"}) == 0
          ? permute(reshape(node[0], {s[0], block, block, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : permute(reshape(node[0], {s[0], channels, block, block, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return flatten(flatten(moved, 4, 5), 2, 3);
}

Value space_to_depth(const Node& node) {
  const Shape s = of_rank(node[0], 4).shape();
  const int64_t block = positive(node, "blocksize");
  const Dims n = lengths_of(node[0]);
  const Value blocks =
      is_bounded(node[0], {2, 3})
          ? detail::reshape_to(node[0], {n[0], n[1], n[2] / block, block, n[3] / block, block})
          : reshape(node[0], {s[0], s[1], s[2] / block, block, s[3] / block, block});
  const Shape order =
      choice(node, "mode", {"DCR", "CRD"}) == 0 ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4};
  return flatten(permute(blocks, order), 1, 3);
}

Value triangle(const Node& node) {
  const Value x = of_rank(node[0], 2, true), diagonal = positions(x, -1) - positions(x, -2);
  const Value k = node.has_input(1) ? reshape(node[1], {}) : scalar(0);
  return where(node.integer("upper", 1) != 0 ? diagonal >= k : diagonal <= k, x, scalar(0, x.dtype()));
}

Value tiled(const Node& node) {
  const Dims counts = sizes_of(node, 1);
  Value x = node[0];
  if (node.opset() < 6 || std::ssize(counts) != x.rank())
    fail("expected a count for each axis, found {}", counts.size());
  if (const std::optional<Shape> fixed = detail::fixed_shape(counts)) return tile(x, *fixed);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Dims sizes(x.rank() - axis + 1, 1);
    sizes[0] = counts[axis];
    x = flatten(detail::expand_to(unsqueeze(x, axis), sizes), axis, axis + 1);
  }
  return x;
}

}  // namespace

Ops movement_ops() {
  return {
      {"Reshape", "allowzero consumed_inputs shape", reshaped},
      {"Flatten", "axis", flattened},
      {"Squeeze", "axes", squeezed},
      {"Unsqueeze", "axes", unsqueezed},
      {"Transpose", "perm", transposed},
      {"Expand", "", expanded},
      {"Tile", "", tiled},
      {"Concat", "axis", concatenated},
      {"Split", "axis num_outputs split", pieces},
      {"Slice", "axes ends starts", sliced},
      {"Pad", "mode paddings pads value", padded},
      {"CenterCropPad", "axes", centre_cropped},
      {"DepthToSpace", "blocksize mode", depth_to_space},
      {"SpaceToDepth", "blocksize mode", space_to_depth},
      {"Trilu", "upper", triangle},
  };
}

}  // namespace weft::onnx
