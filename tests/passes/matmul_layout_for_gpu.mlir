// RUN: --target cuda --lay-out-matmuls --remove-dead-code

weft.variable @w : tensor<64x32xf32>
weft.variable @bytes : tensor<64x32xi8>

// CHECK-LABEL: @weight_stays(
// CHECK-NOT: weft.pack
// CHECK: weft.matmul
func.func @weight_stays(%x: tensor<8x64xf32>) -> tensor<8x32xf32> {
  %w = weft.read @w : tensor<64x32xf32>
  %0 = weft.matmul %x, %w : (tensor<8x64xf32>, tensor<64x32xf32>) -> tensor<8x32xf32>
  return %0 : tensor<8x32xf32>
}

// CHECK-LABEL: @one_row(
// CHECK-NOT: weft.matmul
// CHECK: weft.reduce sum
func.func @one_row(%x: tensor<1x64xf32>) -> tensor<1x32xf32> {
  %w = weft.read @w : tensor<64x32xf32>
  %0 = weft.matmul %x, %w : (tensor<1x64xf32>, tensor<64x32xf32>) -> tensor<1x32xf32>
  return %0 : tensor<1x32xf32>
}

// Tensor cores cannot transpose bytes as they load them, so the weight is stored along its depth.
// CHECK-LABEL: @byte_weight(
// CHECK: weft.pack {{.+}} : tensor<32x64xi8>
func.func @byte_weight(%x: tensor<8x64xi8>) -> tensor<8x32xi32> {
  %w = weft.read @bytes : tensor<64x32xi8>
  %0 = weft.matmul %x, %w : (tensor<8x64xi8>, tensor<64x32xi8>) -> tensor<8x32xi32>
  return %0 : tensor<8x32xi32>
}
