find_package(nlohmann_json REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/FindOnnx.cmake)

weft_test(cli
  APART "a browser*"
  SOURCES cli_test.cpp csv_test.cpp errors_test.cpp inspect_test.cpp layout_test.cpp names_test.cpp onnx_test.cpp
    progress_test.cpp tokenize_test.cpp values_test.cpp ../onnx_import/text_model.cpp
  LIBRARIES weft_cli_output weft_cuda_stand_in nlohmann_json::nlohmann_json weft::onnx onnx onnx_proto)
target_compile_definitions(test-cli PRIVATE WEFT="$<TARGET_FILE:weft-cli>" WEFT_OPT="$<TARGET_FILE:weft-opt>"
  CXX="${CMAKE_CXX_COMPILER}" MODELS="${CMAKE_CURRENT_SOURCE_DIR}/models")
add_dependencies(test-cli weft-cli weft-opt)
