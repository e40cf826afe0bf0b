include(math/sources.cmake)

# The compile cache must not outlive a change to the compiler.
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS *.h *.cpp ../ir/*.h ../ir/*.cpp ../ir/*.td ../runtime/base/scalar.cpp)
set(build_id ${CMAKE_CURRENT_BINARY_DIR}/generated/build_id.h)
add_custom_command(OUTPUT ${build_id} DEPENDS ${compiler_sources} VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DSOURCES=${compiler_sources}" -DOUTPUT=${build_id} -P ${PROJECT_SOURCE_DIR}/cmake/BuildId.cmake)

set(gpu_ops)
foreach(pair IN ITEMS dialect:dialect ops:op)
  string(REPLACE ":" ";" pair ${pair})
  list(GET pair 0 file)
  list(GET pair 1 kind)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/generated/gpu_${file})
  weft_tablegen(${stem}.h.inc ${CMAKE_CURRENT_SOURCE_DIR}/gpu/ops/ops.td -gen-${kind}-decls)
  weft_tablegen(${stem}.cpp.inc ${CMAKE_CURRENT_SOURCE_DIR}/gpu/ops/ops.td -gen-${kind}-defs)
  list(APPEND gpu_ops ${stem}.h.inc ${stem}.cpp.inc)
endforeach()

weft_library(codegen
  SOURCES ${math_sources} ${build_id} ${gpu_ops}
    cpu/contraction.cpp cpu/depthwise.cpp cpu/dot.cpp cpu/image.cpp cpu/kernels.cpp cpu/lanes.cpp cpu/levels.cpp cpu/link.cpp
    cpu/look_ahead.cpp cpu/lower.cpp cpu/machine_code.cpp cpu/rows.cpp cpu/saturation.cpp cpu/serial.cpp cpu/sort.cpp cpu/streaming.cpp
    cpu/block_matmul.cpp cpu/custom.cpp cpu/few_rows.cpp cpu/panels.cpp
    cpu/sweep.cpp cpu/task_grid.cpp cpu/tiling.cpp cpu/trees.cpp cpu/wasm.cpp
    cpu/attention/backward.cpp cpu/attention/decoding.cpp cpu/attention/forward.cpp cpu/attention/operands.cpp
    cpu/attention/tiles.cpp
    cpu/winograd/forward.cpp cpu/winograd/gradient.cpp cpu/winograd/points.cpp cpu/winograd/range.cpp
    driver/cache.cpp driver/configure.cpp driver/passes.cpp driver/pipeline.cpp driver/planned.cpp driver/target.cpp
    driver/weight_types.cpp
    emit/attention_head.cpp emit/control.cpp emit/elements.cpp emit/kernel_builder.cpp emit/kernel_view.cpp
    emit/live_rows.cpp emit/number.cpp emit/pointwise.cpp emit/schedule.cpp
    gpu/block.cpp gpu/intrinsics.cpp gpu/kernels.cpp gpu/megakernel.cpp gpu/target.cpp
    gpu/mma/async_copy.cpp gpu/mma/epilogue.cpp gpu/mma/matmul.cpp gpu/mma/persistent_matmul.cpp gpu/mma/ring.cpp
    gpu/mma/roles.cpp gpu/mma/shared_tile.cpp gpu/mma/stages.cpp gpu/mma/streaming.cpp gpu/mma/tiling.cpp gpu/mma/tma.cpp gpu/mma/wgmma.cpp
    gpu/ops/ops.cpp
    gpu/print/expression.cpp gpu/print/functions.cpp gpu/print/intrinsics.cpp gpu/print/language.cpp
    gpu/print/megakernel.cpp gpu/print/print.cpp gpu/print/wgmma.cpp
    gpu/schedules/coalescing.cpp gpu/schedules/contraction.cpp gpu/schedules/custom.cpp gpu/schedules/map.cpp
    gpu/schedules/matrix_vector.cpp gpu/schedules/product.cpp
    gpu/schedules/recurrence.cpp gpu/schedules/reduction.cpp gpu/schedules/sort.cpp gpu/schedules/trees.cpp
    gpu/schedules/update.cpp
    gpu/schedules/attention/backward.cpp gpu/schedules/attention/decoding.cpp gpu/schedules/attention/forward.cpp
    gpu/schedules/attention/fragments.cpp gpu/schedules/attention/persistent.cpp gpu/schedules/attention/slabs.cpp
    gpu/schedules/attention/tensor_cores.cpp gpu/schedules/attention/warpgroup_tiling.cpp
    gpu/schedules/attention/tiles.cpp gpu/schedules/attention/warpgroups.cpp
    object/dispatch.cpp object/driver.cpp object/header.cpp object/interface.cpp object/object.cpp
    plan/arena.cpp plan/exchange.cpp plan/fingerprint.cpp plan/index_checks.cpp plan/kernel_set.cpp plan/order.cpp
    plan/plan.cpp plan/work.cpp
    report/contents.cpp report/explain.cpp report/inspection.cpp report/origins.cpp report/outline.cpp
    report/times.cpp
    tune/choices.cpp tune/report.cpp tune/tune.cpp
  PUBLIC weft::ir
  PRIVATE weft::passes weft_lld)
target_include_directories(weft_codegen SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
weft_precompile(weft_codegen precompiled.h)
set_source_files_properties(gpu/ops/ops.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
