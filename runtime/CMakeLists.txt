find_package(Threads REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(FlatBuffers REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/metadata_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/file/metadata.fbs
  DEPENDS file/metadata.fbs)

weft_library(runtime
  SOURCES
    core/dtype.cpp core/memory.cpp core/print.cpp core/scalar.cpp core/shape.cpp core/tensor.cpp
    core/variable.cpp
    execute/context.cpp execute/executable.cpp execute/library.cpp execute/plan.cpp execute/thread_pool.cpp
    execute/verify.cpp
    file/load.cpp file/save.cpp file/snapshot.cpp ${generated}/metadata_generated.h
    io/files.cpp io/npy.cpp io/safetensors.cpp
  PUBLIC fmt::fmt
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# Only the headers of FlatBuffers and xxHash are used.
target_include_directories(weft_runtime SYSTEM PRIVATE
  ${generated} ${XXHASH_INCLUDE_DIR} $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
