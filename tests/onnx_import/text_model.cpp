#include "text_model.h"

#include <onnx/defs/parser.h>

namespace weft::testing {

std::string TextModel::bytes() const {
  const std::string whole = fmt::format(
      R"(<ir_version: 8, opset_import: ["" : {}, "ai.onnx.ml" : 3, "local" : 1]> model {})", opset, text);
  ::onnx::ModelProto model;
  if (const auto status = ::onnx::OnnxParser::Parse(model, whole.c_str()); !status.IsOK())
    throw std::invalid_argument(status.ErrorMessage());
  if (edit) edit(model);
  return model.SerializeAsString();
}

onnx::Model TextModel::load(const onnx::ImportOptions& options) const {
  const TemporaryFolder folder;
  return onnx::Model::load(folder.write("model.onnx", bytes()), options);
}

std::vector<Tensor> run(const onnx::Model& model, const std::vector<Tensor>& inputs) {
  onnx::GraphOptions options;
  for (size_t i = 0; i < inputs.size(); ++i) options.shapes[model.inputs().at(i).name] = inputs[i].shape();
  return Context(compile(model.graph(options))).run(inputs);
}

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace weft::testing
