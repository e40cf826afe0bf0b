find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# The HTML report carries its style and its script.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cli/report/page.css cli/report/page.js)
file(READ cli/report/page.css page_style)
file(READ cli/report/page.js page_script)
configure_file(cli/report/page_assets.h.in generated/page_assets.h @ONLY)

# How the command shows things. The tests link it too.
add_library(weft_cli_output STATIC cli/escape.cpp cli/progress.cpp
  cli/report/diagram.cpp cli/report/dot.cpp cli/report/graph_picture.cpp cli/report/html.cpp cli/report/json.cpp
  cli/report/layout.cpp cli/report/memory_picture.cpp cli/report/text.cpp cli/report/words.cpp)
target_include_directories(weft_cli_output PUBLIC cli)
target_include_directories(weft_cli_output SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(weft_cli_output PUBLIC weft::frontend PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(cli/report/json.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

add_executable(weft-cli
  cli/bench.cpp cli/calibration.cpp cli/check.cpp cli/comparison.cpp cli/compile.cpp cli/csv_input.cpp cli/csv_output.cpp cli/culprits.cpp cli/devices.cpp
  cli/file_kind.cpp cli/generate.cpp cli/gpu_options.cpp cli/inputs.cpp cli/inspect.cpp cli/load.cpp cli/main.cpp cli/model.cpp
  cli/onnx_cases.cpp cli/run.cpp cli/tokenize.cpp)
set_target_properties(weft-cli PROPERTIES OUTPUT_NAME weft EXPORT_NAME cli INSTALL_RPATH_USE_LINK_PATH ON)
add_executable(weft::cli ALIAS weft-cli)
weft_install(weft-cli tools)
target_link_libraries(weft-cli PRIVATE weft_cli_output weft::onnx weft::data weft::models CLI11::CLI11 nlohmann_json::nlohmann_json)
# Optimising the argument parser costs build time and gains nothing.
set_source_files_properties(cli/main.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")
weft_share_header(weft_ml weft_cli_output weft-cli)

add_executable(weft-opt opt/main.cpp)
target_link_libraries(weft-opt PRIVATE weft::codegen)
weft_share_header(weft_ir weft-opt)
