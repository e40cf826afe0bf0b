// RUN: --split-reductions --simplify

// CHECK-LABEL: @longest_contiguous(
// CHECK-NEXT: %0 = weft.reduce sum %arg0
// CHECK-NEXT: return %0
func.func @longest_contiguous(%x: tensor<65536xf32>) -> tensor<1xf32> {
  %r = weft.reduce sum %x over [0] : (tensor<65536xf32>) -> tensor<1xf32>
  return %r : tensor<1xf32>
}

// CHECK-LABEL: @longest_strided(
// CHECK-NEXT: %0 = weft.reduce sum %arg0
// CHECK-NEXT: return %0
func.func @longest_strided(%x: tensor<4096x2xf32>) -> tensor<1x2xf32> {
  %r = weft.reduce sum %x over [0] : (tensor<4096x2xf32>) -> tensor<1x2xf32>
  return %r : tensor<1x2xf32>
}

// CHECK-LABEL: @contiguous(
// CHECK-NEXT: %0 = weft.reshape %arg0
// CHECK-NEXT: weft.reduce sum %0 over [1] : (tensor<8x16384xf32>)
// CHECK: weft.reduce sum %{{.+}} over [0] : (tensor<8xf32>)
func.func @contiguous(%x: tensor<131072xf32>) -> tensor<1xf32> {
  %r = weft.reduce sum %x over [0] : (tensor<131072xf32>) -> tensor<1xf32>
  return %r : tensor<1xf32>
}

// CHECK-LABEL: @strided(
// CHECK-NEXT: %0 = weft.reshape %arg0
// CHECK-NEXT: weft.reduce sum %0 over [1] : (tensor<8x1024x2xf32>)
// CHECK: weft.reduce sum %{{.+}} over [0] : (tensor<8x2xf32>)
func.func @strided(%x: tensor<8192x2xf32>) -> tensor<1x2xf32> {
  %r = weft.reduce sum %x over [0] : (tensor<8192x2xf32>) -> tensor<1x2xf32>
  return %r : tensor<1x2xf32>
}

// It is padded with the identity.
// CHECK-LABEL: @prime(
// CHECK-NEXT: %0 = weft.constant dense<0xFF800000> : tensor<16383xf32>
// CHECK-NEXT: weft.concat %arg0, %0
// CHECK: weft.reduce max %{{.+}} over [1] : (tensor<5x16384xf32>)
// CHECK: weft.reduce max
func.func @prime(%x: tensor<65537xf32>) -> tensor<1xf32> {
  %r = weft.reduce max %x over [0] : (tensor<65537xf32>) -> tensor<1xf32>
  return %r : tensor<1xf32>
}

// CHECK-LABEL: @two_axes(
// CHECK-NEXT: %0 = weft.reshape %arg0
// CHECK-NEXT: weft.reduce sum %0 over [1, 2] : (tensor<8x128x128xf32>)
// CHECK: weft.reduce sum %{{.+}} over [0, 1] : (tensor<8x1xf32>)
func.func @two_axes(%x: tensor<1024x128xf32>) -> tensor<1x1xf32> {
  %r = weft.reduce sum %x over [0, 1] : (tensor<1024x128xf32>) -> tensor<1x1xf32>
  return %r : tensor<1x1xf32>
}
