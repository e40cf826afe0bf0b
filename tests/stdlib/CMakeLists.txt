find_package(ZLIB REQUIRED)

weft_test(data SOURCES data_loader_test.cpp idx_test.cpp progress_test.cpp LIBRARIES weft::data ZLIB::ZLIB)
if(WEFT_COMPILER)
  weft_test(training SOURCES optim_test.cpp training_test.cpp LIBRARIES weft::weft)
endif()
