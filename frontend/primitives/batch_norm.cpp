#include "call.h"
#include "formulas/formula.h"
#include "weft/collectives.h"

namespace weft {
namespace {

using detail::Call;
using detail::stopping;

// This many positions of 64 channels stay in the level 2 cache.
constexpr int64_t max_piece = 1024;
// With fewer, the moments of the pieces would be a fair part of the data.
constexpr int64_t min_piece = 16;

/// The mean and the biased variance of each channel of [batch, channels, positions], as [channels, 1]. Each
/// piece gets both of its passes while it is in the cache, so memory is read once and nothing cancels.
std::pair<Value, Value> moments(const Value& x) {
  int64_t piece = std::min(x.shape(2), max_piece);
  while (piece > 0 && x.shape(2) % piece != 0) --piece;
  if (piece < min_piece || is_bounded(x, 2)) {
    const Value centre = unsqueeze(mean(x, {0, 2}), 1);
    return {centre, unsqueeze(mean(square(x - centre), {0, 2}), 1)};
  }
  const Value pieces = reshape(x, {x.shape(0), x.shape(1), x.shape(2) / piece, piece});
  const Value centres = mean(pieces, 3), spreads = mean(square(pieces - unsqueeze(centres, 3)), 3);
  const Value centre = unsqueeze(mean(centres, {0, 2}), 1);
  return {centre, unsqueeze(mean(spreads + square(centres - centre), {0, 2}), 1)};
}

/// Of each channel's values in a batch.
struct Statistics {
  Value centre, variance;
  Operand count;
};

Statistics own_statistics(const Value& x) {
  const auto [centre, variance] = moments(x);
  if (is_bounded(x)) return {centre, variance, cast(count_along(x, {0, 2}), x.dtype())};
  return {centre, variance, static_cast<double>(x.shape(0) * x.shape(2))};
}

/// Those of all ranks' examples. The second exchange is of deviations from the common mean, so nothing
/// cancels.
Statistics pooled_statistics(const Scope& scope, const Value& x) {
  if (is_bounded(x)) {
    const std::vector<Value> sums =
        all_reduce({cast(count_along(x, {0, 2}), x.dtype()), unsqueeze(sum(x, {0, 2}), 1)});
    const Value count = stop_gradient(sums[0]), common = sums[1] / count;
    return {common, all_reduce(unsqueeze(sum(square(x - common), {0, 2}), 1)) / count, count};
  }
  const int64_t own = x.shape(0) * x.shape(2);
  const Value nothing = zeros({x.shape(1), 1}, x.dtype());
  const auto [centre, variance] = own > 0 ? moments(x) : std::pair(nothing, nothing);
  const std::vector<Value> sums = all_reduce({full({}, own, x.dtype()), centre * own});
  const Value count = stop_gradient(sums[0]), common = sums[1] / count;
  if (own < 2) check(count > 1, scope.label("training needs several values for each channel"));
  return {common, all_reduce((variance + square(centre - common)) * own) / count, count};
}

void blend_into(const Scope& scope, const std::optional<Operand>& running, const Value& batch,
                double momentum) {
  if (!running) return;
  const Variable* variable = running->variable();
  if (variable == nullptr) scope.fail("training updates the running statistics, so they must be variables");
  const Value next =
      cast(stop_gradient(cast(*variable, batch.dtype()) * (1 - momentum) + flatten(batch) * momentum),
           variable->dtype());
  // One batch that overflows, whose update loss scaling skips, would otherwise spoil them for good.
  assign(*variable, where(isfinite(next), next, stop_gradient(*variable)));
}

/// Its gradient makes two passes: one for both sums, and one for the result.
Value train(const Scope& scope, const Value& input, const Value& weight, const Value& bias,
            const BatchNormOptions& options) {
  const int64_t channels = input.shape(1),
                positions = element_count({input.shape().begin() + 2, input.shape().end()});
  const double own = input.shape(0) * positions;
  if (own < 2 && !options.synchronize)
    scope.fail(fmt::format("training needs several values for each channel, but the input is {}",
                           to_string(input.type())));
  const Value x = reshape(input, {input.shape(0), channels, positions});
  const Statistics batch = options.synchronize ? pooled_statistics(scope, x) : own_statistics(x);
  const Operand& count = batch.count;
  if (is_bounded(x)) check(count > 1, scope.label("training needs several values for each channel"));
  const Operand unbiasing =
      options.synchronize || is_bounded(x) ? Operand(count / (count - 1)) : Operand(own / (own - 1));
  blend_into(scope, options.running_mean, batch.centre, options.momentum);
  blend_into(scope, options.running_var, batch.variance * unbiasing, options.momentum);

  const Value inverse = rsqrt(batch.variance + options.eps), scale = inverse * unsqueeze(weight, 1),
              centred = x - batch.centre;
  const Value y = custom_gradient(
      centred * scale + unsqueeze(bias, 1), {x, weight, bias}, [&](const Value&, const Value& g) {
        const Value of_bias = unsqueeze(sum(g, {0, 2}), 1),
                    of_weight = unsqueeze(sum(g * centred, {0, 2}), 1) * inverse;
        std::vector<Value> sums{of_bias, of_weight};
        if (options.synchronize) sums = all_reduce(sums);
        const Value of_x = (g - sums[0] / count - centred * (sums[1] * inverse / count)) * scale;
        return std::vector{of_x, flatten(of_weight), flatten(of_bias)};
      });
  return reshape(y, input.shape());
}

}  // namespace

Value batch_norm(const Operand& x, const BatchNormOptions& options) {
  const Call call("batch_norm", x);
  const TensorType type = x.type();
  if (type.shape.size() < 2 || !is_float(type.dtype))
    call.reject("expected floats of [batch, channels, ...], found {}", to_string(type));
  if (is_bounded(x, 1)) call.reject("the number of channels of {} must be fixed", to_string(type));
  const Shape channels{type.shape[1]};
  const DType dtype = ir::compute_type(type.dtype);
  const auto per_channel = [&](std::string_view name, const std::optional<Operand>& option, double absent) {
    if (option && option->type().shape != channels)
      call.reject("{} is {}, but the input {} has {} channels", name, to_string(option->type()),
                  to_string(type), channels[0]);
    return option ? cast(*option, dtype) : full(channels, absent, dtype);
  };
  const Value centre = per_channel("running_mean", options.running_mean, 0),
              variance = per_channel("running_var", options.running_var, 1);
  const Value weight = per_channel("weight", options.weight, 1), bias = per_channel("bias", options.bias, 0);
  if (options.training) return cast(train(call, detail::widened(x), weight, bias, options), type.dtype);

  if (!options.running_mean || !options.running_var)
    call.reject("outside training it needs running_mean and running_var");
  const Value scale = weight * rsqrt(variance + options.eps);
  const auto [input, spans] = stopping(call.bounded(x));
  const ir::Values operands{input, call(centre), call(scale), call(bias)};
  return call.result(
      stopping({call.builder().value<ir::BatchNormOp>(type.dtype, type.shape, operands), spans}));
}

}  // namespace weft
