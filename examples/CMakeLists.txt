find_package(CLI11 REQUIRED)

add_library(weft_example_common STATIC common/command.cpp common/classifier.cpp)
target_include_directories(weft_example_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(weft_example_common PUBLIC weft::weft PRIVATE CLI11::CLI11)
target_compile_options(weft_example_common PRIVATE -O0)  # it builds faster, and the work is in generated code
weft_precompile(weft_example_common ../cmake/precompiled.h <weft/weft.h>)

foreach(name cnn fashion_mnist onnx_embed onnx_fine_tune regression resnet18 seq2seq tabular transformer)
  add_executable(${name} ${name}/main.cpp)
  target_link_libraries(${name} PRIVATE weft_example_common)
  weft_share_header(weft_example_common ${name})
endforeach()

add_subdirectory(generate)
target_link_libraries(resnet18 PRIVATE $<TARGET_NAME_IF_EXISTS:weft::mpi>)
