find_package(Threads REQUIRED)

# The tests bound the kernel counts of these too.
add_library(weft_bench_models STATIC models.cpp)
target_link_libraries(weft_bench_models PUBLIC weft::weft)
target_include_directories(weft_bench_models INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})

add_executable(weft-bench compile_time.cpp deployment.cpp main.cpp precision.cpp probe.cpp rows.cpp sparse.cpp)
target_link_libraries(weft-bench PRIVATE weft_bench_models Threads::Threads)
add_dependencies(weft-bench weft_c)  # its size is measured

if(TARGET weft::mpi)
  add_subdirectory(distributed)
endif()
add_subdirectory(gpu)
add_subdirectory(ml)
add_subdirectory(decode)
weft_share_header(weft_ml weft_bench_models weft-bench weft-bench-ml weft-bench-decode weft_bench_gpu_rows weft-bench-gpu
  weft-bench-clblast)
