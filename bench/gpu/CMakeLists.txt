# tools/gpu-pack puts these together.
add_executable(make-gpu-rows make_rows.cpp)
target_link_libraries(make-gpu-rows PRIVATE weft_bench_models)
add_executable(time-row time_row.cpp)
target_link_libraries(time-row PRIVATE weft::runtime)
