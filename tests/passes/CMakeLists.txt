weft_text_tests(autodiff.mlir check_finite.mlir convolution.mlir dead_code.mlir fusion.mlir hoist_invariants.mlir
  legalize.mlir matmul_layout.mlir simplify.mlir simplify_movement.mlir split_reductions.mlir
  attention_for_gpu.mlir convolution_for_gpu.mlir fusion_for_gpu.mlir call_blas.mlir quick_math.mlir
  round_activations.mlir split_for_gpu.mlir narrow_factors.mlir configure.mlir configure_for_gpu.mlir
  obey_schedule.mlir dequantize_for_gpu.mlir narrow_copies.mlir split_gates.mlir nest_small_kernels.mlir column_sums.mlir
  speculate_branches.mlir matmul_layout_for_gpu.mlir read_back.mlir hoist_biases.mlir)

weft_test(acyclic-graph SOURCES acyclic_graph_test.cpp LIBRARIES weft::passes)
target_include_directories(test-acyclic-graph PRIVATE ${PROJECT_SOURCE_DIR}/passes)

weft_test(growth SOURCES growth_test.cpp LIBRARIES weft_test_support)
set_tests_properties(growth PROPERTIES LABELS unsanitized)
