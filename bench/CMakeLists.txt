find_package(Threads REQUIRED)

add_executable(weft-bench compile_time.cpp main.cpp probe.cpp rows.cpp)
target_link_libraries(weft-bench PRIVATE weft::weft Threads::Threads)
