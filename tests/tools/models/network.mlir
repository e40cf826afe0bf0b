// Two layers with a skip connection, and a softmax.
!x = tensor<4x16xf32>
!w = tensor<16x16xf32>
func.func @main(%x: !x {weft.name = "x"}, %w: !w {weft.name = "w"}) -> (!x {weft.name = "y"}) {
  %0 = weft.matmul %x, %w : (!x, !w) -> !x loc("body.first"("net.cpp":10:3))
  %1 = weft.relu %0 : !x loc("body.first"("net.cpp":11:3))
  %2 = weft.matmul %1, %w : (!x, !w) -> !x loc("body.second"("net.cpp":12:3))
  %3 = weft.add %2, %1 : !x loc("body.second"("net.cpp":13:3))
  %4 = weft.softmax %3 {axis = 1} : !x loc("/head/Softmax"("net.onnx":0:0))
  return %4 : !x
}
