weft_test(math SOURCES math_test.cpp conversion_test.cpp LIBRARIES weft::weft)
