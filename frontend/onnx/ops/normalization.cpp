#include "ops/common.h"

namespace weft::onnx {
namespace {

/// Before opset 13 these work on all the axes from `axis` on, as one.
Op row_function(std::string_view name, Value (*function)(const Operand&, int64_t)) {
  return {name, "axis", [=](const Node& node) {
            const Value x = node[0];
            const int64_t axis = axis_in(x.rank(), node.integer("axis", node.opset() < 13 ? 1 : -1));
            if (node.opset() >= 13 || axis == x.rank() - 1) return function(x, axis);
            return reshape(function(flatten(x, axis), axis), x.shape());
          }};
}

Value hardmax(const Operand& x, int64_t axis) {
  return cast(argmax(x, axis, true) == positions(x.value(), axis), x.type().dtype);
}

double epsilon(const Node& node) { return node.number("epsilon", 1e-5F); }

/// `normal * scale + bias`, where those are inputs 1 and 2 and lie along axis 1.
Value affine(const Node& node, const Value& normal) {
  return normal * along(as(node[1], normal.dtype()), 1, normal.rank()) +
         along(as(node[2], normal.dtype()), 1, normal.rank());
}

Results batch_normalization(const Node& node) {
  const Value x = of_rank(node[0], 2, true);
  const bool trains = node.opset() >= 14 ? node.integer("training_mode", 0) != 0 : node.has_output(1);
  if (!trains) {
    // Without `spatial`, every position is a channel of its own.
    const Value y = batch_norm(
        node.integer("spatial", 1) != 0 ? x : flatten(x, 1),
        {flatten(node[3]), flatten(node[4]), flatten(node[1]), flatten(node[2]), false, 0, epsilon(node)});
    return reshape(y, x.shape());
  }
  if (node.integer("spatial", 1) == 0) fail("weft trains only with spatial statistics");
  const Shape axes = Shape{0} + count_up(2, x.rank());
  const Value wide = widened(x);
  const auto running = [&](const Value& old, const Value& batch) {
    const double momentum = node.number("momentum", 0.9F);
    return as(old * momentum + batch * (1 - momentum), old.dtype());
  };
  return {as(affine(node, standardize(wide, axes, epsilon(node))), x.dtype()),
          running(node[3], mean(wide, axes)), running(node[4], var(wide, axes, {.correction = 0}))};
}

Value instance_normalization(const Node& node) {
  const Value x = of_rank(node[0], 3, true);
  return as(affine(node, standardize(widened(x), count_up(2, x.rank()), epsilon(node))), x.dtype());
}

// Before opset 21 the scale and the bias are one for each group.
Value group_normalization(const Node& node) {
  const Value x = of_rank(node[0], 2, true);
  expect_fixed(x, 1, "the number of channels");
  const int64_t groups = positive(node, "num_groups");
  const Value grouped =
      reshape(widened(x), Shape{x.shape(0), groups, x.shape(1) / groups} + part(x.shape(), 2));
  const Value normal = standardize(grouped, count_up(2, grouped.rank()), epsilon(node));
  return as(reshape(affine(node, node.opset() < 21 ? normal : reshape(normal, x.shape())), x.shape()),
            x.dtype());
}

Shape last_axes(const Node& node) {
  return count_up(axis_in(node[0].rank(), node.integer("axis", -1)), node[0].rank());
}

Results layer_normalization(const Node& node) {
  const Value x = widened(node[0]);
  const Shape axes = last_axes(node);
  Value y = as(standardize(x, axes, epsilon(node)), node[0].dtype()) * node[1];
  if (node.has_input(2)) y += node[2];
  if (node.output_count() == 1) return y;
  const DType stash = dtype_attribute(node, "stash_type", f32);
  return {y, as(mean(x, axes, true), stash),
          as(rsqrt(var(x, axes, {.correction = 0, .keepdim = true}) + epsilon(node)), stash)};
}

Value rms_normalization(const Node& node) {
  const Value x = widened(node[0]);
  return as(x * rsqrt(mean(square(x), last_axes(node), true) + epsilon(node)), node[1].dtype()) * node[1];
}

Value lp_normalization(const Node& node) {
  const Value x = widened(node[0]);
  const int64_t axis = node.integer("axis", -1), p = node.integer("p", 2);
  if (p != 1 && p != 2) fail("p is {}, but must be 1 or 2", p);
  const Value total = sum(p == 1 ? abs(x) : square(x), axis, true), safe = where(total == 0, 1, total);
  return as(x / (p == 1 ? safe : sqrt(safe)), node[0].dtype());
}

Value mean_variance_normalization(const Node& node) {
  const Value x = widened(node[0]);
  const Shape axes = node.has("axes") ? node.integers("axes") : Shape{0, 2, 3};
  return as((x - mean(x, axes, true)) / (stddev(x, axes, {.correction = 0, .keepdim = true}) + 1e-9),
            node[0].dtype());
}

Value local_response_normalization(const Node& node) {
  const Value x = widened(node[0]);
  const int64_t size = positive(node, "size");
  const Value energy = sum(windows(pad_axis(square(x), 1, (size - 1) / 2, size / 2), 1, size), 2);
  return as(x / pow(energy * (node.number("alpha", 1e-4F) / size) + node.number("bias", 1),
                    node.number("beta", 0.75)),
            node[0].dtype());
}

}  // namespace

Ops normalization_ops() {
  return {
      row_function("Softmax", softmax),
      row_function("LogSoftmax", log_softmax),
      row_function("Hardmax", hardmax),
      {"BatchNormalization", "consumed_inputs epsilon is_test momentum spatial training_mode",
       batch_normalization},
      {"InstanceNormalization", "consumed_inputs epsilon", instance_normalization},
      {"GroupNormalization", "epsilon num_groups stash_type", group_normalization},
      {"LayerNormalization", "axis epsilon stash_type", layer_normalization},
      {"RMSNormalization", "axis epsilon stash_type", rms_normalization},
      {"LpNormalization", "axis p", lp_normalization},
      {"MeanVarianceNormalization", "axes", mean_variance_normalization},
      {"LRN", "alpha beta bias size", local_response_normalization},
  };
}

}  // namespace weft::onnx
