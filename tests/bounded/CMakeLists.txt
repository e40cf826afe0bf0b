include(${PROJECT_SOURCE_DIR}/cmake/FindOnnx.cmake)

weft_test(bounded SOURCES calls_test.cpp layers_test.cpp onnx_test.cpp selection_test.cpp ../onnx_import/text_model.cpp
  LIBRARIES weft_test_support onnx onnx_proto)
# It replaces the allocator, so it is a program of its own.
weft_test(bounded-allocation SOURCES allocation_test.cpp LIBRARIES weft::weft)
set_tests_properties(bounded-allocation PROPERTIES LABELS unsanitized)
target_link_options(test-bounded-allocation PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize-link-c++-runtime>)
