add_compile_definitions(WEFT_ML_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
weft_test(ml-trees SOURCES trees_test.cpp LIBRARIES weft::ml)
weft_test(ml SOURCES agreement_test.cpp estimator_test.cpp evaluation_test.cpp scale_test.cpp
  LIBRARIES weft_test_support)
