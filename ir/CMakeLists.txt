set(ods ${CMAKE_CURRENT_SOURCE_DIR}/include/weft/ir/ops.td)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/include)
set(outputs)
foreach(pair IN ITEMS dialect:dialect enums:enum ops:op)
  string(REPLACE ":" ";" pair ${pair})
  list(GET pair 0 file)
  list(GET pair 1 kind)
  weft_tablegen(${generated}/weft/ir/${file}.h.inc ${ods} -gen-${kind}-decls)
  weft_tablegen(${generated}/weft/ir/${file}.cpp.inc ${ods} -gen-${kind}-defs)
  list(APPEND outputs ${generated}/weft/ir/${file}.h.inc ${generated}/weft/ir/${file}.cpp.inc)
endforeach()

weft_library(ir
  SOURCES ${outputs}
    attention.cpp builder.cpp convolution.cpp custom_kernel.cpp decompose.cpp diagnostics.cpp dialect.cpp index.cpp index_map.cpp
    lexical_checks.cpp library_call.cpp module.cpp narrow.cpp ops.cpp quantize.cpp blocks.cpp
    fit_blocks.cpp stored.cpp traversal.cpp trees.cpp
    types.cpp verify.cpp winograd.cpp
    interpreter/convolution.cpp interpreter/interpreter.cpp interpreter/pointwise.cpp interpreter/structured.cpp
    sizes/analysis.cpp sizes/bounds.cpp sizes/limits.cpp sizes/size.cpp
    target/gpu.cpp
  PUBLIC weft::runtime weft_mlir)
target_include_directories(weft_ir SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
weft_precompile(weft_ir include/weft/ir/precompiled.h)
# Generated parsers and printers: optimising them costs a minute and gains nothing.
set_source_files_properties(dialect.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
