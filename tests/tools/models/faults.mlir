// Sources of NaNs, for inputs that hold a negative number.
!t = tensor<2x2xf32>
// The NaN of the logarithm comes first, but never reaches the output.
func.func @masked(%x: !t {weft.name = "x"}) -> (!t {weft.name = "y"}) {
  %zero = weft.constant dense<0.0> : !t
  %log = weft.log %x : !t
  %positive = weft.compare lt %zero, %x : !t
  %safe = weft.select %positive, %log, %zero : !t
  %root = weft.sqrt %x : !t loc("head"("net.cpp":52:1))
  %turned = weft.transpose %root {permutation = array<i64: 1, 0>} : (!t) -> !t
  %y = weft.add %safe, %turned : !t
  return %y : !t
}
// The forward values are finite, and the gradient divides 0 by 0.
func.func @backward(%x: !t {weft.name = "x"}) -> (!t {weft.name = "y"}) {
  %zero = weft.sub %x, %x : !t
  %root = weft.sqrt %zero : !t loc("net.cpp":60:1)
  %y = weft.grad %root, %zero wrt(%x) : (!t, !t, !t) -> !t
  return %y : !t
}
