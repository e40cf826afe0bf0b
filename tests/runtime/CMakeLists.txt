# Hand-written kernels that stand in for generated code.
add_library(weft_test_kernels MODULE kernels.cpp)
target_compile_options(weft_test_kernels PRIVATE -ffreestanding -fno-stack-protector ${unsanitized})
target_link_options(weft_test_kernels PRIVATE -nostdlib -fno-sanitize=all)

weft_test(runtime
  SOURCES
    artifact_file_test.cpp c_api_test.cpp cache_test.cpp executor_test.cpp files_test.cpp no_gpu_test.cpp npy_test.cpp
    safetensors_test.cpp scalar_test.cpp tensor_test.cpp thread_pool_test.cpp verify_test.cpp)
# It replaces the allocator and the mutex, so it is a program of its own.
weft_test(runtime-allocation SOURCES allocation_test.cpp)

weft_test(runtime-opencl SOURCES device_tensor_test.cpp gpu_test.cpp opencl_test.cpp queue_test.cpp)

foreach(test test-runtime test-runtime-allocation test-runtime-opencl)
  add_dependencies(${test} weft_test_kernels)
  target_compile_definitions(${test} PRIVATE WEFT_TEST_KERNELS="$<TARGET_FILE:weft_test_kernels>")
  target_include_directories(${test} PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
endforeach()
set_tests_properties(runtime-allocation PROPERTIES LABELS unsanitized)
target_link_options(test-runtime-allocation PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize-link-c++-runtime>)
