// RUN: --target cuda --fuse --configure

// CHECK-LABEL: @wide(
// CHECK: schedule = {algorithm = "fma_matmul"
func.func @wide(%x: tensor<512x64xf32>, %w: tensor<512x64xf32>) -> tensor<512x512xf32> {
  %0 = weft.transpose %w {permutation = array<i64: 1, 0>} : (tensor<512x64xf32>) -> tensor<64x512xf32>
  %1 = weft.matmul %x, %0 : (tensor<512x64xf32>, tensor<64x512xf32>) -> tensor<512x512xf32>
  return %1 : tensor<512x512xf32>
}

// CHECK-LABEL: @narrow(
// CHECK: schedule = {algorithm = "mma_matmul", by_warpgroups = true, columns = 192 : i64, finishers = 2 : i64, instruction = "mma.m16n8k16.bf16"{{.+}}stages = 3 : i64, warps_across = 1 : i64, warps_down = 8
func.func @narrow(%x: tensor<4096x4096xbf16>, %w: tensor<4096x4096xbf16>) -> tensor<4096x4096xf32> {
  %0 = weft.transpose %w {permutation = array<i64: 1, 0>} : (tensor<4096x4096xbf16>) -> tensor<4096x4096xbf16>
  %1 = weft.matmul %x, %0 : (tensor<4096x4096xbf16>, tensor<4096x4096xbf16>) -> tensor<4096x4096xf32>
  return %1 : tensor<4096x4096xf32>
}

// CHECK-LABEL: @few_rows(
// CHECK: schedule = {algorithm = "streaming_matmul", instruction = "mma.m16n8k32.i8", run = 16
func.func @few_rows(%x: tensor<4x4096xi8>, %w: tensor<4096x4096xi8>) -> tensor<4x4096xi32> {
  %0 = weft.transpose %w {permutation = array<i64: 1, 0>} : (tensor<4096x4096xi8>) -> tensor<4096x4096xi8>
  %1 = weft.matmul %x, %0 : (tensor<4x4096xi8>, tensor<4096x4096xi8>) -> tensor<4x4096xi32>
  return %1 : tensor<4x4096xi32>
}

// CHECK-LABEL: @sum(
// CHECK: schedule = {algorithm = "team_reduction"{{.+}}team = 32
func.func @sum(%x: tensor<4096x1024xf32>) -> tensor<4096x1xf32> {
  %0 = weft.reduce sum %x over [1] : (tensor<4096x1024xf32>) -> tensor<4096x1xf32>
  return %0 : tensor<4096x1xf32>
}
