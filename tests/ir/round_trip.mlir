// RUN:
// Every op, as it is printed. text_test.cpp checks that none is missing, and parses the output again.

// CHECK: module {
weft.variable @w : tensor<4xf32>
// CHECK-NEXT: weft.variable @w : tensor<4xf32>
weft.variable @"a b" : tensor<i32> {frozen, writable}
// CHECK-NEXT: weft.variable @"a b" : tensor<i32> {frozen, writable}
weft.variable @table : tensor<2xi64> {constant}
// CHECK-NEXT: weft.variable @table : tensor<2xi64> {constant}
weft.variable @packed : tensor<4xf32> {prepared}
// CHECK-NEXT: weft.variable @packed : tensor<4xf32> {prepared}

// CHECK-LABEL: func.func @state(
func.func @state(%c: tensor<4xi1>, %k: tensor<ui64>) {
  %0 = weft.read @w : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.read @w : tensor<4xf32>
  weft.assign @w, %0 : tensor<4xf32>
  // CHECK-NEXT: weft.assign @w, %{{.+}} : tensor<4xf32>
  %1 = weft.iota : tensor<2x3xi64>
  // CHECK-NEXT: %{{.+}} = weft.iota : tensor<2x3xi64>
  %2 = weft.random_bits %k, %k : (tensor<ui64>, tensor<ui64>) -> tensor<4xui32>
  // CHECK-NEXT: %{{.+}} = weft.random_bits %{{.+}}, %{{.+}} : (tensor<ui64>, tensor<ui64>) -> tensor<4xui32>
  weft.check %c, "a \22quoted\22 message" {number = 3 : i64} : tensor<4xi1>
  // CHECK-NEXT: weft.check %{{.+}}, "a \22quoted\22 message" {number = 3 : i64} : tensor<4xi1>
  return
}

// CHECK-LABEL: func.func @constants(
func.func @constants() {
  %0 = weft.constant dense<true> : tensor<i1>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<true> : tensor<i1>
  %1 = weft.constant dense<255> : tensor<ui8>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<255> : tensor<ui8>
  %2 = weft.constant dense<65535> : tensor<ui16>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<65535> : tensor<ui16>
  %3 = weft.constant dense<4294967295> : tensor<ui32>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<4294967295> : tensor<ui32>
  %4 = weft.constant dense<18446744073709551615> : tensor<ui64>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<18446744073709551615> : tensor<ui64>
  %5 = weft.constant dense<-128> : tensor<i8>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<-128> : tensor<i8>
  %6 = weft.constant dense<-1> : tensor<i16>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<-1> : tensor<i16>
  %7 = weft.constant dense<7> : tensor<2x3xi32>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<7> : tensor<2x3xi32>
  %8 = weft.constant dense<-9223372036854775808> : tensor<i64>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<-9223372036854775808> : tensor<i64>
  %9 = weft.constant dense<4.480000e+02> : tensor<f8E4M3FN>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<4.480000e+02> : tensor<f8E4M3FN>
  %10 = weft.constant dense<0x7C> : tensor<f8E5M2>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<0x7C> : tensor<f8E5M2>
  %11 = weft.constant dense<1.500000e+00> : tensor<f16>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<1.500000e+00> : tensor<f16>
  %12 = weft.constant dense<-0.000000e+00> : tensor<bf16>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<-0.000000e+00> : tensor<bf16>
  %13 = weft.constant dense<0x7FC00001> : tensor<f32>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<0x7FC00001> : tensor<f32>
  %14 = weft.constant dense<0.30000000000000004> : tensor<f64>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<0.30000000000000004> : tensor<f64>
  %15 = weft.constant dense<> : tensor<0xf32>
  // CHECK-NEXT: %{{.+}} = weft.constant dense<> : tensor<0xf32>
  return
}

// CHECK-LABEL: func.func @pointwise(
func.func @pointwise(%a: tensor<4xf32>, %i: tensor<4xi32>, %c: tensor<4xi1>) {
  %0 = weft.neg %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.neg %{{.+}} : tensor<4xf32>
  %1 = weft.abs %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.abs %{{.+}} : tensor<4xf32>
  %2 = weft.floor %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.floor %{{.+}} : tensor<4xf32>
  %3 = weft.ceil %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.ceil %{{.+}} : tensor<4xf32>
  %4 = weft.round %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.round %{{.+}} : tensor<4xf32>
  %5 = weft.sqrt %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.sqrt %{{.+}} : tensor<4xf32>
  %6 = weft.exp %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.exp %{{.+}} : tensor<4xf32>
  %7 = weft.expm1 %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.expm1 %{{.+}} : tensor<4xf32>
  %8 = weft.log %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.log %{{.+}} : tensor<4xf32>
  %9 = weft.log1p %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.log1p %{{.+}} : tensor<4xf32>
  %10 = weft.sin %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.sin %{{.+}} : tensor<4xf32>
  %11 = weft.cos %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.cos %{{.+}} : tensor<4xf32>
  %12 = weft.tanh %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.tanh %{{.+}} : tensor<4xf32>
  %13 = weft.erf %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.erf %{{.+}} : tensor<4xf32>
  %14 = weft.not %i : tensor<4xi32>
  // CHECK-NEXT: %{{.+}} = weft.not %{{.+}} : tensor<4xi32>
  %15 = weft.add %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.add %{{.+}}, %{{.+}} : tensor<4xf32>
  %16 = weft.sub %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.sub %{{.+}}, %{{.+}} : tensor<4xf32>
  %17 = weft.mul %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.mul %{{.+}}, %{{.+}} : tensor<4xf32>
  %18 = weft.div %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.div %{{.+}}, %{{.+}} : tensor<4xf32>
  %19 = weft.rem %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.rem %{{.+}}, %{{.+}} : tensor<4xf32>
  %20 = weft.pow %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.pow %{{.+}}, %{{.+}} : tensor<4xf32>
  %21 = weft.atan2 %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.atan2 %{{.+}}, %{{.+}} : tensor<4xf32>
  %22 = weft.max %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.max %{{.+}}, %{{.+}} : tensor<4xf32>
  %23 = weft.min %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.min %{{.+}}, %{{.+}} : tensor<4xf32>
  %24 = weft.and %i, %i : tensor<4xi32>
  // CHECK-NEXT: %{{.+}} = weft.and %{{.+}}, %{{.+}} : tensor<4xi32>
  %25 = weft.or %i, %i : tensor<4xi32>
  // CHECK-NEXT: %{{.+}} = weft.or %{{.+}}, %{{.+}} : tensor<4xi32>
  %26 = weft.xor %i, %i : tensor<4xi32>
  // CHECK-NEXT: %{{.+}} = weft.xor %{{.+}}, %{{.+}} : tensor<4xi32>
  %27 = weft.shift_left %i, %i : tensor<4xi32>
  // CHECK-NEXT: %{{.+}} = weft.shift_left %{{.+}}, %{{.+}} : tensor<4xi32>
  %28 = weft.shift_right %i, %i : tensor<4xi32>
  // CHECK-NEXT: %{{.+}} = weft.shift_right %{{.+}}, %{{.+}} : tensor<4xi32>
  %29 = weft.compare eq %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.compare eq %{{.+}}, %{{.+}} : tensor<4xf32>
  %30 = weft.compare ne %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.compare ne %{{.+}}, %{{.+}} : tensor<4xf32>
  %31 = weft.compare lt %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.compare lt %{{.+}}, %{{.+}} : tensor<4xf32>
  %32 = weft.compare le %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.compare le %{{.+}}, %{{.+}} : tensor<4xf32>
  %33 = weft.select %c, %a, %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.select %{{.+}}, %{{.+}}, %{{.+}} : tensor<4xf32>
  %34 = weft.cast %a : (tensor<4xf32>) -> tensor<4xi8>
  // CHECK-NEXT: %{{.+}} = weft.cast %{{.+}} : (tensor<4xf32>) -> tensor<4xi8>
  %35 = weft.bitcast %a : (tensor<4xf32>) -> tensor<4xi32>
  // CHECK-NEXT: %{{.+}} = weft.bitcast %{{.+}} : (tensor<4xf32>) -> tensor<4xi32>
  return
}

// CHECK-LABEL: func.func @movement(
func.func @movement(%a: tensor<2x3xf32>, %i: tensor<2x3xi64>, %s: tensor<i64>) {
  %0 = weft.broadcast %a : (tensor<2x3xf32>) -> tensor<5x2x3xf32>
  // CHECK-NEXT: %{{.+}} = weft.broadcast %{{.+}} : (tensor<2x3xf32>) -> tensor<5x2x3xf32>
  %1 = weft.reshape %a : (tensor<2x3xf32>) -> tensor<6xf32>
  // CHECK-NEXT: %{{.+}} = weft.reshape %{{.+}} : (tensor<2x3xf32>) -> tensor<6xf32>
  %2 = weft.transpose %a {permutation = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  // CHECK-NEXT: %{{.+}} = weft.transpose %{{.+}} {permutation = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %3 = weft.slice %a {axis = 1 : i64, start = 2 : i64, step = -2 : i64} : (tensor<2x3xf32>) -> tensor<2x2xf32>
  // CHECK-NEXT: %{{.+}} = weft.slice %{{.+}} {axis = 1 : i64, start = 2 : i64, step = -2 : i64} : (tensor<2x3xf32>) -> tensor<2x2xf32>
  %4 = weft.concat %a, %a {axis = 0 : i64} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<4x3xf32>
  // CHECK-NEXT: %{{.+}} = weft.concat %{{.+}}, %{{.+}} {axis = 0 : i64} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<4x3xf32>
  %5 = weft.gather %a, %i {axis = 1 : i64} : (tensor<2x3xf32>, tensor<2x3xi64>) -> tensor<2x3xf32>
  // CHECK-NEXT: %{{.+}} = weft.gather %{{.+}}, %{{.+}} {axis = 1 : i64} : (tensor<2x3xf32>, tensor<2x3xi64>) -> tensor<2x3xf32>
  %6 = weft.dynamic_slice %a, %s {axis = 0 : i64} : (tensor<2x3xf32>, tensor<i64>) -> tensor<1x3xf32>
  // CHECK-NEXT: %{{.+}} = weft.dynamic_slice %{{.+}}, %{{.+}} {axis = 0 : i64} : (tensor<2x3xf32>, tensor<i64>) -> tensor<1x3xf32>
  %7 = weft.scatter %a, %i, %a {add, axis = 1 : i64} : (tensor<2x3xf32>, tensor<2x3xi64>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %{{.+}} = weft.scatter %{{.+}}, %{{.+}}, %{{.+}} {add, axis = 1 : i64} : (tensor<2x3xf32>, tensor<2x3xi64>, tensor<2x3xf32>) -> tensor<2x3xf32>
  %8 = weft.dynamic_update %a, %s, %a {axis = 0 : i64} : (tensor<2x3xf32>, tensor<i64>, tensor<2x3xf32>) -> tensor<2x3xf32>
  // CHECK-NEXT: %{{.+}} = weft.dynamic_update %{{.+}}, %{{.+}}, %{{.+}} {axis = 0 : i64} : (tensor<2x3xf32>, tensor<i64>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// CHECK-LABEL: func.func @combining(
func.func @combining(%a: tensor<3x3xf32>) {
  %0 = weft.reduce sum %a over [0, 1] : (tensor<3x3xf32>) -> tensor<1x1xf32>
  // CHECK-NEXT: %{{.+}} = weft.reduce sum %{{.+}} over [0, 1] : (tensor<3x3xf32>) -> tensor<1x1xf32>
  %1 = weft.reduce prod %a over [0] : (tensor<3x3xf32>) -> tensor<1x3xf32>
  // CHECK-NEXT: %{{.+}} = weft.reduce prod %{{.+}} over [0] : (tensor<3x3xf32>) -> tensor<1x3xf32>
  %2 = weft.reduce max %a over [1] : (tensor<3x3xf32>) -> tensor<3x1xf32>
  // CHECK-NEXT: %{{.+}} = weft.reduce max %{{.+}} over [1] : (tensor<3x3xf32>) -> tensor<3x1xf32>
  %3 = weft.reduce min %a over [] : (tensor<3x3xf32>) -> tensor<3x3xf32>
  // CHECK-NEXT: %{{.+}} = weft.reduce min %{{.+}} over [] : (tensor<3x3xf32>) -> tensor<3x3xf32>
  %4 = weft.matmul %a, %a : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
  // CHECK-NEXT: %{{.+}} = weft.matmul %{{.+}}, %{{.+}} : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
  %5 = weft.recurrence %a, %a {axis = 1 : i64} : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
  // CHECK-NEXT: %{{.+}} = weft.recurrence %{{.+}}, %{{.+}} {axis = 1 : i64} : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
  %6 = weft.argsort %a {axis = 0 : i64, descending} : (tensor<3x3xf32>) -> tensor<3x3xi64>
  // CHECK-NEXT: %{{.+}} = weft.argsort %{{.+}} {axis = 0 : i64, descending} : (tensor<3x3xf32>) -> tensor<3x3xi64>
  return
}

// CHECK-LABEL: func.func @composites(
func.func @composites(%a: tensor<4xf32>) {
  %0 = weft.relu %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.relu %{{.+}} : tensor<4xf32>
  %1 = weft.sigmoid %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.sigmoid %{{.+}} : tensor<4xf32>
  %2 = weft.gelu %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.gelu %{{.+}} : tensor<4xf32>
  %3 = weft.gelu_tanh %a : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.gelu_tanh %{{.+}} : tensor<4xf32>
  %4 = weft.softmax %a {axis = 0 : i64} : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.softmax %{{.+}} {axis = 0 : i64} : tensor<4xf32>
  %5 = weft.log_softmax %a {axis = 0 : i64} : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.log_softmax %{{.+}} {axis = 0 : i64} : tensor<4xf32>
  %6 = weft.normalize %a {axes = array<i64: 0>, epsilon = 1.000000e-05 : f64} : tensor<4xf32>
  // CHECK-NEXT: %{{.+}} = weft.normalize %{{.+}} {axes = array<i64: 0>, epsilon = 1.000000e-05 : f64} : tensor<4xf32>
  return
}

// CHECK-LABEL: func.func @control_flow(
func.func @control_flow(%s: tensor<f32>, %a: tensor<4xf32>, %c: tensor<i1>) {
  %0:2 = weft.scan(%s, %a) attributes {carries = 1 : i64, length = 4 : i64, reverse} : (tensor<f32>, tensor<4xf32>) -> (tensor<f32>, tensor<4xf32>) {
  // CHECK-NEXT: %{{.+}} = weft.scan(%{{.+}}, %{{.+}}) attributes {carries = 1 : i64, length = 4 : i64, reverse} : (tensor<f32>, tensor<4xf32>) -> (tensor<f32>, tensor<4xf32>) {
  ^bb0(%carry: tensor<f32>, %x: tensor<f32>):
  // CHECK-NEXT: ^bb0(%{{.+}}: tensor<f32>, %{{.+}}: tensor<f32>):
    weft.yield %x, %carry : tensor<f32>, tensor<f32>
    // CHECK-NEXT: weft.yield %{{.+}}, %{{.+}} : tensor<f32>, tensor<f32>
  }
  // CHECK-NEXT: }
  %1 = weft.while(%c) : (tensor<i1>) -> tensor<i1> {
  // CHECK-NEXT: %{{.+}} = weft.while(%{{.+}}) : (tensor<i1>) -> tensor<i1> {
  ^bb0(%going: tensor<i1>):
  // CHECK-NEXT: ^bb0(%{{.+}}: tensor<i1>):
    weft.yield %going : tensor<i1>
    // CHECK-NEXT: weft.yield %{{.+}} : tensor<i1>
  }
  // CHECK-NEXT: }
  %2 = weft.cond(%c) : (tensor<i1>) -> tensor<f32> {
  // CHECK-NEXT: %{{.+}} = weft.cond(%{{.+}}) : (tensor<i1>) -> tensor<f32> {
    weft.yield %s : tensor<f32>
    // CHECK-NEXT: weft.yield %{{.+}} : tensor<f32>
  }, {
  // CHECK-NEXT: }, {
    weft.yield %0#0 : tensor<f32>
    // CHECK-NEXT: weft.yield %{{.+}} : tensor<f32>
  }
  // CHECK-NEXT: }
  return
}

// CHECK-LABEL: func.func @trees(
func.func @trees(%x: tensor<4x2xf32>, %trees: tensor<1x1x3xi32>, %nodes: tensor<3x2xi32>, %thresholds: tensor<3xf32>, %votes: tensor<3x1xf64>, %branches: tensor<1xi32>) {
  %0 = weft.tree_ensemble %x, %trees, %nodes, %thresholds, %votes, %branches {depth = 1 : i64} : (tensor<4x2xf32>, tensor<1x1x3xi32>, tensor<3x2xi32>, tensor<3xf32>, tensor<3x1xf64>, tensor<1xi32>) -> tensor<4x1x1xf64>
  // CHECK-NEXT: %{{.+}} = weft.tree_ensemble %{{.+}}, %{{.+}}, %{{.+}}, %{{.+}}, %{{.+}}, %{{.+}} {depth = 1 : i64} : (tensor<4x2xf32>, tensor<1x1x3xi32>, tensor<3x2xi32>, tensor<3xf32>, tensor<3x1xf64>, tensor<1xi32>) -> tensor<4x1x1xf64>
  return
}

// CHECK-LABEL: func.func @collectives(
func.func @collectives(%a: tensor<f32>) {
  %0:2 = weft.all_reduce max %a, %a : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
  // CHECK-NEXT: %{{.+}}:2 = weft.all_reduce max %arg0, %arg0 : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
  %1 = weft.all_gather %a : (tensor<f32>) -> tensor<3xf32>
  // CHECK-NEXT: %{{.+}} = weft.all_gather %arg0 : (tensor<f32>) -> tensor<3xf32>
  %2 = weft.broadcast_from %a {root = 1 : i64} : (tensor<f32>) -> tensor<f32>
  // CHECK-NEXT: %{{.+}} = weft.broadcast_from %arg0 {root = 1 : i64} : (tensor<f32>) -> tensor<f32>
  %3 = weft.membership : tensor<2xi64>
  // CHECK-NEXT: %{{.+}} = weft.membership : tensor<2xi64>
  return
}

// CHECK-LABEL: func.func @gradients(
func.func @gradients(%a: tensor<f32>) {
  %0 = weft.grad %a, %a wrt(%a) : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  // CHECK-NEXT: %{{.+}} = weft.grad %{{.+}}, %{{.+}} wrt(%{{.+}}) : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  %1 = weft.stop_gradient %a : tensor<f32>
  // CHECK-NEXT: %{{.+}} = weft.stop_gradient %{{.+}} : tensor<f32>
  %2 = weft.custom_gradient(%1, %a) : (tensor<f32>, tensor<f32>) -> tensor<f32> {
  // CHECK-NEXT: %{{.+}} = weft.custom_gradient(%{{.+}}, %{{.+}}) : (tensor<f32>, tensor<f32>) -> tensor<f32> {
  ^bb0(%y: tensor<f32>, %g: tensor<f32>):
  // CHECK-NEXT: ^bb0(%{{.+}}: tensor<f32>, %{{.+}}: tensor<f32>):
    weft.yield %g : tensor<f32>
    // CHECK-NEXT: weft.yield %{{.+}} : tensor<f32>
  }
  // CHECK-NEXT: }
  %3 = weft.checkpoint : (tensor<f32>) {
  // CHECK-NEXT: %{{.+}} = weft.checkpoint : (tensor<f32>) {
    weft.yield %a : tensor<f32>
    // CHECK-NEXT: weft.yield %{{.+}} : tensor<f32>
  }
  // CHECK-NEXT: }
  weft.library() attributes {call = {}} : () -> () {
  // CHECK-NEXT: weft.library() attributes {call = {}} : () -> () {
    weft.yield
    // CHECK-NEXT: weft.yield
  }
  // CHECK-NEXT: }
  weft.checkpoint : () {
  // CHECK-NEXT: weft.checkpoint : () {
    weft.yield
    // CHECK-NEXT: weft.yield
  }
  // CHECK-NEXT: }
  %4:2 = weft.barrier %a, %a : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
  // CHECK-NEXT: %{{.+}} = weft.barrier %{{.+}}, %{{.+}} : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
  %5 = weft.blank : tensor<2xf32>
  // CHECK-NEXT: weft.blank : tensor<2xf32>
  return
}

// CHECK-LABEL: func.func @custom_kernels(
func.func @custom_kernels(%x: tensor<2xf32>, %y: tensor<f32>, %n: tensor<i64>, %shapes: tensor<1xi64>) {
  %0 = weft.custom_kernel "total" (%y) from (%x) extents (%n) {implementations = {cpu = {tasks = 2}}} : (tensor<f32>, tensor<2xf32>, tensor<i64>) -> tensor<f32>
  // CHECK-NEXT: weft.custom_kernel "total"(%arg1) from(%arg0) extents(%arg2) {implementations = {cpu = {tasks = 2 : i64}}} : (tensor<f32>, tensor<2xf32>, tensor<i64>) -> tensor<f32>
  %1 = weft.custom_call "total" (%x) shapes %shapes {bounded = array<i64: 0>, implementation = {tasks = 2}} : (tensor<2xf32>, tensor<1xi64>) -> tensor<f32>
  // CHECK-NEXT: weft.custom_call "total"(%arg0) shapes %arg3 {bounded = array<i64: 0>, implementation = {tasks = 2 : i64}} : (tensor<2xf32>, tensor<1xi64>) -> tensor<f32>
  return
}

// CHECK-LABEL: func.func @convolutions(
func.func @convolutions(%x: tensor<1x2x5xf32>, %w: tensor<4x1x3xf32>, %c: tensor<2xf32>) {
  %0 = weft.window %x {axis = 2, dilation = 1, stride = 2} : (tensor<1x2x5xf32>) -> tensor<1x2x2x3xf32>
  // CHECK-NEXT: weft.window %arg0 {axis = 2 : i64, dilation = 1 : i64, stride = 2 : i64} : (tensor<1x2x5xf32>) -> tensor<1x2x2x3xf32>
  %y = weft.convolution %x, %w {dilations = array<i64: 1>, groups = 2, padding = array<i64: 1>, strides = array<i64: 2>} : (tensor<1x2x5xf32>, tensor<4x1x3xf32>) -> tensor<1x4x3xf32>
  // CHECK-NEXT: weft.convolution %arg0, %arg1 {dilations = array<i64: 1>, groups = 2 : i64, padding = array<i64: 1>, strides = array<i64: 2>}
  %1 = weft.transposed_convolution %y, %w {dilations = array<i64: 1>, groups = 2, padding = array<i64: 1>, strides = array<i64: 2>} : (tensor<1x4x3xf32>, tensor<4x1x3xf32>) -> tensor<1x2x5xf32>
  // CHECK-NEXT: weft.transposed_convolution {{.+}} : (tensor<1x4x3xf32>, tensor<4x1x3xf32>) -> tensor<1x2x5xf32>
  %2 = weft.filter_gradient %x, %y {dilations = array<i64: 1>, groups = 2, padding = array<i64: 1>, strides = array<i64: 2>} : (tensor<1x2x5xf32>, tensor<1x4x3xf32>) -> tensor<4x1x3xf32>
  // CHECK-NEXT: weft.filter_gradient {{.+}} : (tensor<1x2x5xf32>, tensor<1x4x3xf32>) -> tensor<4x1x3xf32>
  %3 = weft.batch_norm %x, %c, %c, %c : (tensor<1x2x5xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<1x2x5xf32>
  // CHECK-NEXT: weft.batch_norm %arg0, %arg2, %arg2, %arg2 :
  %codes = weft.constant dense<1> : tensor<2xui8>
  // CHECK-NEXT: weft.constant
  %4 = weft.dequantize %codes, %c : (tensor<2xui8>, tensor<2xf32>) -> tensor<4xf32>
  // CHECK-NEXT: weft.dequantize %{{.+}}, %arg2 : (tensor<2xui8>, tensor<2xf32>) -> tensor<4xf32>
  %levels = weft.constant dense<1> : tensor<64xui8>
  // CHECK-NEXT: weft.constant
  %5 = weft.dequantize_blocks %levels, %c, %c {bits = 5} : (tensor<64xui8>, tensor<2xf32>, tensor<2xf32>) -> tensor<64xf32>
  // CHECK-NEXT: weft.dequantize_blocks %{{.+}}, %arg2, %arg2 {bits = 5 : i64} :
  return
}

// CHECK-LABEL: func.func @blocks(
func.func @blocks(%codes: tensor<1x32xi8>, %steps: tensor<1x1xf32>, %low: tensor<16x16xui8>, %scales: tensor<16x1xf32>) {
  %0 = weft.block_matmul %codes, %steps, %steps, %low, %scales {operandSegmentSizes = array<i32: 1, 1, 1, 1, 0, 1, 0>} : (tensor<1x32xi8>, tensor<1x1xf32>, tensor<1x1xf32>, tensor<16x16xui8>, tensor<16x1xf32>) -> tensor<1x3xf32>
  // CHECK-NEXT: weft.block_matmul %arg0, %arg1, %arg1, %arg2, %arg3 {{.+}} -> tensor<1x3xf32>
  return
}

// CHECK-LABEL: func.func @winograd(
func.func @winograd(%x: tensor<1x4x4x1xf32>, %u: tensor<16x1x1xf32>) {
  %y = weft.winograd %x, %u {side = 2} : (tensor<1x4x4x1xf32>, tensor<16x1x1xf32>) -> tensor<1x2x2x1xf32>
  // CHECK-NEXT: weft.winograd %arg0, %arg1 {side = 2 : i64} :
  %d = weft.winograd_gradient %x, %y {side = 2} : (tensor<1x4x4x1xf32>, tensor<1x2x2x1xf32>) -> tensor<1x1x9x1xf32>
  // CHECK-NEXT: weft.winograd_gradient %arg0, %0 {side = 2 : i64} :
  return
}

// CHECK-LABEL: func.func @attention(
func.func @attention(%x: tensor<2x2xf32>, %limits: tensor<2x1xi64>, %mask: tensor<2x2xi1>) {
  %y, %m, %t = weft.attention %x, %x, %x, %limits, %mask, %x, %x {zero_masked_rows} : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x1xi64>, tensor<2x2xi1>, tensor<2x2xf32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x1xf32>, tensor<2x1xf32>)
  // CHECK-NEXT: %output, %maximum, %log_total = weft.attention %arg0, %arg0, %arg0, %arg1, %arg2, %arg0, %arg0 {zero_masked_rows} :
  %s:3 = weft.attention %x, %x, %x, %limits, %mask, %x, %x {scales = array<f64: 0.5, 1.0, 1.0>} : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x1xi64>, tensor<2x2xi1>, tensor<2x2xf32>, tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x1xf32>, tensor<2x1xf32>)
  // CHECK-NEXT: weft.attention {{.+}} {scales = array<f64: 5.000000e-01, 1.000000e+00, 1.000000e+00>} :
  %0:4 = weft.attention_gradient %x, %x, %x, %limits, %mask, %x, %x, %y, %m, %m, %t : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x1xi64>, tensor<2x2xi1>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x1xf32>, tensor<2x1xf32>, tensor<2x1xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>)
  // CHECK-NEXT: %of_query, %of_key, %of_value, %of_bias = weft.attention_gradient {{.+}}, %output, %maximum, %maximum, %log_total :
  return
}

// CHECK-LABEL: func.func @fusion(
func.func @fusion(%a: tensor<f32>) {
  %0 = weft.kernel map(%a) attributes {notes = ["a note"]} : (tensor<f32>) -> tensor<f32> {
  // CHECK-NEXT: %{{.+}} = weft.kernel map(%{{.+}}) attributes {notes = ["a note"]} : (tensor<f32>) -> tensor<f32> {
  ^bb0(%x: tensor<f32>):
  // CHECK-NEXT: ^bb0(%{{.+}}: tensor<f32>):
    weft.yield %x : tensor<f32>
    // CHECK-NEXT: weft.yield %{{.+}} : tensor<f32>
  }
  // CHECK-NEXT: }
  return
}

// CHECK-LABEL: func.func @ports(%arg0: tensor<f32> {weft.name = "x"}) -> (tensor<f32> {weft.name = "y"})
func.func @ports(%a: tensor<f32> {weft.name = "x"}) -> (tensor<f32> {weft.name = "y"}) {
  return %a : tensor<f32> loc("encoder.0"("train.cpp":41:3))
}

// CHECK-LABEL: @memory_and_order(
// CHECK-NEXT: weft.materialize %arg0 : tensor<2xf32>
// CHECK-NEXT: weft.pack %arg0 : tensor<2xf32>
// CHECK-NEXT: weft.after %arg0, %arg1 : tensor<2xf32>, tensor<i1>
func.func @memory_and_order(%a: tensor<2xf32>, %b: tensor<i1>) {
  %0 = weft.materialize %a : tensor<2xf32>
  %1 = weft.pack %a : tensor<2xf32>
  %2 = weft.after %a, %b : tensor<2xf32>, tensor<i1>
  return
}
