# This folder also builds by itself, against an installed weft:
#
#     cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=/opt/weft && cmake --build build-examples
if(NOT TARGET weft::weft)
  cmake_minimum_required(VERSION 3.25)
  project(weft_examples LANGUAGES C CXX)
  find_package(weft 0.1 REQUIRED)
endif()
find_package(CLI11 REQUIRED)

add_library(weft_example_common STATIC common/command.cpp common/classifier.cpp common/resnet.cpp)
target_include_directories(weft_example_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(weft_example_common PUBLIC weft::weft PRIVATE CLI11::CLI11)
target_compile_options(weft_example_common PRIVATE -O0)  # it builds faster, and the work is in generated code

set(from_scratch cnn fashion_mnist onnx_embed onnx_fine_tune regression resnet18 seq2seq tabular transformer)
if(TARGET weft::media)
  list(APPEND from_scratch photos)
endif()
foreach(name IN LISTS from_scratch)
  add_executable(${name} ${name}/main.cpp)
  target_link_libraries(${name} PRIVATE weft_example_common $<$<STREQUAL:${name},photos>:weft::media>)
endforeach()
target_link_libraries(resnet18 PRIVATE $<TARGET_NAME_IF_EXISTS:weft::mpi>)

set(pretrained embed fine_tune generate)
if(TARGET weft::media)
  list(APPEND pretrained transcribe)
endif()
foreach(name IN LISTS pretrained)
  add_executable(${name} ${name}/main.cpp)
  target_link_libraries(${name} PRIVATE weft::models weft::optim $<$<STREQUAL:${name},transcribe>:weft::media>)
endforeach()

if(COMMAND weft_precompile)
  weft_precompile(weft_example_common ../cmake/precompiled.h <weft/weft.h>)
  weft_share_header(weft_example_common ${from_scratch} ${pretrained})
endif()
