// Sums each row, which is padded with 100.
func.func @main(%x: tensor<1x3xf32> {weft.name = "x", weft.axes = ["batch", "n"], weft.pad = 100.0})
    -> (tensor<1x1xf32> {weft.name = "y", weft.axes = ["batch", ""]}) {
  %y = weft.reduce sum %x over [1] : (tensor<1x3xf32>) -> tensor<1x1xf32>
  return %y : tensor<1x1xf32>
}
