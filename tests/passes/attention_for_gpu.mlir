// RUN: --target cuda --split-attention --narrow-attention --remove-dead-code

// One head would keep one multiprocessor busy, so its keys are cut into four.
// CHECK-LABEL: @few_heads(
// CHECK: weft.attention {{.+}} : (tensor<1x8x1x8xf32>, tensor<1x8x128x8xf32>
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
// CHECK: %[[STORED:.+]] = weft.materialize %[[QUERY]] : tensor<1x16x8xbf16>
// CHECK: weft.attention %[[STORED]], %arg1, %arg1{{.+}}scales = array<f64: 2.500000e-01, 1.000000e+00, 1.000000e+00>
func.func @narrow(%q: tensor<1x16x8xbf16>, %k: tensor<1x16x8xbf16>, %limits: tensor<1x16x1xi64>) -> tensor<1x16x8xf32> {
  %0 = weft.neg %q : tensor<1x16x8xbf16>
  %wide = weft.cast %0 : (tensor<1x16x8xbf16>) -> tensor<1x16x8xf32>
  %scale = weft.constant dense<0.25> : tensor<1x16x8xf32>
  %1 = weft.mul %wide, %scale : tensor<1x16x8xf32>
  %2 = weft.cast %k : (tensor<1x16x8xbf16>) -> tensor<1x16x8xf32>
  %mask = weft.constant dense<true> : tensor<1x16x16xi1>
  %bias = weft.constant dense<0.0> : tensor<1x16x16xf32>
  %keep = weft.constant dense<1.0> : tensor<1x16x16xf32>
  %y:3 = weft.attention %1, %2, %2, %limits, %mask, %bias, %keep
      : (tensor<1x16x8xf32>, tensor<1x16x8xf32>, tensor<1x16x8xf32>, tensor<1x16x1xi64>, tensor<1x16x16xi1>,
         tensor<1x16x16xf32>, tensor<1x16x16xf32>) -> (tensor<1x16x8xf32>, tensor<1x16x1xf32>, tensor<1x16x1xf32>)
  return %y#0 : tensor<1x16x8xf32>
}
