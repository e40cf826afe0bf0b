// Ops whose results have a size that depends on data.

#include "formulas/suppression.h"
#include "ops/common.h"

namespace weft::onnx {
namespace {

// The result for what is known is known too, and has a fixed size.
Data coordinates(const Node& node) {
  if (!node.is_constant(0)) return {{transpose(nonzero(node[0])), Invocation::of(node).input(0).sources}};
  const Tensor x = node.constant(0);
  Shape found;
  for (int64_t i = 0; i < x.size(); ++i)
    if (x.get(i).as<bool>()) found.push_back(i);
  const Tensor indices(i64, {x.rank(), std::ssize(found)});
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis)
    for (int64_t i = axis * std::ssize(found); int64_t& position : found) {
      indices.set(i++, position % x.shape()[axis]);
      position /= x.shape()[axis];
    }
  return known(indices);
}

// The condition may be shorter than the axis.
Value compressed(const Node& node) {
  const Value x = node.has("axis") ? node[0] : flatten(node[0]);
  const int64_t axis = node.integer("axis", 0);
  if (!node.is_constant(1)) return index_select(x, axis, flatten(nonzero(of_rank(node[1], 1))));
  const std::vector<bool> is_kept = node.constant(1).to_vector<bool>();
  Shape picks = count_up(0, std::ssize(is_kept));
  std::erase_if(picks, [&](int64_t i) { return !is_kept[i]; });
  return index_select(x, axis, Tensor::from(picks));
}

Results distinct(const Node& node) {
  const Unique found =
      unique(node[0], {node.integer("sorted", 1) != 0,
                       node.has("axis") ? std::optional(node.integer("axis")) : std::nullopt});
  return {found.values, found.first, found.inverse, found.counts};
}

// Each class of each example is a group.
Value suppressed(const Node& node) {
  Value boxes = widened(of_rank(node[0], 3));
  const Value scores = of_rank(node[1], 3);
  if (boxes.shape(2) != 4)
    fail("expected boxes of [batch, count, 4], found {}", weft::to_string(boxes.type()));
  if (node.integer("center_point_box", 0) != 0) {
    const Value centre = slice(boxes, 2, 0, 2), half = slice(boxes, 2, 2) / 2;
    boxes = concat({centre - half, centre + half}, 2);
  }
  const auto number = [&](size_t input, const Value& absent) {
    return node.has_input(input) ? reshape(node[input], {}) : absent;
  };
  const Value limit = number(2, scalar(0));
  const double most = detail::sizes_in(limit)[0].range().most;
  const Value is_box = expand_as(true, unsqueeze(select(boxes, 2, 0), 1)),
              is_candidate =
                  is_box && (node.has_input(4) ? scores > reshape(node[4], {}) : expand_as(true, scores));
  // Groups are counted at their bounds, so that their numbers are the same in every run.
  const auto by_group = [](const Value& x) { return flatten(padded(x), 0, 1); };
  const Value pairs = detail::suppress(by_group(where(unsqueeze(is_candidate, 3), unsqueeze(boxes, 1), 0)),
                                       by_group(where(is_candidate, scores, 0)), by_group(is_candidate),
                                       as(number(3, scalar(0.0)), boxes.dtype()), limit,
                                       static_cast<int64_t>(std::min<double>(most, max_elements)));
  const Value group = slice(pairs, 1, 0, 1);
  const int64_t classes = is_candidate.shape(1);
  return concat({trunc_divide(group, classes), fmod(group, classes), slice(pairs, 1, 1)}, 1);
}

}  // namespace

Ops selection_ops() {
  return {
      {"NonZero", "", {}, coordinates},
      {"Compress", "axis", compressed},
      {"Unique", "axis sorted", distinct},
      {"NonMaxSuppression", "center_point_box", suppressed},
  };
}

}  // namespace weft::onnx
