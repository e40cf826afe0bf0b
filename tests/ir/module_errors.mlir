// RUN: --split-input-file
// The rules for variables, entries and the text itself, with their messages.

func.func @f() {
  // CHECK: error: module_errors.mlir:[[#@LINE+1]]: read: there is no variable named 'w'
  %0 = weft.read @w : tensor<4xf32>
  return
}
// -----
weft.variable @w : tensor<2xf32>
func.func @f() {
  // CHECK: error: module_errors.mlir:[[#@LINE+1]]: read: expected the value to be ('tensor<2xf32>'), found ('tensor<4xf32>')
  %0 = weft.read @w : tensor<4xf32>
  return
}
// -----
weft.variable @w : tensor<4xf32> {constant}
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: module_errors.mlir:[[#@LINE+1]]: assign: 'w' is a constant
  weft.assign @w, %a : tensor<4xf32>
  return
}
// -----
weft.variable @w : tensor<4xf32>
func.func @f(%a: tensor<4xf32>) {
  weft.assign @w, %a : tensor<4xf32>
  // CHECK: error: module_errors.mlir:[[#@LINE+1]]: 'w' is assigned twice in one entry
  weft.assign @w, %a : tensor<4xf32>
  return
}
// -----
weft.variable @w : tensor<4xf32>
func.func @f(%a: tensor<4xf32>) {
  weft.scan() attributes {carries = 0, length = 1} : () -> () {
    // CHECK: error: module_errors.mlir:[[#@LINE+1]]: 'weft.assign' op expects parent op 'func.func'
    weft.assign @w, %a : tensor<4xf32>
    weft.yield
  }
  return
}
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: variable has no attribute 'froozen'
weft.variable @w : tensor<4xf32> {froozen}
// -----
weft.variable @w : tensor<4xf32>
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: redefinition of symbol named 'w'
weft.variable @w : tensor<4xf32>
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: expected a variable or an entry, found weft.iota
%0 = weft.iota : tensor<4xi64>
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: entry 'f' must have a body of one block
func.func private @f()
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: entry 'f' must end with a return
func.func @f() { weft.yield }
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: the inputs and outputs of 'f' must be tensors with static shapes
func.func @f(%a: f32) { return }
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: the inputs and outputs of 'f' must be tensors with static shapes
func.func @f(%a: tensor<?xf32>) { return }
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: the inputs and outputs of 'f' must be tensors with static shapes
func.func @f(%a: tensor<*xf32>) { return }
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: the inputs and outputs of 'f' must be tensors with static shapes
func.func @f(%a: tensor<4xi7>) { return }
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: the inputs and outputs of 'f' must be tensors with static shapes
func.func @f(%a: tensor<4xsi32>) { return }
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: the inputs and outputs of 'f' must be tensors with static shapes
func.func @f(%a: tensor<4294967296x4294967296xf32>) { return }
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: 'f' has two ports named 'x'
func.func @f(%a: tensor<f32> {weft.name = "x"}, %b: tensor<f32> {weft.name = "x"}) { return }
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: a port's only attributes are
func.func @f(%a: tensor<f32> {weft.name = 1}) { return }
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: a port's only attributes are
func.func @f(%a: tensor<f32> {weft.nmae = "x"}) { return }
// -----
func.func @f() {
  // CHECK: error: module_errors.mlir:[[#@LINE+1]]: func.call is not a weft op
  func.call @f() : () -> ()
  return
}
// -----
func.func @f(%a: tensor<f32>) {
  // CHECK: error: module_errors.mlir:[[#@LINE+1]]: custom op 'weft.cube' is unknown
  %0 = weft.cube %a : tensor<f32>
  return
}
// -----
func.func @f() {
  // CHECK: error: module_errors.mlir:[[#@LINE+1]]: use of undeclared SSA value name
  %0 = weft.neg %a : tensor<f32>
  return
}
// -----
func.func @f() {
  // CHECK: error: module_errors.mlir:[[#@LINE+1]]: operand #0 does not dominate this use
  %0 = weft.neg %0 : tensor<f32>
  return
}
// -----
func.func @f(%a: tensor<4xf32>) {
  // CHECK: error: module_errors.mlir:[[#@LINE+1]]: softmax: f32[4] has no axis 1
  %0 = weft.softmax %a {axis = 1} : tensor<4xf32> loc("encoder"("train.cpp":41:3))
  return
}
// -----
func.func @f(%a: tensor<f32>) {
  // CHECK: error: module_errors.mlir:[[#@LINE+1]]: no op has a result #4000000000
  %0 = weft.neg %b#4000000000 : tensor<f32>
  return
}
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: only a tensor type can have an alias
#here = loc("train.cpp":41:3)
// -----
!t = tensor<f32>
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: only a tensor type can have an alias
!u = (!t) -> !t
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: 'affine_map' is not part of graph text
module attributes {weft.map = affine_map<(i) -> (- - i)>} {}
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: expected an array of i64
module attributes {weft.axes = array<index: 1>} {}
// -----
// CHECK: error: module_errors.mlir:[[#@LINE+1]]: an entry needs a name
func.func @""() { return }
