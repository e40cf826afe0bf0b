// The two products cancel when each is rounded, but not once the second is fused with the sum.
!t = tensor<64x1xf32>
!pairs = tensor<64x2xf32>
func.func @main(%x: !t, %y: !t) -> (!t {weft.name = "rest"}) {
  %minus = weft.neg %x : !t
  %left = weft.concat %x, %minus {axis = 1} : (!t, !t) -> !pairs
  %right = weft.broadcast %y : (!t) -> !pairs
  %products = weft.mul %left, %right : !pairs
  %sum = weft.reduce sum %products over [1] : (!pairs) -> !t
  %large = weft.constant dense<1.0e9> : !t
  %scaled = weft.mul %sum, %large : !t
  %rest = weft.abs %scaled : !t
  return %rest : !t
}
