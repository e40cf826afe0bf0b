// RUN: --target cuda --legalize --simplify --split-reductions --fuse

// One kernel reads the matrix, and leaves the columns' sums of each 32 rows to a small one.
// CHECK-LABEL: @rows_and_columns(
// CHECK: weft.kernel reduction(%arg0)
// CHECK-DAG: weft.reduce sum {{.+}} -> tensor<4096x1xf32>
// CHECK-DAG: weft.reduce sum {{.+}}weft.column_sum{{.+}} -> tensor<128x1x768xf32>
// CHECK: weft.yield
// CHECK-NOT: weft.kernel {{.+}}%arg0
// CHECK-LABEL: @too_wide_for_registers(
// CHECK-NOT: weft.column_sum
func.func @rows_and_columns(%x: tensor<4096x768xf32>) -> (tensor<4096x1xf32>, tensor<1x768xf32>) {
  %0 = weft.reduce sum %x over [1] : (tensor<4096x768xf32>) -> tensor<4096x1xf32>
  %1 = weft.reduce sum %x over [0] : (tensor<4096x768xf32>) -> tensor<1x768xf32>
  return %0, %1 : tensor<4096x1xf32>, tensor<1x768xf32>
}

func.func @too_wide_for_registers(%x: tensor<4096x8192xf32>) -> (tensor<4096x1xf32>, tensor<1x8192xf32>) {
  %0 = weft.reduce sum %x over [1] : (tensor<4096x8192xf32>) -> tensor<4096x1xf32>
  %1 = weft.reduce sum %x over [0] : (tensor<4096x8192xf32>) -> tensor<1x8192xf32>
  return %0, %1 : tensor<4096x1xf32>, tensor<1x8192xf32>
}
