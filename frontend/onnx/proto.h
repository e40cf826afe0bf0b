#pragma once

// Tensors in ONNX's protobuf messages.

#include <onnx/onnx_pb.h>

#include <filesystem>

#include "element_types.h"
#include "weft/tensor.h"

namespace weft::onnx {

namespace proto = ::onnx;

/// Parses a whole file. `what` names the message in an error.
void read_message(const std::filesystem::path& path, std::string_view what,
                  google::protobuf::Message& message);

/// The elements, with packed integers widened. External data must lie in the folder of the file `holder`.
Tensor read_tensor(const proto::TensorProto& message, const std::filesystem::path& holder);
Tensor read_tensor(const proto::SparseTensorProto& message, const std::filesystem::path& holder);

/// Sets the type, the extents and the raw data.
void write_tensor(const Tensor& tensor, proto::TensorProto& message);

}  // namespace weft::onnx
