find_program(WEFT_FILECHECK FileCheck HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

# weft_text_tests(<file.mlir>...): runs weft-opt on each file, with the arguments on its `// RUN:` line, and
# matches the output against its CHECK lines.
function(weft_text_tests)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file STEM name)
    add_test(NAME ${folder}/${name} COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/filecheck
      $<TARGET_FILE:weft-opt> ${WEFT_FILECHECK} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  endforeach()
endfunction()

weft_text_tests(module_errors.mlir op_errors.mlir round_trip.mlir)
weft_test(ir SOURCES index_test.cpp text_test.cpp LIBRARIES weft::ir)
target_compile_definitions(test-ir PRIVATE ROUND_TRIP="${CMAKE_CURRENT_SOURCE_DIR}/round_trip.mlir"
  SAMPLES="${PROJECT_SOURCE_DIR}/tests/formats")
