find_package(ZLIB REQUIRED)

weft_library(data
  SOURCES data/data_loader.cpp data/idx.cpp data/mnist.cpp data/progress.cpp
  PUBLIC weft::runtime
  PRIVATE ZLIB::ZLIB)
