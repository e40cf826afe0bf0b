// RUN: --split-input-file
// Each rule of each op's verifier, with its message.

func.func @f(%a: tensor<4xi32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: 'weft.exp' op operand #0 must be a tensor of floats
  %0 = weft.exp %a : tensor<4xi32>
  return
}
// -----
func.func @f(%a: tensor<4xi1>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: 'weft.add' op operand #0 must be a tensor of numbers
  %0 = weft.add %a, %a : tensor<4xi1>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: 'weft.xor' op operand #0 must be a tensor of integers or bools
  %0 = weft.xor %a, %a : tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<1xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: 'weft.add' op requires the same type for all operands and results
  %0 = "weft.add"(%a, %b) : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: 'weft.compare' op failed to verify that the result is bools of the operands' shape
  %0 = "weft.compare"(%a, %a) {comparison = 0 : i32} : (tensor<4xf32>, tensor<4xf32>) -> tensor<2xi1>
  return
}
// -----
func.func @f(%c: tensor<2xi1>, %a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: 'weft.select' op failed to verify that the condition is bools of the result's shape
  %0 = "weft.select"(%c, %a, %a) : (tensor<2xi1>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}
// -----
func.func @f() {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: constant: expected one number for all elements
  %0 = weft.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return
}
// -----
func.func @f(%a: tensor<1xui64>, %b: tensor<ui64>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: random_bits: expected the key to be u64[], found u64[1]
  %0 = weft.random_bits %a, %b : (tensor<1xui64>, tensor<ui64>) -> tensor<4xui32>
  return
}
// -----
func.func @f(%a: tensor<ui64>, %b: tensor<2xui64>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: random_bits: expected the stream to be u64[], found u64[2]
  %0 = weft.random_bits %a, %b : (tensor<ui64>, tensor<2xui64>) -> tensor<4xui32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: cast: expected the result to be i32[4], found i32[2]
  %0 = weft.cast %a : (tensor<4xf32>) -> tensor<2xi32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: bitcast: f32 and i64 differ in width
  %0 = weft.bitcast %a : (tensor<4xf32>) -> tensor<4xi64>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: bitcast: expected the result to be i32[4], found i32[2]
  %0 = weft.bitcast %a : (tensor<4xf32>) -> tensor<2xi32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: broadcast: cannot broadcast f32[4] to [2,3]
  %0 = weft.broadcast %a : (tensor<4xf32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%a: tensor<1x4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: broadcast: cannot broadcast f32[1,4] to [4]
  %0 = weft.broadcast %a : (tensor<1x4xf32>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: broadcast: expected the result to be f32[2,4], found f64[2,4]
  %0 = weft.broadcast %a : (tensor<4xf32>) -> tensor<2x4xf64>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: reshape: cannot reshape f32[4] to [2,3]
  %0 = weft.reshape %a : (tensor<4xf32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: reshape: expected the result to be f32[2,2], found i32[2,2]
  %0 = weft.reshape %a : (tensor<4xf32>) -> tensor<2x2xi32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: transpose: f32[2,3] has no axis 2
  %0 = weft.transpose %a {permutation = array<i64: 0, 2>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: transpose: axis 1 is named twice
  %0 = weft.transpose %a {permutation = array<i64: 1, 1>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: transpose: expected all axes of f32[2,3]
  %0 = weft.transpose %a {permutation = array<i64: 0>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: transpose: expected the result to be f32[3,2], found f32[2,3]
  %0 = weft.transpose %a {permutation = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: slice: f32[4] has no axis -1
  %0 = weft.slice %a {axis = -1, start = 0, step = 1} : (tensor<4xf32>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: slice: expected the result to be f32[1,3], found f32[1,2]
  %0 = weft.slice %a {axis = 0, start = 0, step = 1} : (tensor<2x3xf32>) -> tensor<1x2xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: slice: 0 is not a valid step
  %0 = weft.slice %a {axis = 0, start = 0, step = 0} : (tensor<4xf32>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: slice: 2 steps of 2 from 2 leave an axis of 4
  %0 = weft.slice %a {axis = 0, start = 2, step = 2} : (tensor<4xf32>) -> tensor<2xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: slice: 3 steps of -1 from 1 leave an axis of 4
  %0 = weft.slice %a {axis = 0, start = 1, step = -1} : (tensor<4xf32>) -> tensor<3xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: slice: 1 steps of 1 from 4 leave an axis of 4
  %0 = weft.slice %a {axis = 0, start = 4, step = 1} : (tensor<4xf32>) -> tensor<1xf32>
  return
}
// -----
func.func @f() {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: concat: expected at least one operand
  %0 = weft.concat {axis = 0} : () -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x2xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: concat: expected an operand to be f32[2,3], found f32[2,2]
  %0 = weft.concat %a, %b {axis = 0} : (tensor<2x3xf32>, tensor<2x2xf32>) -> tensor<4x3xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: concat: expected the result to be f32[8], found f32[9]
  %0 = weft.concat %a, %b {axis = 0} : (tensor<4xf32>, tensor<4xf32>) -> tensor<9xf32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>, %b: tensor<1x5xi64>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: gather: expected the indices to be i64[2,5], found i64[1,5]
  %0 = weft.gather %a, %b {axis = 1} : (tensor<2x3xf32>, tensor<1x5xi64>) -> tensor<1x5xf32>
  return
}
// -----
func.func @f(%a: tensor<0xf32>, %b: tensor<1xi64>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: gather: f32[0] has no element to index
  %0 = weft.gather %a, %b {axis = 0} : (tensor<0xf32>, tensor<1xi64>) -> tensor<1xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<2xi64>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: gather: expected the result to be f32[2], found f32[4]
  %0 = weft.gather %a, %b {axis = 0} : (tensor<4xf32>, tensor<2xi64>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<1xi64>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: dynamic_slice: expected the start to be i64[], found i64[1]
  %0 = weft.dynamic_slice %a, %b {axis = 0} : (tensor<4xf32>, tensor<1xi64>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>, %b: tensor<i64>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: dynamic_slice: expected the window to be f32[1,3], found f32[1,2]
  %0 = weft.dynamic_slice %a, %b {axis = 0} : (tensor<2x3xf32>, tensor<i64>) -> tensor<1x2xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<i64>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: dynamic_slice: f32[5] does not fit in f32[4]
  %0 = weft.dynamic_slice %a, %b {axis = 0} : (tensor<4xf32>, tensor<i64>) -> tensor<5xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<2xi64>, %c: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: scatter: expected the updates to be f32[2], found f32[4]
  %0 = weft.scatter %a, %b, %c {axis = 0} : (tensor<4xf32>, tensor<2xi64>, tensor<4xf32>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<4xi1>, %b: tensor<2xi64>, %c: tensor<2xi1>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: scatter: cannot add bools
  %0 = weft.scatter %a, %b, %c {add, axis = 0} : (tensor<4xi1>, tensor<2xi64>, tensor<2xi1>) -> tensor<4xi1>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<2xi64>, %c: tensor<2xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: scatter: expected the result to be f32[4], found f32[2]
  %0 = weft.scatter %a, %b, %c {axis = 0} : (tensor<4xf32>, tensor<2xi64>, tensor<2xf32>) -> tensor<2xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<i64>, %c: tensor<5xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: dynamic_update: f32[5] does not fit in f32[4]
  %0 = weft.dynamic_update %a, %b, %c {axis = 0} : (tensor<4xf32>, tensor<i64>, tensor<5xf32>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<i64>, %c: tensor<2xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: dynamic_update: expected the result to be f32[4], found f32[2]
  %0 = weft.dynamic_update %a, %b, %c {axis = 0} : (tensor<4xf32>, tensor<i64>, tensor<2xf32>) -> tensor<2xf32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: reduce: the axes are not in order
  %0 = weft.reduce sum %a over [1, 0] : (tensor<2x3xf32>) -> tensor<1x1xf32>
  return
}
// -----
func.func @f(%a: tensor<4xi1>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: reduce: cannot add or multiply bools
  %0 = weft.reduce sum %a over [0] : (tensor<4xi1>) -> tensor<1xi1>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: reduce: expected the result to be f32[2,1], found f32[2]
  %0 = weft.reduce max %a over [1] : (tensor<2x3xf32>) -> tensor<2xf32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: matmul: cannot contract f32[2,3] with f32[2,3]
  %0 = weft.matmul %a, %b : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: matmul: cannot contract f32[4] with f32[4]
  %0 = weft.matmul %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<2x1x1xf32>, %b: tensor<3x1x1xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: matmul: cannot contract f32[2,1,1] with f32[3,1,1]
  %0 = weft.matmul %a, %b : (tensor<2x1x1xf32>, tensor<3x1x1xf32>) -> tensor<2x1x1xf32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x3xf64>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: matmul: cannot contract f32[2,3] with f64[3,3]
  %0 = weft.matmul %a, %b : (tensor<2x3xf32>, tensor<3x3xf64>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: matmul: expected the result to be f32[2,4], found f32[2,3]
  %0 = weft.matmul %a, %b : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: recurrence: f32[4] has no axis 1
  %0 = weft.recurrence %a, %b {axis = 1} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<1xf32>, %b: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: recurrence: expected the factors to be ('tensor<4xf32>'), found ('tensor<1xf32>')
  %0 = weft.recurrence %a, %b {axis = 0} : (tensor<1xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: recurrence: expected the result to be f32[4], found f32[2,3]
  %0 = weft.recurrence %a, %b {axis = 0} : (tensor<4xf32>, tensor<4xf32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: argsort: f32[4] has no axis 1
  %0 = weft.argsort %a {axis = 1} : (tensor<4xf32>) -> tensor<4xi64>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: argsort: expected the result to be i64[4], found i64[3]
  %0 = weft.argsort %a {axis = 0} : (tensor<4xf32>) -> tensor<3xi64>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: argsort has no attribute 'decending'
  %0 = weft.argsort %a {axis = 0, decending} : (tensor<4xf32>) -> tensor<4xi64>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: softmax: f32[4] has no axis 1
  %0 = weft.softmax %a {axis = 1} : tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: log_softmax: f32[4] has no axis 1
  %0 = weft.log_softmax %a {axis = 1} : tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: normalize: axis 0 is named twice
  %0 = weft.normalize %a {axes = array<i64: 0, 0>, epsilon = 0.1} : tensor<4xf32>
  return
}
// -----
func.func @f() {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: scan: -1 is not a valid length
  weft.scan() attributes {carries = 0, length = -1} : () -> () { weft.yield }
  return
}
// -----
func.func @f() {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: scan: it has too few inputs or results for 1 carries
  weft.scan() attributes {carries = 1, length = 1} : () -> () { weft.yield }
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: scan: expected a first axis of 3, found f32[4]
  weft.scan(%a) attributes {carries = 0, length = 3} : (tensor<4xf32>) -> () { weft.yield }
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: scan: expected the final carries to be ('tensor<4xf32>'), found ('tensor<f32>')
  %0 = weft.scan(%a) attributes {carries = 1, length = 3} : (tensor<4xf32>) -> tensor<f32> { weft.yield }
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: scan: expected the body's arguments to be ('tensor<f32>'), found ()
  weft.scan(%a) attributes {carries = 0, length = 4} : (tensor<4xf32>) -> () { weft.yield }
  return
}
// -----
func.func @f() {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: while: expected a condition
  weft.while() : () -> () { weft.yield }
  return
}
// -----
func.func @f(%a: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: while: expected the condition to be bool[], found f32[]
  %0 = weft.while(%a) : (tensor<f32>) -> tensor<f32> { weft.yield }
  return
}
// -----
func.func @f(%c: tensor<i1>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: while: expected the results to be ('tensor<i1>'), found ()
  weft.while(%c) : (tensor<i1>) -> () { weft.yield }
  return
}
// -----
func.func @f(%c: tensor<i1>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: while: expected the yielded values to be ('tensor<i1>'), found ()
  %0 = weft.while(%c) : (tensor<i1>) -> tensor<i1> {
  ^bb0(%d: tensor<i1>):
    weft.yield
  }
  return
}
// -----
func.func @f(%c: tensor<2xi1>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: cond: expected the condition to be bool[], found bool[2]
  weft.cond(%c) : (tensor<2xi1>) -> () { weft.yield }, { weft.yield }
  return
}
// -----
func.func @f(%c: tensor<i1>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: cond: expected the yielded values to be (), found ('tensor<i1>')
  weft.cond(%c) : (tensor<i1>) -> () { weft.yield }, { weft.yield %c : tensor<i1> }
  return
}
// -----
func.func @f(%a: tensor<4xf32>, %g: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: grad: expected the cotangent to be ('tensor<4xf32>'), found ('tensor<f32>')
  %0 = weft.grad %a, %g wrt(%a) : (tensor<4xf32>, tensor<f32>, tensor<4xf32>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: grad: expected the results to be ('tensor<f32>'), found ('tensor<4xf32>')
  %0 = weft.grad %a, %a wrt(%a) : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<4xf32>
  return
}
// -----
func.func @f(%a: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: custom_gradient: expected the result to be ('tensor<f32>'), found ()
  weft.custom_gradient(%a) : (tensor<f32>) -> () { weft.yield }
  return
}
// -----
func.func @f(%a: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: custom_gradient: expected the body's arguments to be ('tensor<f32>', 'tensor<f32>'), found ()
  %0 = weft.custom_gradient(%a) : (tensor<f32>) -> tensor<f32> { weft.yield }
  return
}
// -----
func.func @f() {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: checkpoint: expected the yielded values to be ('tensor<f32>'), found ()
  %0 = weft.checkpoint : (tensor<f32>) { weft.yield }
  return
}
// -----
func.func @f(%a: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: barrier: expected the results to be ('tensor<f32>'), found ('tensor<f64>')
  %0 = weft.barrier %a : (tensor<f32>) -> tensor<f64>
  return
}
// -----
func.func @f(%a: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: kernel: expected the body's arguments to be ('tensor<f32>'), found ()
  weft.kernel map(%a) : (tensor<f32>) -> () { weft.yield }
  return
}
// -----
func.func @f(%a: tensor<5xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: window: expected at least two windows of at least two elements, inside axis 0 of f32[5]
  %0 = weft.window %a {axis = 0, dilation = 2, stride = 1} : (tensor<5xf32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%x: tensor<1x2x5xf32>, %w: tensor<4x2x3xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: convolution: cannot make f32[1,4,3] from f32[1,2,5] and f32[4,2,3]: the filter does not have their channels
  %y = weft.convolution %x, %w {dilations = array<i64: 1>, groups = 2, padding = array<i64: 1>, strides = array<i64: 2>} : (tensor<1x2x5xf32>, tensor<4x2x3xf32>) -> tensor<1x4x3xf32>
  return
}
// -----
func.func @f(%x: tensor<2x3xf32>, %c: tensor<2xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: batch_norm: expected each other operand to be f32[3], found f32[2]
  %y = weft.batch_norm %x, %c, %c, %c : (tensor<2x3xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  return
}
// -----
func.func @f(%x: tensor<2x2xf32>, %limits: tensor<2xi64>, %mask: tensor<2x2xi1>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: attention: expected the limits to be i64[2,1], found i64[2]
  %y:3 = weft.attention %x, %x, %x, %limits, %mask, %x, %x : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2xi64>, tensor<2x2xi1>, tensor<2x2xf32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x1xf32>, tensor<2x1xf32>)
  return
}
// -----
func.func @f(%x: tensor<4x2xf32>, %trees: tensor<1x1x3xi32>, %nodes: tensor<3x2xi32>, %thresholds: tensor<2xf32>, %votes: tensor<3x1xf64>, %branches: tensor<1xi32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: tree_ensemble: expected the thresholds to be f32[3], found f32[2]
  %y = weft.tree_ensemble %x, %trees, %nodes, %thresholds, %votes, %branches {depth = 1 : i64} : (tensor<4x2xf32>, tensor<1x1x3xi32>, tensor<3x2xi32>, tensor<2xf32>, tensor<3x1xf64>, tensor<1xi32>) -> tensor<4x1x1xf64>
  return
}
// -----
func.func @f(%x: tensor<4x2xf32>, %trees: tensor<1x1x3xi32>, %nodes: tensor<3x2xi32>, %thresholds: tensor<3xf32>, %votes: tensor<3x1xf64>, %branches: tensor<1xi32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: tree_ensemble: 4 is not a valid depth
  %y = weft.tree_ensemble %x, %trees, %nodes, %thresholds, %votes, %branches {depth = 4 : i64} : (tensor<4x2xf32>, tensor<1x1x3xi32>, tensor<3x2xi32>, tensor<3xf32>, tensor<3x1xf64>, tensor<1xi32>) -> tensor<4x1x1xf64>
  return
}
// -----
func.func @f(%a: tensor<f32>, %b: tensor<f64>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: all_reduce: expected an operand to be f32[], found f64[]
  %y:2 = weft.all_reduce sum %a, %b : (tensor<f32>, tensor<f64>) -> (tensor<f32>, tensor<f64>)
  return
}
// -----
func.func @f(%a: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: all_gather: the result needs an axis for the ranks
  %y = weft.all_gather %a : (tensor<f32>) -> tensor<f32>
  return
}
// -----
func.func @f(%a: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: broadcast_from: -1 is not a rank
  %y = weft.broadcast_from %a {root = -1} : (tensor<f32>) -> tensor<f32>
  return
}
// -----
func.func @f(%x: tensor<1x4x4x1xf32>, %u: tensor<16x1x1xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: winograd: the side is 0, but must be 2 or 4
  %y = weft.winograd %x, %u {side = 0} : (tensor<1x4x4x1xf32>, tensor<16x1x1xf32>) -> tensor<1x2x2x1xf32>
  return
}
// -----
func.func @f(%x: tensor<1x4x4x1xf32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: winograd_gradient: expected the image to be f32[1,6,6,1], found f32[1,4,4,1]
  %y = weft.winograd_gradient %x, %x {side = 2} : (tensor<1x4x4x1xf32>, tensor<1x4x4x1xf32>) -> tensor<1x1x9x1xf32>
  return
}
// -----
func.func @f(%x: tensor<2xf32>, %y: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: custom_kernel: expected 1 extents, found 0
  %0 = weft.custom_kernel "k" (%y) from (%x) extents () {implementations = {}} : (tensor<f32>, tensor<2xf32>) -> tensor<f32>
  return
}
// -----
func.func @f(%x: tensor<2xf32>, %y: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: custom_kernel: its name must be of letters, digits and '_'
  %0 = weft.custom_kernel "a b" (%y) from () extents () {implementations = {}} : (tensor<f32>) -> tensor<f32>
  return
}
// -----
func.func @f(%x: tensor<2xf32>, %y: tensor<f32>) {
  // CHECK: error: op_errors.mlir:[[#@LINE+1]]: custom_kernel: for cpu, it has 0 tasks
  %0 = weft.custom_kernel "k" (%y) from () extents () {implementations = {cpu = {tasks = 0}}} : (tensor<f32>) -> tensor<f32>
  return
}
