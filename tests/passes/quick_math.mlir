// RUN: --target cuda --legalize --allow-quick-math

// CHECK-LABEL: @activation(
// CHECK: weft.exp {{.+}} {weft.quick}
// CHECK: weft.div {{.+}} {weft.quick}
func.func @activation(%x: tensor<8x8xbf16>) -> tensor<8x8xbf16> {
  %0 = weft.matmul %x, %x : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xbf16>
  %1 = weft.sigmoid %0 : tensor<8x8xbf16>
  return %1 : tensor<8x8xbf16>
}

// CHECK-LABEL: @after_no_product(
// CHECK-NOT: weft.quick
func.func @after_no_product(%x: tensor<8x8xbf16>) -> tensor<8x8xbf16> {
  %0 = weft.sigmoid %x : tensor<8x8xbf16>
  return %0 : tensor<8x8xbf16>
}

// CHECK-LABEL: @seen_wide_too(
// CHECK-NOT: weft.quick
func.func @seen_wide_too(%x: tensor<8x8xbf16>) -> (tensor<8x8xbf16>, tensor<8x8xf32>) {
  %0 = weft.matmul %x, %x : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xbf16>
  %1 = weft.cast %0 : (tensor<8x8xbf16>) -> tensor<8x8xf32>
  %2 = weft.exp %1 : tensor<8x8xf32>
  %3 = weft.cast %2 : (tensor<8x8xf32>) -> tensor<8x8xbf16>
  return %3, %2 : tensor<8x8xbf16>, tensor<8x8xf32>
}

// 41 / 41 must not be just below 1.
// CHECK-LABEL: @floor_of_quotient(
// CHECK-NOT: weft.quick
func.func @floor_of_quotient(%x: tensor<8x8xbf16>, %y: tensor<8x8xf32>) -> tensor<8x8xbf16> {
  %0 = weft.matmul %x, %x : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xbf16>
  %1 = weft.cast %0 : (tensor<8x8xbf16>) -> tensor<8x8xf32>
  %2 = weft.div %1, %y : tensor<8x8xf32>
  %3 = weft.floor %2 : tensor<8x8xf32>
  %4 = weft.cast %3 : (tensor<8x8xf32>) -> tensor<8x8xbf16>
  return %4 : tensor<8x8xbf16>
}
