add_compile_definitions(WEFT_ML_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
