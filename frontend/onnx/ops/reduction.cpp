#include "ops/common.h"

namespace weft::onnx {
namespace {

/// `body` keeps the axes, and gets narrow floats as f32.
Op reduction(std::string_view name, Value (*body)(const Value&, const Shape&)) {
  return {name, "axes keepdims noop_with_empty_axes", [=](const Node& node) {
            const Value x = node[0];
            Shape axes = axes_in(x.rank(), listed(node, "axes", 1).value_or(Shape()));
            if (axes.empty() && node.integer("noop_with_empty_axes", 0) == 0) axes = count_up(0, x.rank());
            const Value result = as(body(is_float(x.dtype()) ? widened(x) : x, axes), x.dtype());
            return node.integer("keepdims", 1) != 0 ? result : squeeze(result, axes);
          }};
}

Value real(const Value& x) { return is_float(x.dtype()) ? x : cast(x, f64); }

/// With one more element, the least or the largest, along each of the axes that is empty.
Value never_empty(Value x, const Shape& axes, bool is_most) {
  for (const int64_t axis : axes)
    if (x.shape(axis) == 0) x = pad_axis(x, axis, 0, 1, {.value = extreme(x.dtype(), is_most)});
  return x;
}

Value average(const Value& x, const Shape& axes) {
  if (is_float(x.dtype())) return mean(x, axes, true);
  const Value total = sum(x, axes, true);
  if (is_bounded(x)) return trunc_divide(total, count_along(x, axes, true));
  return trunc_divide(total, x.size() / std::max<int64_t>(total.size(), 1));
}

Op position_of(std::string_view name, Value (*find)(const Operand&, const Axes&, bool)) {
  return {name, "axis keepdims select_last_index", [=](const Node& node) {
            const int64_t axis = node.integer("axis", 0);
            const bool keeps = node.integer("keepdims", 1) != 0;
            if (node.integer("select_last_index", 0) == 0) return find(node[0], axis, keeps);
            const Value from_end = find(flip(node[0], axis), axis, keeps);
            return is_bounded(node[0], axis) ? count_along(node[0], axis, keeps) - 1 - from_end
                                             : node[0].shape(axis) - 1 - from_end;
          }};
}

Op cumulative(std::string_view name, Value (*function)(const Operand&, int64_t), int identity) {
  return {name, "exclusive reverse", [=](const Node& node) {
            const auto axis = constant_number(node, 1).as<int64_t>();
            const auto turned = [&](const Value& x) {
              return node.integer("reverse", 0) != 0 ? flip(x, axis) : x;
            };
            Value x = turned(node[0]);
            if (node.integer("exclusive", 0) != 0 && x.size() > 0)
              x = pad_axis(x, axis, 1, -1, {.value = identity});
            return as(turned(function(x, axis)), x.dtype());
          }};
}

Results top_k(const Node& node) {
  const int64_t axis = node.integer("axis", -1);
  const bool largest = node.integer("largest", 1) != 0;
  const Ranked best = node.has("k") ? topk(node[0], node.integer("k"), axis, largest)
                      : node.is_constant(1)
                          ? topk(node[0], constant_number(node, 1).as<int64_t>(), axis, largest)
                          : dynamic_topk(node[0], node[1], axis, largest);
  return {best.values, best.indices};
}

Value loss_of(const Node& node, const Value& log_probabilities) {
  const Value labels = as(node[1], i64);
  const Value counts =
      node.has("ignore_index") ? labels != node.integer("ignore_index") : expand_as(true, labels);
  const Value classes = where(counts, labels, 0), x = widened(log_probabilities);
  const Value weights = node.has_input(2) ? where(counts, index_select(widened(node[2]), 0, classes), 0)
                                          : cast(counts, x.dtype());
  const Value losses = where(counts, -squeeze(gather(x, 1, unsqueeze(classes, 1)), 1) * weights, 0);
  const size_t kind = choice(node, "reduction", {"mean", "sum", "none"});
  return as(kind == 0 ? sum(losses) / sum(weights) : kind == 1 ? sum(losses) : losses, node[0].dtype());
}

Results cross_entropy(const Node& node) {
  const Value log_probabilities = log_softmax(widened(node[0]), 1);
  return {loss_of(node, log_probabilities), as(log_probabilities, node[0].dtype())};
}

}  // namespace

Ops reduction_ops() {
  using V = const Value&;
  using A = const Shape&;
  return {
      reduction("ReduceSum", [](V x, A axes) { return sum(x, axes, true); }),
      reduction("ReduceProd", [](V x, A axes) { return prod(x, axes, true); }),
      reduction("ReduceMax", [](V x, A axes) { return max(never_empty(x, axes, false), axes, true); }),
      reduction("ReduceMin", [](V x, A axes) { return min(never_empty(x, axes, true), axes, true); }),
      reduction("ReduceMean", average),
      reduction("ReduceL1", [](V x, A axes) { return sum(abs(x), axes, true); }),
      reduction("ReduceL2", [](V x, A axes) { return root_of(sum(square(real(x)), axes, true)); }),
      reduction("ReduceSumSquare", [](V x, A axes) { return sum(square(x), axes, true); }),
      reduction("ReduceLogSum", [](V x, A axes) { return log(sum(real(x), axes, true)); }),
      reduction("ReduceLogSumExp",
                [](V x, A axes) { return logsumexp(never_empty(real(x), axes, false), axes, true); }),
      position_of("ArgMax", argmax),
      position_of("ArgMin", argmin),
      cumulative("CumSum", cumsum, 0),
      cumulative("CumProd", cumprod, 1),
      {"TopK", "axis k largest sorted", top_k},
      {"NegativeLogLikelihoodLoss", "ignore_index reduction",
       [](const Node& node) { return loss_of(node, node[0]); }},
      {"SoftmaxCrossEntropyLoss", "ignore_index reduction", cross_entropy},
  };
}

}  // namespace weft::onnx
