weft_test(precision SOURCES blocks_test.cpp dots_test.cpp mixed_test.cpp weights_test.cpp LIBRARIES weft_test_support)
weft_test(integers SOURCES calibrate_test.cpp integers_test.cpp LIBRARIES weft_test_support)
set_tests_properties(integers PROPERTIES FIXTURES_REQUIRED aarch64)
