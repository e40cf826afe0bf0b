// RUN: --target cuda --split-for-gpu --remove-dead-code

// CHECK-LABEL: @two_terms(
// CHECK-NOT: weft.reduce
// CHECK: weft.add
func.func @two_terms(%x: tensor<4x2xf32>) -> tensor<4x1xf32> {
  %1 = weft.reduce sum %x over [1] : (tensor<4x2xf32>) -> tensor<4x1xf32>
  return %1 : tensor<4x1xf32>
}

// CHECK-LABEL: @long_scatter(
// CHECK: weft.argsort
// CHECK: weft.scatter {{.+}}grouped
func.func @long_scatter(%x: tensor<10xf32>, %i: tensor<9000xi64>, %u: tensor<9000xf32>) -> tensor<10xf32> {
  %0 = weft.scatter %x, %i, %u {axis = 0, add} : (tensor<10xf32>, tensor<9000xi64>, tensor<9000xf32>) -> tensor<10xf32>
  return %0 : tensor<10xf32>
}

// CHECK-LABEL: @long_sum(
// CHECK: weft.recurrence {{.+}} -> tensor<1x32x4096x1xf64>
// CHECK: weft.recurrence {{.+}} -> tensor<1x32x1x1xf64>
func.func @long_sum(%x: tensor<131072xf32>) -> tensor<131072xf32> {
  %ones = weft.constant dense<1.0> : tensor<131072xf32>
  %0 = weft.recurrence %ones, %x {axis = 0} : (tensor<131072xf32>, tensor<131072xf32>) -> tensor<131072xf32>
  return %0 : tensor<131072xf32>
}
