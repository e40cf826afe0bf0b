add_executable(weft-bench-decode main.cpp ../probe.cpp)
target_link_libraries(weft-bench-decode PRIVATE weft::models Threads::Threads)
