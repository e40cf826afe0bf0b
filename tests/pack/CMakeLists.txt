# The programs of tools/gpu-pack, in build/pack. They are linked again from the same objects, against one shared
# library, so that the pack holds the compiler once and a change to it leaves them as they are.
set(folder ${PROJECT_BINARY_DIR}/pack)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
# Unlike a RUNPATH, an RPATH also serves the libraries' own dependencies.
add_link_options(-s LINKER:--disable-new-dtags)

set(layers runtime ir passes codegen frontend onnx data text ml nn optim models cli_output bench_models bench_gpu_rows test_support
  cuda_stand_in)
list(TRANSFORM layers PREPEND weft_)
list(TRANSFORM layers REPLACE .+ "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
list(JOIN archives , archives)
add_library(weft_pack SHARED $<TARGET_OBJECTS:weft_test_main>)
set_target_properties(weft_pack PROPERTIES OUTPUT_NAME weft LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${folder}/lib)
target_link_options(weft_pack PRIVATE LINKER:--whole-archive,${archives},--no-whole-archive,--as-needed,--gc-sections)
target_link_libraries(weft_pack PRIVATE ${layers} PUBLIC fmt::fmt)

add_custom_target(pack-programs DEPENDS weft_test_kernels)
# pack_program(<name> <target>...): the program of these targets' objects.
function(pack_program name)
  list(TRANSFORM ARGN REPLACE .+ "$<TARGET_OBJECTS:\\0>")
  add_executable(pack-${name} ${ARGN})
  set_target_properties(pack-${name} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${folder}/bin)
  target_link_libraries(pack-${name} PRIVATE weft_pack)
  add_dependencies(pack-programs pack-${name})
endfunction()

pack_program(weft weft-cli)
pack_program(weft-bench-gpu weft-bench-gpu)
foreach(family IN LISTS WEFT_OP_FAMILIES)
  pack_program(test-ops-${family} test-ops-${family} weft_test_table)
endforeach()
foreach(test IN ITEMS ops-math ops-rules ops-trees random-graphs precision
    gpu-device-tensors gpu-fast-paths gpu-gpt gpu-libraries gpu-nccl gpu-programs gpu-schedules gpu-tuning
    runtime-cuda runtime-opencl)
  pack_program(test-${test} test-${test})
endforeach()

if(WEFT_CUDA_STAND_IN_FOLDER)
  add_test(NAME gpu-pack COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${PROJECT_BINARY_DIR})
  set_tests_properties(gpu-pack PROPERTIES LABELS unsanitized COST 100)
endif()
