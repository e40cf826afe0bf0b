#pragma once

// Ways to fill a variable. They run at once, on the host, and draw from the global generator. A weight is
// [outputs, inputs, taps...].

#include "weft/variable.h"

namespace weft::nn::init {

/// Sets every element to `value`.
void constant(const Variable& variable, double value);
/// Sets every element to 0.
inline void zeros(const Variable& variable) { constant(variable, 0); }
/// Sets every element to 1.
inline void ones(const Variable& variable) { constant(variable, 1); }
/// Draws from `[low, high)`. Like all random fills, it throws unless the variable holds floats.
void uniform(const Variable& variable, double low = 0, double high = 1);
/// Draws from a normal distribution. Throws if `stddev` is negative.
void normal(const Variable& variable, double mean = 0, double stddev = 1);

/// What follows a layer. The gains are 1, 1, 5/3, `sqrt(2)`, `sqrt(2 / (1 + slope^2))` and 3/4.
enum class Nonlinearity : uint8_t { linear, sigmoid, tanh, relu, leaky_relu, selu };
/// The factor that keeps the variance through a nonlinearity.
double calculate_gain(Nonlinearity nonlinearity, double negative_slope = 0.01);

/// Uniform around 0, with a variance of `gain^2 * 2 / (fan_in + fan_out)`.
void xavier_uniform(const Variable& variable, double gain = 1);
/// Normal around 0, with a variance of `gain^2 * 2 / (fan_in + fan_out)`.
void xavier_normal(const Variable& variable, double gain = 1);

/// `in` is a weight's inputs times its taps, and `out` its outputs times its taps.
enum class Fan : uint8_t { in, out };
/// The options of `kaiming_uniform` and `kaiming_normal`.
struct KaimingOptions {
  double a = 0;        ///< The negative slope of `leaky_relu`.
  Fan mode = Fan::in;  ///< `in` keeps the variance of activations, and `out` that of gradients.
  Nonlinearity nonlinearity = Nonlinearity::leaky_relu;  ///< It sets the gain.
};
/// Uniform around 0, with a variance of `gain^2 / fan`.
void kaiming_uniform(const Variable& variable, const KaimingOptions& options = {});
/// Normal around 0, with a variance of `gain^2 / fan`.
void kaiming_normal(const Variable& variable, const KaimingOptions& options = {});

/// As a matrix of the first axis by all others: `gain` times orthonormal rows, or columns if those are fewer.
void orthogonal(const Variable& variable, double gain = 1);

}  // namespace weft::nn::init
