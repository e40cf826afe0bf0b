// RUN: --cpu x86-64-v4-bf16 --fuse --configure

// CHECK-LABEL: @wide(
// CHECK: schedule = {algorithm = "blocked_matmul"{{.+}}instruction = "fma"{{.+}}right_feed = "along_depth"{{.+}}tile_rows = 6 : i64, tile_vectors = 4
func.func @wide(%x: tensor<60x64xf32>, %w: tensor<64x64xf32>) -> tensor<60x64xf32> {
  %0 = weft.transpose %w {permutation = array<i64: 1, 0>} : (tensor<64x64xf32>) -> tensor<64x64xf32>
  %1 = weft.matmul %x, %0 : (tensor<60x64xf32>, tensor<64x64xf32>) -> tensor<60x64xf32>
  return %1 : tensor<60x64xf32>
}

// CHECK-LABEL: @narrow(
// CHECK: instruction = "vdpbf16ps"
func.func @narrow(%x: tensor<60x64xbf16>, %w: tensor<64x64xbf16>) -> tensor<60x64xf32> {
  %0 = weft.transpose %w {permutation = array<i64: 1, 0>} : (tensor<64x64xbf16>) -> tensor<64x64xbf16>
  %1 = weft.matmul %x, %0 : (tensor<60x64xbf16>, tensor<64x64xbf16>) -> tensor<60x64xf32>
  return %1 : tensor<60x64xf32>
}

// CHECK-LABEL: @sum(
// CHECK: schedule = {algorithm = "by_rows", column_lanes = 16
func.func @sum(%x: tensor<4096x1024xf32>) -> tensor<4096x1xf32> {
  %0 = weft.reduce sum %x over [1] : (tensor<4096x1024xf32>) -> tensor<4096x1xf32>
  return %0 : tensor<4096x1xf32>
}
