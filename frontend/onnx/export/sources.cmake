# These work on the IR, so unlike the importer they share its precompiled header.
set(export_sources
  combining.cpp convolution.cpp dynamic_axes.cpp export.cpp file.cpp functions.cpp lower.cpp movement.cpp pointwise.cpp pools.cpp
  translator.cpp wire.cpp writer.cpp)
list(TRANSFORM export_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
add_library(weft_onnx_export OBJECT ${export_sources})
target_include_directories(weft_onnx_export PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/frontend)
target_link_libraries(weft_onnx_export PRIVATE onnx_proto weft::frontend weft::passes)
weft_share_header(weft_ir weft_onnx_export)
target_sources(weft_onnx PRIVATE $<TARGET_OBJECTS:weft_onnx_export>)
