# The runtime alone does without the data readers where there is no zlib.
find_package(ZLIB)
if(ZLIB_FOUND OR WEFT_COMPILER OR WEFT_DEVELOPER)
  weft_library(data
    COMPONENT runtime
    SOURCES data/data_loader.cpp data/idx.cpp data/mnist.cpp data/progress.cpp state/state.cpp
    PUBLIC weft::runtime
    PRIVATE ZLIB::ZLIB)
endif()

if(WEFT_COMPILER)
  weft_library(weft
    SOURCES nn/layers.cpp nn/losses.cpp nn/module.cpp optim/optimizer.cpp optim/rules.cpp
    PUBLIC weft::frontend weft::onnx weft::data)
  add_subdirectory(ml)
  target_link_libraries(weft_weft PUBLIC weft::ml)
endif()
