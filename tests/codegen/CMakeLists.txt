weft_test(codegen SOURCES fusion_test.cpp memory_test.cpp size_test.cpp threads_test.cpp LIBRARIES weft::weft)
