// Outputs whose names or types do not make a plain .npy file.
!t = tensor<2xbf16>
!u = tensor<2xf32>
func.func @main(%x: !t {weft.name = "x"}) -> (
    !t {weft.name = "narrow"}, !u {weft.name = "../up"}, !u {weft.name = "a/b"}, !u {weft.name = "a%2Fb"},
    !u {weft.name = ""}, !u {weft.name = "a\00b"}) {
  %y = weft.cast %x : (!t) -> !u
  return %x, %y, %y, %y, %y, %y : !t, !u, !u, !u, !u, !u
}
