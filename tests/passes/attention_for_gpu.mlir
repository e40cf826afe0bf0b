// RUN: --target cuda --split-attention --expose-narrow-operands --remove-dead-code

// One head would keep one multiprocessor busy, so its keys are cut into four.
// CHECK-LABEL: @few_heads(
// CHECK: weft.attention {{.+}} : (tensor<1x4x1x8xf32>, tensor<1x4x256x8xf32>
// CHECK: weft.reduce max
func.func @few_heads(%q: tensor<1x1x8xf32>, %k: tensor<1x1024x8xf32>, %limits: tensor<1x1x1xi64>) -> tensor<1x1x8xf32> {
  %mask = weft.constant dense<true> : tensor<1x1x1024xi1>
  %bias = weft.constant dense<0.0> : tensor<1x1x1024xf32>
  %keep = weft.constant dense<1.0> : tensor<1x1x1024xf32>
  %y:3 = weft.attention %q, %k, %k, %limits, %mask, %bias, %keep
      : (tensor<1x1x8xf32>, tensor<1x1024x8xf32>, tensor<1x1024x8xf32>, tensor<1x1x1xi64>, tensor<1x1x1024xi1>,
         tensor<1x1x1024xf32>, tensor<1x1x1024xf32>) -> (tensor<1x1x8xf32>, tensor<1x1x1xf32>, tensor<1x1x1xf32>)
  return %y#0 : tensor<1x1x8xf32>
}

// What is computed goes to memory narrow, where tensor cores can copy it from.
// CHECK-LABEL: @narrow(
// CHECK: %[[QUERY:.+]] = weft.neg %arg0
// CHECK: %[[STORED:.+]] = weft.barrier %[[QUERY]] : (tensor<1x16x8xbf16>)
// CHECK-NEXT: %[[WIDE:.+]] = weft.cast %[[STORED]]
// CHECK: weft.attention %[[WIDE]]
func.func @narrow(%q: tensor<1x16x8xbf16>, %k: tensor<1x16x8xbf16>, %limits: tensor<1x16x1xi64>) -> tensor<1x16x8xf32> {
  %0 = weft.neg %q : tensor<1x16x8xbf16>
  %1 = weft.cast %0 : (tensor<1x16x8xbf16>) -> tensor<1x16x8xf32>
  %2 = weft.cast %k : (tensor<1x16x8xbf16>) -> tensor<1x16x8xf32>
  %mask = weft.constant dense<true> : tensor<1x16x16xi1>
  %bias = weft.constant dense<0.0> : tensor<1x16x16xf32>
  %keep = weft.constant dense<1.0> : tensor<1x16x16xf32>
  %y:3 = weft.attention %1, %2, %2, %limits, %mask, %bias, %keep
      : (tensor<1x16x8xf32>, tensor<1x16x8xf32>, tensor<1x16x8xf32>, tensor<1x16x1xi64>, tensor<1x16x16xi1>,
         tensor<1x16x16xf32>, tensor<1x16x16xf32>) -> (tensor<1x16x8xf32>, tensor<1x16x1xf32>, tensor<1x16x1xf32>)
  return %y#0 : tensor<1x16x8xf32>
}
