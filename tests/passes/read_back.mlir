// RUN: --legalize --read-back-stacked

// CHECK-LABEL: @stacked(
// CHECK: %[[STACK:.+]] = weft.dynamic_update
// CHECK: %[[ROW:.+]] = weft.dynamic_slice %[[STACK]]
// CHECK: %[[JOINED:.+]] = weft.reshape %[[ROW]]
// CHECK: weft.matmul %[[JOINED]]
func.func @stacked(%h: tensor<2x4xf32>, %w: tensor<8x4xf32>) -> (tensor<2x4xf32>, tensor<3x2x8xf32>) {
  %0:2 = weft.scan(%h) attributes {carries = 1 : i64, length = 3 : i64} : (tensor<2x4xf32>) -> (tensor<2x4xf32>, tensor<3x2x8xf32>) {
  ^bb0(%state: tensor<2x4xf32>):
    %1 = weft.tanh %state : tensor<2x4xf32>
    %2 = weft.concat %1, %state {axis = 1 : i64} : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x8xf32>
    %3 = weft.matmul %2, %w : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
    weft.yield %3, %2 : tensor<2x4xf32>, tensor<2x8xf32>
  }
  return %0#0, %0#1 : tensor<2x4xf32>, tensor<3x2x8xf32>
}
