module attributes {weft.version = 1 : i64} {
  weft.variable @weight : tensor<2x32xf32>
  func.func @main(%x: tensor<2x2xf32> {weft.name = "x"}) -> (tensor<2x32xf32> {weft.name = "y"}) {
    %weight = weft.read @weight : tensor<2x32xf32>
    %product = weft.matmul %x, %weight : (tensor<2x2xf32>, tensor<2x32xf32>) -> tensor<2x32xf32>
    %y = weft.relu %product : tensor<2x32xf32> loc("layer"("train.cpp":41:3))
    return %y : tensor<2x32xf32>
  }
}
