find_package(nlohmann_json REQUIRED)
weft_test(pretrained SOURCES families_test.cpp gguf_test.cpp heads_test.cpp speech_test.cpp
  LIBRARIES weft::models weft::media weft::optim weft_test_support nlohmann_json::nlohmann_json)
target_include_directories(test-pretrained PRIVATE ${PROJECT_SOURCE_DIR}/stdlib)
target_compile_definitions(test-pretrained PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/../generate/fixtures"
  PRETRAINED="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# For tools/check-language-models.
add_executable(run-model run_model.cpp)
target_include_directories(run-model PRIVATE ..)
target_link_libraries(run-model PRIVATE weft::models)
weft_share_header(weft_example_common run-model)
