add_executable(weft-bench-distributed main.cpp)
target_link_libraries(weft-bench-distributed PRIVATE weft_bench_models weft::mpi)
weft_share_header(weft_ml weft-bench-distributed)
