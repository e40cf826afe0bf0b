// Compiled code and the interpreter round exp differently, which fails a check once the bits are integers.
!t = tensor<4096xf32>
func.func @main(%x: !t) -> (!t {weft.name = "floats"}, tensor<4096xi32> {weft.name = "bits"}, !t {weft.name = "error"}) {
  %y = weft.exp %x : !t
  %bits = weft.bitcast %y : (!t) -> tensor<4096xi32>
  %large = weft.constant dense<1.0e7> : !t
  %scaled = weft.mul %y, %large : !t
  %error = weft.sin %scaled : !t
  return %y, %bits, %error : !t, tensor<4096xi32>, !t
}
