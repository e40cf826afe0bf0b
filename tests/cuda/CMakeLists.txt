# A test that links weft_cuda_stand_in can call use_cuda_stand_in() or use_hip_stand_in(). Another program gets it with
# LD_LIBRARY_PATH=${WEFT_CUDA_STAND_IN_FOLDER}, which is empty if it cannot be built. For HIP, whose
# driver is looked for first, it needs libamdhip64.so.6 of that folder in LD_PRELOAD.
find_program(WEFT_STAND_IN_COMPILER NAMES clang++-22 clang++)
set(real_nvrtc $<$<BOOL:${WEFT_REAL_NVRTC}>:${WEFT_REAL_NVRTC}>)

add_library(weft_cuda_stand_in STATIC stand_in.cpp)
target_include_directories(weft_cuda_stand_in PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(weft_cuda_stand_in PRIVATE weft::runtime)
weft_share_header(weft_runtime weft_cuda_stand_in)

set(folder)
if(WEFT_STAND_IN_COMPILER AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(folder ${PROJECT_BINARY_DIR}/cuda-stand-in)
  # stand_in_library(<name> <version> <source>...): lib<name>.so.<version>
  function(stand_in_library name version)
    list(TRANSFORM ARGN PREPEND stand_in/)
    add_library(weft_stand_in_${name} SHARED ${ARGN})
    set_target_properties(weft_stand_in_${name} PROPERTIES
      OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${folder})
    target_include_directories(weft_stand_in_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/runtime)
    target_link_libraries(weft_stand_in_${name} PRIVATE weft::runtime)
    # Sanitizers cannot follow its stacks.
    target_compile_options(weft_stand_in_${name} PRIVATE -O2 ${unsanitized} -fno-semantic-interposition)
    target_link_options(weft_stand_in_${name} PRIVATE LINKER:--exclude-libs,ALL,--gc-sections,-z,nodelete)
    add_dependencies(weft_cuda_stand_in weft_stand_in_${name})
  endfunction()

  stand_in_library(cuda 1 block.cpp driver.cpp image.cpp launch.cpp matrices.cpp memory.cpp ordering.cpp product.cpp
    translate.cpp)
  add_library(weft_stand_in_prelude OBJECT stand_in/prelude.cpp)
  stand_in_library(nvrtc 13 nvrtc.cpp)
  stand_in_library(cublas 13 cublas.cpp)
  stand_in_library(cublasLt 13 cublas_lt.cpp)
  stand_in_library(cudnn_graph 9 cudnn.cpp dnn_engines.cpp dnn_graph.cpp)
  stand_in_library(nccl 2 nccl.cpp)
  foreach(name IN ITEMS nvrtc cublas cublasLt cudnn_graph nccl)
    target_link_libraries(weft_stand_in_${name} PRIVATE weft_stand_in_cuda)
  endforeach()
  stand_in_library(amdhip64 6 hip.cpp)
  stand_in_library(hiprtc 6 hiprtc.cpp)
  stand_in_library(rocblas 4 rocblas.cpp)
  stand_in_library(MIOpen 1 miopen.cpp)
  target_link_libraries(weft_stand_in_amdhip64 PUBLIC weft_stand_in_cuda)
  foreach(name IN ITEMS hiprtc rocblas MIOpen)
    target_link_libraries(weft_stand_in_${name} PRIVATE weft_stand_in_amdhip64)
  endforeach()
  add_executable(real-hiprtc stand_in/real_hiprtc.cpp)
  target_include_directories(real-hiprtc PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
  target_link_libraries(real-hiprtc PRIVATE weft::runtime)
  add_dependencies(weft_stand_in_hiprtc real-hiprtc)
  target_compile_definitions(weft_stand_in_hiprtc PRIVATE WEFT_REAL_HIPRTC_PROGRAM="$<TARGET_FILE:real-hiprtc>")
  target_link_libraries(weft_stand_in_MIOpen PRIVATE weft_stand_in_cudnn_graph)
  foreach(processor IN ITEMS gfx90a gfx1030)
    file(GENERATE OUTPUT ${folder}/rocblas/library/TensileLibrary_lazy_${processor}.dat CONTENT "")
  endforeach()
  target_compile_definitions(weft_stand_in_cuda PRIVATE
    WEFT_STAND_IN_COMPILER="${WEFT_STAND_IN_COMPILER}" WEFT_STAND_IN_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}/stand_in")
  target_compile_definitions(weft_stand_in_nvrtc PRIVATE WEFT_REAL_NVRTC="${real_nvrtc}")
endif()
set(WEFT_CUDA_STAND_IN_FOLDER "${folder}" CACHE INTERNAL "")
target_compile_definitions(weft_cuda_stand_in PRIVATE
  WEFT_STAND_IN_FOLDER="${folder}" WEFT_REAL_NVRTC="${real_nvrtc}")

weft_test(runtime-cuda
  SOURCES ../runtime/device_tensor_test.cpp ../runtime/gpu_test.cpp ../runtime/queue_test.cpp runtime_kind.cpp
  LIBRARIES weft_cuda_stand_in)
weft_test(cuda SOURCES api_test.cpp device_test.cpp gemm_test.cpp stand_in_test.cpp
  convolution_test.cpp cooperative_test.cpp refusals_test.cpp replay_test.cpp streams_test.cpp
  LIBRARIES weft_cuda_stand_in weft::data)
weft_test(runtime-hip
  SOURCES ../runtime/device_tensor_test.cpp ../runtime/gpu_test.cpp ../runtime/queue_test.cpp hip_api_test.cpp hip_test.cpp
  APART "headers:*" LIBRARIES weft_cuda_stand_in)
find_path(WEFT_HIP_INCLUDE hip/hip_runtime_api.h HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include)
if(WEFT_HIP_INCLUDE)
  target_include_directories(test-runtime-hip SYSTEM PRIVATE ${WEFT_HIP_INCLUDE})
endif()
foreach(test test-runtime-cuda test-runtime-hip test-cuda)
  add_dependencies(${test} weft_test_kernels)
  target_compile_definitions(${test} PRIVATE WEFT_TEST_KERNELS="$<TARGET_FILE:weft_test_kernels>")
  target_include_directories(${test} PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
endforeach()
find_path(WEFT_CUDA_INCLUDE cuda.h HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES include)
if(WEFT_CUDA_INCLUDE)
  target_include_directories(test-cuda SYSTEM PRIVATE ${WEFT_CUDA_INCLUDE})
endif()

# The real cuDNN has the name of the stand-in's, so it gets a program of its own.
set(toolkit HINTS ENV CUDA_HOME PATHS /usr/local/cuda)
find_library(WEFT_REAL_CUDNN cudnn_graph ${toolkit} PATH_SUFFIXES lib64)
find_file(WEFT_DRIVER_STUB libcuda.so ${toolkit} PATH_SUFFIXES lib64/stubs NO_DEFAULT_PATH)
weft_test(real-cudnn SOURCES real_cudnn_test.cpp)
target_include_directories(test-real-cudnn PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
target_compile_definitions(test-real-cudnn PRIVATE WEFT_REAL_NVRTC="${real_nvrtc}"
  WEFT_REAL_CUDNN="$<$<BOOL:${WEFT_REAL_CUDNN}>:${WEFT_REAL_CUDNN}>"
  WEFT_DRIVER_STUB="$<$<BOOL:${WEFT_DRIVER_STUB}>:${WEFT_DRIVER_STUB}>")

weft_test(real-hip SOURCES real_hip_test.cpp)
target_include_directories(test-real-hip PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
