weft_test(codegen SOURCES attention_test.cpp networks_test.cpp fusion_test.cpp memory_test.cpp size_test.cpp threads_test.cpp tiled_batches_test.cpp
  prefetch_test.cpp winograd_test.cpp LIBRARIES weft_bench_models)

weft_test(tuning SOURCES tuning_test.cpp LIBRARIES weft_test_support)

add_executable(list-models list_models.cpp)
target_link_libraries(list-models PRIVATE weft_test_support weft_bench_gpu_rows)
weft_share_header(weft_example_common list-models)
