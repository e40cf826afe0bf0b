// Counts labels in a variable. Only 0, 1 and 2 are valid.
!labels = tensor<64xi64>
!counts = tensor<3xi64>
weft.variable @counts : !counts
func.func @step(%labels: !labels {weft.name = "labels"}) -> (!counts {weft.name = "before"}) {
  %limit = weft.constant dense<3> : !labels
  %valid = weft.compare lt %labels, %limit : !labels
  weft.check %valid, "a label is out of range" : tensor<64xi1>
  %ones = weft.constant dense<1> : !labels
  %before = weft.read @counts : !counts
  %after = weft.scatter %before, %labels, %ones {add, axis = 0} : (!counts, !labels, !labels) -> !counts
  weft.assign @counts, %after : !counts
  return %before : !counts
}
