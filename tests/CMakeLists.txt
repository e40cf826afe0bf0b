find_package(doctest REQUIRED)

add_library(weft_test_main OBJECT support/main.cpp)
target_link_libraries(weft_test_main PUBLIC doctest::doctest weft::runtime)
target_include_directories(weft_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

# Where there is a real NVRTC, it must accept every CUDA source that a test generates.
find_library(WEFT_REAL_NVRTC nvrtc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES lib64)
if(WEFT_REAL_NVRTC)
  set(WEFT_NVRTC_ARCHITECTURES 75,80,90)
endif()

# weft_test(<name> SOURCES ... LIBRARIES ...): a doctest program, build/bin/test-<name>.
function(weft_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test-${name} ${ARG_SOURCES})
  target_link_libraries(test-${name} PRIVATE weft_test_main ${ARG_LIBRARIES})
  target_compile_options(test-${name} PRIVATE -O0)  # tests build faster, and the work is in the libraries
  add_test(NAME ${name} COMMAND test-${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "WEFT_CACHE_DIR=;WEFT_TEST_NVRTC=${WEFT_NVRTC_ARCHITECTURES}")
endfunction()

add_subdirectory(cuda)
add_subdirectory(runtime)
add_subdirectory(stdlib)
if(WEFT_COMPILER)
  add_subdirectory(codegen)
  add_subdirectory(deployment)
  add_subdirectory(docs)
  add_subdirectory(frontend)
  add_subdirectory(gpu)
  add_subdirectory(onnx_export)
  add_subdirectory(random_graphs)
  add_subdirectory(ir)
  add_subdirectory(package)
  add_subdirectory(passes)
  add_subdirectory(tools)
  add_subdirectory(ops)
endif()
