# These are written on the public API and bounded/sizes.h, without MLIR.
set(formulas
  scope.cpp formulas/activation.cpp formulas/arithmetic.cpp formulas/contraction_order.cpp formulas/creation.cpp
  formulas/einsum.cpp formulas/fft.cpp formulas/fourier.cpp formulas/linalg/jacobi.cpp formulas/linalg/lu.cpp
  formulas/linalg/matrices.cpp formulas/linalg/qr.cpp formulas/linalg/triangular.cpp formulas/math.cpp
  formulas/movement.cpp formulas/pooling.cpp formulas/random.cpp formulas/reduction.cpp formulas/resampling.cpp
  formulas/selection.cpp formulas/sizes.cpp formulas/subscripts.cpp formulas/suppression.cpp primitives/tree_tables.cpp)

weft_library(frontend
  SOURCES ${formulas} calibrate.cpp call.cpp compile.cpp constant_folder.cpp graph.cpp graph_file.cpp inspect.cpp jit.cpp trace.cpp
    turn.cpp value.cpp
    bounded/align.cpp bounded/bodies.cpp bounded/layout.cpp bounded/movement.cpp bounded/ports.cpp bounded/reshape.cpp
    bounded/sizes.cpp
    primitives/attention.cpp primitives/batch_norm.cpp primitives/collectives.cpp primitives/convolution.cpp
    primitives/bodies.cpp primitives/combining.cpp primitives/control_flow.cpp primitives/grad.cpp
    primitives/indexing.cpp primitives/lengths.cpp primitives/movement.cpp primitives/pointwise.cpp primitives/quantize.cpp
    primitives/custom_kernel.cpp primitives/sparse.cpp primitives/trees.cpp
  PUBLIC weft::runtime
  PRIVATE weft::codegen weft::passes)
# For compile_options.h, without the MLIR headers that come with the rest of that layer.
target_include_directories(weft_frontend PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/codegen/include>)
weft_share_header(weft_ir weft_frontend)

add_subdirectory(onnx)
