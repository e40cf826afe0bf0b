find_package(CLI11 REQUIRED)

add_executable(fashion_mnist fashion_mnist/main.cpp)
target_link_libraries(fashion_mnist PRIVATE weft::weft CLI11::CLI11)
target_compile_options(fashion_mnist PRIVATE -O1)  # CLI11 is slow to optimise, and the work is in generated code
