// RUN: --split-input-file --differentiate --remove-dead-code
// The structure of gradients.
!v = tensor<4xf32>


// CHECK-LABEL: @reuses_the_result(
// CHECK-NEXT: %0 = weft.exp %arg0
// CHECK-NEXT: %1 = weft.mul %arg1, %0
// CHECK-NEXT: return %1
func.func @reuses_the_result(%x: !v, %g: !v) -> !v {
  %y = weft.exp %x : !v
  %d = weft.grad %y, %g wrt(%x) : (!v, !v, !v) -> !v
  return %d : !v
}

// CHECK-LABEL: @uses_add_up(
// CHECK-NEXT: %0 = weft.mul %arg1, %arg0
// CHECK-NEXT: %1 = weft.mul %arg1, %arg0
// CHECK-NEXT: %2 = weft.add %0, %1
// CHECK-NEXT: return %2
func.func @uses_add_up(%x: !v, %g: !v) -> !v {
  %y = weft.mul %x, %x : !v
  %d = weft.grad %y, %g wrt(%x) : (!v, !v, !v) -> !v
  return %d : !v
}

// CHECK-LABEL: @unrelated_input(
// CHECK-NEXT: %0 = weft.constant dense<0.000000e+00>
// CHECK-NEXT: return %0
func.func @unrelated_input(%x: !v, %g: !v) -> !v {
  %y = weft.exp %g : !v
  %d = weft.grad %y, %g wrt(%x) : (!v, !v, !v) -> !v
  return %d : !v
}

// CHECK-LABEL: @stopped(
// CHECK-NEXT: %0 = weft.mul %arg1, %arg0
// CHECK-NEXT: return %0
func.func @stopped(%x: !v, %g: !v) -> !v {
  %s = weft.stop_gradient %x : !v
  %y = weft.mul %x, %s : !v
  %d = weft.grad %y, %g wrt(%x) : (!v, !v, !v) -> !v
  return %d : !v
}

// CHECK-LABEL: @through_integers(
// CHECK-NEXT: %0 = weft.constant dense<0.000000e+00>
// CHECK-NEXT: return %0
func.func @through_integers(%x: !v, %g: !v) -> !v {
  %i = weft.cast %x : (!v) -> tensor<4xi32>
  %y = weft.cast %i : (tensor<4xi32>) -> !v
  %d = weft.grad %y, %g wrt(%x) : (!v, !v, !v) -> !v
  return %d : !v
}

// CHECK-LABEL: @second_order(
// CHECK-NOT: weft.grad
// CHECK-DAG: weft.neg
// CHECK-DAG: weft.sin %arg0
// CHECK-NOT: weft.grad
// CHECK: return
func.func @second_order(%x: !v, %g: !v) -> !v {
  %y = weft.sin %x : !v
  %d = weft.grad %y, %g wrt(%x) : (!v, !v, !v) -> !v
  %dd = weft.grad %d, %g wrt(%x) : (!v, !v, !v) -> !v
  return %dd : !v
}

// CHECK-LABEL: @matmul(
// CHECK-NEXT: %0 = weft.transpose %arg0
// CHECK-NEXT: %1 = weft.matmul %0, %arg2
// CHECK-NEXT: return %1
func.func @matmul(%x: tensor<2x3xf32>, %w: tensor<3x5xf32>, %g: tensor<2x5xf32>) -> tensor<3x5xf32> {
  %y = weft.matmul %x, %w : (tensor<2x3xf32>, tensor<3x5xf32>) -> tensor<2x5xf32>
  %d = weft.grad %y, %g wrt(%w) : (tensor<2x5xf32>, tensor<2x5xf32>, tensor<3x5xf32>) -> tensor<3x5xf32>
  return %d : tensor<3x5xf32>
}

// CHECK-LABEL: @broadcast(
// CHECK-NEXT: %0 = weft.reduce sum %arg1 over [0]
// CHECK-NEXT: %1 = weft.reshape %0
// CHECK-NEXT: return %1
func.func @broadcast(%x: !v, %g: tensor<3x4xf32>) -> !v {
  %y = weft.broadcast %x : (!v) -> tensor<3x4xf32>
  %d = weft.grad %y, %g wrt(%x) : (tensor<3x4xf32>, tensor<3x4xf32>, !v) -> !v
  return %d : !v
}

// CHECK-LABEL: @gather(
// CHECK-NEXT: %0 = weft.constant dense<0.000000e+00>
// CHECK-NEXT: %1 = weft.scatter %0, %arg2, %arg1 {add,
// CHECK-NEXT: return %1
func.func @gather(%x: !v, %g: !v, %i: tensor<4xi64>) -> !v {
  %y = weft.gather %x, %i {axis = 0} : (!v, tensor<4xi64>) -> !v
  %d = weft.grad %y, %g wrt(%x) : (!v, !v, !v) -> !v
  return %d : !v
}

// CHECK-LABEL: @composite_with_a_rule(
// CHECK-NEXT: %0 = weft.softmax %arg0
// CHECK-NOT: weft.exp
// CHECK: weft.mul %0,
func.func @composite_with_a_rule(%x: !v, %g: !v) -> !v {
  %y = weft.softmax %x {axis = 0} : !v
  %d = weft.grad %y, %g wrt(%x) : (!v, !v, !v) -> !v
  return %d : !v
}

// CHECK-LABEL: @composite_by_definition(
// CHECK-NOT: weft.gelu
// CHECK: weft.erf
// CHECK-NOT: weft.gelu
// CHECK: return
func.func @composite_by_definition(%x: !v, %g: !v) -> !v {
  %y = weft.gelu %x : !v
  %d = weft.grad %y, %g wrt(%x) : (!v, !v, !v) -> !v
  return %d : !v
}

// CHECK-LABEL: @custom(
// CHECK-NEXT: %0 = weft.round %arg0
// CHECK-NEXT: %1 = weft.neg %arg1
// CHECK-NEXT: return %0, %1
func.func @custom(%x: !v, %g: !v) -> (!v, !v) {
  %r = weft.round %x : !v
  %y = weft.custom_gradient(%r, %x) : (!v, !v) -> !v {
  ^bb0(%result: !v, %cotangent: !v):
    %n = weft.neg %cotangent : !v
    weft.yield %n : !v
  }
  %d = weft.grad %y, %g wrt(%x) : (!v, !v, !v) -> !v
  return %y, %d : !v, !v
}

// CHECK-LABEL: @checkpoint(
// CHECK-NEXT: %0 = weft.exp %arg0
// CHECK-NEXT: %[[B:[0-9]+]]{{.*}} = weft.barrier
// CHECK: weft.exp %[[B]]
func.func @checkpoint(%x: !v, %g: !v) -> (!v, !v) {
  %y = weft.checkpoint : (!v) {
    %e = weft.exp %x : !v
    weft.yield %e : !v
  }
  %d = weft.grad %y, %g wrt(%x) : (!v, !v, !v) -> !v
  return %y, %d : !v, !v
}

// CHECK-LABEL: @scan(
// CHECK-NOT: weft.grad
// CHECK: weft.scan({{.*}}length = 3 : i64, reverse}
func.func @scan(%x: !v, %g: !v, %s: tensor<3x4xf32>) -> !v {
  %y:2 = weft.scan(%x, %s) attributes {carries = 1, length = 3} : (!v, tensor<3x4xf32>) -> (!v, tensor<3x4xf32>) {
  ^bb0(%state: !v, %row: !v):
    %next = weft.mul %state, %row : !v
    weft.yield %next, %state : !v, !v
  }
  %d = weft.grad %y#0, %g wrt(%x) : (!v, !v, !v) -> !v
  return %d : !v
}

// -----

!v = tensor<4xf32>

func.func @loop(%x: !v, %g: !v, %c: tensor<i1>) -> !v {
  // CHECK: error: autodiff.mlir:[[#@LINE+1]]: grad: {{.*}}while
  %r:2 = weft.while(%c, %x) : (tensor<i1>, !v) -> (tensor<i1>, !v) {
  ^bb0(%going: tensor<i1>, %state: !v):
    %next = weft.exp %state : !v
    weft.yield %going, %next : tensor<i1>, !v
  }
  %d = weft.grad %r#1, %g wrt(%x) : (!v, !v, !v) -> !v
  return %d : !v
}
