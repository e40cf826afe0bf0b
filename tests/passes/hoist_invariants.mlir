// RUN: --hoist-invariants
!v = tensor<4xf32>

// CHECK: weft.variable @w.prepared : tensor<4xf32> {prepared}
// CHECK-NOT: weft.variable
weft.variable @w : !v

// CHECK-LABEL: @hoisted(
// CHECK-NEXT: %0 = weft.read @w.prepared
// CHECK-NEXT: %1 = weft.add %arg0, %0
func.func @hoisted(%x: !v) -> !v {
  %w = weft.read @w : !v
  %e = weft.exp %w : !v
  %r = weft.add %x, %e : !v
  return %r : !v
}

// CHECK-LABEL: @shares_the_program(
// CHECK-NEXT: %0 = weft.read @w.prepared
// CHECK-NEXT: %1 = weft.add %arg0, %0
func.func @shares_the_program(%x: !v) -> !v {
  %w = weft.read @w : !v
  %e = weft.exp %w : !v
  %r = weft.add %x, %e : !v
  return %r : !v
}

// CHECK-LABEL: @assigned(
// CHECK-NEXT: %0 = weft.read @w :
// CHECK-NEXT: weft.exp %0
func.func @assigned(%x: !v) -> !v {
  %w = weft.read @w : !v
  %e = weft.exp %w : !v
  %r = weft.add %x, %e : !v
  weft.assign @w, %r : !v
  return %r : !v
}

// CHECK-LABEL: @only_moved(
// CHECK-NEXT: %0 = weft.read @w :
// CHECK-NEXT: weft.slice %0
func.func @only_moved() -> !v {
  %w = weft.read @w : !v
  %r = weft.slice %w {axis = 0, start = 3, step = -1} : (!v) -> !v
  return %r : !v
}

// CHECK-LABEL: @cheap_and_larger(
// CHECK-NEXT: %0 = weft.read @w :
// CHECK-NEXT: weft.broadcast %0
// CHECK-NEXT: weft.neg
func.func @cheap_and_larger() -> tensor<64x4xf32> {
  %w = weft.read @w : !v
  %b = weft.broadcast %w : (!v) -> tensor<64x4xf32>
  %r = weft.neg %b : tensor<64x4xf32>
  return %r : tensor<64x4xf32>
}

// CHECK-LABEL: @prepare() attributes {weft.prepare}
// CHECK-NEXT: %0 = weft.read @w :
// CHECK-NEXT: %1 = weft.exp %0
// CHECK-NEXT: weft.assign @w.prepared, %1
// CHECK-NOT: func.func
