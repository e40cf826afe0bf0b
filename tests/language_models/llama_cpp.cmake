# Leaves out of llama-cpp-python's build the libraries that the benchmark does not call, which take most of its time.
set(LLAMA_BUILD_COMMON OFF)
set(LLAVA_BUILD OFF)
