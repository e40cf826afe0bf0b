// A loop of five trips, then a branch whose sides have the same kernel and the same source line.
!t = tensor<64xf32>
func.func @main(%x: !t {weft.name = "x"}, %flag: tensor<i1> {weft.name = "flag"}) -> (!t {weft.name = "y"}) {
  %last = weft.scan(%x) attributes {carries = 1, length = 5} : (!t) -> !t {
  ^bb0(%carry: !t):
    %next = weft.tanh %carry : !t
    weft.yield %next : !t
  }
  %y = weft.cond(%flag) : (tensor<i1>) -> !t {
    %a = weft.exp %last : !t loc("both.cpp":7:1)
    weft.yield %a : !t
  }, {
    %b = weft.exp %x : !t loc("both.cpp":7:1)
    weft.yield %b : !t
  }
  return %y : !t
}
