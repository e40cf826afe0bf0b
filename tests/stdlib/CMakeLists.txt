find_package(ZLIB REQUIRED)

weft_test(data SOURCES csv_test.cpp data_loader_test.cpp datasets_test.cpp idx_test.cpp progress_test.cpp
  tensorboard_test.cpp
  LIBRARIES weft::data ZLIB::ZLIB)
weft_test(media SOURCES image_folder_test.cpp image_test.cpp npz_test.cpp resize_test.cpp LIBRARIES weft::media)
target_compile_definitions(test-media PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/media")
if(WEFT_COMPILER)
  weft_test(layers SOURCES ctc_test.cpp key_value_cache_test.cpp layers_test.cpp lora_test.cpp losses_test.cpp module_test.cpp nn_fixtures.cpp
    ownership_test.cpp paged_cache_test.cpp
    LIBRARIES weft::weft)
  weft_test(training SOURCES checkpoint_test.cpp optim_test.cpp optimizer_state_test.cpp schedulers_test.cpp
    sparse_test.cpp training_test.cpp
    LIBRARIES weft::weft weft_test_support)
  foreach(name layers training)
    target_compile_definitions(test-${name} PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
  endforeach()
endif()
