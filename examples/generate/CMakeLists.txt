find_package(nlohmann_json REQUIRED)
find_library(ONIGURUMA_LIBRARY onig REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(ONIGURUMA_INCLUDE_DIR oniguruma.h REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)

# All that generating from a saved artifact takes: no compiler.
add_library(weft_example_decoder STATIC decoder.cpp json.cpp sampler.cpp tokenizer/added_tokens.cpp
  tokenizer/bpe.cpp tokenizer/folder.cpp tokenizer/regex.cpp tokenizer/stages.cpp tokenizer/tokenizer.cpp
  tokenizer/unicode.cpp)
target_include_directories(weft_example_decoder PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_include_directories(weft_example_decoder SYSTEM PRIVATE ${ONIGURUMA_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(weft_example_decoder
  PUBLIC weft::data nlohmann_json::nlohmann_json PRIVATE ${ONIGURUMA_LIBRARY} ${UTF8PROC_LIBRARY})

add_library(weft_example_language_models STATIC models/checkpoint.cpp models/entries.cpp models/generation.cpp
  models/gpt2.cpp models/language_model.cpp models/llama.cpp models/picking.cpp models/rotary.cpp)
target_link_libraries(weft_example_language_models PUBLIC weft_example_decoder weft::weft)

add_executable(generate main.cpp)
target_link_libraries(generate PRIVATE weft_example_language_models weft_example_common)

add_executable(tokenize tokenize.cpp)
target_link_libraries(tokenize PRIVATE weft_example_decoder)

weft_share_header(weft_runtime weft_example_decoder tokenize)
weft_share_header(weft_ml weft_example_language_models)
weft_share_header(weft_example_common generate)
