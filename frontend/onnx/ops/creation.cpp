// Constants, and what is made from shapes.

#include "ops/common.h"

namespace weft::onnx {
namespace {

Data constant_of(const Node& node) {
  for (const std::string name : {"value", "sparse_value"})
    if (const auto* datum = std::get_if<Datum>(Invocation::of(node).attribute(name))) return {*datum};
  if (node.has("value_int")) return known(Tensor::scalar(node.integer("value_int")));
  if (node.has("value_ints")) return known(Tensor::from(node.integers("value_ints")));
  if (node.has("value_float")) return known(Tensor::scalar(node.number("value_float")).to(f32));
  if (node.has("value_floats")) return known(Tensor::from(node.numbers("value_floats")).to(f32));
  fail("it has no number: weft has no strings");
}

Data shape_of(const Node& node) {
  const Shape shape = Invocation::of(node).input(0).type().shape;
  const auto bound = [&](const std::string& name, int64_t fallback) {
    const int64_t axis = node.integer(name, fallback);
    return axis < 0 ? axis + std::ssize(shape) : axis;
  };
  return known(Tensor::from(part(shape, bound("start", 0), bound("end", max_rank))));
}

Value constant_of_shape(const Node& node) {
  const Tensor value = node.has("value") ? node.tensor("value") : Tensor::scalar(0.0F);
  return full(node.constant(0).to_vector<int64_t>(), value.get(0), value.dtype());
}

Value range(const Node& node) {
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

Data nonzero(const Node& node) {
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
      {"Size",
       "",
       {},
       [](const Node& node) { return known(Tensor::scalar(Invocation::of(node).input(0).type().size())); }},
      {"NonZero", "", {}, nonzero},
      {"ConstantOfShape", "value", constant_of_shape},
      {"Range", "stash_type", range},
      {"EyeLike", "dtype k", eye_like},
      {"OneHot", "axis", one_hot_of},
  };
}

}  // namespace weft::onnx
