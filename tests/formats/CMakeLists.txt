# Each folder here holds what make-format-samples wrote at a release, and in ops.mlir the ops of ../ir/round_trip.mlir.
# They never change, and every later weft must open them.
weft_test(formats SOURCES enums_test.cpp formats_test.cpp LIBRARIES weft::weft weft_cuda_stand_in)
target_compile_definitions(test-formats PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}")

add_executable(make-format-samples make_samples.cpp)
target_link_libraries(make-format-samples PRIVATE weft::weft)
target_include_directories(make-format-samples PRIVATE ${PROJECT_SOURCE_DIR}/tests)
weft_share_header(weft_example_common make-format-samples)
