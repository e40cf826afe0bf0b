#include "ops/common.h"

namespace weft::onnx {
namespace {

/// Indices as i64s, with the negative ones counted from the end.
Value wrapped(const Value& indices, const Operand& extent) {
  if (!is_integer(indices.dtype()))
    fail("indices must be integers, but are {}", weft::to_string(indices.type()));
  const Value wide = as(indices, i64);
  return where(wide < 0, wide + extent, wide);
}

// Known indices at even steps are a slice, which needs no check when it runs.
Value gathered(const Node& node) {
  const Value x = node[0];
  const int64_t axis = axis_in(x.rank(), node.integer("axis", 0)), extent = x.shape(axis);
  if (is_bounded(x, axis) && node.is_constant(1) && node[1].size() == 1)
    return reshape(select(x, axis, node.constant(1).item<int64_t>()),
                   part(x.shape(), 0, axis) + node[1].shape() + part(x.shape(), axis + 1));
  if (!node.is_constant(1) || node[1].size() == 0 || is_bounded(x, axis))
    return index_select(x, axis, wrapped(node[1], size_along(x, axis)));
  Shape picks = node.constant(1).to_vector<int64_t>();
  for (int64_t& pick : picks) {
    if (pick < -extent || pick >= extent)
      fail("the index {} is outside axis {} of {}", pick, axis, weft::to_string(x.type()));
    pick += pick < 0 ? extent : 0;
  }
  const int64_t step = picks.size() > 1 ? picks[1] - picks[0] : 1;
  // A table of indices stays one, so that a model has the same ops at each size of its batch.
  const bool is_list = std::ranges::max(node[1].shape() + Shape{1}) == node[1].size();
  if (!is_list || step <= 0 ||
      std::ranges::adjacent_find(picks, [&](int64_t a, int64_t b) { return b - a != step; }) != picks.end())
    return index_select(x, axis, Tensor::from(picks, node[1].shape()));
  return reshape(slice(x, axis, picks.front(), picks.back() + 1, step),
                 part(x.shape(), 0, axis) + node[1].shape() + part(x.shape(), axis + 1));
}

Value gathered_elements(const Node& node) {
  const int64_t axis = node.integer("axis", 0);
  return gather(node[0], axis, wrapped(node[1], size_along(node[0], axis)));
}

/// `x` as a matrix, for each position of the batch axes, whose rows are what the tuples in the last axis of
/// `indices` address; and the row of each tuple.
std::pair<Value, Value> addressed_rows(const Value& x, const Value& indices, int64_t batch_axes) {
  expect_fixed(of_rank(indices, batch_axes + 1, true), -1, "the last axis of the indices");
  const int64_t end = batch_axes + indices.shape(-1);
  const Shape batch = part(of_rank(x, end, true).shape(), 0, batch_axes),
              tuples = part(indices.shape(), 0, indices.rank() - 1);

  if (batch_axes < 0 || batch != part(tuples, 0, batch_axes))
    fail("{} and {} do not share {} batch axes", weft::to_string(x.type()), weft::to_string(indices.type()),
         batch_axes);
  Value row = expand_as(0, sum(indices, -1));
  for (int64_t axis = batch_axes; axis < end; ++axis) {
    const Operand extent = size_along(x, axis);
    const Value index = wrapped(select(indices, -1, axis - batch_axes), extent);
    // One that is out of range must not reach another row.
    row = where((index >= 0) & (index < extent) & (row >= 0), row * extent + index, -1);
  }
  const Shape matrix{element_count(part(x.shape(), batch_axes, end)), element_count(part(x.shape(), end))};
  return {reshape(x, batch_axes > 0 ? Shape{element_count(batch)} + matrix : matrix), row};
}

Value gathered_rows(const Node& node) {
  const int64_t batch_axes = std::clamp<int64_t>(node.integer("batch_dims", 0), -1, max_rank);
  const auto [matrix, rows] = addressed_rows(node[0], node[1], batch_axes);
  return reshape(
      batch_axes > 0 ? rows_of_each(matrix, flatten(rows, 0, batch_axes - 1)) : index_select(matrix, 0, rows),
      rows.shape() + part(node[0].shape(), batch_axes + node[1].shape(-1)));
}

Value scatter_reducing(const Node& node, const Value& x, int64_t axis, const Value& indices,
                       const Value& updates) {
  enum Kind : uint8_t { none, add, mul, most, least };
  const auto kind = static_cast<Kind>(choice(node, "reduction", {"none", "add", "mul", "max", "min"}));
  if (kind == none) return scatter(x, axis, indices, updates);
  if (kind == add) return scatter_add(x, axis, indices, updates);
  // One position of the axis at a time, within which no two updates meet.
  const auto step = [&](const Value& state, const std::pair<Value, Value>& slices) {
    const Value places = transpose(slices.first, 0, axis), next = transpose(slices.second, 0, axis),
                old = gather(state, axis, places);
    const Value both = kind == mul ? old * next : kind == most ? maximum(old, next) : minimum(old, next);
    return std::pair{scatter(state, axis, places, both), std::tuple()};
  };
  return scan(step, x,
              std::pair{unsqueeze(transpose(indices, 0, axis), 1), unsqueeze(transpose(updates, 0, axis), 1)})
      .first;
}

Value scattered_elements(const Node& node) {
  const int64_t axis = node.integer("axis", 0);
  return scatter_reducing(node, node[0], axis, wrapped(node[1], size_along(node[0], axis)), node[2]);
}

Value scattered_rows(const Node& node) {
  const auto [matrix, rows] = addressed_rows(node[0], node[1], 0);
  if (is_bounded(matrix) || is_bounded(rows) || is_bounded(node[2])) {
    const Value column = reshape(rows, {rows.size(), 1}),
                updates = detail::reshape_to(node[2], {length_of(column, 0), length_of(matrix, 1)});
    return detail::reshape_to(scatter_reducing(node, matrix, 0, expand_as(column, updates), updates),
                              lengths_of(node[0]));
  }
  const Shape shape{rows.size(), matrix.shape(1)};
  return reshape(scatter_reducing(node, matrix, 0, expand(reshape(rows, {rows.size(), 1}), shape),
                                  reshape(node[2], shape)),
                 node[0].shape());
}

Value cache_update(const Node& node) {
  const Value cache = node[0], update = node[1];
  const int64_t axis = axis_in(cache.rank(), node.integer("axis", -2));
  Value places = positions(update, axis);
  if (node.has_input(2)) places += along(node[2], 0, cache.rank());
  if (choice(node, "mode", {"linear", "circular"}) == 1) places = remainder(places, size_along(cache, axis));
  return scatter(cache, axis, expand_as(places, update), update);
}

Value reversed_sequences(const Node& node) {
  const Value x = of_rank(node[0], 2, true);
  const int64_t time = node.integer("time_axis", 0);
  const Value lengths = along(node[1], node.integer("batch_axis", 1), x.rank()), step = positions(x, time);
  return gather(x, time, expand_as(where(step < lengths, lengths - 1 - step, step), x));
}

}  // namespace

Ops indexing_ops() {
  return {
      {"Gather", "axis", gathered},
      {"GatherElements", "axis", gathered_elements},
      {"GatherND", "batch_dims", gathered_rows},
      {"Scatter", "axis", scattered_elements},
      {"ScatterElements", "axis reduction", scattered_elements},
      {"ScatterND", "reduction", scattered_rows},
      {"TensorScatter", "axis mode", cache_update},
      {"ReverseSequence", "batch_axis time_axis", reversed_sequences},

  };
}

}  // namespace weft::onnx
