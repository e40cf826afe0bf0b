include(math/sources.cmake)

weft_library(codegen
  SOURCES ${math_sources} pipeline.cpp
    cpu/attention/backward.cpp cpu/attention/decoding.cpp cpu/attention/forward.cpp cpu/attention/operands.cpp
    cpu/attention/tiles.cpp
    cpu/contraction.cpp cpu/kernels.cpp cpu/lanes.cpp cpu/link.cpp cpu/look_ahead.cpp cpu/lower.cpp cpu/machine_code.cpp cpu/rows.cpp
    cpu/serial.cpp cpu/sort.cpp cpu/sweep.cpp cpu/target.cpp cpu/tiling.cpp
    emit/control.cpp emit/elements.cpp emit/kernel_builder.cpp emit/kernel_view.cpp emit/number.cpp
    emit/pointwise.cpp
    plan/arena.cpp plan/order.cpp plan/plan.cpp
  PUBLIC weft::ir
  PRIVATE weft::passes weft_lld)
weft_precompile(weft_codegen precompiled.h)
