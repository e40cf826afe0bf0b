find_package(ZLIB REQUIRED)

weft_test(data SOURCES data_loader_test.cpp idx_test.cpp progress_test.cpp LIBRARIES weft::data ZLIB::ZLIB)
