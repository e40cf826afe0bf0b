include(${PROJECT_SOURCE_DIR}/cmake/FindOnnx.cmake)
if(NOT ONNX_FOUND)
  message(FATAL_ERROR "The compiler needs protobuf and ONNX's protobuf classes (libprotobuf-dev, libonnx-dev).")
endif()

set(families attention collection common control_flow convolution creation elementwise geometry indexing linear ml movement
  normalization pooling quantization quantized random recurrent reduction resize sampling scores selection sequence signal svm table tree
  blocked_weight encoders contrib/attention contrib/common contrib/fused contrib/integer contrib/normalization contrib/packed)
list(TRANSFORM families REPLACE .+ ops/\\0.cpp)
# The importer is written on the public API, so it builds without MLIR's headers.
add_library(weft_onnx_import OBJECT binding.cpp columns.cpp common_lengths.cpp expression.cpp extent.cpp importer.cpp model.cpp node.cpp
  obstacles.cpp opsets.cpp order.cpp straight_through.cpp tables.cpp text.cpp weights.cpp widening.cpp ${families})
target_include_directories(weft_onnx_import PRIVATE . .. ${PROJECT_SOURCE_DIR}/ir/include)
target_link_libraries(weft_onnx_import PRIVATE weft::frontend)
weft_precompile(weft_onnx_import ../../cmake/precompiled.h ops/common.h)

weft_library(onnx
  EXPORT onnx
  SOURCES proto.cpp reader.cpp $<TARGET_OBJECTS:weft_onnx_import>
  PUBLIC weft::frontend
  PRIVATE onnx_proto weft::passes)
target_include_directories(weft_onnx PRIVATE ..)
weft_share_header(weft_runtime weft_onnx)
include(export/sources.cmake)
# The proof that a batch may be split works on the IR too.
target_sources(weft_onnx_export PRIVATE batch.cpp)
