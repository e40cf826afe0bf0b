#pragma once

// The files that make_fixtures.py describes.

#include "frontend/expect.h"
#include "generate/fixtures.h"
#include "pretrained/inputs.h"

namespace weft::testing {

inline std::filesystem::path pretrained(const std::string& name) {
  return std::filesystem::path(PRETRAINED) / name;
}

inline TensorMap case_of(const std::string& name) {
  return load_safetensors(pretrained(name + ".safetensors"));
}

inline Tensor output_of(const models::Model& model, const TensorMap& tensors) {
  return evaluate([&] { return model(inputs_among(tensors)); });
}

}  // namespace weft::testing
