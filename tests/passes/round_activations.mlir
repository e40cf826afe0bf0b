// RUN: --target cuda --split-input-file --round-activations --simplify

weft.variable @w : tensor<8x8xf32>
weft.variable @b : tensor<8xf32>

// What enters and leaves a product with a weight is rounded, and the bias is added narrow. The weight is left to
// the later pass, so that its gradient stays wide. The last result is returned as it is.
// CHECK-LABEL: @layers(
// CHECK: %[[X:.+]] = weft.cast %arg0 : (tensor<4x8xf32>) -> tensor<4x8xbf16>
// CHECK: %[[FIRST:.+]] = weft.matmul %[[X]],
// CHECK-NEXT: weft.cast %[[FIRST]] : (tensor<4x8xf32>) -> tensor<4x8xbf16>
// CHECK: weft.add {{.+}} : tensor<4x8xbf16>
// CHECK: weft.relu
// CHECK-NEXT: -> tensor<4x8xbf16>
// CHECK: %[[LAST:.+]] = weft.matmul
// CHECK-NEXT: return %[[LAST]]
func.func @layers(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %w = weft.read @w : tensor<8x8xf32>
  %b = weft.read @b : tensor<8xf32>
  %0 = weft.matmul %x, %w : (tensor<4x8xf32>, tensor<8x8xf32>) -> tensor<4x8xf32>
  %1 = weft.broadcast %b : (tensor<8xf32>) -> tensor<4x8xf32>
  %2 = weft.add %0, %1 : tensor<4x8xf32>
  %3 = weft.relu %2 : tensor<4x8xf32>
  %4 = weft.matmul %3, %w : (tensor<4x8xf32>, tensor<8x8xf32>) -> tensor<4x8xf32>
  return %4 : tensor<4x8xf32>
}

// -----

weft.variable @w : tensor<8x8xf32>

weft.variable @excluded : tensor<8xf32> {frozen}

// A residual stream that began in f32 stays so.
// CHECK-LABEL: @residual(
// CHECK: weft.matmul
// CHECK: weft.add %arg0, {{.+}} : tensor<4x8xf32>
func.func @residual(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %w = weft.read @w : tensor<8x8xf32>
  %0 = weft.matmul %x, %w : (tensor<4x8xf32>, tensor<8x8xf32>) -> tensor<4x8xf32>
  %1 = weft.add %x, %0 : tensor<4x8xf32>
  return %1 : tensor<4x8xf32>
}

// Positions times frequencies, as a rotary embedding has them.
// CHECK-LABEL: @outer_product(
// CHECK-NOT: bf16
func.func @outer_product(%x: tensor<1x4xf32>) -> tensor<8x4xf32> {
  %w = weft.read @w : tensor<8x8xf32>
  %0 = weft.slice %w {axis = 1, start = 0, step = 1} : (tensor<8x8xf32>) -> tensor<8x1xf32>
  %1 = weft.matmul %0, %x : (tensor<8x1xf32>, tensor<1x4xf32>) -> tensor<8x4xf32>
  %2 = weft.sin %1 : tensor<8x4xf32>
  return %2 : tensor<8x4xf32>
}

// A mask is no bias, and might not fit the narrow type.
// CHECK-LABEL: @mask(
// CHECK: weft.add {{.+}} : tensor<4x8xf32>
func.func @mask(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %w = weft.read @w : tensor<8x8xf32>
  %m = weft.read @excluded : tensor<8xf32>
  %0 = weft.matmul %x, %w : (tensor<4x8xf32>, tensor<8x8xf32>) -> tensor<4x8xf32>
  %1 = weft.broadcast %m : (tensor<8xf32>) -> tensor<4x8xf32>
  %2 = weft.add %0, %1 : tensor<4x8xf32>
  %3 = weft.exp %2 : tensor<4x8xf32>
  return %3 : tensor<4x8xf32>
}

// CHECK-LABEL: @pool_of_another_type(
// CHECK: weft.window {{.+}} (tensor<4x8xf64>)
func.func @pool_of_another_type(%x: tensor<4x8xf32>) -> tensor<4x3x3xf64> {
  %w = weft.read @w : tensor<8x8xf32>
  %0 = weft.matmul %x, %w : (tensor<4x8xf32>, tensor<8x8xf32>) -> tensor<4x8xf32>
  %1 = weft.cast %0 : (tensor<4x8xf32>) -> tensor<4x8xf64>
  %2 = weft.window %1 {axis = 1, stride = 2, dilation = 1} : (tensor<4x8xf64>) -> tensor<4x3x3xf64>
  return %2 : tensor<4x3x3xf64>
}

// CHECK-LABEL: @two_activations(
// CHECK-NOT: bf16
func.func @two_activations(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = weft.matmul %x, %x : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = weft.exp %0 : tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}
