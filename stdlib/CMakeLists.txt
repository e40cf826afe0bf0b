# The runtime alone does without the data readers where there is no zlib or no ICU.
if(WEFT_COMPILER OR WEFT_DEVELOPER)
  set(necessity REQUIRED)
endif()
find_package(ZLIB ${necessity})
find_package(ICU ${necessity} COMPONENTS i18n uc data)
if(ZLIB_FOUND AND ICU_FOUND)
  weft_library(data
    COMPONENT runtime
    SOURCES data/cifar.cpp data/dataset.cpp data/idx.cpp data/loader.cpp data/mnist.cpp data/names.cpp
      data/progress_bar.cpp data/stream.cpp data/synthetic.cpp data/transforms.cpp state/state.cpp
      data/csv/columns.cpp data/csv/encoding.cpp data/csv/layout.cpp data/csv/numbers.cpp data/csv/reader.cpp
      data/csv/options.cpp data/csv/records.cpp data/csv/table.cpp
    PUBLIC weft::runtime
    PRIVATE ZLIB::ZLIB ICU::i18n ICU::uc ICU::data)
  weft_share_header(weft_runtime weft_data)
endif()

if(WEFT_COMPILER)
  weft_library(weft
    SOURCES nn/activations.cpp nn/attention.cpp nn/image.cpp nn/init.cpp nn/layers.cpp nn/losses.cpp nn/module.cpp
      nn/key_value_cache.cpp nn/norms.cpp nn/recurrent.cpp nn/seq2seq.cpp nn/transformer.cpp
      optim/gradient_sums.cpp optim/lbfgs_history.cpp
      optim/group.cpp optim/lbfgs.cpp optim/line_search.cpp optim/loss_scaler.cpp optim/optimizer.cpp optim/rules.cpp
      optim/schedulers.cpp state/checkpoint.cpp
    PUBLIC weft::frontend weft::onnx weft::data)
  add_subdirectory(ml)
  weft_precompile(weft_ml ../cmake/precompiled.h <weft/weft.h>)
  weft_share_header(weft_ml weft_weft)
  target_link_libraries(weft_weft PUBLIC weft::ml)
endif()
