#pragma once

// The start of each path in optim_fixtures.safetensors, which make_optim_fixtures.py describes.

#include "frontend/expect.h"
#include "weft/optim.h"

namespace weft::testing {

inline Tensor optim_fixture(const std::string& name) {
  static const TensorMap tensors = load_safetensors(FIXTURES "/optim_fixtures.safetensors");
  return tensors.at(name);
}

struct TwoParameters {
  explicit TwoParameters(DType dtype = f64)
      : a("a", Tensor::from<double>({1, -2, 0.5}).to(dtype)),
        b("b", Tensor::from<double>({0.3, -0.7, 1.5, 0.1}, {2, 2}).to(dtype)) {}
  Variable a, b;
};

}  // namespace weft::testing
