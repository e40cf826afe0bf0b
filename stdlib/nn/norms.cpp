#include "weft/nn/norms.h"

#include <limits>
#include <numeric>

#include "common.h"
#include "weft/collectives.h"

namespace weft::nn {
namespace {

std::vector<int64_t> axes_from(int64_t first, const Value& x) {
  std::vector<int64_t> axes(x.rank() - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::vector<int64_t> last_axes(const Scope& scope, const Value& x, const Shape& shape) {
  if (x.rank() < std::ssize(shape) || !std::equal(shape.rbegin(), shape.rend(), x.shape().rbegin()))
    scope.fail(
        fmt::format("expected a shape that ends in {}, found {}", to_string(shape), to_string(x.type())));
  return axes_from(x.rank() - std::ssize(shape), x);
}

/// The shape in which a number for each channel broadcasts to `x`.
Shape along_channels(const Value& x) {
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.shape(1);
  return shape;
}

/// Each channel's mean and unbiased variance, over the examples of all ranks.
std::pair<Value, Value> pooled_moments(const Value& x, const std::vector<int64_t>& others) {
  const std::vector<Value> sums = all_reduce({cast(count_along(x, others), x.dtype()), sum(x, others)});
  const Value centre = sums[1] / sums[0];
  return {centre, all_reduce(sum(square(x - reshape(centre, along_channels(x))), others)) / (sums[0] - 1)};
}

}  // namespace

Affine::Affine(std::string kind, const TensorType& type, bool has_weight, bool has_bias)
    : Layer(std::move(kind)) {
  for (const int64_t extent : type.shape) at_least(1, extent, this->kind(), "a size");
  if (has_weight) weight = parameter("weight", Tensor::full(type, 1));
  if (has_bias) bias = parameter("bias", Tensor::full(type, 0));
}

Value Affine::affine(Value x, const Shape& shape) const {
  if (weight) x = x * reshape(*weight, shape);
  return bias ? x + reshape(*bias, shape) : x;
}

RunningNorm::RunningNorm(std::string kind, const TensorType& type, bool is_affine, bool tracks)
    : Affine(std::move(kind), type, is_affine, is_affine), channels_(type.size()) {
  if (!tracks) return;
  running_mean = buffer("running_mean", Tensor::full(type, 0));
  running_var = buffer("running_var", Tensor::full(type, 1));
  // PyTorch loads a state without it, and some published weights lack it.
  num_batches_tracked = buffer("num_batches_tracked", Tensor(i64, {}), Saved::if_present);
}

void RunningNorm::expect_channels(const Scope& scope, const Value& x, int64_t least_rank,
                                  int64_t most_rank) const {
  if (x.rank() < least_rank || x.rank() > most_rank || x.shape(1) != channels_)
    scope.fail(fmt::format("expected [batch, {}, ...] of rank {}{}, found {}", channels_,
                           least_rank < most_rank ? fmt::format("{} or ", least_rank) : "", most_rank,
                           to_string(x.type())));
}

void RunningNorm::track(const Value& mean, const Value& variance, const Operand& share) const {
  const auto move = [&](const Variable& running, const Value& target) {
    assign(running, cast(widened(running) + share * (target - widened(running)), running.dtype()));
  };
  if (running_mean) move(*running_mean, mean);
  if (running_var) move(*running_var, variance);
}

template <int axes>
BatchNorm<axes>::BatchNorm(int64_t num_features, const BatchNormLayerOptions& options)
    : RunningNorm(fmt::format("BatchNorm{}d", axes), {options.dtype, {num_features}}, options.affine,
                  options.track_running_stats),
      options_(options) {}

template <int axes>
Value BatchNorm<axes>::forward(Value x) const {
  const Scope scope(kind(), ModuleScope::call());
  expect_channels(scope, x, axes == 1 ? 2 : axes + 2, axes + 2);
  BatchNormOptions options{operand(running_mean),
                           operand(running_var),
                           operand(weight),
                           operand(bias),
                           !num_batches_tracked || is_training(),
                           options_.momentum.value_or(0),
                           options_.eps};
  options.synchronize = options.training && synchronizes_batch_norms();
  if (options.training && num_batches_tracked) {
    assign(*num_batches_tracked, *num_batches_tracked + 1);
    if (!options_.momentum) {
      std::vector<int64_t> others = axes_from(1, x);
      others[0] = 0;
      const Value wide = widened(x);
      const auto [centre, variance] = options.synchronize ? pooled_moments(wide, others)
                                                          : std::pair{mean(wide, others), var(wide, others)};
      track(centre, variance, 1 / cast(*num_batches_tracked, wide.dtype()));
      options.running_mean = options.running_var = std::nullopt;
    }
  }
  return batch_norm(x, options);
}

template <int axes>
InstanceNorm<axes>::InstanceNorm(int64_t num_features, const InstanceNormOptions& options)
    : RunningNorm(fmt::format("InstanceNorm{}d", axes), {options.dtype, {num_features}}, options.affine,
                  options.track_running_stats),
      options_(options) {}

template <int axes>
Value InstanceNorm<axes>::forward(Value x) const {
  const Scope scope(kind(), ModuleScope::call());
  if (x.rank() == axes + 1) return squeeze(forward(unsqueeze(x, 0)), 0);
  expect_channels(scope, x, axes + 2, axes + 2);
  if (running_mean && !is_training())
    return batch_norm(x, {operand(running_mean), operand(running_var), operand(weight), operand(bias), false,
                          0, options_.eps});
  const std::vector<int64_t> spatial = axes_from(2, x);
  if (element_count(std::span(x.shape()).subspan(2)) < 2)
    scope.fail(fmt::format("needs more than one element in a channel, found {}", to_string(x.type())));
  if (is_bounded(x, spatial))
    check(count_along(x, spatial) > 1, scope.label("needs more than one element in a channel"));
  const Value wide = widened(x);
  if (running_mean) track(mean(mean(wide, spatial), 0), mean(var(wide, spatial), 0), options_.momentum);
  return cast(affine(standardize(wide, spatial, options_.eps), along_channels(x)), x.dtype());
}

template class BatchNorm<1>;
template class BatchNorm<2>;
template class BatchNorm<3>;
template class InstanceNorm<1>;
template class InstanceNorm<2>;
template class InstanceNorm<3>;

GroupNorm::GroupNorm(int64_t num_groups, int64_t num_channels, const GroupNormOptions& options)
    : Affine("GroupNorm", {options.dtype, {num_channels}}, options.affine, options.affine),
      groups_(num_groups),
      channels_(num_channels),
      eps_(options.eps) {
  expect_multiple(kind(), "num_channels", num_channels, "num_groups", num_groups);
}

Value GroupNorm::forward(Value x) const {
  const Scope scope(kind(), ModuleScope::call());
  if (x.rank() < 2 || x.shape(1) != channels_)
    scope.fail(fmt::format("expected [batch, {}, ...], found {}", channels_, to_string(x.type())));
  Shape shape = x.shape();
  shape[1] /= groups_;
  shape.insert(shape.begin() + 1, groups_);
  const Value grouped = reshape(widened(x), shape);
  return cast(
      affine(reshape(standardize(grouped, axes_from(2, grouped), eps_), x.shape()), along_channels(x)),
      x.dtype());
}

LayerNorm::LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options)
    : Affine("LayerNorm", {options.dtype, normalized_shape}, options.elementwise_affine,
             options.elementwise_affine && options.bias),
      shape_(normalized_shape),
      eps_(options.eps) {}

Value LayerNorm::forward(Value x) const {
  const Scope scope(kind(), ModuleScope::call());
  return cast(affine(standardize(widened(x), last_axes(scope, x, shape_), eps_), shape_), x.dtype());
}

RMSNorm::RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options)
    : Affine("RMSNorm", {options.dtype, normalized_shape}, options.elementwise_affine, false),
      shape_(normalized_shape),
      eps_(options.eps) {}

Value RMSNorm::forward(Value x) const {
  const Scope scope(kind(), ModuleScope::call());
  const Value wide = widened(x);
  const double eps = eps_.value_or(x.dtype() == f64 ? std::numeric_limits<double>::epsilon()
                                                    : std::numeric_limits<float>::epsilon());
  return cast(affine(wide * rsqrt(mean(square(wide), last_axes(scope, x, shape_), true) + eps), shape_),
              x.dtype());
}

}  // namespace weft::nn
