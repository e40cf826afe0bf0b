# Finds LLVM, MLIR and lld, both to build weft and to link a program with the installed compiler.
enable_language(C)  # LLVM's package runs checks in C
find_program(WEFT_LLVM_CONFIG NAMES llvm-config-22 llvm-config)
if(WEFT_LLVM_CONFIG)
  execute_process(COMMAND ${WEFT_LLVM_CONFIG} --cmakedir OUTPUT_VARIABLE weft_llvm_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(LLVM 22.1 QUIET CONFIG HINTS ${weft_llvm_dir})
if(LLVM_FOUND)
  find_package(MLIR QUIET CONFIG HINTS ${weft_llvm_dir}/../mlir)
  find_package(LLD QUIET CONFIG HINTS ${weft_llvm_dir}/../lld)
endif()
