// Every name tries to break out of markup, quotes, comments or a terminal's line.
!t = tensor<2x2xf32>
weft.variable @"v</td><script>alert(1)</script>\1B[2J" : !t
func.func @"e\22];*/<img src=x onerror=alert(1)>\0A#include"(%x: !t {weft.name = "x</title><script>alert(1)</script>\FF\1B[2J", weft.axes = ["<!--", "]]>"]})
    -> (!t {weft.name = "y\22 onload=\22alert(1)\\\0A\C2\9B\E2\80\AE\FF&amp;é"}) {
  %v = weft.read @"v</td><script>alert(1)</script>\1B[2J" : !t
  %product = weft.matmul %x, %x : (!t, !t) -> !t loc("n</text><script>alert(1)</script>\1B[2J\FF"("f\22\0A#include\1B[2J.cpp":1:1))
  %weights = weft.softmax %product {axis = 0} : !t loc("\0A#include \1B[2J\00\ED\A0\80")
  %mixed = weft.matmul %weights, %x : (!t, !t) -> !t
  %y = weft.sqrt %mixed : !t loc("*/ <script>alert(1)</script> \1B[2J\\")
  weft.assign @"v</td><script>alert(1)</script>\1B[2J", %y : !t
  %sum = weft.add %y, %v : !t
  return %sum : !t
}
