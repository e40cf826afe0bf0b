// RUN: --target cuda --split-input-file --emit

// Two stages, and 32 sums for each of 128 threads.
// CHECK: memref.alloca() {weft.name = "sums"} : memref<32xf32>
// CHECK: weft_gpu.cp_async_wait {pending = 0 : i32}
// CHECK: weft_gpu.ldmatrix {{.+}} {transposed}
// CHECK: weft_gpu.mma {{.+}} {instruction = "mma.m16n8k16.f16"}
func.func @main(%x: tensor<64x256xf16>, %w: tensor<256x64xf16>) -> tensor<64x64xf32> {
  %0 = weft.kernel contraction(%x, %w) attributes {schedule = {
      algorithm = "mma_matmul", by_warpgroups = false, instruction = "mma.m16n8k16.f16", rows = 64, columns = 64, warps_down = 2, warps_across = 2,
      stages = 2, resident_blocks = 1, is_left_transposed = false, is_right_transposed = true}}
      : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32> {
  ^bb0(%a: tensor<64x256xf16>, %b: tensor<256x64xf16>):
    %1 = weft.matmul %a, %b : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32>
    weft.yield %1 : tensor<64x64xf32>
  }
  return %0 : tensor<64x64xf32>
}

// -----

// The same kernel with three stages and twice the warps.
// CHECK: memref.alloca() {weft.name = "sums"} : memref<16xf32>
// CHECK: weft_gpu.cp_async_wait {pending = 1 : i32}
func.func @main(%x: tensor<64x256xf16>, %w: tensor<256x64xf16>) -> tensor<64x64xf32> {
  %0 = weft.kernel contraction(%x, %w) attributes {schedule = {
      algorithm = "mma_matmul", by_warpgroups = false, instruction = "mma.m16n8k16.f16", rows = 64, columns = 64, warps_down = 4, warps_across = 2,
      stages = 3, resident_blocks = 1, is_left_transposed = false, is_right_transposed = true}}
      : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32> {
  ^bb0(%a: tensor<64x256xf16>, %b: tensor<256x64xf16>):
    %1 = weft.matmul %a, %b : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32>
    weft.yield %1 : tensor<64x64xf32>
  }
  return %0 : tensor<64x64xf32>
}

// -----

// CHECK: error: {{.+}} the kernel's schedule lacks 'rows'
func.func @main(%x: tensor<64x256xf16>, %w: tensor<256x64xf16>) -> tensor<64x64xf32> {
  %0 = weft.kernel contraction(%x, %w) attributes {schedule = {algorithm = "mma_matmul"}}
      : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32> {
  ^bb0(%a: tensor<64x256xf16>, %b: tensor<256x64xf16>):
    %1 = weft.matmul %a, %b : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32>
    weft.yield %1 : tensor<64x64xf32>
  }
  return %0 : tensor<64x64xf32>
}

// -----

// CHECK: error: {{.+}} the target has no algorithm 'blocked_matmul'
func.func @main(%x: tensor<64x256xf16>, %w: tensor<256x64xf16>) -> tensor<64x64xf32> {
  %0 = weft.kernel contraction(%x, %w) attributes {schedule = {algorithm = "blocked_matmul"}}
      : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32> {
  ^bb0(%a: tensor<64x256xf16>, %b: tensor<256x64xf16>):
    %1 = weft.matmul %a, %b : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32>
    weft.yield %1 : tensor<64x64xf32>
  }
  return %0 : tensor<64x64xf32>
}

// -----

// CHECK: error: {{.+}} must have a multiple of 16 rows
func.func @main(%x: tensor<64x256xf16>, %w: tensor<256x64xf16>) -> tensor<64x64xf32> {
  %0 = weft.kernel contraction(%x, %w) attributes {schedule = {
      algorithm = "mma_matmul", by_warpgroups = false, instruction = "mma.m16n8k16.f16", rows = 64, columns = 64, warps_down = 3, warps_across = 2,
      stages = 2, resident_blocks = 1, is_left_transposed = false, is_right_transposed = true}}
      : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32> {
  ^bb0(%a: tensor<64x256xf16>, %b: tensor<256x64xf16>):
    %1 = weft.matmul %a, %b : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32>
    weft.yield %1 : tensor<64x64xf32>
  }
  return %0 : tensor<64x64xf32>
}

// -----

// CHECK: error: {{.+}} algorithm has no 'stage'
func.func @main(%x: tensor<64x256xf16>, %w: tensor<256x64xf16>) -> tensor<64x64xf32> {
  %0 = weft.kernel contraction(%x, %w) attributes {schedule = {
      algorithm = "mma_matmul", by_warpgroups = false, instruction = "mma.m16n8k16.f16", rows = 64, columns = 64, warps_down = 2, warps_across = 2,
      stages = 2, stage = 3, resident_blocks = 1, is_left_transposed = false, is_right_transposed = true}}
      : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32> {
  ^bb0(%a: tensor<64x256xf16>, %b: tensor<256x64xf16>):
    %1 = weft.matmul %a, %b : (tensor<64x256xf16>, tensor<256x64xf16>) -> tensor<64x64xf32>
    weft.yield %1 : tensor<64x64xf32>
  }
  return %0 : tensor<64x64xf32>
}
