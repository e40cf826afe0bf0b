include(${PROJECT_SOURCE_DIR}/cmake/FindOnnx.cmake)

set(include ${PROJECT_SOURCE_DIR}/runtime/include)
add_library(weft_test_custom_kernels MODULE running_sum.c)
target_include_directories(weft_test_custom_kernels PRIVATE ${include})

weft_test(custom-kernels SOURCES graph_test.cpp shipping_test.cpp running_sum.c ../onnx_import/text_model.cpp
  LIBRARIES weft_test_support weft::onnx onnx onnx_proto)
set_source_files_properties(running_sum.c PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
target_compile_definitions(test-custom-kernels PRIVATE WEFT="$<TARGET_FILE:weft-cli>" INCLUDE="${include}"
  LIBRARY="$<TARGET_FILE:weft_test_custom_kernels>" SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/running_sum.c")
add_dependencies(test-custom-kernels weft-cli weft_test_custom_kernels)
