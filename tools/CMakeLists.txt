find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(weft-cli
  cli/bench.cpp cli/check.cpp cli/compile.cpp cli/devices.cpp cli/inputs.cpp cli/inspect.cpp cli/main.cpp
  cli/model.cpp cli/onnx_cases.cpp cli/run.cpp)
set_target_properties(weft-cli PROPERTIES OUTPUT_NAME weft EXPORT_NAME cli INSTALL_RPATH_USE_LINK_PATH ON)
add_executable(weft::cli ALIAS weft-cli)
weft_install(weft-cli tools)
target_link_libraries(weft-cli PRIVATE weft::frontend weft::onnx CLI11::CLI11 nlohmann_json::nlohmann_json)
# Optimising the argument parser costs build time and gains nothing.
set_source_files_properties(cli/main.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")

add_executable(weft-opt opt/main.cpp)
target_link_libraries(weft-opt PRIVATE weft::passes)
