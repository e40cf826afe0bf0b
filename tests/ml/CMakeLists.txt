add_compile_definitions(WEFT_ML_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
weft_test(ml-trees SOURCES trees_test.cpp LIBRARIES weft::ml)
weft_test(ml SOURCES agreement_test.cpp estimator_test.cpp evaluation_test.cpp scale_test.cpp
  LIBRARIES weft_test_support)

weft_test(ml-deployment SOURCES deployment_test.cpp LIBRARIES weft::ml)
target_compile_definitions(test-ml-deployment PRIVATE WEFT="$<TARGET_FILE:weft-cli>" TABULAR="$<TARGET_FILE:tabular>"
  CC="${CMAKE_C_COMPILER}" EXAMPLE_FOLDER="${PROJECT_SOURCE_DIR}/examples/tabular")
add_dependencies(test-ml-deployment weft-cli tabular)
