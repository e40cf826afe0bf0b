include(${PROJECT_SOURCE_DIR}/cmake/FindOnnx.cmake)

weft_test(onnx-import SOURCES files_test.cpp model_test.cpp ops_test.cpp text_model.cpp
  LIBRARIES weft_test_support onnx onnx_proto)
weft_test(onnx-contrib SOURCES contrib_test.cpp text_model.cpp LIBRARIES weft_test_support onnx onnx_proto)
target_compile_definitions(test-onnx-contrib PRIVATE WEFT_CONTRIB_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/contrib")

target_sources(test-onnx-import PRIVATE obstacles_test.cpp published_test.cpp svm_test.cpp text_test.cpp)

set(WEFT_ONNX_CASES "" CACHE FILEPATH
  "An archive of ONNX's node test cases. Without it or the environment variable of this name, that test is skipped")
add_test(NAME onnx-cases COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-cases $<TARGET_FILE:weft-cli> ${WEFT_ONNX_CASES})
set_tests_properties(onnx-cases PROPERTIES ENVIRONMENT WEFT_CACHE_DIR= SKIP_RETURN_CODE 77)
