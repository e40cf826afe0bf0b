#pragma once

// Holds a module to its case in nn_fixtures.safetensors, which make_nn_fixtures.py describes.

#include "frontend/expect.h"
#include "weft/nn.h"

namespace weft::testing {

using Values = std::vector<Value>;

/// Loads the case's state, then compares the results, all gradients and the buffers after one call.
void check_module(const std::string& name, const nn::Module& module,
                  const std::function<Values(const Values&)>& call, double tolerance = 1e-10);

inline void check_layer(const std::string& name, const nn::Layer& layer, double tolerance = 1e-10) {
  check_module(name, layer, [&](const Values& x) { return Values{layer(x[0])}; }, tolerance);
}

template <class Module>
Module in_eval(Module module) {
  module.eval();
  return module;
}

}  // namespace weft::testing
