find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

add_executable(make-python-models make_models.cpp)
target_link_libraries(make-python-models PRIVATE weft::nn weft::optim)
weft_share_header(weft_example_common make-python-models)

set(models ${CMAKE_CURRENT_BINARY_DIR}/models)
add_test(NAME python-models COMMAND make-python-models ${models})
add_test(NAME python COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/package_test.py)
set_tests_properties(python-models PROPERTIES FIXTURES_SETUP python-models ENVIRONMENT WEFT_CACHE_DIR=)
set_tests_properties(python PROPERTIES FIXTURES_REQUIRED python-models
  ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;WEFT_TEST_MODELS=${models};WEFT_TEST_KERNELS=$<TARGET_FILE:weft_test_custom_kernels>;WEFT_CACHE_DIR=")

# examples/photos from end to end. Its page is a test of its own, since it needs Chromium.
set(photos ${CMAKE_CURRENT_BINARY_DIR}/photos)
set(photos_test Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/photos_test.py)
add_test(NAME photos COMMAND ${photos_test} train ${photos} $<TARGET_FILE:photos>)
add_test(NAME photos-page COMMAND ${photos_test} page ${photos})
set_tests_properties(photos PROPERTIES FIXTURES_SETUP photos COST 50
  ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;WEFT_CACHE_DIR=")
set_tests_properties(photos-page PROPERTIES FIXTURES_REQUIRED photos SKIP_RETURN_CODE 77)

# For tools/check-clients.
add_executable(write-client-files write_client_files.cpp)
target_link_libraries(write-client-files PRIVATE weft::media)
