#pragma once

// Ways to fill a variable. They run at once, on the host, and draw from the global generator. A weight is
// [outputs, inputs, taps...].

#include "weft/variable.h"

namespace weft::nn::init {

void constant(const Variable& variable, double value);
inline void zeros(const Variable& variable) { constant(variable, 0); }
inline void ones(const Variable& variable) { constant(variable, 1); }
void uniform(const Variable& variable, double low = 0, double high = 1);
void normal(const Variable& variable, double mean = 0, double stddev = 1);

enum class Nonlinearity : uint8_t { linear, sigmoid, tanh, relu, leaky_relu, selu };
/// The factor that keeps the variance through a nonlinearity.
double calculate_gain(Nonlinearity nonlinearity, double negative_slope = 0.01);

/// With a variance of `gain^2 * 2 / (fan_in + fan_out)`.
void xavier_uniform(const Variable& variable, double gain = 1);
void xavier_normal(const Variable& variable, double gain = 1);

enum class Fan : uint8_t { in, out };
struct KaimingOptions {
  /// The negative slope of `leaky_relu`.
  double a = 0;
  Fan mode = Fan::in;
  Nonlinearity nonlinearity = Nonlinearity::leaky_relu;
};
/// With a variance of `gain^2 / fan`.
void kaiming_uniform(const Variable& variable, const KaimingOptions& options = {});
void kaiming_normal(const Variable& variable, const KaimingOptions& options = {});

/// As a matrix of the first axis by all others: `gain` times orthonormal rows, or columns if those are fewer.
void orthogonal(const Variable& variable, double gain = 1);

}  // namespace weft::nn::init
