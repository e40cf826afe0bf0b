add_compile_definitions(WEFT_ML_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
weft_test(ml-trees SOURCES trees_test.cpp LIBRARIES weft::ml)
weft_test(ml-hist-boosting SOURCES hist_boosting_test.cpp LIBRARIES weft::ml)
weft_test(ml SOURCES agreement_test.cpp estimator_test.cpp evaluation_test.cpp scale_test.cpp
  LIBRARIES weft_test_support)

weft_test(ml-deployment SOURCES deployment_test.cpp LIBRARIES weft::ml)
target_compile_definitions(test-ml-deployment PRIVATE WEFT="$<TARGET_FILE:weft-cli>" TABULAR="$<TARGET_FILE:tabular>"
  CC="${CMAKE_C_COMPILER}" EXAMPLE_FOLDER="${PROJECT_SOURCE_DIR}/examples/tabular")
add_dependencies(test-ml-deployment weft-cli tabular)

# The test compiles predict.c for a model of its own. It is built here too, for the linters.
set(model ${CMAKE_CURRENT_BINARY_DIR}/m.mlir)
add_custom_command(OUTPUT ${model} DEPENDS tabular ${PROJECT_SOURCE_DIR}/examples/tabular/customers.csv VERBATIM
  COMMAND tabular ${PROJECT_SOURCE_DIR}/examples/tabular/customers.csv --model linear --folds 2 --output ${model})
add_executable(ml-predict predict.c)
set_target_properties(ml-predict PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
weft_compile_model(ml-predict m ${model})
