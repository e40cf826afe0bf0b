find_package(Threads REQUIRED)
# Only the headers of these are used, so a cross build can take the host's.
foreach(header IN ITEMS dlpack/dlpack.h flatbuffers/flatbuffers.h nlohmann/json.hpp xxhash.h)
  string(MAKE_C_IDENTIFIER "WEFT_INCLUDE_${header}" variable)
  find_path(${variable} ${header} REQUIRED CMAKE_FIND_ROOT_PATH_BOTH)
  list(APPEND header_folders ${${variable}})
endforeach()
find_program(WEFT_FLATC flatc REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/metadata_generated.h
  COMMAND ${WEFT_FLATC} --cpp --scoped-enums -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/file/metadata.fbs
  DEPENDS file/metadata.fbs)

weft_library(runtime
  COMPONENT runtime
  SOURCES
    c/c_api.cpp c/dlpack.cpp
    collective/communicator.cpp collective/exchanger.cpp collective/meeting.cpp collective/shards.cpp
    collective/verify.cpp
    core/dtype.cpp core/fork.cpp core/host.cpp core/log.cpp core/memory.cpp core/print.cpp core/scalar.cpp
    core/shape.cpp
    core/tensor.cpp core/variable.cpp
    device/device.cpp device/devices.cpp device/driver.cpp device/replica.cpp
    device/cuda/api.cpp device/cuda/compiler.cpp device/cuda/convolution.cpp device/cuda/device.cpp
    device/cuda/gemm.cpp device/cuda/graph.cpp device/cuda/libraries.cpp device/cuda/primary.cpp
    device/cuda/source_parts.cpp device/cuda/stream.cpp
    device/opencl/api.cpp device/opencl/device.cpp
    execute/cgroup.cpp execute/claims.cpp execute/context.cpp execute/cpu_engine.cpp execute/engine.cpp execute/executable.cpp
    execute/gpu_engine.cpp execute/gpu_plan.cpp execute/library.cpp execute/parallel.cpp execute/plan.cpp
    execute/profile.cpp execute/selection.cpp execute/thread_pool.cpp execute/verify.cpp
    execute/gpu_ports.cpp execute/gpu_timeline.cpp execute/steps.cpp execute/verify_libraries.cpp
    execute/bad_index.cpp execute/preparation.cpp
    file/load.cpp file/save.cpp file/snapshot.cpp ${generated}/metadata_generated.h
    io/cache.cpp io/files.cpp io/npy.cpp io/safetensors.cpp io/safetensors_file.cpp
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(weft_runtime SYSTEM PRIVATE ${generated} ${header_folders})
target_compile_options(weft_runtime PRIVATE -ffunction-sections -fdata-sections)
weft_precompile(weft_runtime ../cmake/precompiled.h)

if(WEFT_FMT_HEADER_ONLY)
  find_path(WEFT_INCLUDE_fmt fmt/core.h REQUIRED CMAKE_FIND_ROOT_PATH_BOTH)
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
