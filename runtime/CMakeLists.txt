find_package(Threads REQUIRED)
set(missing)
# Only the headers of these are used, so a cross build can take the host's.
foreach(header IN ITEMS dlpack/dlpack.h flatbuffers/flatbuffers.h nlohmann/json.hpp xxhash.h)
  string(MAKE_C_IDENTIFIER "WEFT_INCLUDE_${header}" variable)
  find_path(${variable} ${header} CMAKE_FIND_ROOT_PATH_BOTH)
  if(NOT ${variable})
    list(APPEND missing ${header})
  endif()
  list(APPEND header_folders ${${variable}})
endforeach()
if(WEFT_FMT_HEADER_ONLY)
  find_path(WEFT_INCLUDE_fmt fmt/core.h CMAKE_FIND_ROOT_PATH_BOTH)
  if(NOT WEFT_INCLUDE_fmt)
    list(APPEND missing fmt/core.h)
  endif()
endif()
find_program(WEFT_FLATC flatc)
if(NOT WEFT_FLATC)
  list(APPEND missing flatc)
endif()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "weft's runtime needs ${missing}. On Debian and Ubuntu:\n  apt-get install "
    "libdlpack-dev libflatbuffers-dev flatbuffers-compiler libfmt-dev nlohmann-json3-dev libxxhash-dev")
endif()

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/metadata_generated.h
  COMMAND ${WEFT_FLATC} --cpp --scoped-enums -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/artifact/metadata.fbs
  DEPENDS artifact/metadata.fbs)

weft_library(runtime
  COMPONENT runtime
  SOURCES ${generated}/metadata_generated.h
    artifact/call.cpp artifact/lengths.cpp artifact/load.cpp artifact/migrate.cpp artifact/save.cpp
    artifact/snapshot.cpp artifact/verify.cpp
    base/cache.cpp base/dtype.cpp base/files.cpp base/fork.cpp base/host.cpp base/log.cpp base/memory.cpp
    base/print.cpp base/scalar.cpp base/shape.cpp base/tensor.cpp base/tensor_parts.cpp base/variable.cpp
    c/c_api.cpp c/device_tensor.cpp c/dlpack.cpp
    collective/communicator.cpp collective/exchanger.cpp collective/meeting.cpp collective/shards.cpp
    collective/verify.cpp
    cpu/cgroup.cpp cpu/custom_kernels.cpp cpu/engine.cpp cpu/executor.cpp cpu/image.cpp cpu/parallel.cpp cpu/thread_pool.cpp
    execute/bad_index.cpp execute/claims.cpp execute/context.cpp execute/engine.cpp execute/executable.cpp
    execute/preparation.cpp execute/profile.cpp execute/selection.cpp
    formats/gguf.cpp formats/json.cpp formats/npy.cpp formats/safetensors.cpp formats/safetensors_file.cpp
    gpu/device.cpp gpu/device_memory.cpp gpu/devices.cpp gpu/driver.cpp gpu/engine.cpp gpu/executor.cpp gpu/pool.cpp
    gpu/exchanges.cpp gpu/ports.cpp gpu/queue.cpp gpu/replay.cpp gpu/replica.cpp gpu/timeline.cpp gpu/usage.cpp
    gpu/cuda/api.cpp gpu/cuda/compiler.cpp gpu/cuda/cublas.cpp gpu/cuda/cudnn.cpp gpu/cuda/device.cpp
    gpu/cuda/dnn_backend.cpp gpu/cuda/dnn_convolution.cpp gpu/cuda/graph.cpp gpu/cuda/libraries.cpp
    gpu/cuda/primary.cpp gpu/cuda/source_parts.cpp gpu/cuda/stream.cpp
    gpu/cuda/common_device.cpp gpu/cuda/convolution.cpp gpu/cuda/matrices.cpp gpu/cuda/nccl.cpp
    gpu/hip/api.cpp gpu/hip/comgr.cpp gpu/hip/device.cpp gpu/hip/miopen.cpp gpu/hip/rocblas.cpp
    gpu/opencl/api.cpp gpu/opencl/clblast.cpp gpu/opencl/device.cpp
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(weft_runtime SYSTEM PRIVATE ${generated} ${header_folders})
target_compile_options(weft_runtime PRIVATE -ffunction-sections -fdata-sections)
weft_precompile(weft_runtime ../cmake/precompiled.h)

if(WEFT_FMT_HEADER_ONLY)
  target_include_directories(weft_runtime SYSTEM PUBLIC $<BUILD_INTERFACE:${WEFT_INCLUDE_fmt}>)
  target_compile_definitions(weft_runtime PUBLIC FMT_HEADER_ONLY)
else()
  target_link_libraries(weft_runtime PUBLIC fmt::fmt)
endif()

# The C API as a shared library, which a C project links without a C++ compiler.
add_library(weft_c SHARED $<TARGET_OBJECTS:weft_runtime>)
add_library(weft::c ALIAS weft_c)
set_target_properties(weft_c PROPERTIES EXPORT_NAME c LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION} SOVERSION 1)
target_include_directories(weft_c INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(weft_c PRIVATE weft_runtime)
# Workers outlive their contexts, so the library's code must too.
target_link_options(weft_c PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/c/exports.map,--gc-sections,-z,nodelete)
weft_install(weft_c runtime)
