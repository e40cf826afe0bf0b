include(${PROJECT_SOURCE_DIR}/cmake/FindOnnx.cmake)
if(NOT ONNX_FOUND)
  message(FATAL_ERROR "The compiler needs protobuf and ONNX's protobuf classes (libprotobuf-dev, libonnx-dev).")
endif()

weft_library(onnx
  SOURCES proto.cpp
  PUBLIC weft::frontend
  PRIVATE onnx_proto weft::passes)
target_include_directories(weft_onnx PRIVATE ..)
include(export/sources.cmake OPTIONAL)
