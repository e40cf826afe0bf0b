add_executable(weft-bench-ml main.cpp workloads.cpp)
target_link_libraries(weft-bench-ml PRIVATE weft::weft)
