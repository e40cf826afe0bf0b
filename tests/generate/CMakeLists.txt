find_package(nlohmann_json REQUIRED)
weft_test(generate SOURCES command_test.cpp engine_test.cpp folder_test.cpp model_test.cpp picking_test.cpp sampler_test.cpp
  LIBRARIES weft::models weft_test_support nlohmann_json::nlohmann_json)
target_include_directories(test-generate PRIVATE ${PROJECT_SOURCE_DIR}/stdlib)
target_compile_definitions(test-generate PRIVATE WEFT="$<TARGET_FILE:weft-cli>"
  FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
add_dependencies(test-generate weft-cli)
