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
      data/progress_bar.cpp data/resize.cpp data/stream.cpp data/synthetic.cpp data/tensorboard.cpp data/transforms.cpp
      state/state.cpp
      data/csv/columns.cpp data/csv/encoding.cpp data/csv/layout.cpp data/csv/numbers.cpp data/csv/reader.cpp
      data/csv/options.cpp data/csv/records.cpp data/csv/table.cpp
    PUBLIC weft::runtime
    PRIVATE ZLIB::ZLIB ICU::i18n ICU::uc ICU::data)
  weft_share_header(weft_runtime weft_data)
endif()

# And without tokenizers where there is no Oniguruma or no utf8proc.
find_library(WEFT_ONIGURUMA onig ${necessity})
find_library(WEFT_UTF8PROC utf8proc ${necessity})
find_path(WEFT_INCLUDE_oniguruma oniguruma.h ${necessity})
find_path(WEFT_INCLUDE_utf8proc utf8proc.h ${necessity})
if(WEFT_ONIGURUMA AND WEFT_UTF8PROC AND WEFT_INCLUDE_oniguruma AND WEFT_INCLUDE_utf8proc)
  weft_library(text
    COMPONENT runtime
    SOURCES text/tokenizer.cpp text/chat/chat.cpp text/chat/jinja/builtins.cpp text/chat/jinja/expressions.cpp
      text/chat/jinja/lexer.cpp text/chat/jinja/template.cpp text/chat/jinja/values.cpp
      text/folder/folder.cpp text/folder/gguf_tokenizer.cpp text/folder/vocabulary_files.cpp
      text/generation/decoder.cpp text/generation/engine.cpp text/generation/entries.cpp text/generation/pages.cpp
      text/generation/sampler.cpp text/generation/sequence.cpp
      text/tokenizer/added_tokens.cpp text/tokenizer/bpe.cpp text/tokenizer/decoders.cpp text/tokenizer/model.cpp
      text/tokenizer/normalizers.cpp text/tokenizer/pipeline.cpp text/tokenizer/post_processor.cpp
      text/tokenizer/pre_tokenizers.cpp text/tokenizer/precompiled.cpp text/tokenizer/regex.cpp
      text/tokenizer/unicode.cpp text/tokenizer/unigram.cpp text/tokenizer/word_piece.cpp
    PUBLIC weft::runtime
    PRIVATE $<BUILD_INTERFACE:${WEFT_ONIGURUMA}> $<BUILD_INTERFACE:${WEFT_UTF8PROC}>
      $<INSTALL_INTERFACE:-lonig> $<INSTALL_INTERFACE:-lutf8proc>)
  target_include_directories(weft_text SYSTEM PRIVATE
    ${WEFT_INCLUDE_oniguruma} ${WEFT_INCLUDE_utf8proc} ${WEFT_INCLUDE_nlohmann_json_hpp})
  weft_share_header(weft_runtime weft_text)
endif()

# And without media files where one of their libraries is missing.
set(media_libraries exif jpeg png sndfile soxr zip)
set(media_headers libexif/exif-data.h jpeglib.h png.h sndfile.h soxr.h zip.h)
set(lacking)
foreach(library header IN ZIP_LISTS media_libraries media_headers)
  find_library(WEFT_LIBRARY_${library} ${library})
  find_path(WEFT_INCLUDE_${library} ${header})
  if(NOT (WEFT_LIBRARY_${library} AND WEFT_INCLUDE_${library}))
    list(APPEND lacking lib${library})
  endif()
endforeach()
if(TARGET weft_data AND NOT lacking)
  weft_library(media
    COMPONENT runtime
    SOURCES media/audio.cpp media/image.cpp media/image_folder.cpp media/jpeg.cpp media/npz.cpp media/png.cpp
    PUBLIC weft::data)
  foreach(library IN LISTS media_libraries)
    target_link_libraries(weft_media PRIVATE
      $<BUILD_INTERFACE:${WEFT_LIBRARY_${library}}> $<INSTALL_INTERFACE:-l${library}>)
    target_include_directories(weft_media SYSTEM PRIVATE ${WEFT_INCLUDE_${library}})
  endforeach()
  weft_share_header(weft_runtime weft_media)
elseif(WEFT_DEVELOPER)
  message(FATAL_ERROR "The tests need ${lacking}; tools/setup installs them")
endif()

if(WEFT_COMPILER)
  weft_library(nn
    SOURCES nn/activations.cpp nn/attention.cpp nn/ctc.cpp nn/image.cpp nn/init.cpp nn/key_value_cache.cpp
      nn/layers.cpp nn/lora.cpp nn/losses.cpp nn/module.cpp nn/norms.cpp nn/recurrent.cpp nn/seq2seq.cpp nn/transformer.cpp
    PUBLIC weft::frontend weft::data)
  weft_library(optim
    SOURCES optim/gradient_sums.cpp optim/group.cpp optim/lbfgs.cpp optim/lbfgs_history.cpp optim/line_search.cpp
      optim/loss_scaler.cpp optim/optimizer.cpp optim/rules.cpp optim/schedulers.cpp optim/sparse_tables.cpp
      state/checkpoint.cpp
    PUBLIC weft::frontend weft::data)
  weft_library(models
    SOURCES models/blocks/decoder_only.cpp models/blocks/layers.cpp models/blocks/rotary.cpp models/blocks/stack.cpp
      models/checkpoint/checkpoint.cpp models/checkpoint/folder.cpp models/checkpoint/gguf.cpp
      models/checkpoint/weight.cpp models/families/bert.cpp models/families/gpt2.cpp models/families/llama.cpp
      models/families/t5.cpp models/families/vit.cpp models/families/whisper.cpp models/generation/caches.cpp
      models/generation/entries.cpp models/generation/picking.cpp models/generation/settings.cpp models/load.cpp
      models/model.cpp models/pooling.cpp models/save.cpp models/speech/spectrogram.cpp
      models/speech/transcriber.cpp
    PUBLIC weft::nn weft::text)
  target_include_directories(weft_models SYSTEM PRIVATE ${WEFT_INCLUDE_nlohmann_json_hpp})
  add_subdirectory(ml)
  weft_precompile(weft_ml ../cmake/precompiled.h <weft/weft.h>)
  weft_share_header(weft_ml weft_nn weft_optim weft_models)

  add_library(weft_weft INTERFACE)
  add_library(weft::weft ALIAS weft_weft)
  set_target_properties(weft_weft PROPERTIES EXPORT_NAME weft)
  target_link_libraries(weft_weft INTERFACE weft::nn weft::optim weft::ml weft::onnx)
  weft_install(weft_weft compiler onnx)
endif()
