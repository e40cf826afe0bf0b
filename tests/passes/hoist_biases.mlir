// RUN: --hoist-invariants
!rows = tensor<2x4x8xf32>
!scores = tensor<2x4x4xf32>

// A table of relative positions has the heads last, and attention would gather each of its elements.
// CHECK: weft.variable @table.prepared : tensor<2x4x4xf32> {prepared}
weft.variable @table : tensor<4x4x2xf32>

// CHECK-LABEL: @main(
// CHECK-NOT: weft.transpose
// CHECK: weft.attention
func.func @main(%x: !rows, %limits: tensor<2x4x1xi64>) -> !rows {
  %table = weft.read @table : tensor<4x4x2xf32>
  %bias = weft.transpose %table {permutation = array<i64: 2, 0, 1>} : (tensor<4x4x2xf32>) -> !scores
  %mask = weft.constant dense<true> : tensor<2x4x4xi1>
  %keep = weft.constant dense<1.0> : !scores
  %y:3 = weft.attention %x, %x, %x, %limits, %mask, %bias, %keep
      : (!rows, !rows, !rows, tensor<2x4x1xi64>, tensor<2x4x4xi1>, !scores, !scores)
      -> (!rows, tensor<2x4x1xf32>, tensor<2x4x1xf32>)
  return %y#0 : !rows
}
