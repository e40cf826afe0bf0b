find_package(doctest REQUIRED)

add_library(weft_test_main OBJECT support/main.cpp)
target_link_libraries(weft_test_main PUBLIC doctest::doctest weft::runtime)
target_include_directories(weft_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

# weft_test(<name> SOURCES ... LIBRARIES ...): a doctest program, build/bin/test-<name>.
function(weft_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test-${name} ${ARG_SOURCES})
  target_link_libraries(test-${name} PRIVATE weft_test_main ${ARG_LIBRARIES})
  target_compile_options(test-${name} PRIVATE -O0)  # tests build faster, and the work is in the libraries
  add_test(NAME ${name} COMMAND test-${name})
endfunction()

add_subdirectory(runtime)
add_subdirectory(stdlib)
if(WEFT_COMPILER)
  add_subdirectory(codegen)
  add_subdirectory(docs)
  add_subdirectory(frontend)
  add_subdirectory(random_graphs)
  add_subdirectory(ir)
  add_subdirectory(passes)
  add_subdirectory(tools)
  add_subdirectory(ops)
endif()
