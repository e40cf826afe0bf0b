// RUN: --simplify

// CHECK-LABEL: @through_movement(
// CHECK-NOT: weft.cast
// CHECK: weft.matmul {{.+}} : (tensor<4x8xi8>, tensor<8x3xbf16>) -> tensor<4x3xf32>
func.func @through_movement(%x: tensor<4x8xi8>, %w: tensor<3x8xbf16>) -> tensor<4x3xf32> {
  %0 = weft.cast %x : (tensor<4x8xi8>) -> tensor<4x8xf32>
  %1 = weft.cast %w : (tensor<3x8xbf16>) -> tensor<3x8xf32>
  %2 = weft.transpose %1 {permutation = array<i64: 1, 0>} : (tensor<3x8xf32>) -> tensor<8x3xf32>
  %3 = weft.matmul %0, %2 : (tensor<4x8xf32>, tensor<8x3xf32>) -> tensor<4x3xf32>
  return %3 : tensor<4x3xf32>
}

// bf16 holds the first margin, and not the second.
// CHECK-LABEL: @padded(
// CHECK: weft.matmul {{.+}} : (tensor<4x4xbf16>, tensor<4x4xf32>) -> tensor<4x4xf32>
func.func @padded(%x: tensor<2x4xbf16>) -> tensor<4x4xf32> {
  %0 = weft.cast %x : (tensor<2x4xbf16>) -> tensor<2x4xf32>
  %half = weft.constant dense<0.5> : tensor<2x4xf32>
  %tenth = weft.constant dense<0.1> : tensor<2x4xf32>
  %1 = weft.concat %0, %half {axis = 0} : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<4x4xf32>
  %2 = weft.concat %0, %tenth {axis = 0} : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<4x4xf32>
  %3 = weft.matmul %1, %2 : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return %3 : tensor<4x4xf32>
}
