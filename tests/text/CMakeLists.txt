find_package(nlohmann_json REQUIRED)
weft_test(text SOURCES chat_test.cpp encoding_test.cpp tokenizer_test.cpp LIBRARIES weft::text nlohmann_json::nlohmann_json)
target_include_directories(test-text PRIVATE ${PROJECT_SOURCE_DIR}/stdlib)
target_compile_definitions(test-text PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/../generate/fixtures"
  TEXT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
