// Ops that read an image at positions between its elements, which are known only when they run.

#include "ops/geometry.h"

namespace weft::onnx {
namespace {

/// Along one spatial axis, the elements that each sample blends. All are [samples..., taps].
struct Taps {
  Value places, weights;
  /// False for a tap that reads 0, whatever the image holds. A weight of 0 would keep a NaN.
  Value is_inside;
};

/// The two neighbours of each position.
Taps linear_taps(const Value& position) {
  const Value low = floor(position), fraction = position - low;
  return {stack({low, low + 1}, -1), stack({1 - fraction, fraction}, -1)};
}

/// Keys's kernel with a = -3/4.
Taps cubic_taps(const Value& position) {
  constexpr double a = -0.75;
  const Value places = unsqueeze(floor(position), -1) + cast(arange(-1, 3), position.dtype()),
              d = abs(places - unsqueeze(position, -1));
  return {places, where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a)};
}

Taps zero_unless(const Taps& taps, const Value& is_inside) {
  return {taps.places, where(is_inside, taps.weights, 0), expand(is_inside, taps.places.shape())};
}

Taps zero_outside(const Taps& taps, int64_t extent) {
  return zero_unless(taps, (taps.places >= 0) & (taps.places < extent));
}

/// The weighted elements of `x`, [batch, channels, spatial...], as [samples..., taps, channels]. `batch` is
/// each sample's image, which is otherwise its position on the first axis. A place outside is moved to the
/// edge.
Value weighted_taps(const Value& x, const std::vector<Taps>& axes, const std::optional<Value>& batch = {}) {
  Value row = batch ? unsqueeze(*batch, -1) : zeros({1}, i64), weight = ones({1}, x.dtype()),
        is_read = ones({1}, boolean);
  for (int64_t axis = 2; const auto& [places, weights, is_inside] : axes) {
    const int64_t extent = x.shape(axis++);
    row = flatten(unsqueeze(row, -1) * extent + unsqueeze(clip(cast(places, i64), 0, extent - 1), -2), -2);
    weight = flatten(unsqueeze(weight, -1) * unsqueeze(weights, -2), -2);
    is_read = flatten(unsqueeze(is_read, -1) & unsqueeze(is_inside, -2), -2);
  }
  const Value pixels = permute(x, Shape{0} + count_up(2, x.rank()) + Shape{1});
  const Value picked =
      batch ? index_select(flatten(pixels, 0, -2), 0, row) : rows_of_each(flatten(pixels, 1, -2), row);
  return where(unsqueeze(is_read, -1), picked, 0) * unsqueeze(weight, -1);
}

Value channels_second(const Value& x) {
  return permute(x, Shape{0, x.rank() - 1} + count_up(1, x.rank() - 1));
}

Value reflected(const Value& position, double low, double high) {
  if (low == high) return full_like(position, low);
  return high - abs(remainder(position - low, 2 * (high - low)) - (high - low));
}

Value grid_sample(const Node& node) {
  enum Filter : uint8_t { linear, cubic, nearest };
  enum Edge : uint8_t { zeros, border, reflection };
  const Value x = widened(of_rank(node[0], 3, true)), grid = as(of_rank(node[1], x.rank()), x.dtype());
  if (grid.shape(0) != x.shape(0) || grid.shape(-1) != x.rank() - 2)
    fail("the grid {} does not suit {}", weft::to_string(grid.type()), weft::to_string(x.type()));
  const auto filter =
      static_cast<Filter>(choice(node, "mode", {"linear", "cubic", "nearest", "bilinear", "bicubic"}) % 3);
  const auto edge = static_cast<Edge>(choice(node, "padding_mode", {"zeros", "border", "reflection"}));
  const double margin = node.integer("align_corners", 0) != 0 ? 0 : 0.5;
  std::vector<Taps> axes;
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    const double last = x.shape(axis) - 1;
    const auto moved_in = [&](const Value& place) {
      return edge == zeros ? place
                           : clip(edge == border ? place : reflected(place, -margin, last + margin), 0, last);
    };
    const Value position =
        ((select(grid, -1, x.rank() - 1 - axis) + 1) * (last + 2 * margin) - 2 * margin) / 2;
    Taps taps = filter == cubic    ? cubic_taps(position)
                : filter == linear ? linear_taps(moved_in(position))
                                   : Taps{unsqueeze(round(moved_in(position)), -1), ones({1}, x.dtype())};
    if (filter == cubic) taps.places = moved_in(taps.places);
    axes.push_back(zero_outside(taps, x.shape(axis)));
  }
  return as(channels_second(sum(weighted_taps(x, axes), -2)), node[0].dtype());
}

Value affine_grid(const Node& node) {
  const Value theta = widened(of_rank(node[0], 3));
  const Shape extents = part(node.constant(1).to_vector<int64_t>(), 2);
  const bool is_aligned = node.integer("align_corners", 0) != 0;
  Values coordinates{ones(extents, theta.dtype())};
  for (int64_t axis = 0; const int64_t n : extents) {
    const auto place = [&](int64_t i) {
      return is_aligned ? (n > 1 ? 2.0 * i / (n - 1) : 0) - 1 : (2.0 * i + 1) / n - 1;
    };
    coordinates.insert(coordinates.begin(),
                       expand(along(table(theta.dtype(), {n}, place), axis++, std::ssize(extents)), extents));
  }
  const Value grid = matmul(flatten(stack(coordinates, -1), 0, -2), transpose(theta));
  return as(reshape(grid, Shape{theta.shape(0)} + extents + Shape{std::ssize(extents)}), node[0].dtype());
}

// Samples are [regions, rows, columns, samples down, samples across]. Without a sampling ratio their number
// depends on each region, so there are as many as a region of twice the image's size needs, and the rest
// weigh nothing.
Value roi_align(const Node& node) {
  const Value x = widened(of_rank(node[0], 4)), rois = as(of_rank(node[1], 2), x.dtype());
  const bool is_centred = node.opset() >= 16 && choice(node, "coordinate_transformation_mode",
                                                       {"half_pixel", "output_half_pixel"}) == 0;
  const Value corners = rois * node.number("spatial_scale", 1) - (is_centred ? 0.5 : 0);
  const int64_t ratio = std::clamp<int64_t>(node.integer("sampling_ratio", 0), 0, INT32_MAX);
  std::vector<Taps> axes;
  Value population = scalar(1, x.dtype()), is_sample = scalar(true);
  for (const int64_t i : {0, 1}) {
    const int64_t extent = x.shape(2 + i),
                  cells = positive(node, i == 0 ? "output_height" : "output_width", 1);
    const int64_t most = ratio > 0 ? ratio : (2 * extent + cells - 1) / cells;
    const Value start = along(select(corners, 1, 1 - i), 0, 5),
                span = along(select(corners, 1, 3 - i), 0, 5) - start;
    const Value size = (is_centred ? span : maximum(span, 1)) / cells,
                count = ratio > 0 ? full_like(size, ratio) : ceil(size);
    check(count <= most, "a region is more than twice as large as the image");
    const Value cell = along(cast(arange(cells), x.dtype()), 1 + i, 5),
                sample = along(cast(arange(most), x.dtype()), 3 + i, 5);
    const Value position = start + cell * size + (sample + 0.5) * size / maximum(count, 1);
    const Taps taps = linear_taps(clip(position, 0, extent - 1));
    axes.push_back(zero_unless(taps, unsqueeze((position >= -1) & (position <= extent), -1)));
    population *= maximum(count, 1);
    is_sample = is_sample & (sample < count);
  }
  const Value terms = weighted_taps(x, axes, along(node[2], 0, 5)),
              counts = unsqueeze(unsqueeze(is_sample, -1), -1);
  const Value y = choice(node, "mode", {"avg", "max"}) == 0
                      ? sum(where(counts, terms, 0), {3, 4, 5}) / squeeze(population, 4)
                      : max(where(counts, terms, -infinity), {3, 4, 5});
  return as(channels_second(where(y == -infinity, 0, y)), node[0].dtype());
}

// The samples are [batch * offset groups, taps..., windows...], and then the columns of a matmul.
Value deformable_convolution(const Node& node) {
  const Value x = widened(of_rank(node[0], 3, true)), weight = widened(node[1]);
  const Slides slides = slides_of(node, part(x.shape(), 2), part(weight.shape(), 2));
  const Shape taps = each(slides, &Slide::taps), counts = each(slides, &Slide::count);
  const int64_t rank = std::ssize(slides), batch = x.shape(0), groups = positive(node, "group", 1),
                images = batch * positive(node, "offset_group", 1);
  const Value offsets = reshape(widened(node[2]), Shape{images} + taps + Shape{rank} + counts);
  std::vector<Taps> axes;
  for (int64_t i = 0; const Slide& s : slides) {
    const Value place = along(arange(s.taps) * s.dilation, i, 2 * rank) +
                        along(arange(s.count()) * s.stride - s.before, rank + i, 2 * rank);
    axes.push_back(zero_outside(linear_taps(place + select(offsets, 1 + rank, i++)), s.extent));
  }
  const Value pieces = reshape(x, Shape{images, -1} + part(x.shape(), 2));
  Value columns = channels_second(sum(weighted_taps(pieces, axes), -2));
  if (node.has_input(4)) columns *= reshape(node[4], Shape{images, 1} + taps + counts);
  const Value products = matmul(reshape(weight, {groups, weight.shape(0) / groups, -1}),
                                reshape(columns, {batch, groups, -1, element_count(counts)}));
  const Value y = reshape(products, Shape{batch, weight.shape(0)} + counts);
  return as(node.has_input(3) ? y + along(node[3], 1, y.rank()) : y, node[0].dtype());
}

}  // namespace

Ops sampling_ops() {
  return {
      {"GridSample", "align_corners mode padding_mode", grid_sample},
      {"AffineGrid", "align_corners", affine_grid},
      {"RoiAlign",
       "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
       roi_align},
      {"DeformConv", "dilations group kernel_shape offset_group pads strides", deformable_convolution},
  };
}

}  // namespace weft::onnx
