# The README's first C++ block, as a program.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md)
file(READ ${PROJECT_SOURCE_DIR}/README.md readme)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${readme}")
set(program "${CMAKE_MATCH_1}")
file(CONFIGURE OUTPUT readme.cpp CONTENT "@program@" @ONLY)

add_executable(test-readme ${CMAKE_CURRENT_BINARY_DIR}/readme.cpp)
target_link_libraries(test-readme PRIVATE weft::weft)
add_test(NAME readme COMMAND test-readme)
set_tests_properties(readme PROPERTIES ENVIRONMENT WEFT_CACHE_DIR= PASS_REGULAR_EXPRESSION "\\[0, 1, 1, 0\\]")
