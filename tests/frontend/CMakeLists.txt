weft_test(frontend
  SOURCES control_flow_test.cpp debugging_test.cpp grad_test.cpp graph_test.cpp jit_test.cpp tracing_errors_test.cpp
  LIBRARIES weft::weft)

# The same file compiles until it uses a Value as a condition.
add_library(value_as_condition OBJECT value_as_condition.cpp)
target_link_libraries(value_as_condition PRIVATE weft::weft)
add_test(NAME value-as-condition COMMAND_EXPAND_LISTS
  COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -DMISTAKE
    "-I$<JOIN:$<TARGET_PROPERTY:value_as_condition,INCLUDE_DIRECTORIES>,;-I>"
    ${CMAKE_CURRENT_SOURCE_DIR}/value_as_condition.cpp)
set_tests_properties(value-as-condition PROPERTIES
  PASS_REGULAR_EXPRESSION "cannot be a C\\+\\+ condition: use where\\(\\), cond\\(\\) or while_loop\\(\\)")
