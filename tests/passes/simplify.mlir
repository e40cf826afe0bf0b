// RUN: --simplify
// The rules for pointwise ops, folding and merging; then what must stay as it is.
!v = tensor<4xf32>
!i = tensor<4xi32>
!b = tensor<4xi1>

// CHECK-LABEL: @fold(
// CHECK-NEXT: %0 = weft.constant dense<2.000000e+00>
// CHECK-NEXT: return %0
func.func @fold() -> !v {
  %a = weft.constant dense<3.0> : !v
  %b = weft.constant dense<1.0> : !v
  %s = weft.add %a, %b : !v
  %r = weft.sqrt %s : !v
  return %r : !v
}

// CHECK-LABEL: @fold_wraps_integers(
// CHECK-NEXT: %0 = weft.constant dense<-56>
// CHECK-NEXT: return %0
func.func @fold_wraps_integers() -> tensor<i8> {
  %a = weft.constant dense<100> : tensor<i8>
  %s = weft.add %a, %a : tensor<i8>
  return %s : tensor<i8>
}

// CHECK-LABEL: @double_negation(
// CHECK-NEXT: return %arg0 :
func.func @double_negation(%x: !v) -> !v {
  %a = weft.neg %x : !v
  %b = weft.neg %a : !v
  return %b : !v
}

// CHECK-LABEL: @add_negative_zero(
// CHECK-NEXT: return %arg0 :
func.func @add_negative_zero(%x: !v) -> !v {
  %c = weft.constant dense<-0.0> : !v
  %y = weft.add %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @add_integer_zero(
// CHECK-NEXT: return %arg0 :
func.func @add_integer_zero(%x: !i) -> !i {
  %c = weft.constant dense<0> : !i
  %y = weft.add %c, %x : !i
  return %y : !i
}

// CHECK-LABEL: @subtract_zero(
// CHECK-NEXT: return %arg0 :
func.func @subtract_zero(%x: !v) -> !v {
  %c = weft.constant dense<0.0> : !v
  %y = weft.sub %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @times_one(
// CHECK-NEXT: return %arg0 :
func.func @times_one(%x: !v) -> !v {
  %c = weft.constant dense<1.0> : !v
  %y = weft.mul %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @one_times(
// CHECK-NEXT: return %arg0 :
func.func @one_times(%x: !v) -> !v {
  %c = weft.constant dense<1.0> : !v
  %y = weft.mul %c, %x : !v
  return %y : !v
}

// CHECK-LABEL: @divide_by_power_of_two(
// CHECK-NEXT: %0 = weft.constant dense<-2.500000e-01>
// CHECK-NEXT: %1 = weft.mul %arg0, %0
// CHECK-NEXT: return %1
func.func @divide_by_power_of_two(%x: !v) -> !v {
  %c = weft.constant dense<-4.0> : !v
  %y = weft.div %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @power_zero(
// CHECK-NEXT: %0 = weft.constant dense<1.000000e+00>
// CHECK-NEXT: return %0
func.func @power_zero(%x: !v) -> !v {
  %c = weft.constant dense<0.0> : !v
  %y = weft.pow %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @power_one(
// CHECK-NEXT: return %arg0 :
func.func @power_one(%x: !v) -> !v {
  %c = weft.constant dense<1.0> : !v
  %y = weft.pow %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @power_two(
// CHECK-NEXT: %0 = weft.mul %arg0, %arg0
// CHECK-NEXT: return %0
func.func @power_two(%x: !v) -> !v {
  %c = weft.constant dense<2.0> : !v
  %y = weft.pow %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @power_three(
// CHECK-NEXT: %0 = weft.mul %arg0, %arg0
// CHECK-NEXT: %1 = weft.mul %0, %arg0
// CHECK-NEXT: return %1
func.func @power_three(%x: !v) -> !v {
  %c = weft.constant dense<3.0> : !v
  %y = weft.pow %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @power_minus_one(
// CHECK-NEXT: %0 = weft.constant dense<1.000000e+00>
// CHECK-NEXT: %1 = weft.div %0, %arg0
// CHECK-NEXT: return %1
func.func @power_minus_one(%x: !v) -> !v {
  %c = weft.constant dense<-1.0> : !v
  %y = weft.pow %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @and_zero(
// CHECK-NEXT: %0 = weft.constant dense<0>
// CHECK-NEXT: return %0
func.func @and_zero(%x: !i) -> !i {
  %c = weft.constant dense<0> : !i
  %y = weft.and %x, %c : !i
  return %y : !i
}

// CHECK-LABEL: @select_known(
// CHECK-NEXT: return %arg1
func.func @select_known(%x: !v, %y: !v) -> !v {
  %c = weft.constant dense<false> : !b
  %r = weft.select %c, %x, %y : !v
  return %r : !v
}

// CHECK-LABEL: @select_same(
// CHECK-NEXT: return %arg0 :
func.func @select_same(%x: !v, %c: !b) -> !v {
  %r = weft.select %c, %x, %x : !v
  return %r : !v
}

// CHECK-LABEL: @cast_to_itself(
// CHECK-NEXT: return %arg0 :
func.func @cast_to_itself(%x: !v) -> !v {
  %r = weft.cast %x : (!v) -> !v
  return %r : !v
}

// CHECK-LABEL: @compute_before_broadcast(
// CHECK-NEXT: %0 = weft.exp %arg0 : tensor<4xf32>
// CHECK-NEXT: %1 = weft.broadcast %0
// CHECK-NEXT: return %1
func.func @compute_before_broadcast(%x: !v) -> tensor<8x4xf32> {
  %b = weft.broadcast %x : (!v) -> tensor<8x4xf32>
  %r = weft.exp %b : tensor<8x4xf32>
  return %r : tensor<8x4xf32>
}

// CHECK-LABEL: @merge_equal_ops(
// CHECK-NEXT: %0 = weft.add
// CHECK-NEXT: return %0, %0
func.func @merge_equal_ops(%x: !v, %y: !v) -> (!v, !v) {
  %a = weft.add %x, %y : !v
  %b = weft.add %y, %x : !v
  return %a, %b : !v, !v
}

weft.variable @w : !v

// CHECK-LABEL: @redundant_effects(
// CHECK-NEXT: return
func.func @redundant_effects() {
  %c = weft.constant dense<true> : !b
  weft.check %c, "never" : !b
  %w = weft.read @w : !v
  weft.assign @w, %w : !v
  return
}

// CHECK-LABEL: @loop_invariant(
// CHECK-NEXT: %0 = weft.exp %arg0
// CHECK-NEXT: weft.while
// CHECK-NEXT: ^bb0
// CHECK-NEXT: weft.add %{{.+}}, %0
func.func @loop_invariant(%x: !v, %c: tensor<i1>) -> !v {
  %r:2 = weft.while(%c, %x) : (tensor<i1>, !v) -> (tensor<i1>, !v) {
  ^bb0(%going: tensor<i1>, %sum: !v):
    %e = weft.exp %x : !v
    %next = weft.add %sum, %e : !v
    %more = weft.not %going : tensor<i1>
    weft.yield %more, %next : tensor<i1>, !v
  }
  return %r#1 : !v
}

// -0 + 0 is +0.
// CHECK-LABEL: @add_positive_zero(
// CHECK-NEXT: weft.constant
// CHECK-NEXT: %1 = weft.add
// CHECK-NEXT: return %1 :
func.func @add_positive_zero(%x: !v) -> !v {
  %c = weft.constant dense<0.0> : !v
  %y = weft.add %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @zero_minus(
// CHECK-NEXT: weft.constant
// CHECK-NEXT: %1 = weft.sub
// CHECK-NEXT: return %1 :
func.func @zero_minus(%x: !v) -> !v {
  %c = weft.constant dense<0.0> : !v
  %y = weft.sub %c, %x : !v
  return %y : !v
}

// NaN * 0 is NaN.
// CHECK-LABEL: @times_zero(
// CHECK-NEXT: weft.constant
// CHECK-NEXT: %1 = weft.mul
// CHECK-NEXT: return %1 :
func.func @times_zero(%x: !v) -> !v {
  %c = weft.constant dense<0.0> : !v
  %y = weft.mul %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @minus_itself(
// CHECK-NEXT: %0 = weft.sub %arg0, %arg0
// CHECK-NEXT: return %0
func.func @minus_itself(%x: !v) -> !v {
  %r = weft.sub %x, %x : !v
  return %r : !v
}

// CHECK-LABEL: @equal_to_itself(
// CHECK-NEXT: %0 = weft.compare eq %arg0, %arg0
// CHECK-NEXT: return %0
func.func @equal_to_itself(%x: !v) -> !b {
  %r = weft.compare eq %x, %x : !v
  return %r : !b
}

// CHECK-LABEL: @divide_by_three(
// CHECK-NEXT: weft.constant
// CHECK-NEXT: %1 = weft.div
// CHECK-NEXT: return %1 :
func.func @divide_by_three(%x: !v) -> !v {
  %c = weft.constant dense<3.0> : !v
  %y = weft.div %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @divide_integers(
// CHECK-NEXT: weft.constant
// CHECK-NEXT: %1 = weft.div
// CHECK-NEXT: return %1 :
func.func @divide_integers(%x: !i) -> !i {
  %c = weft.constant dense<2> : !i
  %y = weft.div %x, %c : !i
  return %y : !i
}

// CHECK-LABEL: @reciprocal_overflows(
// CHECK-NEXT: weft.constant
// CHECK-NEXT: %1 = weft.div
// CHECK-NEXT: return %1 :
func.func @reciprocal_overflows(%x: tensor<f16>) -> tensor<f16> {
  %c = weft.constant dense<0x0001> : tensor<f16>
  %y = weft.div %x, %c : tensor<f16>
  return %y : tensor<f16>
}

// It differs from sqrt at -0 and at -infinity.
// CHECK-LABEL: @power_half(
// CHECK-NEXT: weft.constant
// CHECK-NEXT: %1 = weft.pow
// CHECK-NEXT: return %1 :
func.func @power_half(%x: !v) -> !v {
  %c = weft.constant dense<0.5> : !v
  %y = weft.pow %x, %c : !v
  return %y : !v
}

// CHECK-LABEL: @narrowing_cast(
// CHECK-NEXT: %0 = weft.cast %arg0
// CHECK-NEXT: %1 = weft.cast %0
// CHECK-NEXT: return %1
func.func @narrowing_cast(%x: !v) -> !v {
  %h = weft.cast %x : (!v) -> tensor<4xf16>
  %r = weft.cast %h : (tensor<4xf16>) -> !v
  return %r : !v
}

// CHECK-LABEL: @approximate_constant(
// CHECK-NEXT: weft.constant
// CHECK-NEXT: %1 = weft.exp %0
// CHECK-NEXT: %2 = weft.broadcast %1
// CHECK-NEXT: return %2
func.func @approximate_constant() -> !v {
  %c = weft.constant dense<1.0> : !v
  %r = weft.exp %c : !v
  return %r : !v
}

// CHECK-LABEL: @nan_payload(
// CHECK-NEXT: weft.constant
// CHECK-NEXT: %1 = weft.bitcast %0
// CHECK-NEXT: %2 = weft.broadcast %1
// CHECK-NEXT: return %2
func.func @nan_payload() -> !v {
  %c = weft.constant dense<0x7F800001> : !i
  %r = weft.bitcast %c : (!i) -> !v
  return %r : !v
}

// CHECK-LABEL: @max_is_not_commutative(
// CHECK-NEXT: %0 = weft.max %arg0, %arg1
// CHECK-NEXT: %1 = weft.max %arg1, %arg0
// CHECK-NEXT: return %0, %1
func.func @max_is_not_commutative(%x: !v, %y: !v) -> (!v, !v) {
  %a = weft.max %x, %y : !v
  %b = weft.max %y, %x : !v
  return %a, %b : !v, !v
}

// CHECK-LABEL: @failing_check(
// CHECK-NEXT: weft.constant
// CHECK-NEXT: weft.check
func.func @failing_check() {
  %c = weft.constant dense<false> : !b
  weft.check %c, "always" : !b
  return
}

// CHECK-LABEL: @barrier(
// CHECK-NEXT: weft.neg
// CHECK-NEXT: weft.barrier
// CHECK-NEXT: weft.neg
func.func @barrier(%x: !v) -> !v {
  %a = weft.neg %x : !v
  %b = weft.barrier %a : (!v) -> !v
  %r = weft.neg %b : !v
  return %r : !v
}
