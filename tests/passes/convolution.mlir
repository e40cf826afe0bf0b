// RUN: --fold-batch-norms --legalize --simplify --lower-convolutions --simplify
!x = tensor<1x16x5xf32>
!w = tensor<16x16x3xf32>
!c = tensor<16xf32>

weft.variable @w : !w
weft.variable @c : !c

// CHECK-LABEL: @channels_stay_last(
// CHECK: weft.transpose %arg0
// CHECK: weft.window
// CHECK: weft.matmul
// CHECK-NEXT: weft.tanh %{{.+}} : tensor<1x5x16xf32>
// CHECK-NEXT: weft.concat
// CHECK-NEXT: weft.window
// CHECK: weft.matmul
// CHECK-NEXT: weft.reduce max %{{.+}} over [1]
func.func @channels_stay_last(%x: !x, %w: !w) -> tensor<1x16x1xf32> {
  %0 = weft.convolution %x, %w {dilations = array<i64: 1>, groups = 1, padding = array<i64: 1>, strides = array<i64: 1>} : (!x, !w) -> !x
  %1 = weft.tanh %0 : !x
  %2 = weft.convolution %1, %w {dilations = array<i64: 1>, groups = 1, padding = array<i64: 1>, strides = array<i64: 1>} : (!x, !w) -> !x
  %3 = weft.reduce max %2 over [2] : (!x) -> tensor<1x16x1xf32>
  return %3 : tensor<1x16x1xf32>
}

// CHECK-LABEL: @norm_is_folded(
// CHECK: weft.mul %{{.+}} : tensor<1x16x16x3xf32>
// CHECK: weft.matmul
// CHECK-NOT: weft.mul %{{.+}} : tensor<1x5x16xf32>
// CHECK: return
func.func @norm_is_folded(%x: !x) -> !x {
  %w = weft.read @w : !w
  %c = weft.read @c : !c
  %0 = weft.convolution %x, %w {dilations = array<i64: 1>, groups = 1, padding = array<i64: 1>, strides = array<i64: 1>} : (!x, !w) -> !x
  %1 = weft.batch_norm %0, %c, %c, %c : (!x, !c, !c, !c) -> !x
  return %1 : !x
}

// CHECK-LABEL: @filter_that_changes_is_not_folded(
// CHECK: weft.matmul
// CHECK: weft.mul %{{.+}} : tensor<1x5x16xf32>
func.func @filter_that_changes_is_not_folded(%x: !x, %w: !w) -> !x {
  %c = weft.read @c : !c
  %0 = weft.convolution %x, %w {dilations = array<i64: 1>, groups = 1, padding = array<i64: 1>, strides = array<i64: 1>} : (!x, !w) -> !x
  %1 = weft.batch_norm %0, %c, %c, %c : (!x, !c, !c, !c) -> !x
  return %1 : !x
}
