// RUN: --target cuda --legalize --simplify --isolate-matmuls

// cuBLASLt rounds and adds the bias.
// CHECK-LABEL: @bias(
// CHECK: weft.matmul
// CHECK: %[[SUM:.+]] = weft.add
// CHECK-NEXT: weft.barrier %[[SUM]]
func.func @bias(%x: tensor<64x32xbf16>, %w: tensor<32x48xbf16>, %b: tensor<48xbf16>) -> tensor<64x48xbf16> {
  %0 = weft.matmul %x, %w : (tensor<64x32xbf16>, tensor<32x48xbf16>) -> tensor<64x48xbf16>
  %1 = weft.broadcast %b : (tensor<48xbf16>) -> tensor<64x48xbf16>
  %2 = weft.add %0, %1 : tensor<64x48xbf16>
  return %2 : tensor<64x48xbf16>
}

// CHECK-LABEL: @generated_with_its_activation(
// CHECK-NOT: weft.barrier
// CHECK: return
func.func @generated_with_its_activation(%x: tensor<64x32xbf16>, %w: tensor<32x48xbf16>) -> tensor<64x48xbf16> {
  %0 = weft.matmul %x, %w : (tensor<64x32xbf16>, tensor<32x48xbf16>) -> tensor<64x48xbf16>
  %1 = weft.relu %0 : tensor<64x48xbf16>
  return %1 : tensor<64x48xbf16>
}

// CHECK-LABEL: @wide_factors_are_for_the_library(
// CHECK: %[[PRODUCT:.+]] = weft.matmul
// CHECK-NEXT: weft.barrier %[[PRODUCT]]
// CHECK: weft.max
func.func @wide_factors_are_for_the_library(%x: tensor<64x32xf32>, %w: tensor<32x48xf32>) -> tensor<64x48xf32> {
  %0 = weft.matmul %x, %w : (tensor<64x32xf32>, tensor<32x48xf32>) -> tensor<64x48xf32>
  %1 = weft.relu %0 : tensor<64x48xf32>
  return %1 : tensor<64x48xf32>
}

// The copy that BLAS needs is narrow.
// CHECK-LABEL: @deep_with_a_copy(
// CHECK: weft.barrier {{.+}} -> tensor<8x512xbf16>
// CHECK: weft.matmul
func.func @deep_with_a_copy(%x: tensor<2x8x256xbf16>, %w: tensor<512x8xbf16>) -> tensor<8x8xbf16> {
  %0 = weft.transpose %x {permutation = array<i64: 1, 0, 2>} : (tensor<2x8x256xbf16>) -> tensor<8x2x256xbf16>
  %1 = weft.reshape %0 : (tensor<8x2x256xbf16>) -> tensor<8x512xbf16>
  %2 = weft.matmul %1, %w : (tensor<8x512xbf16>, tensor<512x8xbf16>) -> tensor<8x8xbf16>
  return %2 : tensor<8x8xbf16>
}
