// RUN: --target cuda --split-gates

// CHECK-LABEL: @gated(
// CHECK-COUNT-2: weft.matmul {{.+}} -> tensor<1x32xf32>
func.func @gated(%x: tensor<1x16xf32>, %w: tensor<16x64xf32>) -> (tensor<1x32xf32>, tensor<1x32xf32>) {
  %0 = weft.matmul %x, %w : (tensor<1x16xf32>, tensor<16x64xf32>) -> tensor<1x64xf32>
  %1 = weft.slice %0 {axis = 1 : i64, start = 0 : i64, step = 1 : i64} : (tensor<1x64xf32>) -> tensor<1x32xf32>
  %2 = weft.slice %0 {axis = 1 : i64, start = 32 : i64, step = 1 : i64} : (tensor<1x64xf32>) -> tensor<1x32xf32>
  %3 = weft.tanh %1 : tensor<1x32xf32>
  %4 = weft.mul %3, %2 : tensor<1x32xf32>
  return %3, %4 : tensor<1x32xf32>, tensor<1x32xf32>
}

// CHECK-LABEL: @halves_stay_apart(
// CHECK: weft.matmul {{.+}} -> tensor<1x64xf32>
func.func @halves_stay_apart(%x: tensor<1x16xf32>, %w: tensor<16x64xf32>) -> (tensor<1x32xf32>, tensor<1x32xf32>) {
  %0 = weft.matmul %x, %w : (tensor<1x16xf32>, tensor<16x64xf32>) -> tensor<1x64xf32>
  %1 = weft.slice %0 {axis = 1 : i64, start = 0 : i64, step = 1 : i64} : (tensor<1x64xf32>) -> tensor<1x32xf32>
  %2 = weft.slice %0 {axis = 1 : i64, start = 32 : i64, step = 1 : i64} : (tensor<1x64xf32>) -> tensor<1x32xf32>
  %3 = weft.tanh %1 : tensor<1x32xf32>
  %4 = weft.neg %2 : tensor<1x32xf32>
  return %3, %4 : tensor<1x32xf32>, tensor<1x32xf32>
}

// CHECK-LABEL: @many_rows(
// CHECK: weft.matmul {{.+}} -> tensor<4x64xf32>
func.func @many_rows(%x: tensor<4x16xf32>, %w: tensor<16x64xf32>) -> (tensor<4x32xf32>, tensor<4x32xf32>) {
  %0 = weft.matmul %x, %w : (tensor<4x16xf32>, tensor<16x64xf32>) -> tensor<4x64xf32>
  %1 = weft.slice %0 {axis = 1 : i64, start = 0 : i64, step = 1 : i64} : (tensor<4x64xf32>) -> tensor<4x32xf32>
  %2 = weft.slice %0 {axis = 1 : i64, start = 32 : i64, step = 1 : i64} : (tensor<4x64xf32>) -> tensor<4x32xf32>
  %3 = weft.tanh %1 : tensor<4x32xf32>
  %4 = weft.mul %3, %2 : tensor<4x32xf32>
  return %3, %4 : tensor<4x32xf32>, tensor<4x32xf32>
}
