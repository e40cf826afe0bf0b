// RUN: --target cuda --legalize --simplify --mix-precision --lower-convolutions

// cuDNN gets three narrow tensors, with the channels last.
// CHECK-LABEL: @filter_gradient(
// CHECK: weft.library({{.+}}(tensor<2x6x6x16xbf16>, tensor<2x4x4x8xbf16>) -> tensor<8x3x3x16xbf16>
func.func @filter_gradient(%x: tensor<2x16x6x6xf32>, %g: tensor<2x8x4x4xf32>) -> tensor<8x16x3x3xf32> {
  %0 = weft.filter_gradient %x, %g {strides = array<i64: 1, 1>, padding = array<i64: 0, 0>, dilations = array<i64: 1, 1>, groups = 1}
      : (tensor<2x16x6x6xf32>, tensor<2x8x4x4xf32>) -> tensor<8x16x3x3xf32>
  return %0 : tensor<8x16x3x3xf32>
}

// It has no wide result for narrow operands. A generated kernel has, and reads a plain, narrow filter.
// CHECK-LABEL: @wide_result(
// CHECK-NOT: weft.library
// CHECK: weft.materialize {{.+}} : tensor<1x8x144xbf16>
// CHECK: weft.matmul
func.func @wide_result(%x: tensor<2x16x6x6xf32>, %w: tensor<8x16x3x3xf32>) -> tensor<2x8x4x4xf32> {
  %0 = weft.convolution %x, %w {strides = array<i64: 1, 1>, padding = array<i64: 0, 0>, dilations = array<i64: 1, 1>, groups = 1}
      : (tensor<2x16x6x6xf32>, tensor<8x16x3x3xf32>) -> tensor<2x8x4x4xf32>
  return %0 : tensor<2x8x4x4xf32>
}

// CHECK-LABEL: @bias_residual_relu(
// CHECK: weft.library({{.+}}{bias, {{.+}}relu, residual, {{.+}}function = "cudnn_convolution"
// CHECK: weft.yield
// CHECK-NOT: weft.max
func.func @bias_residual_relu(%x: tensor<2x16x6x6xbf16>, %w: tensor<8x16x3x3xbf16>, %b: tensor<8x1x1xbf16>, %r: tensor<2x8x4x4xbf16>) -> tensor<2x8x4x4xbf16> {
  %0 = weft.convolution %x, %w {strides = array<i64: 1, 1>, padding = array<i64: 0, 0>, dilations = array<i64: 1, 1>, groups = 1}
      : (tensor<2x16x6x6xbf16>, tensor<8x16x3x3xbf16>) -> tensor<2x8x4x4xbf16>
  %1 = weft.broadcast %b : (tensor<8x1x1xbf16>) -> tensor<2x8x4x4xbf16>
  %2 = weft.add %0, %1 : tensor<2x8x4x4xbf16>
  %3 = weft.add %r, %2 : tensor<2x8x4x4xbf16>
  %4 = weft.relu %3 : tensor<2x8x4x4xbf16>
  return %4 : tensor<2x8x4x4xbf16>
}

// A generated kernel takes an activation that cuDNN would leave to a second one.
// CHECK-LABEL: @other_activation(
// CHECK-NOT: weft.library
// CHECK: return
func.func @other_activation(%x: tensor<2x16x6x6xbf16>, %w: tensor<8x16x3x3xbf16>) -> tensor<2x8x4x4xbf16> {
  %0 = weft.convolution %x, %w {strides = array<i64: 1, 1>, padding = array<i64: 0, 0>, dilations = array<i64: 1, 1>, groups = 1}
      : (tensor<2x16x6x6xbf16>, tensor<8x16x3x3xbf16>) -> tensor<2x8x4x4xbf16>
  %1 = weft.tanh %0 : tensor<2x8x4x4xbf16>
  return %1 : tensor<2x8x4x4xbf16>
}
