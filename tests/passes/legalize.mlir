// RUN: --legalize --remove-dead-code
!v = tensor<4xf32>


// CHECK-LABEL: @relu(
// CHECK-NEXT: %0 = weft.constant dense<0.000000e+00>
// CHECK-NEXT: %1 = weft.max %arg0, %0
// CHECK-NEXT: return %1
func.func @relu(%x: !v) -> !v {
  %r = weft.relu %x : !v
  return %r : !v
}

// CHECK-LABEL: @softmax(
// CHECK-NEXT: weft.reduce max %arg0
// CHECK: weft.sub %arg0
// CHECK-NEXT: weft.exp
// CHECK-NEXT: weft.reduce sum
// CHECK-NOT: weft.softmax
func.func @softmax(%x: !v) -> !v {
  %r = weft.softmax %x {axis = 0} : !v
  return %r : !v
}

// CHECK-LABEL: @narrow_composite(
// CHECK-NEXT: weft.cast %arg0 : (tensor<4xf16>) -> tensor<4xf32>
// CHECK-NOT: f16
// CHECK: weft.cast %{{.+}} : (tensor<4xf32>) -> tensor<4xf16>
// CHECK-NEXT: return
func.func @narrow_composite(%x: tensor<4xf16>) -> tensor<4xf16> {
  %r = weft.sigmoid %x : tensor<4xf16>
  return %r : tensor<4xf16>
}

// CHECK-LABEL: @narrow_sum(
// CHECK-NEXT: %0 = weft.cast %arg0
// CHECK-NEXT: %1 = weft.reduce sum %0 over [0] : (tensor<4xf32>) -> tensor<1xf32>
// CHECK-NEXT: %2 = weft.cast %1
// CHECK-NEXT: return %2
func.func @narrow_sum(%x: tensor<4xbf16>) -> tensor<1xbf16> {
  %r = weft.reduce sum %x over [0] : (tensor<4xbf16>) -> tensor<1xbf16>
  return %r : tensor<1xbf16>
}

// CHECK-LABEL: @scan(
// CHECK-NOT: weft.scan
// CHECK: weft.blank : tensor<3x4xf32>
// CHECK: %[[LOOP:.+]]:4 = weft.while
// CHECK: %[[ROW:.+]] = weft.sub
// CHECK: weft.dynamic_slice %arg1, %[[ROW]]
// CHECK: weft.mul
// CHECK: weft.dynamic_update %{{.+}}, %[[ROW]]
// CHECK: return %[[LOOP]]#2, %[[LOOP]]#3
func.func @scan(%x: !v, %s: tensor<3x4xf32>) -> (!v, tensor<3x4xf32>) {
  %y:2 = weft.scan(%x, %s) attributes {carries = 1, length = 3, reverse} : (!v, tensor<3x4xf32>) -> (!v, tensor<3x4xf32>) {
  ^bb0(%state: !v, %row: !v):
    %next = weft.mul %state, %row : !v
    weft.yield %next, %state : !v, !v
  }
  return %y#0, %y#1 : !v, tensor<3x4xf32>
}

// CHECK-LABEL: @scan_of_nothing(
// CHECK-NEXT: return %arg0 :
func.func @scan_of_nothing(%x: !v) -> !v {
  %y = weft.scan(%x) attributes {carries = 1, length = 0} : (!v) -> !v {
  ^bb0(%state: !v):
    %next = weft.neg %state : !v
    weft.yield %next : !v
  }
  return %y : !v
}

// CHECK-LABEL: @empty_result(
// CHECK-NEXT: %0 = weft.constant
// CHECK-NEXT: return %0
func.func @empty_result(%x: tensor<0xf32>) -> tensor<0xf32> {
  %r = weft.exp %x : tensor<0xf32>
  return %r : tensor<0xf32>
}

// CHECK-LABEL: @empty_maximum(
// CHECK-NEXT: %0 = weft.constant dense<0xFF800000>
// CHECK-NEXT: return %0
func.func @empty_maximum(%x: tensor<0xf32>) -> tensor<1xf32> {
  %r = weft.reduce max %x over [0] : (tensor<0xf32>) -> tensor<1xf32>
  return %r : tensor<1xf32>
}

// CHECK-LABEL: @empty_contraction(
// CHECK-NEXT: %0 = weft.constant dense<0.000000e+00>
// CHECK-NEXT: return %0
func.func @empty_contraction(%x: tensor<2x0xf32>, %y: tensor<0x3xf32>) -> tensor<2x3xf32> {
  %r = weft.matmul %x, %y : (tensor<2x0xf32>, tensor<0x3xf32>) -> tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}

// CHECK-LABEL: @empty_update(
// CHECK-NEXT: return %arg0 :
func.func @empty_update(%x: !v, %i: tensor<0xi64>, %u: tensor<0xf32>) -> !v {
  %r = weft.scatter %x, %i, %u {axis = 0} : (!v, tensor<0xi64>, tensor<0xf32>) -> !v
  return %r : !v
}

// CHECK-LABEL: @empty_part(
// CHECK-NEXT: %0 = weft.concat %arg0, %arg0 {
func.func @empty_part(%x: !v, %e: tensor<0xf32>) -> tensor<8xf32> {
  %r = weft.concat %x, %e, %x {axis = 0} : (!v, tensor<0xf32>, !v) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// CHECK-LABEL: @checks(
// CHECK-NEXT: "first" :
// CHECK-NEXT: "second" {number = 1 : i64}
// CHECK-NEXT: return
func.func @checks(%c: tensor<i1>, %e: tensor<0xi1>) {
  weft.check %c, "first" : tensor<i1>
  weft.check %c, "second" : tensor<i1>
  weft.check %e, "empty" : tensor<0xi1>
  return
}

// CHECK-LABEL: @narrow_product(
// CHECK-NEXT: %0 = weft.matmul %arg0, %arg0 : (tensor<4x4xbf16>, tensor<4x4xbf16>) -> tensor<4x4xf32>
// CHECK-NEXT: %1 = weft.cast %0
func.func @narrow_product(%x: tensor<4x4xbf16>) -> tensor<4x4xbf16> {
  %r = weft.matmul %x, %x : (tensor<4x4xbf16>, tensor<4x4xbf16>) -> tensor<4x4xbf16>
  return %r : tensor<4x4xbf16>
}
