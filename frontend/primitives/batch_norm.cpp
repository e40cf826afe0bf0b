#include "call.h"
#include "library/formula.h"

namespace weft {
namespace {

using detail::Call;

// This many positions of 64 channels stay in the level 2 cache.
constexpr int64_t max_piece = 1024;
// With fewer, the moments of the pieces would be a fair part of the data.
constexpr int64_t min_piece = 16;

/// The mean and the biased variance of each channel of [batch, channels, positions], as [channels, 1]. Each
/// piece gets both of its passes while it is in the cache, so memory is read once and nothing cancels.
std::pair<Value, Value> moments(const Value& x) {
  int64_t piece = std::min(x.shape(2), max_piece);
  while (piece > 0 && x.shape(2) % piece != 0) --piece;
  if (piece < min_piece) {
    const Value centre = unsqueeze(mean(x, {0, 2}), 1);
    return {centre, unsqueeze(mean(square(x - centre), {0, 2}), 1)};
  }
  const Value pieces = reshape(x, {x.shape(0), x.shape(1), x.shape(2) / piece, piece});
  const Value centres = mean(pieces, 3), spreads = mean(square(pieces - unsqueeze(centres, 3)), 3);
  const Value centre = unsqueeze(mean(centres, {0, 2}), 1);
  return {centre, unsqueeze(mean(spreads + square(centres - centre), {0, 2}), 1)};
}

void blend_into(const Scope& scope, const std::optional<Operand>& running, const Value& batch,
                double momentum) {
  if (!running) return;
  const Variable* variable = running->variable();
  if (variable == nullptr) scope.fail("training updates the running statistics, so they must be variables");
  assign(*variable,
         cast(stop_gradient(cast(*variable, batch.dtype()) * (1 - momentum) + flatten(batch) * momentum),
              variable->dtype()));
}

/// Its gradient makes two passes: one for both sums, and one for the result.
Value train(const Scope& scope, const Value& input, const Value& weight, const Value& bias,
            const BatchNormOptions& options) {
  const int64_t channels = input.shape(1),
                positions = element_count({input.shape().begin() + 2, input.shape().end()});
  const double count = input.shape(0) * positions;
  if (count < 2)
    scope.fail(fmt::format("training needs several values for each channel, but the input is {}",
                           to_string(input.type())));
  const Value x = reshape(input, {input.shape(0), channels, positions});
  const auto [centre, variance] = moments(x);
  blend_into(scope, options.running_mean, centre, options.momentum);
  blend_into(scope, options.running_var, variance * (count / (count - 1)), options.momentum);

  const Value inverse = rsqrt(variance + options.eps), scale = inverse * unsqueeze(weight, 1),
              centred = x - centre;
  const Value y = custom_gradient(
      centred * scale + unsqueeze(bias, 1), {x, weight, bias}, [&](const Value&, const Value& g) {
        const Value of_bias = unsqueeze(sum(g, {0, 2}), 1),
                    of_weight = unsqueeze(sum(g * centred, {0, 2}), 1) * inverse;
        const Value of_x = (g - of_bias / count - centred * (of_weight * inverse / count)) * scale;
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
  return call.result(call.builder().value<ir::BatchNormOp>(type.dtype, type.shape,
                                                           {call(x), call(centre), call(scale), call(bias)}));
}

}  // namespace weft
