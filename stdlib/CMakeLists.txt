find_package(ZLIB REQUIRED)

weft_library(data
  SOURCES data/data_loader.cpp data/idx.cpp data/mnist.cpp data/progress.cpp
  PUBLIC weft::runtime
  PRIVATE ZLIB::ZLIB)

if(WEFT_COMPILER)
  weft_library(weft
    SOURCES nn/layers.cpp nn/losses.cpp nn/module.cpp optim/optimizer.cpp optim/rules.cpp
    PUBLIC weft::frontend weft::data)
endif()
