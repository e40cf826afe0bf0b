// The ops in which passes write down what they have decided. None is part of a stored graph: stored.h takes them
// out of a dump that is loaded.

def KernelKind : Weft_Enum<"KernelKind", ["map", "reduction", "contraction", "attention", "attention_gradient", "update", "recurrence", "sort", "trees", "custom"]>;

//===- Memory and order ----------------------------------------------------------------------------------===//

class Weft_Forward<string mnemonic> : Weft_SameTypeOp<mnemonic, Any, [Internal, Forwards]> {
  let arguments = (ins Any:$input);
}
def Weft_MaterializeOp : Weft_Forward<"materialize"> {
  let summary = "Its operand, in memory in this shape; no rewrite sees through it";
}
def Weft_PackOp : Weft_Forward<"pack"> {
  let summary = "As `materialize`, for a matmul's operand whose order in memory is that of the generated kernel's panels";
}

// Its effect keeps it beside its loop, which is its only user.
def Weft_BlankOp : Weft_Op<"blank", [MemoryEffects<[MemAlloc]>, Internal]> {
  let summary = "The first value of a loop's state, of which the loop writes every element and reads none";
  let results = (outs Any:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Weft_AfterOp : Weft_Op<"after", [Pure, Internal, Forwards, AllTypesMatch<["input", "result"]>]> {
  let summary = "`input`, once `earlier` has been computed";
  let arguments = (ins Any:$input, Any:$earlier);
  let results = (outs Any:$result);
  let assemblyFormat = "$input `,` $earlier attr-dict `:` type($input) `,` type($earlier)";
}

//===- Algorithms ----------------------------------------------------------------------------------------===//

def Weft_WinogradOp : Weft_ValueOp<"winograd", [Internal, Composite, Contracts], Floats> {
  let summary = "A 3x3 convolution of f32 with the channels last, in tiles of `side` x `side` results";
  let description = [{
    `image` is [batch, rows, columns, inputs], with two more rows and columns than whole tiles take. `filter` is
    [points, inputs, outputs], transformed as winograd.h says. The result is [batch, height, width, outputs].
    `taps` is the filter before that transform, [9, inputs, outputs]. A kernel needs it for the tiles that it
    computes directly; the definition does not.
  }];
  let arguments = (ins Floats:$image, Floats:$filter, Optional<Floats>:$taps, Axis:$side);
}

def Weft_WinogradGradientOp : Weft_ValueOp<"winograd_gradient", [Internal, Composite, Contracts], Floats> {
  let summary = "The gradient of the 3x3 filter of a `weft.winograd`, as a sum for each of some parts of the tiles";
  let description = [{
    `features` is [batch, height, width, outputs]. The result is [parts, outputs, 9, inputs]. Each part in
    turn takes tiles / parts, rounded up.
  }];
  let arguments = (ins Floats:$image, Floats:$features, Axis:$side);
}

def Weft_BlockMatmulOp : Weft_ValueOp<"block_matmul", [Internal, Composite, Contracts, AttrSizedOperandSegments], Floats> {
  let summary = "Rows of bytes times the transpose of a weight in blocks. Each block's products are summed as integers";
  let description = [{
    `codes` is i8[rows..., depth], and `steps` has the scale of each 32 of them. `sums` has the scaled sum of each 32, or
    of each 16 if the weight's blocks are that short; a kernel needs it for the offsets, and the definition does not. The
    other operands are as in blocks.h, with the channels padded to whole panels. The result is [rows..., channels].
  }];
  let arguments = (ins Integers:$codes, Floats:$steps, Floats:$sums, Integers:$low, Optional<Integers>:$high,
                       Floats:$scales, Optional<Floats>:$offsets);
}

//===- Steps of a run ------------------------------------------------------------------------------------===//

def Weft_LibraryOp : Weft_RegionOp<"library", [Internal]> {
  let summary = "What the body yields; a device's library computes that from the inputs instead";
  let description = [{ `call` says what to ask of the library, as library_call.h writes it. The body has no arguments. }];
  let arguments = (ins Variadic<Any>:$inputs, DictionaryAttr:$call);
}

// It is not `Pure`, since a user's code need not be safe on any operands.
def Weft_CustomCallOp : Weft_Op<"custom_call", [NoMemoryEffect, Internal]> {
  let summary = "What the target's implementation of a `weft.custom_kernel` writes";
  let description = [{
    `shapes` has the extents of the inputs and then of the results, each of which is dense at those. `bounded` lists
    the ones that may be less than the type's.
  }];
  let arguments = (ins Variadic<Any>:$inputs, Indices:$shapes, DenseI64ArrayAttr:$bounded, StrAttr:$kernel,
                       DictionaryAttr:$implementation);
  let results = (outs Variadic<Any>:$results);
  let assemblyFormat = "$kernel `(` $inputs `)` `shapes` $shapes attr-dict `:` functional-type(operands, results)";
}

def Weft_KernelOp : Weft_RegionOp<"kernel", [Internal, IsolatedFromAbove]> {
  let summary = "Ops that run as one kernel: only its operands and results are in memory";
  let description = [{
    `notes` says why it was not fused with the kernels that it reads from. `schedule` says how its work is cut into
    tasks, tiles and vectors, and which instruction multiplies.
  }];
  let arguments = (ins KernelKind:$kind, Variadic<Any>:$inputs, OptionalAttr<StrArrayAttr>:$notes,
                       OptionalAttr<DictionaryAttr>:$schedule);
  let assemblyFormat = [{
    $kind `(` $inputs `)` attr-dict-with-keyword `:` functional-type(operands, results) $body
  }];
}
