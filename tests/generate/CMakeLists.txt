weft_test(generate SOURCES command_test.cpp folder_test.cpp model_test.cpp picking_test.cpp sampler_test.cpp
  LIBRARIES weft::models weft_test_support)
target_compile_definitions(test-generate PRIVATE GENERATE="$<TARGET_FILE:weft-cli>"
  FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_dependencies(test-generate weft-cli)
