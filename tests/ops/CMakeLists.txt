# What any test of compiled code may use: devices, random tensors, comparison and guarded runs.
add_library(weft_test_support STATIC
  ../support/cases.cpp ../support/code_listing.cpp ../support/comparison.cpp ../support/devices.cpp ../support/expectation.cpp
  ../support/guarded.cpp ../support/random_tensors.cpp ../support/source_file.cpp)
target_compile_definitions(weft_test_support PRIVATE WEFT_SOURCE="${PROJECT_SOURCE_DIR}"
  WEFT_AARCH64_CHECKER="${PROJECT_BINARY_DIR}/tests/package/aarch64/check-pack")
target_link_libraries(weft_test_support PUBLIC weft::weft weft_cuda_stand_in doctest::doctest fmt::fmt)
target_include_directories(weft_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
weft_share_header(weft_ml weft_test_support)

add_library(weft_test_table OBJECT table.cpp agreement_test.cpp derivative_test.cpp fixture_test.cpp)
target_link_libraries(weft_test_table PUBLIC weft_test_support)
weft_share_header(weft_test_headers weft_test_table)

set(WEFT_OP_FAMILIES activations arithmetic attention contractions convolutions fourier functions indexing linalg movement
  pooling reductions CACHE INTERNAL "")
foreach(family IN LISTS WEFT_OP_FAMILIES)
  weft_test(ops-${family} SOURCES families/${family}.cpp LIBRARIES weft_test_table)
endforeach()

weft_test(ops-math SOURCES math_test.cpp conversion_test.cpp LIBRARIES weft_test_support)
weft_test(ops-rules SOURCES errors_test.cpp numerics_test.cpp promotion_test.cpp random_test.cpp
  LIBRARIES weft_test_support)
weft_test(ops-formulas SOURCES einsum_test.cpp fourier_test.cpp linalg_test.cpp subscripts_test.cpp
  LIBRARIES weft_test_support)
weft_test(ops-trees SOURCES trees_test.cpp LIBRARIES weft_test_support)
weft_test(ops-devices SOURCES devices_test.cpp LIBRARIES weft_test_support)
set_tests_properties(ops-devices PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: device.*Status: SUCCESS!\n$")

get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES FIXTURES_REQUIRED aarch64)

add_test(NAME ops-contractions-clblast COMMAND test-ops-contractions "--test-case=compiled ops*")
set_tests_properties(ops-contractions-clblast PROPERTIES
  ENVIRONMENT "WEFT_CACHE_DIR=;WEFT_TEST_DEVICES=opencl-clblast" SKIP_REGULAR_EXPRESSION "skipped: device opencl-clblast")
