// RUN: --target cuda --speculate-branches

// CHECK-LABEL: @used_or_dropped(
// CHECK-NOT: weft.cond
// CHECK: %[[NEXT:.+]] = weft.sub
// CHECK: weft.select %{{.+}}, %[[NEXT]], %arg1
func.func @used_or_dropped(%c: tensor<i1>, %w: tensor<8x8xf32>, %x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = weft.matmul %x, %w : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = weft.cond(%c) : (tensor<i1>) -> tensor<8x8xf32> {
    %2 = weft.sub %w, %0 : tensor<8x8xf32>
    weft.yield %2 : tensor<8x8xf32>
  }, {
    weft.yield %w : tensor<8x8xf32>
  }
  return %1 : tensor<8x8xf32>
}

// Nothing is dropped, as when gradients accumulate, so the body may be rare.
// CHECK-LABEL: @kept_for_later(
// CHECK: weft.cond
func.func @kept_for_later(%c: tensor<i1>, %w: tensor<8x8xf32>, %x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = weft.matmul %x, %w : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = weft.cond(%c) : (tensor<i1>) -> tensor<8x8xf32> {
    %2 = weft.sub %w, %0 : tensor<8x8xf32>
    weft.yield %2 : tensor<8x8xf32>
  }, {
    weft.yield %0 : tensor<8x8xf32>
  }
  return %1 : tensor<8x8xf32>
}

// CHECK-LABEL: @costly(
// CHECK: weft.cond
func.func @costly(%c: tensor<i1>, %w: tensor<8x8xf32>, %x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = weft.matmul %x, %w : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = weft.cond(%c) : (tensor<i1>) -> tensor<8x8xf32> {
    %2 = weft.matmul %w, %0 : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
    weft.yield %2 : tensor<8x8xf32>
  }, {
    weft.yield %w : tensor<8x8xf32>
  }
  return %1 : tensor<8x8xf32>
}
