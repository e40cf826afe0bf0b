#pragma once

#include <random>
#include <string_view>

#include "weft/tensor.h"

namespace weft::testing {

/// Where random elements come from: a range, cut to what the type holds, and some share of edge values.
struct Distribution {
  double low = -3, high = 3;
  /// The share of floats that are zeros, ties, subnormal, huge, infinite or NaN.
  double edge_floats = 0;
  /// The share of integers that are the limits of their type, or any bits.
  double edge_integers = 0;
};

/// Random tensors that depend only on a name, so adding a test changes no other's data.
class RandomTensors {
 public:
  explicit RandomTensors(std::string_view name);
  Tensor operator()(const TensorType& type, const Distribution& distribution = {});

 private:
  double unit();
  Scalar edge_float(DType dtype);
  Scalar edge_integer(DType dtype);

  std::mt19937_64 engine_;
};

}  // namespace weft::testing
