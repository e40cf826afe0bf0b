// RUN: --target cuda --legalize --simplify --fuse

weft.variable @a : tensor<8xf32>
weft.variable @b : tensor<8xf32>

// An exponential that two kernels need is computed by both, from the narrow value that is in memory anyway.
// CHECK-LABEL: @recomputed(
// CHECK-COUNT-2: weft.exp
// CHECK-LABEL: @stored(
func.func @recomputed(%x: tensor<1024x1024xbf16>) -> (tensor<1024x1xf32>, tensor<1x1024xf32>) {
  %0 = weft.cast %x : (tensor<1024x1024xbf16>) -> tensor<1024x1024xf32>
  %1 = weft.exp %0 : tensor<1024x1024xf32>
  %2 = weft.reduce sum %1 over [1] : (tensor<1024x1024xf32>) -> tensor<1024x1xf32>
  %3 = weft.reduce sum %1 over [0] : (tensor<1024x1024xf32>) -> tensor<1x1024xf32>
  return %2, %3 : tensor<1024x1xf32>, tensor<1x1024xf32>
}

// A sum of two tensors is less to read than they are.
// CHECK: weft.add
// CHECK-NOT: weft.add
// CHECK: return
func.func @stored(%x: tensor<1024x1024xf32>, %y: tensor<1024x1024xf32>) -> (tensor<1024x1xf32>, tensor<1x1024xf32>) {
  %1 = weft.add %x, %y : tensor<1024x1024xf32>
  %2 = weft.reduce sum %1 over [1] : (tensor<1024x1024xf32>) -> tensor<1024x1xf32>
  %3 = weft.reduce sum %1 over [0] : (tensor<1024x1024xf32>) -> tensor<1x1024xf32>
  return %2, %3 : tensor<1024x1xf32>, tensor<1x1024xf32>
}

// Small updates of one size share a launch.
// CHECK-LABEL: @updates(
// CHECK: weft.kernel map{{.+}} -> (tensor<8xf32>, tensor<8xf32>)
func.func @updates() {
  %a = weft.read @a : tensor<8xf32>
  %b = weft.read @b : tensor<8xf32>
  %0 = weft.neg %a : tensor<8xf32>
  %1 = weft.abs %b : tensor<8xf32>
  weft.assign @a, %0 : tensor<8xf32>
  weft.assign @b, %1 : tensor<8xf32>
  return
}

// A product goes to memory once it is rounded.
// CHECK-LABEL: @rounded_product(
// CHECK: weft.kernel contraction{{.+}} -> tensor<64x48xbf16>
// CHECK: weft.kernel reduction
func.func @rounded_product(%x: tensor<64x32xbf16>, %w: tensor<32x48xbf16>) -> tensor<64x1xbf16> {
  %0 = weft.matmul %x, %w : (tensor<64x32xbf16>, tensor<32x48xbf16>) -> tensor<64x48xbf16>
  %1 = weft.reduce sum %0 over [1] : (tensor<64x48xbf16>) -> tensor<64x1xbf16>
  return %1 : tensor<64x1xbf16>
}
