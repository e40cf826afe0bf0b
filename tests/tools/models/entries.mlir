func.func @one(%x: tensor<1x2xf32> {weft.name = "x"}) -> (tensor<1x2xf32> {weft.name = "y"}) {
  %y = weft.abs %x : tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
func.func @two(%x: tensor<2x2xf32> {weft.name = "x"}) -> (tensor<2x2xf32> {weft.name = "y"}) {
  %y = weft.sqrt %x : tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
