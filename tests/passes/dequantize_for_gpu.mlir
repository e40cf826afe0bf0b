// RUN: --target cuda --weights int4 --lower-dequantize

// The weight is decoded to the type of the other factor, in the matmul's own kernel.
// CHECK-LABEL: @main(
// CHECK: %[[WEIGHT:.+]] = weft.cast {{.+}} {weft.decoding} : (tensor<64x32xf32>) -> tensor<64x32xbf16>
// CHECK-NEXT: weft.matmul %arg0, %[[WEIGHT]]
func.func @main(%x: tensor<8x64xbf16>, %codes: tensor<32x32xui8>, %scales: tensor<32x2xbf16>) -> tensor<8x32xf32> {
  %0 = weft.dequantize %codes, %scales : (tensor<32x32xui8>, tensor<32x2xbf16>) -> tensor<32x64xf32>
  %1 = weft.transpose %0 {permutation = array<i64: 1, 0>} : (tensor<32x64xf32>) -> tensor<64x32xf32>
  %2 = weft.matmul %x, %1 : (tensor<8x64xbf16>, tensor<64x32xf32>) -> tensor<8x32xf32>
  return %2 : tensor<8x32xf32>
}
