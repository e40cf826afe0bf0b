// Constants, and what is made from shapes.

#include "ops/common.h"
#include "text.h"

namespace weft::onnx {
namespace {

Data constant_of(const Node& node) {
  for (const std::string name : {"value", "sparse_value"})
    if (const auto* datum = std::get_if<Datum>(Invocation::of(node).attribute(name))) return {*datum};
  if (node.has("value_int")) return known(Tensor::scalar(node.integer("value_int")));
  if (node.has("value_ints")) return known(Tensor::from(node.integers("value_ints")));
  if (node.has("value_float")) return known(Tensor::scalar(node.number("value_float")).to(f32));
  if (node.has("value_floats")) return known(Tensor::from(node.numbers("value_floats")).to(f32));
  if (node.has("value_string")) return {known_text({node.text("value_string")}, {})};
  if (!node.has("value_strings")) fail("it has no value");
  const Texts texts = node.texts("value_strings");
  return {known_text(texts, {std::ssize(texts)})};
}

Dims lengths_in(const Datum& input) {
  if (const auto* value = std::get_if<Value>(&input.content)) return lengths_of(*value);
  const Shape shape = input.type().shape;
  return {shape.begin(), shape.end()};
}

/// Sizes of the node's input as a tensor of this shape.
Data as_data(const Node& node, const Dims& sizes, const Shape& shape) {
  if (const std::optional<Shape> fixed = detail::fixed_shape(sizes))
    return known(Tensor::from(*fixed, shape));
  Values values;
  for (const Size& size : sizes) values.push_back(detail::value_of(size));
  const bool is_given =
      std::ranges::all_of(sizes, [](const Size& size) { return size.formula().has_value(); });
  return {{.content = reshape(stack(values), shape),
           .sources = is_given ? std::set<std::string>() : Invocation::of(node).input(0).sources,
           .is_size = true}};
}

Data size_of(const Node& node) {
  const Dims sizes = lengths_in(Invocation::of(node).input(0));
  return as_data(node, {std::accumulate(sizes.begin(), sizes.end(), Size(1), std::multiplies())}, {});
}

Data shape_of(const Node& node) {
  const Dims shape = lengths_in(Invocation::of(node).input(0));
  const auto bound = [&](const std::string& name, int64_t fallback) {
    const int64_t axis = node.integer(name, fallback);
    return axis < 0 ? axis + std::ssize(shape) : axis;
  };
  Dims sizes;
  for (const int64_t axis : part(count_up(0, std::ssize(shape)), bound("start", 0), bound("end", max_rank)))
    sizes.push_back(shape[axis]);
  return as_data(node, sizes, {std::ssize(sizes)});
}

Value constant_of_shape(const Node& node) {
  const Tensor value = node.has("value") ? node.tensor("value") : Tensor::scalar(0.0F);
  const Dims sizes = sizes_of(node, 0);
  if (const std::optional<Shape> shape = detail::fixed_shape(sizes))
    return full(*shape, value.get(0), value.dtype());
  return detail::expand_to(scalar(value.get(0), value.dtype()), sizes);
}

/// Of which some operand is known only when the model runs.
Value range_of_any_size(const Node& node) {
  const DType dtype = node[0].dtype(), wide = !is_float(dtype) ? i64 : dtype == f64 ? f64 : f32;
  const auto operand = [&](size_t input) { return reshape(as(node[input], wide), {}); };
  const Value start = operand(0), distance = operand(1) - start, delta = operand(2);
  check(delta != 0, "Range: the step is 0");
  const Value count = is_float(dtype) ? cast(ceil(distance / delta), i64)
                                      : trunc_divide(distance + delta - where(delta > 0, 1, -1), delta);
  const Value steps = detail::count_up_to(greater(detail::sizes_in(count)[0], 0));
  return as(as(steps, wide) * delta + start, dtype);
}

Value range(const Node& node) {
  const Data& inputs = Invocation::of(node).inputs;
  if (std::ranges::any_of(inputs,
                          [](const Datum& each) { return std::holds_alternative<Value>(each.content); }))
    return range_of_any_size(node);
  const Scalar start = constant_number(node, 0), limit = constant_number(node, 1),
               delta = constant_number(node, 2);
  const DType dtype = node[0].dtype();
  if (!is_float(dtype)) return arange(start, limit, delta, dtype);
  const double count = std::ceil((limit.as<double>() - start.as<double>()) / delta.as<double>());
  if (std::isnan(count) || count > max_elements) fail("it would have {} elements", count);
  const Value steps = cast(arange(static_cast<int64_t>(std::max(count, 0.0))), dtype == f64 ? f64 : f32);
  return as(steps * delta + start, dtype);
}

Value eye_like(const Node& node) {
  const Value x = of_rank(node[0], 2);
  return cast(positions(x, 1) - positions(x, 0) == node.integer("k", 0),
              dtype_attribute(node, "dtype", x.dtype()));
}

Value one_hot_of(const Node& node) {
  const auto depth = constant_number(node, 1).as<int64_t>();
  const Value given = as(node[0], i64), values = flatten(node[2]);
  const int64_t axis = axis_in(given.rank() + 1, node.integer("axis", -1));
  const Value indices = unsqueeze(node.opset() < 11 ? given : where(given < 0, given + depth, given), axis);
  return where(indices == along(arange(depth), axis, indices.rank()), select(values, 0, 1),
               select(values, 0, 0));
}

}  // namespace

Ops creation_ops() {
  return {
      {"Constant",
       "sparse_value value value_float value_floats value_int value_ints value_string value_strings",
       {},
       constant_of},
      {"Identity",
       "",
       {},
       [](const Node& node) {
         return Data{Invocation::of(node).inputs.empty() ? Datum() : Invocation::of(node).inputs[0]};
       }},
      {"Shape", "end start", {}, shape_of},
      {"Size", "", {}, size_of},
      {"ConstantOfShape", "value", constant_of_shape},
      {"Range", "stash_type", range},
      {"EyeLike", "dtype k", eye_like},
      {"OneHot", "axis", one_hot_of},
  };
}

}  // namespace weft::onnx
