find_package(nlohmann_json REQUIRED)

# All that generating from a saved artifact takes: no compiler.
add_library(weft_example_decoder STATIC decoder.cpp sampler.cpp)
target_include_directories(weft_example_decoder PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(weft_example_decoder PUBLIC weft::data weft::text nlohmann_json::nlohmann_json)

add_library(weft_example_language_models STATIC models/checkpoint.cpp models/entries.cpp models/generation.cpp
  models/gpt2.cpp models/language_model.cpp models/llama.cpp models/picking.cpp models/rotary.cpp)
target_link_libraries(weft_example_language_models PUBLIC weft_example_decoder weft::weft)

add_executable(generate main.cpp)
target_link_libraries(generate PRIVATE weft_example_language_models weft_example_common)

weft_share_header(weft_runtime weft_example_decoder)
weft_share_header(weft_ml weft_example_language_models)
weft_share_header(weft_example_common generate)
