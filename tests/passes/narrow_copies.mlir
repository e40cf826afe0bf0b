// RUN: --target cuda --keep-narrow-copies

weft.variable @trained : tensor<8x8xf32>
weft.variable @other : tensor<8x8xf32>

// The product reads the copy, the update writes it, and a prepare program makes it for the first step.
// CHECK: weft.variable @trained.rounded : tensor<8x8xbf16>
// CHECK-NOT: @other.rounded
// CHECK-LABEL: @step(
// CHECK: %[[COPY:.+]] = weft.read @trained.rounded
// CHECK: weft.matmul %arg0, %[[COPY]]
// CHECK: %[[NEXT:.+]] = weft.sub
// CHECK: %[[ROUNDED:.+]] = weft.cast %[[NEXT]]
// CHECK-NEXT: weft.assign @trained.rounded, %[[ROUNDED]]
// CHECK-LABEL: @prepare(
// CHECK: weft.read @trained :
// CHECK: weft.assign @trained.rounded
func.func @step(%x: tensor<8x8xbf16>) -> tensor<8x8xbf16> {
  %w = weft.read @trained : tensor<8x8xf32>
  %0 = weft.cast %w : (tensor<8x8xf32>) -> tensor<8x8xbf16>
  %1 = weft.matmul %x, %0 : (tensor<8x8xbf16>, tensor<8x8xbf16>) -> tensor<8x8xf32>
  %2 = weft.sub %w, %1 : tensor<8x8xf32>
  weft.assign @trained, %2 : tensor<8x8xf32>
  // No product reads this one.
  %v = weft.read @other : tensor<8x8xf32>
  %3 = weft.cast %v : (tensor<8x8xf32>) -> tensor<8x8xbf16>
  weft.assign @other, %1 : tensor<8x8xf32>
  return %3 : tensor<8x8xbf16>
}
