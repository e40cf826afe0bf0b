# A user's project, built here once for the linters and by each test in the way that its name says.
add_subdirectory(user)

foreach(way IN ITEMS installed examples fetched sanitized aarch64)
  add_test(NAME package-${way}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${way} ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})
  set_tests_properties(package-${way} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT WEFT_CACHE_DIR= COST 100)
endforeach()
set_tests_properties(package-aarch64 PROPERTIES FIXTURES_SETUP aarch64)
set_tests_properties(package-installed package-examples package-fetched package-sanitized package-aarch64
  PROPERTIES LABELS unsanitized)
