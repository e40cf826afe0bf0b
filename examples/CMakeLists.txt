find_package(CLI11 REQUIRED)

foreach(name fashion_mnist onnx_embed onnx_fine_tune)
  add_executable(${name} ${name}/main.cpp)
  target_link_libraries(${name} PRIVATE weft::weft CLI11::CLI11)
  target_compile_options(${name} PRIVATE -O1)  # CLI11 is slow to optimise, and the work is in generated code
endforeach()
