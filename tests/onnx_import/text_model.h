#pragma once

// Models written in ONNX's text syntax.

#include <functional>
#include <string>

#include "support/temporary.h"
#include "weft/onnx.h"
#include "weft/weft.h"

namespace onnx {
class ModelProto;
}

namespace weft::testing {

struct TextModel {
  /// The graph, then any functions. Besides ONNX's own domains it may use "local".
  std::string text;
  int opset = 17;
  /// For what the syntax cannot say.
  std::function<void(::onnx::ModelProto&)> edit;

  std::string bytes() const;
  onnx::Model load(const onnx::ImportOptions& options = {}) const;
};

/// The results of a compiled model.
std::vector<Tensor> run(const onnx::Model& model, const std::vector<Tensor>& inputs);

/// The message of the `Error` that `work` throws, or an empty string.
std::string error_of(const std::function<void()>& work);

inline Tensor floats(const std::vector<float>& elements, const Shape& shape = {}) {
  return shape.empty() ? Tensor::from(elements) : Tensor::from(elements).reshape(shape);
}
inline Tensor integers(const std::vector<int64_t>& elements, const Shape& shape = {}) {
  return shape.empty() ? Tensor::from(elements) : Tensor::from(elements).reshape(shape);
}

}  // namespace weft::testing
