// RUN: --target cuda --legalize --simplify --call-blas

// cuBLASLt rounds and adds the bias. At this depth, sm_90 takes the generated kernel instead.
// CHECK-LABEL: @bias(
// CHECK: weft.library(%arg0, %arg1, %arg2) {{.+}}attributes = {bias, declined = array<i64: 90>}, fallback = true{{.+}}function = "cublaslt_matmul"
// CHECK-NEXT: weft.matmul %arg0, %arg1 : (tensor<64x32xbf16>, tensor<32x48xbf16>) -> tensor<64x48xf32>
// CHECK: %[[SUM:.+]] = weft.add
// CHECK-NEXT: weft.yield %[[SUM]]
func.func @bias(%x: tensor<64x32xbf16>, %w: tensor<32x48xbf16>, %b: tensor<48xbf16>) -> tensor<64x48xbf16> {
  %0 = weft.matmul %x, %w : (tensor<64x32xbf16>, tensor<32x48xbf16>) -> tensor<64x48xbf16>
  %1 = weft.broadcast %b : (tensor<48xbf16>) -> tensor<64x48xbf16>
  %2 = weft.add %0, %1 : tensor<64x48xbf16>
  return %2 : tensor<64x48xbf16>
}

// CHECK-LABEL: @generated_with_its_activation(
// CHECK-NOT: weft.library
// CHECK: return
func.func @generated_with_its_activation(%x: tensor<64x32xbf16>, %w: tensor<32x48xbf16>) -> tensor<64x48xbf16> {
  %0 = weft.matmul %x, %w : (tensor<64x32xbf16>, tensor<32x48xbf16>) -> tensor<64x48xbf16>
  %1 = weft.relu %0 : tensor<64x48xbf16>
  return %1 : tensor<64x48xbf16>
}

// CHECK-LABEL: @wide_factors_are_for_the_library(
// CHECK: %[[PRODUCT:.+]] = weft.library{{.+}}fallback = false
// CHECK: weft.max %[[PRODUCT]]
func.func @wide_factors_are_for_the_library(%x: tensor<64x32xf32>, %w: tensor<32x48xf32>) -> tensor<64x48xf32> {
  %0 = weft.matmul %x, %w : (tensor<64x32xf32>, tensor<32x48xf32>) -> tensor<64x48xf32>
  %1 = weft.relu %0 : tensor<64x48xf32>
  return %1 : tensor<64x48xf32>
}

// The copy that BLAS needs is narrow.
// CHECK-LABEL: @deep_with_a_copy(
// CHECK: %[[COPY:.+]] = weft.materialize {{.+}} : tensor<8x512xbf16>
// CHECK: weft.library(%[[COPY]], %arg1)
func.func @deep_with_a_copy(%x: tensor<2x8x256xbf16>, %w: tensor<512x8xbf16>) -> tensor<8x8xbf16> {
  %0 = weft.transpose %x {permutation = array<i64: 1, 0, 2>} : (tensor<2x8x256xbf16>) -> tensor<8x2x256xbf16>
  %1 = weft.reshape %0 : (tensor<8x2x256xbf16>) -> tensor<8x512xbf16>
  %2 = weft.matmul %1, %w : (tensor<8x512xbf16>, tensor<512x8xbf16>) -> tensor<8x8xbf16>
  return %2 : tensor<8x8xbf16>
}

// The GELU is whole until here, and a transpose is strides.
// CHECK-LABEL: @gelu(
// CHECK: weft.library(%arg0, %arg1) {{.+}}attributes = {declined = array<i64: 90>, gelu}{{.+}}shape = array<i64: 1, 32, 48>, strides = array<i64: 0, 1, 32>
// CHECK: weft.exp
// CHECK: weft.yield
// CHECK-NOT: weft.exp
func.func @gelu(%x: tensor<64x32xbf16>, %w: tensor<48x32xbf16>) -> tensor<64x48xbf16> {
  %t = weft.transpose %w {permutation = array<i64: 1, 0>} : (tensor<48x32xbf16>) -> tensor<32x48xbf16>
  %0 = weft.matmul %x, %t : (tensor<64x32xbf16>, tensor<32x48xbf16>) -> tensor<64x48xbf16>
  %1 = weft.gelu_tanh %0 : tensor<64x48xbf16>
  return %1 : tensor<64x48xbf16>
}
