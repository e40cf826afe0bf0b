# The tests bound what the compiler makes of these rows.
add_library(weft_bench_gpu_rows STATIC kernel_rows.cpp model_rows.cpp networks.cpp)
target_link_libraries(weft_bench_gpu_rows PUBLIC weft_bench_models)
target_include_directories(weft_bench_gpu_rows INTERFACE ${PROJECT_SOURCE_DIR})

add_executable(weft-bench-gpu main.cpp)
target_link_libraries(weft-bench-gpu PRIVATE weft_bench_gpu_rows)

add_executable(weft-bench-clblast clblast.cpp)
target_link_libraries(weft-bench-clblast PRIVATE weft::weft)
