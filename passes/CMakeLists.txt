weft_library(passes
  SOURCES
    autodiff/attention.cpp autodiff/collectives.cpp autodiff/control_flow.cpp autodiff/differentiate.cpp
    autodiff/rules.cpp
    autodiff/ranks/data_parallel.cpp autodiff/ranks/own_values.cpp autodiff/ranks/shared_conditions.cpp
    autodiff/ranks/weight_sources.cpp
    fusion/acyclic_graph.cpp fusion/fuse.cpp fusion/groups.cpp fusion/prologues.cpp fusion/roots.cpp
    fusion/skipping.cpp
    graph/check_finite.cpp graph/dead_code.cpp graph/empty_tensors.cpp graph/flows.cpp graph/fold_batch_norm.cpp
    graph/hoist_invariants.cpp graph/invariants.cpp graph/padding.cpp graph/rewrites.cpp graph/simplify.cpp
    graph/sum_after_scans.cpp
    graph/attention/chain.cpp graph/attention/product.cpp graph/attention/recognize.cpp graph/attention/softmax.cpp
    graph/batch/axis_rules.cpp graph/batch/constants.cpp graph/batch/full_batch.cpp graph/batch/prove.cpp
    graph/batch/rows.cpp graph/batch/sizes.cpp
    graph/calibration/calibration.cpp graph/calibration/layers.cpp
    lower/custom_kernels.cpp lower/legalize.cpp lower/matmul_layout.cpp lower/packing.cpp lower/read_back.cpp lower/scale_keys.cpp lower/speculate_branches.cpp
    lower/split_attention.cpp lower/split_concats.cpp lower/split_for_gpu.cpp lower/split_gates.cpp
    lower/split_reductions.cpp lower/tile_batches.cpp
    lower/convolution/layouts.cpp lower/convolution/lower.cpp lower/convolution/winograd.cpp
    lower/integer/affine.cpp lower/integer/products.cpp lower/integer/requantize.cpp
    lower/libraries/blas.cpp lower/libraries/dnn.cpp lower/libraries/decoded.cpp lower/libraries/epilogue_work.cpp
    lower/libraries/strided.cpp
    lower/precision/activations.cpp lower/precision/attention.cpp lower/precision/lower_dequantize.cpp
    lower/precision/mix.cpp lower/precision/narrow_copies.cpp lower/precision/overflow.cpp
    lower/precision/quantize_weights.cpp lower/precision/quick_math.cpp lower/precision/views.cpp
    lower/precision/importance.cpp lower/precision/lower_blocks.cpp lower/precision/magnitude.cpp
    lower/precision/variance.cpp lower/precision/weight_roles.cpp
  PUBLIC weft::ir)
weft_share_header(weft_ir weft_passes)
