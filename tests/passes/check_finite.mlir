// RUN: --add-finite-checks
!v = tensor<4xf32>

weft.variable @w : !v

// CHECK-LABEL: @sources_and_results(
// CHECK: input 'x' holds a NaN
// CHECK: variable 'w' holds a NaN
// CHECK: weft.div
// CHECK: div made a NaN
// CHECK: div made an infinity
func.func @sources_and_results(%x: !v {weft.name = "x"}) -> !v {
  %w = weft.read @w : !v
  %r = weft.div %x, %w : !v
  return %r : !v
}

// CHECK-LABEL: @integers(
// CHECK-NOT: weft.check
func.func @integers(%x: tensor<4xi32>) -> tensor<4xi32> {
  %r = weft.div %x, %x : tensor<4xi32>
  return %r : tensor<4xi32>
}

// CHECK-LABEL: @movement(
// CHECK: weft.reshape
// CHECK-NEXT: return
func.func @movement(%x: !v) -> tensor<2x2xf32> {
  %r = weft.reshape %x : (!v) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
