find_package(nlohmann_json REQUIRED)

weft_test(deployment SOURCES batch_test.cpp cache_test.cpp host_test.cpp object_test.cpp shapes_test.cpp
  LIBRARIES weft::weft nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
weft_test(systems APART *Windows* SOURCES systems_test.cpp LIBRARIES weft_test_support)
# It counts what the whole process holds, so it is a program of its own.
weft_test(endurance SOURCES endurance_test.cpp LIBRARIES weft::weft)

include(${PROJECT_SOURCE_DIR}/cmake/FindOnnx.cmake)
find_package(ZLIB REQUIRED)
weft_test(memory SOURCES memory_test.cpp ../onnx_import/text_model.cpp LIBRARIES weft::weft onnx onnx_proto ZLIB::ZLIB)
weft_test(onnx-batch SOURCES onnx_batch_test.cpp ../onnx_import/text_model.cpp LIBRARIES weft::weft onnx onnx_proto)
set_tests_properties(endurance PROPERTIES LABELS unsanitized)
