#pragma once

#include <string>

#include "weft/io.h"

namespace weft::test {

struct Dataset {
  Tensor x, y;
};

/// "iris", "wine", "digits" and "breast_cancer" with i64 labels, or "diabetes" with f64 targets.
inline Dataset dataset(const std::string& name, DType dtype = f64) {
  static const TensorMap all = load_safetensors(WEFT_ML_FIXTURES "/datasets.safetensors");
  return {all.at(name + ".x").to(dtype), all.at(name + ".y").clone()};
}

}  // namespace weft::test
