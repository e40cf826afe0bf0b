weft_library(passes
  SOURCES
    blas.cpp check_finite.cpp dead_code.cpp decoded.cpp empty_tensors.cpp epilogue_work.cpp flows.cpp
    hoist_invariants.cpp invariants.cpp legalize.cpp matmul_layout.cpp packing.cpp rewrites.cpp simplify.cpp
    split_concats.cpp split_for_gpu.cpp split_reductions.cpp sum_after_scans.cpp
    attention/chain.cpp attention/product.cpp attention/recognize.cpp attention/softmax.cpp attention/split.cpp
    attention/tensor_cores.cpp
    autodiff/attention.cpp autodiff/collectives.cpp autodiff/control_flow.cpp autodiff/differentiate.cpp
    autodiff/rules.cpp
    batch/axis_rules.cpp batch/constants.cpp batch/prove.cpp batch/rows.cpp batch/sizes.cpp
    convolution/fold_batch_norm.cpp convolution/layouts.cpp convolution/lower.cpp convolution/offer.cpp
    convolution/winograd.cpp
    fusion/acyclic_graph.cpp fusion/fuse.cpp fusion/groups.cpp fusion/roots.cpp
    precision/activations.cpp precision/lower_dequantize.cpp precision/mix.cpp precision/overflow.cpp
    precision/quantize_weights.cpp precision/quick_math.cpp precision/views.cpp
    ranks/data_parallel.cpp ranks/own_values.cpp ranks/shared_conditions.cpp ranks/weight_sources.cpp
  PUBLIC weft::ir)
weft_share_header(weft_ir weft_passes)
