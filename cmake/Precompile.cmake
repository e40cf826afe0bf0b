# Parsing headers takes most of a file's compile time, so nearly every target starts from a precompiled one.

# weft_precompile(<target> <header>): a target with one of its own, which others may share.
function(weft_precompile target)
  target_precompile_headers(${target} PRIVATE ${ARGN})
  # Programs and libraries must agree on this to share one.
  target_compile_options(${target} PRIVATE -fPIC)
  # Without a timestamp inside, ccache recognises a rebuilt header.
  target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()

# weft_share_header(<owner> <target>...): the targets take the owner's, and the options that it was compiled with.
#   weft_runtime         the standard library, fmt and the runtime
#   weft_ml              the same and the frontend
#   weft_ir              MLIR and the dialect
#   weft_example_common  as weft_ml, at -O0
#   weft_test_headers    the same and doctest, at -O0; weft_runtime_test_headers lacks the frontend
function(weft_share_header owner)
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} REUSE_FROM ${owner})
    target_compile_options(${target} PRIVATE $<TARGET_PROPERTY:${owner},COMPILE_OPTIONS>)
  endforeach()
endfunction()
