// RUN: --remove-dead-code
!v = tensor<4xf32>


// CHECK: module {
// CHECK-NEXT: weft.variable @state
// CHECK-NEXT: weft.variable @unused_state
// CHECK-NEXT: func.func
weft.variable @state : !v
weft.variable @unused_state : !v
weft.variable @unused_constant : !v {constant}
// CHECK-NEXT: return %arg0
func.func @chain(%x: !v) -> !v {
  %c = weft.read @unused_constant : !v
  %a = weft.add %x, %c : !v
  %b = weft.exp %a : !v
  return %x : !v
}

// CHECK-LABEL: @effects(
// CHECK-NEXT: weft.neg
// CHECK-NEXT: weft.assign
// CHECK-NEXT: weft.compare
// CHECK-NEXT: weft.check
func.func @effects(%x: !v) {
  %n = weft.neg %x : !v
  weft.assign @state, %n : !v
  %c = weft.compare eq %x, %x : !v
  weft.check %c, "NaN" : tensor<4xi1>
  return
}

// CHECK-LABEL: @state_that_feeds_itself(
// CHECK-NEXT: %0:2 = weft.while(%arg1, %arg0)
// CHECK-NEXT: ^bb0
// CHECK-NEXT: weft.neg
// CHECK-NEXT: weft.yield
// CHECK: return %0#1
func.func @state_that_feeds_itself(%x: !v, %c: tensor<i1>) -> !v {
  %r:3 = weft.while(%c, %x, %x) : (tensor<i1>, !v, !v) -> (tensor<i1>, !v, !v) {
  ^bb0(%going: tensor<i1>, %dead: !v, %live: !v):
    %a = weft.exp %dead : !v
    %b = weft.neg %live : !v
    weft.yield %going, %a, %b : tensor<i1>, !v, !v
  }
  return %r#2 : !v
}

// CHECK-LABEL: @state_that_feeds_another(
// CHECK-NEXT: %0:3 = weft.while
// CHECK-NEXT: ^bb0
// CHECK-NEXT: weft.exp
func.func @state_that_feeds_another(%x: !v, %c: tensor<i1>) -> !v {
  %r:3 = weft.while(%c, %x, %x) : (tensor<i1>, !v, !v) -> (tensor<i1>, !v, !v) {
  ^bb0(%going: tensor<i1>, %a: !v, %b: !v):
    %e = weft.exp %a : !v
    weft.yield %going, %e, %a : tensor<i1>, !v, !v
  }
  return %r#2 : !v
}

// CHECK-LABEL: @unused_loop(
// CHECK-NEXT: return
func.func @unused_loop(%x: !v, %c: tensor<i1>) {
  %r:2 = weft.while(%c, %x) : (tensor<i1>, !v) -> (tensor<i1>, !v) {
  ^bb0(%going: tensor<i1>, %state: !v):
    %next = weft.exp %state : !v
    weft.yield %going, %next : tensor<i1>, !v
  }
  return
}

// CHECK-LABEL: @branch_with_a_check(
// CHECK-NEXT: weft.cond(%arg1) : (tensor<i1>) -> ()
// CHECK-NEXT: weft.yield
// CHECK-NEXT: }, {
// CHECK-NEXT: weft.check
func.func @branch_with_a_check(%x: !v, %c: tensor<i1>) {
  %r = weft.cond(%c) : (tensor<i1>) -> !v {
    %e = weft.exp %x : !v
    weft.yield %e : !v
  }, {
    weft.check %c, "taken" : tensor<i1>
    weft.yield %x : !v
  }
  return
}
