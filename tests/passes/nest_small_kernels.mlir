// RUN: --target cuda --legalize --simplify --fuse --nest-small-kernels

// CHECK-LABEL: @nested(
// CHECK: weft.kernel reduction{{.+}} -> tensor<4096x1xf32>
// CHECK: weft.kernel reduction
// CHECK: weft.exp
// CHECK: weft.yield
// CHECK: weft.reduce sum {{.+}} -> tensor<4096x1xf32>
func.func @nested(%x: tensor<1x256xf32>, %w: tensor<4096x256xf32>) -> (tensor<4096x1xf32>) {
  %0 = weft.softmax %x {axis = 1 : i64} : tensor<1x256xf32>
  %1 = weft.broadcast %0 : (tensor<1x256xf32>) -> tensor<4096x256xf32>
  %2 = weft.mul %1, %w : tensor<4096x256xf32>
  %3 = weft.reduce sum %2 over [1] : (tensor<4096x256xf32>) -> tensor<4096x1xf32>
  return %3 : tensor<4096x1xf32>
}

// A result that must reach memory keeps its launch.
// CHECK-LABEL: @needed_elsewhere(
// CHECK: weft.exp
// CHECK: weft.kernel reduction{{.+}} -> tensor<4096x1xf32>
// CHECK-NOT: weft.kernel
func.func @needed_elsewhere(%x: tensor<1x256xf32>, %w: tensor<4096x256xf32>) -> (tensor<4096x1xf32>, tensor<1x256xf32>) {
  %0 = weft.softmax %x {axis = 1 : i64} : tensor<1x256xf32>
  %1 = weft.broadcast %0 : (tensor<1x256xf32>) -> tensor<4096x256xf32>
  %2 = weft.mul %1, %w : tensor<4096x256xf32>
  %3 = weft.reduce sum %2 over [1] : (tensor<4096x256xf32>) -> tensor<4096x1xf32>
  return %3, %0 : tensor<4096x1xf32>, tensor<1x256xf32>
}
