include(${PROJECT_SOURCE_DIR}/cmake/FindOnnx.cmake)

add_library(weft_test_round_trip OBJECT round_trip.cpp)
target_link_libraries(weft_test_round_trip PUBLIC weft_test_support)
weft_share_header(weft_test_headers weft_test_round_trip)

weft_test(onnx-export SOURCES control_flow_test.cpp export_test.cpp LIBRARIES weft_test_round_trip onnx_proto)

# As in ops/, each family of the op table is a program.
add_library(weft_test_exported_table OBJECT ../ops/table.cpp table_test.cpp)
target_link_libraries(weft_test_exported_table PUBLIC weft_test_support)
weft_share_header(weft_test_headers weft_test_exported_table)

add_custom_target(onnx-export-tests)  # for tools/check-models
add_dependencies(onnx-export-tests test-onnx-export)
file(GLOB families CONFIGURE_DEPENDS ../ops/families/*.cpp)
foreach(source ${families})
  cmake_path(GET source STEM family)
  weft_test(onnx-export-${family} SOURCES ${source} LIBRARIES weft_test_exported_table weft_test_round_trip)
  add_dependencies(onnx-export-tests test-onnx-export-${family})
endforeach()
