add_compile_definitions(WEFT_ML_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
weft_test(ml-trees SOURCES trees_test.cpp LIBRARIES weft::ml)
