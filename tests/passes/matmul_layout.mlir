// RUN: --lay-out-matmuls --remove-dead-code
!w = tensor<8x20xf32>

weft.variable @w : !w
weft.variable @half : tensor<8x20xf16>

// CHECK-LABEL: @weight_is_packed(
// CHECK: weft.pack %{{.+}} : tensor<1x2x8x16xf32>
// CHECK: weft.matmul %arg0
func.func @weight_is_packed(%x: tensor<4x8xf32>) -> tensor<4x20xf32> {
  %w = weft.read @w : !w
  %r = weft.matmul %x, %w : (tensor<4x8xf32>, !w) -> tensor<4x20xf32>
  return %r : tensor<4x20xf32>
}

// CHECK-LABEL: @narrow_weight_stays_narrow(
// CHECK: weft.pack %{{.+}} : tensor<1x2x8x16xf16>
// CHECK: weft.matmul %arg0, {{.+}} : (tensor<4x8xf32>, tensor<8x20xf16>)
func.func @narrow_weight_stays_narrow(%x: tensor<4x8xf32>) -> tensor<4x20xf32> {
  %h = weft.read @half : tensor<8x20xf16>
  %r = weft.matmul %x, %h : (tensor<4x8xf32>, tensor<8x20xf16>) -> tensor<4x20xf32>
  return %r : tensor<4x20xf32>
}

// CHECK-LABEL: @assigned_weight(
// CHECK-NEXT: %0 = weft.read @w
// CHECK-NEXT: weft.matmul %arg0, %0
func.func @assigned_weight(%x: tensor<4x8xf32>, %next: !w) -> tensor<4x20xf32> {
  %w = weft.read @w : !w
  %r = weft.matmul %x, %w : (tensor<4x8xf32>, !w) -> tensor<4x20xf32>
  weft.assign @w, %next : !w
  return %r : tensor<4x20xf32>
}

// CHECK-LABEL: @input(
// CHECK-NEXT: weft.matmul %arg0, %arg1
func.func @input(%x: tensor<4x8xf32>, %w: !w) -> tensor<4x20xf32> {
  %r = weft.matmul %x, %w : (tensor<4x8xf32>, !w) -> tensor<4x20xf32>
  return %r : tensor<4x20xf32>
}

// CHECK-LABEL: @one_column(
// CHECK-NOT: weft.matmul
// CHECK: weft.mul %arg0
// CHECK-NEXT: weft.reduce sum %{{.+}} over [1]
// CHECK-NOT: weft.matmul
func.func @one_column(%x: tensor<4x8xf32>, %y: tensor<8x1xf32>) -> tensor<4x1xf32> {
  %r = weft.matmul %x, %y : (tensor<4x8xf32>, tensor<8x1xf32>) -> tensor<4x1xf32>
  return %r : tensor<4x1xf32>
}

// CHECK-LABEL: @one_row_by_columns(
// CHECK-NOT: weft.matmul
// CHECK: weft.reduce sum %{{.+}} over [1] : (tensor<20x8xf32>)
// CHECK-NOT: weft.matmul
func.func @one_row_by_columns(%x: tensor<1x8xf32>, %y: tensor<20x8xf32>) -> tensor<1x20xf32> {
  %w = weft.transpose %y {permutation = array<i64: 1, 0>} : (tensor<20x8xf32>) -> !w
  %r = weft.matmul %x, %w : (tensor<1x8xf32>, !w) -> tensor<1x20xf32>
  return %r : tensor<1x20xf32>
}

// CHECK-LABEL: @one_row_by_rows(
// CHECK-NEXT: weft.matmul %arg0, %arg1
func.func @one_row_by_rows(%x: tensor<1x8xf32>, %w: !w) -> tensor<1x20xf32> {
  %r = weft.matmul %x, %w : (tensor<1x8xf32>, !w) -> tensor<1x20xf32>
  return %r : tensor<1x20xf32>
}
