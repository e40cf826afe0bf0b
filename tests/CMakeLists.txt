find_package(doctest REQUIRED)

add_library(weft_test_main OBJECT support/main.cpp)
target_link_libraries(weft_test_main PUBLIC doctest::doctest weft::runtime)
target_include_directories(weft_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

# Tests build faster at -O0, and the work is in the libraries.
# The tests that follow a call take its precompiled header.
function(precompile_for_tests name library)
  add_library(${name} OBJECT support/precompiled.cpp)
  target_link_libraries(${name} PRIVATE doctest::doctest ${library})
  target_compile_options(${name} PRIVATE -O0)
  weft_precompile(${name} support/precompiled.h ${ARGN})
  set(test_headers ${name} PARENT_SCOPE)
endfunction()

# For code that sanitizers cannot follow. It leaves their other options unused.
set(unsanitized -fno-sanitize=all $<$<CXX_COMPILER_ID:Clang>:-Qunused-arguments>)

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
  weft_share_header(${test_headers} test-${name})
  add_test(NAME ${name} COMMAND test-${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "WEFT_CACHE_DIR=;WEFT_TEST_NVRTC=${WEFT_NVRTC_ARCHITECTURES}")
endfunction()

precompile_for_tests(weft_runtime_test_headers weft::runtime)
add_subdirectory(cuda)
add_subdirectory(runtime)

if(WEFT_COMPILER)
  precompile_for_tests(weft_test_headers weft::frontend <weft/weft.h>)
endif()
add_subdirectory(fuzz)
add_subdirectory(layers)
add_subdirectory(stdlib)
if(WEFT_COMPILER)
  add_subdirectory(codegen)
  add_subdirectory(deployment)
  add_subdirectory(distributed)
  add_subdirectory(docs)
  add_subdirectory(formats)
  add_subdirectory(frontend)
  add_subdirectory(generate)
  add_subdirectory(gpu)
  add_subdirectory(ml)
  add_subdirectory(onnx_export)
  add_subdirectory(onnx_import)
  add_subdirectory(random_graphs)
  add_subdirectory(ir)
  add_subdirectory(package)
  add_subdirectory(passes)
  add_subdirectory(precision)
  add_subdirectory(tools)
  add_subdirectory(ops)
  add_subdirectory(pack)
endif()
