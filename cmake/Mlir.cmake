# Finds LLVM, MLIR and lld, and offers them as weft_mlir and weft_lld.
include(${CMAKE_CURRENT_LIST_DIR}/FindLlvm.cmake)
if(NOT (MLIR_FOUND AND LLD_FOUND))
  message(FATAL_ERROR "weft's compiler needs LLVM, MLIR and lld 22.1; -DWEFT_COMPILER=OFF builds the runtime alone")
endif()
find_program(WEFT_MLIR_TBLGEN mlir-tblgen HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

add_library(weft_mlir INTERFACE)
target_include_directories(weft_mlir SYSTEM INTERFACE "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS}>")
target_link_libraries(weft_mlir INTERFACE MLIR LLVM)

add_library(weft_lld INTERFACE)
target_link_libraries(weft_lld INTERFACE lldELF lldCommon)

weft_install(weft_mlir compiler)
weft_install(weft_lld compiler)

# weft_tablegen(<output> <input.td> <generator>): generates <output> from an ODS file.
function(weft_tablegen output input generator)
  cmake_path(GET output PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  cmake_path(GET input PARENT_PATH beside)
  file(GLOB included ${beside}/*.td)
  add_custom_command(OUTPUT ${output} DEPENDS ${included}
    COMMAND ${WEFT_MLIR_TBLGEN} ${generator} ${includes} -I${beside} ${input} -o ${output} --write-if-changed)
endfunction()
