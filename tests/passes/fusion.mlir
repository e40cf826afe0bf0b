// RUN: --legalize --fuse
!m = tensor<128x128xf32>
!row = tensor<1x128xf32>
!column = tensor<128x1xf32>

// CHECK-LABEL: @chain(
// CHECK-NOT: weft.kernel
// CHECK: weft.kernel map(
// CHECK: weft.mul
// CHECK-NOT: weft.kernel
// CHECK: weft.tanh
// CHECK-NOT: weft.kernel
// CHECK: weft.add
// CHECK-NOT: weft.kernel
// CHECK: return
func.func @chain(%x: !m, %y: !m) -> !m {
  %a = weft.mul %x, %y : !m
  %b = weft.tanh %a : !m
  %r = weft.add %b, %x : !m
  return %r : !m
}

// CHECK-LABEL: @movement_is_indexing(
// CHECK-NOT: weft.kernel
// CHECK: weft.kernel map(
// CHECK: weft.transpose
// CHECK-NOT: weft.kernel
// CHECK: weft.add
// CHECK-NOT: weft.kernel
// CHECK: return
func.func @movement_is_indexing(%x: !m) -> !m {
  %t = weft.transpose %x {permutation = array<i64: 1, 0>} : (!m) -> !m
  %r = weft.add %t, %x : !m
  return %r : !m
}

// CHECK-LABEL: @reshape_is_a_view(
// CHECK-NEXT: %0 = weft.reshape %arg0
// CHECK-NEXT: return %0
func.func @reshape_is_a_view(%x: !row) -> !column {
  %r = weft.reshape %x : (!row) -> !column
  return %r : !column
}

// CHECK-LABEL: @siblings(
// CHECK-NOT: weft.kernel
// CHECK: weft.kernel map(
// CHECK: weft.exp
// CHECK-NOT: weft.kernel
// CHECK: weft.sin
// CHECK-NOT: weft.kernel
// CHECK: return
func.func @siblings(%x: !m) -> (!m, !m) {
  %a = weft.exp %x : !m
  %b = weft.sin %x : !m
  return %a, %b : !m, !m
}

// CHECK-LABEL: @softmax(
// CHECK-NOT: weft.kernel
// CHECK: weft.kernel reduction(
// CHECK: weft.reduce max
// CHECK-NOT: weft.kernel
// CHECK: weft.exp
// CHECK-NOT: weft.kernel
// CHECK: weft.reduce sum
// CHECK-NOT: weft.kernel
// CHECK: return
func.func @softmax(%x: !m) -> !m {
  %r = weft.softmax %x {axis = 1} : !m
  return %r : !m
}

// CHECK-LABEL: @norm(
// CHECK-NOT: weft.kernel
// CHECK: weft.kernel reduction(
// CHECK: weft.reduce sum
// CHECK-NOT: weft.kernel
// CHECK: weft.reduce sum
// CHECK-NOT: weft.kernel
// CHECK: weft.sqrt
// CHECK-NOT: weft.kernel
// CHECK: return
func.func @norm(%x: !m) -> !m {
  %r = weft.normalize %x {axes = array<i64: 1>, epsilon = 1.0e-5} : !m
  return %r : !m
}

// CHECK-LABEL: @epilogue(
// CHECK-NOT: weft.kernel
// CHECK: weft.kernel contraction(
// CHECK: weft.matmul
// CHECK-NOT: weft.kernel
// CHECK: weft.add
// CHECK-NOT: weft.kernel
// CHECK: weft.max
// CHECK-NOT: weft.kernel
// CHECK: return
func.func @epilogue(%x: !m, %bias: !row) -> !m {
  %p = weft.matmul %x, %x : (!m, !m) -> !m
  %b = weft.broadcast %bias : (!row) -> !m
  %s = weft.add %p, %b : !m
  %r = weft.relu %s : !m
  return %r : !m
}

// Each reason not to fuse.

// CHECK-LABEL: @two_matmuls(
// CHECK: weft.kernel contraction({{.*}}"operand {{[0-9]}}: a matmul shares no kernel with another matmul or a reduction"
func.func @two_matmuls(%x: !m) -> !m {
  %p = weft.matmul %x, %x : (!m, !m) -> !m
  %r = weft.matmul %p, %x : (!m, !m) -> !m
  return %r : !m
}

// CHECK-LABEL: @before_a_matmul(
// CHECK-NEXT: weft.kernel map
// CHECK: weft.kernel contraction({{.*}}"operand {{[0-9]}}: a matmul takes only what follows it element by element"
func.func @before_a_matmul(%x: !m) -> !m {
  %e = weft.exp %x : !m
  %r = weft.matmul %e, %x : (!m, !m) -> !m
  return %r : !m
}

// CHECK-LABEL: @other_rows(
// CHECK: weft.kernel reduction({{.*}}"operand {{[0-9]}}: the two reduce different rows"
func.func @other_rows(%x: !m) -> tensor<1x1xf32> {
  %a = weft.reduce sum %x over [1] : (!m) -> !column
  %r = weft.reduce max %a over [0] : (!column) -> tensor<1x1xf32>
  return %r : tensor<1x1xf32>
}

// CHECK-LABEL: @other_size(
// CHECK: weft.kernel map({{.*}}"operand {{[0-9]}}: the two have different numbers of elements"
func.func @other_size(%x: !m, %y: !row) -> !m {
  %e = weft.exp %y : !row
  %b = weft.broadcast %e : (!row) -> !m
  %r = weft.add %x, %b : !m
  return %r : !m
}

// CHECK-LABEL: @other_order(
// CHECK: weft.kernel map({{.*}}"operand {{[0-9]}}: its elements are needed in another order, or more than once"
func.func @other_order(%x: !m) -> !m {
  %e = weft.exp %x : !m
  %t = weft.transpose %e {permutation = array<i64: 1, 0>} : (!m) -> !m
  %r = weft.add %e, %t : !m
  return %r : !m
}

// CHECK-LABEL: @recurrence(
// CHECK-NEXT: weft.kernel recurrence
// CHECK: weft.kernel map({{.*}}"operand {{[0-9]}}: updates, recurrences, sorts, trees and the gradient of attention run on their own"
func.func @recurrence(%x: !m) -> !m {
  %y = weft.recurrence %x, %x {axis = 1} : (!m, !m) -> !m
  %r = weft.exp %y : !m
  return %r : !m
}

// CHECK-LABEL: @cycle(
// CHECK: weft.kernel map({{.*}}"operand {{[0-9]}}: another kernel has to run between the two"
func.func @cycle(%x: !m) -> !m {
  %e = weft.exp %x : !m
  %y = weft.recurrence %e, %x {axis = 1} : (!m, !m) -> !m
  %r = weft.add %e, %y : !m
  return %r : !m
}

// CHECK-LABEL: @too_large(
// CHECK: weft.kernel map({{.*}}"operand {{[0-9]}}: the kernel would be too large"
func.func @too_large(%x: !m) -> !m {
  %0 = weft.gelu_tanh %x : !m
  %1 = weft.gelu_tanh %0 : !m
  %2 = weft.gelu_tanh %1 : !m
  %3 = weft.gelu_tanh %2 : !m
  %4 = weft.gelu_tanh %3 : !m
  %5 = weft.gelu_tanh %4 : !m
  %6 = weft.gelu_tanh %5 : !m
  %7 = weft.gelu_tanh %6 : !m
  %8 = weft.gelu_tanh %7 : !m
  %9 = weft.gelu_tanh %8 : !m
  %10 = weft.gelu_tanh %9 : !m
  %11 = weft.gelu_tanh %10 : !m
  %12 = weft.gelu_tanh %11 : !m
  %13 = weft.gelu_tanh %12 : !m
  %14 = weft.gelu_tanh %13 : !m
  %15 = weft.gelu_tanh %14 : !m
  %16 = weft.gelu_tanh %15 : !m
  %17 = weft.gelu_tanh %16 : !m
  %18 = weft.gelu_tanh %17 : !m
  %19 = weft.gelu_tanh %18 : !m
  %20 = weft.gelu_tanh %19 : !m
  %21 = weft.gelu_tanh %20 : !m
  %22 = weft.gelu_tanh %21 : !m
  %23 = weft.gelu_tanh %22 : !m
  %24 = weft.gelu_tanh %23 : !m
  %25 = weft.gelu_tanh %24 : !m
  %26 = weft.gelu_tanh %25 : !m
  %27 = weft.gelu_tanh %26 : !m
  return %27 : !m
}
