// The ops of the weft dialect that a stored graph may have. Every value is a tensor with a static shape. Operands of one op have equal element types
// and, for elementwise ops, equal shapes: promotion and broadcasting are ops of their own. Only the factors of a
// product may be narrower than its result, whose type is that of its sums. Each is then converted as by a cast.

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Weft_Dialect : Dialect {
  let name = "weft";
  let cppNamespace = "::weft::ir";
  let dependentDialects = ["::mlir::func::FuncDialect"];
}

//===- Types, traits and enums ---------------------------------------------------------------------------===//

class Weft_TensorOf<string test, string summary>
    : Type<CPred<"::weft::ir::is_tensor($_self, [](::weft::DType t) { using enum ::weft::DType; (void)t; return " # test # "; })">,
           summary, "::mlir::RankedTensorType">;
def Any : Weft_TensorOf<"true", "a tensor with a static shape">;
def Floats : Weft_TensorOf<"is_float(t)", "a tensor of floats">;
def Numbers : Weft_TensorOf<"t != boolean", "a tensor of numbers">;
def Integers : Weft_TensorOf<"is_integer(t)", "a tensor of integers">;
def Bits : Weft_TensorOf<"!is_float(t)", "a tensor of integers or bools">;
def Bools : Weft_TensorOf<"t == boolean", "a tensor of bools">;
def Indices : Weft_TensorOf<"t == i64", "a tensor of i64">;
def Words : Weft_TensorOf<"t == u32", "a tensor of u32">;
def Keys : Weft_TensorOf<"t == u64", "a tensor of u64">;

// traits.h says what each means.
class Weft_Trait<string name> : NativeOpTrait<name> { let cppNamespace = "::weft::ir::trait"; }
def Pointwise : Weft_Trait<"Pointwise">;
def Movement : Weft_Trait<"Movement">;
def Generator : Weft_Trait<"Generator">;
def Costly : Weft_Trait<"Costly">;
def Approximate : Weft_Trait<"Approximate">;
def Composite : Weft_Trait<"Composite">;
def Update : Weft_Trait<"Update">;
def Contracts : Weft_Trait<"Contracts">;
def Convolves : Weft_Trait<"Convolves">;
def Attends : Weft_Trait<"Attends">;
def Collective : Weft_Trait<"Collective">;
def Forwards : Weft_Trait<"Forwards">;
def Internal : Weft_Trait<"Internal">;
def SameOperandsAndResultType : NativeOpTrait<"SameOperandsAndResultType">;

class Weft_Enum<string name, list<string> names>
    : I32EnumAttr<name, name, !foreach(i, !range(names), I32EnumAttrCase<names[i], i>)> {
  let cppNamespace = "::weft::ir";
}
def Comparison : Weft_Enum<"Comparison", ["eq", "ne", "lt", "le"]>;
def Reduction : Weft_Enum<"Reduction", ["sum", "prod", "max", "min"]>;


def Axis : TypedSignlessIntegerAttrBase<I64, "int64_t", "an axis"> {
  let convertFromStorage = "$_self.getInt()";
}

// Ops are made through builder.h, so one generic builder serves them all.
class Weft_Op<string mnemonic, list<Trait> traits> : Op<Weft_Dialect, mnemonic, traits> {
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "::mlir::TypeRange":$types, "::mlir::ValueRange":$operands,
                                 "::llvm::ArrayRef<::mlir::NamedAttribute>":$attributes), [{
    $_state.addTypes(types);
    $_state.addOperands(operands);
    $_state.addAttributes(attributes);
  }]>];
}

// A pure op with one result and a verifier, written `weft.op %a, %b {attributes} : (types) -> type`.
class Weft_ValueOp<string mnemonic, list<Trait> traits, Type type = Any>
    : Weft_Op<mnemonic, traits # [Pure]> {
  let results = (outs type:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

//===- State, constants and checks -----------------------------------------------------------------------===//

def Weft_VariableOp : Weft_Op<"variable", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "Declares data that lives outside the IR, in the module's table";
  let description = [{
    A `constant` never changes. A `prepared` variable is written by a prepare program. `frozen` and `writable`
    keep the options of the user's variable.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<Any>:$type, UnitAttr:$constant,
                       UnitAttr:$prepared, UnitAttr:$frozen, UnitAttr:$writable);
  let assemblyFormat = "$sym_name `:` $type attr-dict";
}

def Weft_ReadOp : Weft_Op<"read", [Pure, HasParent<"::mlir::func::FuncOp">,
                                   DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "The value that a variable has when the entry is called";
  let arguments = (ins FlatSymbolRefAttr:$variable);
  let results = (outs Any:$result);
  let assemblyFormat = "$variable attr-dict `:` type($result)";
}

def Weft_AssignOp : Weft_Op<"assign", [MemoryEffects<[MemWrite]>, HasParent<"::mlir::func::FuncOp">,
                                       DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "The value that a variable has once the entry has returned without a failed check";
  let arguments = (ins FlatSymbolRefAttr:$variable, Any:$value);
  let assemblyFormat = "$variable `,` $value attr-dict `:` type($value)";
}

def Weft_ConstantOp : Weft_Op<"constant", [Pure, Generator, AllTypesMatch<["value", "result"]>]> {
  let summary = "One number in every element; other constants are variables";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Any:$result);
  let assemblyFormat = "attr-dict $value";
  let hasVerifier = 1;
  let extraClassDeclaration = [{ ::weft::Scalar scalar(); }];
}

def Weft_IotaOp : Weft_Op<"iota", [Pure, Generator]> {
  let summary = "Each element's row-major position";
  let results = (outs Indices:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Weft_RandomBitsOp : Weft_ValueOp<"random_bits", [Generator, Costly], Words> {
  let summary = "Element i is word i % 4 of Philox4x32-10 with the counter (i / 4, stream)";
  let arguments = (ins Keys:$key, Keys:$stream);
}

def Weft_CheckOp : Weft_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the run unless every element is true";
  let description = [{ Of the checks that fail, the one with the lowest `number`, the first as written, is reported. }];
  let arguments = (ins Bools:$condition, StrAttr:$message, DefaultValuedAttr<Axis, "0">:$number);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

//===- Pointwise -----------------------------------------------------------------------------------------===//

class Weft_SameTypeOp<string mnemonic, Type type, list<Trait> traits>
    : Weft_Op<mnemonic, traits # [Pure, SameOperandsAndResultType]> {
  let results = (outs type:$result);
  let assemblyFormat = "operands attr-dict `:` type($result)";
}
class Weft_Unary<string mnemonic, Type type, list<Trait> traits = []>
    : Weft_SameTypeOp<mnemonic, type, traits # [Pointwise]> {
  let arguments = (ins type:$input);
}
class Weft_Binary<string mnemonic, Type type, list<Trait> traits = []>
    : Weft_SameTypeOp<mnemonic, type, traits # [Pointwise]> {
  let arguments = (ins type:$lhs, type:$rhs);
}
class Weft_Function<string mnemonic> : Weft_Unary<mnemonic, Floats, [Costly, Approximate]>;

def Weft_NegOp : Weft_Unary<"neg", Numbers>;
def Weft_AbsOp : Weft_Unary<"abs", Numbers>;
def Weft_NotOp : Weft_Unary<"not", Bits>;
def Weft_FloorOp : Weft_Unary<"floor", Floats>;
def Weft_CeilOp : Weft_Unary<"ceil", Floats>;
def Weft_RoundOp : Weft_Unary<"round", Floats> { let summary = "Ties go to even"; }
def Weft_SqrtOp : Weft_Unary<"sqrt", Floats, [Costly]>;
def Weft_ExpOp : Weft_Function<"exp">;
def Weft_Expm1Op : Weft_Function<"expm1">;
def Weft_LogOp : Weft_Function<"log">;
def Weft_Log1pOp : Weft_Function<"log1p">;
def Weft_SinOp : Weft_Function<"sin">;
def Weft_CosOp : Weft_Function<"cos">;
def Weft_TanhOp : Weft_Function<"tanh">;
def Weft_ErfOp : Weft_Function<"erf">;

def Weft_AddOp : Weft_Binary<"add", Numbers, [Commutative]>;
def Weft_SubOp : Weft_Binary<"sub", Numbers>;
def Weft_MulOp : Weft_Binary<"mul", Numbers, [Commutative]>;
def Weft_DivOp : Weft_Binary<"div", Numbers, [Costly]> {
  let summary = "Integers truncate; x / 0 is 0, and the smallest integer over -1 is itself";
}
def Weft_RemOp : Weft_Binary<"rem", Numbers, [Costly]> {
  let summary = "The remainder of a truncating division, as C's fmod; an integer x % 0 is x";
}
def Weft_PowOp : Weft_Binary<"pow", Floats, [Costly, Approximate]>;
def Weft_Atan2Op : Weft_Binary<"atan2", Floats, [Costly, Approximate]>;
def Weft_MaxOp : Weft_Binary<"max", Any> { let summary = "NaN if either is; of equal operands, the first"; }
def Weft_MinOp : Weft_Binary<"min", Any> { let summary = "NaN if either is; of equal operands, the first"; }
def Weft_AndOp : Weft_Binary<"and", Bits, [Commutative]>;
def Weft_OrOp : Weft_Binary<"or", Bits, [Commutative]>;
def Weft_XorOp : Weft_Binary<"xor", Bits, [Commutative]>;
def Weft_ShiftLeftOp : Weft_Binary<"shift_left", Integers> {
  let summary = "A count outside [0, width) shifts every bit out";
}
def Weft_ShiftRightOp : Weft_Binary<"shift_right", Integers> {
  let summary = "Arithmetic for signed types; a count outside [0, width) shifts every bit out";
}

def Weft_CompareOp : Weft_Op<"compare", [Pure, Pointwise, AllTypesMatch<["lhs", "rhs"]>,
    TypesMatchWith<"the result is bools of the operands' shape", "lhs", "result", "::weft::ir::bools_like($_self)">]> {
  let arguments = (ins Comparison:$comparison, Any:$lhs, Any:$rhs);
  let results = (outs Bools:$result);
  let assemblyFormat = "$comparison $lhs `,` $rhs attr-dict `:` type($lhs)";
}

def Weft_SelectOp : Weft_Op<"select", [Pure, Pointwise, AllTypesMatch<["if_true", "if_false", "result"]>,
    TypesMatchWith<"the condition is bools of the result's shape", "result", "condition", "::weft::ir::bools_like($_self)">]> {
  let arguments = (ins Bools:$condition, Any:$if_true, Any:$if_false);
  let results = (outs Any:$result);
  let assemblyFormat = "operands attr-dict `:` type($result)";
}

def Weft_CastOp : Weft_ValueOp<"cast", [Pointwise]> {
  let summary = "Converts each element as Scalar::to does";
  let arguments = (ins Any:$input);
}

def Weft_BitcastOp : Weft_ValueOp<"bitcast", [Pointwise], Numbers> {
  let summary = "Reads each element's bits as another type of the same width";
  let arguments = (ins Numbers:$input);
}

//===- Movement ------------------------------------------------------------------------------------------===//

def Weft_BroadcastOp : Weft_ValueOp<"broadcast", [Movement]> {
  let summary = "Adds leading axes and repeats along axes of extent 1, as NumPy does";
  let arguments = (ins Any:$input);
}

def Weft_ReshapeOp : Weft_ValueOp<"reshape", [Movement]> {
  let arguments = (ins Any:$input);
}

def Weft_TransposeOp : Weft_ValueOp<"transpose", [Movement]> {
  let summary = "Axis i of the result is axis permutation[i] of the input";
  let arguments = (ins Any:$input, DenseI64ArrayAttr:$permutation);
}

def Weft_SliceOp : Weft_ValueOp<"slice", [Movement]> {
  let summary = "Along one axis, position i of the result is start + i * step; the step may be negative";
  let arguments = (ins Any:$input, Axis:$axis, Axis:$start, Axis:$step);
}

def Weft_ConcatOp : Weft_ValueOp<"concat", [Movement]> {
  let summary = "Joins along one axis; with constants beside a value, it pads";
  let arguments = (ins Variadic<Any>:$inputs, Axis:$axis);
}

def Weft_WindowOp : Weft_ValueOp<"window", [Movement]> {
  let summary = "Makes two axes of one: position (i, k) of the result is i * stride + k * dilation";
  let arguments = (ins Any:$input, Axis:$axis, Axis:$stride, Axis:$dilation);
}

// In the ops that take indices, an index is clamped into range. The builder adds the `check` that reports it.

def Weft_GatherOp : Weft_ValueOp<"gather", [Movement]> {
  let summary = "result[i, j] = input[i, indices[i, j]] for axis 1; the other extents are equal";
  let arguments = (ins Any:$input, Indices:$indices, Axis:$axis);
}

def Weft_DynamicSliceOp : Weft_ValueOp<"dynamic_slice", [Movement]> {
  let summary = "A window along one axis that starts at a run-time scalar";
  let arguments = (ins Any:$input, Indices:$start, Axis:$axis);
}

def Weft_ScatterOp : Weft_ValueOp<"scatter", [Update]> {
  let summary = "result[i, indices[i, j]] = or += updates[i, j] for axis 1, in order of j";
  let description = [{ `grouped` says that equal indices are neighbours along the axis. }];
  let arguments = (ins Any:$input, Indices:$indices, Any:$updates, Axis:$axis, UnitAttr:$add, UnitAttr:$grouped);
}

def Weft_DynamicUpdateOp : Weft_ValueOp<"dynamic_update", [Update]> {
  let summary = "Replaces a window along one axis that starts at a run-time scalar";
  let arguments = (ins Any:$input, Indices:$start, Any:$updates, Axis:$axis);
}

//===- Ops that combine many elements --------------------------------------------------------------------===//

def Weft_ReduceOp : Weft_ValueOp<"reduce", []> {
  let summary = "Combines along the axes, in any order; they stay in the result with extent 1";
  let arguments = (ins Reduction:$kind, Any:$input, DenseI64ArrayAttr:$axes);
  let assemblyFormat = "$kind $input `over` $axes attr-dict `:` functional-type(operands, results)";
}

def Weft_MatmulOp : Weft_ValueOp<"matmul", [Contracts], Numbers> {
  let summary = "[batch..., m, k] times [batch..., k, n]";
  let arguments = (ins Numbers:$lhs, Numbers:$rhs);
}

// convolution.h says how the three tensors are related. Each op's derivatives are the other two.
class Weft_Convolution<string mnemonic, dag operands, dag result> : Weft_ValueOp<mnemonic, [Convolves]> {
  let arguments = !con(operands, (ins DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$padding,
                                      DenseI64ArrayAttr:$dilations, Axis:$groups));
  let results = result;
}
def Weft_ConvolutionOp : Weft_Convolution<"convolution", (ins Floats:$image, Floats:$filter), (outs Floats:$features)>;
def Weft_TransposedConvolutionOp
    : Weft_Convolution<"transposed_convolution", (ins Floats:$features, Floats:$filter), (outs Floats:$image)>;
def Weft_FilterGradientOp
    : Weft_Convolution<"filter_gradient", (ins Floats:$image, Floats:$features), (outs Floats:$filter)>;

def Weft_RecurrenceOp : Weft_ValueOp<"recurrence", [], Numbers> {
  let summary = "Along one axis, y[0] = terms[0] and y[i] = factors[i] * y[i - 1] + terms[i]";
  let description = [{ Cumulative sums and products are cases of it, and so is its own derivative. }];
  let arguments = (ins Numbers:$factors, Numbers:$terms, Axis:$axis);
}

def Weft_ArgsortOp : Weft_ValueOp<"argsort", [], Indices> {
  let summary = "The stable order along one axis, in which NaN is the largest number";
  let arguments = (ins Any:$input, Axis:$axis, UnitAttr:$descending);
}

//===- Composites: decompose.cpp defines them ------------------------------------------------------------===//

class Weft_Activation<string mnemonic, Type type = Floats> : Weft_SameTypeOp<mnemonic, type, [Composite]> {
  let arguments = (ins type:$input);
}
def Weft_ReluOp : Weft_Activation<"relu", Numbers>;
def Weft_SigmoidOp : Weft_Activation<"sigmoid">;
def Weft_GeluOp : Weft_Activation<"gelu">;
def Weft_GeluTanhOp : Weft_Activation<"gelu_tanh">;

class Weft_AlongAxis<string mnemonic> : Weft_SameTypeOp<mnemonic, Floats, [Composite]> {
  let arguments = (ins Floats:$input, Axis:$axis);
  let hasVerifier = 1;
}
def Weft_SoftmaxOp : Weft_AlongAxis<"softmax">;
def Weft_LogSoftmaxOp : Weft_AlongAxis<"log_softmax">;

def Weft_NormalizeOp : Weft_SameTypeOp<"normalize", Floats, [Composite]> {
  let summary = "(x - mean) / sqrt(variance + epsilon) over the axes: the core of layer, group and batch norm";
  let arguments = (ins Floats:$input, DenseI64ArrayAttr:$axes, F64Attr:$epsilon);
  let hasVerifier = 1;
}

def Weft_BatchNormOp : Weft_ValueOp<"batch_norm", [Composite], Floats> {
  let summary = "(x - mean) * scale + shift along axis 1; it may be folded into the filter that made x";
  let arguments = (ins Floats:$input, Floats:$mean, Floats:$scale, Floats:$shift);
}

def Weft_DequantizeOp : Weft_ValueOp<"dequantize", [Composite], Floats> {
  let summary = "Each code times the scale of its block along the last axis, in f32";
  let description = [{ A u8 is two codes of 4 bits; weft/quantize.h says which. }];
  let arguments = (ins Numbers:$codes, Floats:$scales);
}

def Weft_DequantizeBlocksOp : Weft_ValueOp<"dequantize_blocks", [Composite], Floats> {
  let summary = "Each level times the scale of its block along the last axis, plus the block's offset, in f32";
  let description = [{ A level is the low `bits` bits of a u8. Without offsets it counts from the middle of their range. }];
  let arguments = (ins Integers:$levels, Floats:$scales, Optional<Floats>:$offsets, Axis:$bits);
}

class Weft_Attention<string mnemonic, dag more> : Weft_ValueOp<mnemonic, [Composite, Attends]> {
  let arguments = !con((ins Floats:$query, Floats:$key, Floats:$value, Indices:$limits, Bools:$mask, Floats:$bias,
                            Floats:$keep), more,
                       (ins UnitAttr:$zero_masked_rows, OptionalAttr<DenseF64ArrayAttr>:$scales));
}

def Weft_AttentionOp : Weft_Attention<"attention", (ins)> {
  let summary = "(softmax(select(mask, query * key^T, 0) + bias) * keep) * value, in f32 or f64";
  let description = [{
    `mask`, `bias` and `keep` have the shape of the scores, [batch..., queries, keys], but like the scores are never
    stored. A `bias` of a narrower type rounds the sum to that type. Each query sees only the keys below its element of `limits`,
    [batch..., queries, 1]. A query that sees no
    score above minus infinity gives NaN, or with `zero_masked_rows` zeros. The other results are each row's
    log-sum-exp, in two terms so that a large bias does not swallow the smaller one.
    `scales` has a factor for the query, the key, the value and, in the gradient, the cotangent.
  }];
  let results = (outs Floats:$output, Floats:$maximum, Floats:$log_total);
}

def Weft_AttentionGradientOp : Weft_Attention<"attention_gradient",
    (ins Floats:$cotangent, Floats:$agreement, Floats:$maximum, Floats:$log_total, UnitAttr:$by_keys)> {
  let summary = "The cotangents of attention's operands, from that of its output";
  let description = [{
    `agreement` is each row's dot product of the output and its cotangent. On a GPU one such op gives the cotangents
    of the query and the bias, and another, with `by_keys`, those of the key and the value.
  }];
  let results = (outs Floats:$of_query, Floats:$of_key, Floats:$of_value, Floats:$of_bias);
}

def Weft_TreeEnsembleOp : Weft_ValueOp<"tree_ensemble", [Composite], Floats> {
  let summary = "For each row and each group of trees, the sum of the votes of the leaves that the row reaches";
  let description = [{
    `features` is [rows, columns], `votes` [nodes, width] and the result [rows, groups, width]; each is f32 or f64,
    and the sum is in f64. A row starts at a tree's root and takes `depth` steps. `nodes`, i32[nodes, 2], has each
    node's column and first child; the row goes on to the node after that child if its feature is greater than the
    node's element of `thresholds`. A leaf is its own first child, with an infinite threshold.

    `branches` lists the other nodes, each before its children. `trees`, i32[groups, count, 3], has each tree's root
    and where its part of that list begins and ends. Tables that break these rules give any numbers, safely.
  }];
  let arguments = (ins Floats:$features, Integers:$trees, Integers:$nodes, Floats:$thresholds, Floats:$votes,
                       Integers:$branches, Axis:$depth);
}

//===- A user's own kernels ------------------------------------------------------------------------------===//

def Weft_CustomKernelOp : Weft_Op<"custom_kernel", [Pure, AttrSizedOperandSegments]> {
  let summary = "Passes `definitions` on. On a target that has an implementation, that computes them from `inputs` instead";
  let description = [{
    `extents` has an i64 for each axis of the inputs and then of the results: its length in this run. `implementations`
    has an entry for each such target, as custom_kernel.h writes it.
  }];
  let arguments = (ins Variadic<Any>:$definitions, Variadic<Any>:$inputs, Variadic<Indices>:$extents, StrAttr:$kernel,
                       DictionaryAttr:$implementations);
  let results = (outs Variadic<Any>:$results);
  let assemblyFormat = [{
    $kernel `(` $definitions `)` `from` `(` $inputs `)` `extents` `(` $extents `)` attr-dict `:`
    functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

//===- Collectives: every rank runs the same ones in the same order --------------------------------------===//

// Their effect keeps them from being removed, merged or hoisted, which could differ between ranks.
class Weft_Collective<string mnemonic> : Weft_Op<mnemonic, [Collective, MemoryEffects<[MemWrite]>]> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Weft_AllReduceOp : Weft_Collective<"all_reduce"> {
  let summary = "Combines each element over the ranks; the operands have one element type and travel together";
  let arguments = (ins Reduction:$kind, Variadic<Numbers>:$inputs);
  let results = (outs Variadic<Numbers>:$results);
  let assemblyFormat = "$kind $inputs attr-dict `:` functional-type(operands, results)";
}

def Weft_AllGatherOp : Weft_Collective<"all_gather"> {
  let summary = "Stacks the operands of all ranks along a new first axis";
  let arguments = (ins Any:$input);
  let results = (outs Any:$result);
}

def Weft_BroadcastFromOp : Weft_Collective<"broadcast_from"> {
  let summary = "The operand of the rank `root`";
  let arguments = (ins Any:$input, Axis:$root);
  let results = (outs Any:$result);
}

def Weft_MembershipOp : Weft_Collective<"membership"> {
  let summary = "This process's rank and the number of ranks, as i64[2]; it sends nothing";
  let results = (outs Indices:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

//===- Control flow: bodies may use values from outside --------------------------------------------------===//

def Weft_YieldOp : Weft_Op<"yield", [Pure, Terminator]> {
  let arguments = (ins Variadic<Any>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

class Weft_RegionOp<string mnemonic, list<Trait> traits = []>
    : Weft_Op<mnemonic, traits # [RecursiveMemoryEffects]> {
  let results = (outs Variadic<Any>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "`(` operands `)` attr-dict-with-keyword `:` functional-type(operands, results) regions";
  let hasRegionVerifier = 1;
}

def Weft_ScanOp : Weft_RegionOp<"scan"> {
  let summary = "Runs the body `length` times, last position first if `reverse`";
  let description = [{
    The first `carries` inputs, body arguments, yielded values and results are the state. The body gets one
    position of each other input's first axis, and what else it yields is stacked along a new first axis.
  }];
  let arguments = (ins Variadic<Any>:$inputs, Axis:$carries, Axis:$length, UnitAttr:$reverse);
}

def Weft_WhileOp : Weft_RegionOp<"while"> {
  let summary = "Replaces the state by what the body yields for as long as its first value, a bool, is true";
  let description = [{ `trips` is how often that is, if it came from a scan. }];
  let arguments = (ins Variadic<Any>:$inputs, DefaultValuedAttr<Axis, "0">:$trips);
}

def Weft_CondOp : Weft_RegionOp<"cond"> {
  let summary = "Runs one of two bodies";
  let arguments = (ins Bools:$condition);
  let regions = (region SizedRegion<1>:$if_true, SizedRegion<1>:$if_false);
}

//===- Gradients: autodiff removes all but the barrier ---------------------------------------------------===//

def Weft_GradOp : Weft_Op<"grad", [Pure]> {
  let summary = "The cotangent of each of `inputs`, given that of `output`";
  let description = [{ `of_variables` lists the positions of the inputs that the user gave as variables. }];
  let arguments = (ins Floats:$output, Floats:$cotangent, Variadic<Floats>:$inputs,
                       OptionalAttr<DenseI64ArrayAttr>:$of_variables);
  let results = (outs Variadic<Floats>:$results);
  let assemblyFormat = [{
    $output `,` $cotangent `wrt` `(` $inputs `)` attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
}

def Weft_StopGradientOp : Weft_SameTypeOp<"stop_gradient", Any, []> {
  let arguments = (ins Any:$input);
}

def Weft_CustomGradientOp : Weft_RegionOp<"custom_gradient"> {
  let summary = "Passes its first operand on, and sends the gradient to the others";
  let description = [{ The body maps the result and its cotangent to the cotangent of each of `inputs`. }];
  let arguments = (ins Floats:$output, Variadic<Any>:$inputs);
}

def Weft_CheckpointOp : Weft_RegionOp<"checkpoint"> {
  let summary = "Runs its body, which a gradient runs again in place of keeping its values";
  let assemblyFormat = "attr-dict-with-keyword `:` `(` (`)`) : (`` type($results)^ `)`)? regions";
}

def Weft_BarrierOp : Weft_Op<"barrier", [Pure, Forwards]> {
  let summary = "Passes its operands on once all are there, so that a checkpoint's second run is neither merged nor early";
  let arguments = (ins Variadic<Any>:$inputs);
  let results = (outs Variadic<Any>:$results);
  let assemblyFormat = "$inputs attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

include "internal_ops.td"
