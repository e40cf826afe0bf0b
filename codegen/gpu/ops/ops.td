// What a GPU kernel needs beside MLIR's own dialects. All but the first two are instructions of PTX, which the printer
// writes as calls of small functions. A place in a buffer is a memref and an offset in elements, and lies at a
// multiple of 16 bytes. All 32 threads of a warp must reach the ops that work on matrices.

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Gpu_Dialect : Dialect {
  let name = "weft_gpu";
  let cppNamespace = "::weft::codegen::gpu::ops";
}

class Gpu_Op<string mnemonic, list<Trait> traits = []> : Op<Gpu_Dialect, mnemonic, traits> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Buffer : MemRefRankOf<[AnyType], [1]>;
def Offset : AnyTypeOf<[I32, I64]>;

def Gpu_PhaseOp : Gpu_Op<"phase", [Pure]> {
  let summary = "Which of a launch's phases it is";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Gpu_GridBlocksOp : Gpu_Op<"grid_blocks", [Pure]> {
  let summary = "How many blocks the launch has";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Gpu_CpAsyncOp : Gpu_Op<"cp_async"> {
  let summary = "Starts to copy 16 bytes from global to shared memory, or unless `is_inside` to write zeros there";
  let arguments = (ins Buffer:$to, Offset:$to_offset, Buffer:$from, Offset:$from_offset, I1:$is_inside);
  let hasVerifier = 1;
}

def Gpu_CpAsync8Op : Gpu_Op<"cp_async_8"> {
  let summary = "Starts to copy 8 bytes, from a multiple of 8";
  let arguments = (ins Buffer:$to, Offset:$to_offset, Buffer:$from, Offset:$from_offset);
}

def Gpu_CpAsyncCommitOp : Gpu_Op<"cp_async_commit"> {
  let summary = "Makes a group of the thread's copies since the last group";
  let assemblyFormat = "attr-dict";
}

def Gpu_CpAsyncWaitOp : Gpu_Op<"cp_async_wait"> {
  let summary = "Until all but the thread's last `pending` groups have arrived, or without that all its copies";
  let arguments = (ins OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$pending);
  let assemblyFormat = "attr-dict";
}

def Gpu_LdmatrixOp : Gpu_Op<"ldmatrix"> {
  let summary = "Four matrices of 8 rows of 16 bytes from shared memory";
  let description = [{
    Lane `8 * m + r` names row `r` of matrix `m`. Lane `4 * g + t` gets a word of each: word `t` of its row `g`,
    or if `transposed` the elements `2 * t` and `2 * t + 1` of that column.
  }];
  let arguments = (ins Buffer:$buffer, Offset:$offset, UnitAttr:$transposed);
  let results = (outs I32:$m0, I32:$m1, I32:$m2, I32:$m3);
  let hasVerifier = 1;
}

def Gpu_MmaOp : Gpu_Op<"mma"> {
  let summary = "`a * b + c` for a warp; the operands are a thread's registers of each, in that order";
  let description = [{ `instruction` names an `ir::MmaShape`. Either factor of one for bytes may be unsigned. }];
  let arguments = (ins Variadic<AnyType>:$registers, StrAttr:$instruction, UnitAttr:$unsigned_a, UnitAttr:$unsigned_b);
  let results = (outs Variadic<AnyType>:$sums);
  let hasVerifier = 1;
}

def Gpu_WgmmaOp : Gpu_Op<"wgmma"> {
  let summary = "Starts to add [64, k] times [k, `columns`] to the sums of a warpgroup, or unless `adds` to set them";
  let description = [{
    The depth k is 32 bytes, and `types` has those of both factors in the words of PTX, as in "bf16.bf16".
    The operands are `adds`, the place of the sums, the left factor, and the place of the right one. A thread has
    two rows of the sums, `pitch` registers apart. The left factor is a place, or four registers as for `mma`.
    A factor's place is followed by a constant number of elements to skip, so that several products can share the
    work on one address. It is the corner of a part of a `SharedTile`, whose panels lie `panel_bytes` apart. Its
    rows run along the depth unless it is transposed.
  }];
  let arguments = (ins Variadic<AnyType>:$arguments, StrAttr:$types, I32Attr:$columns,
                   I32Attr:$pitch, I32Attr:$panel_bytes, UnitAttr:$transposed_a, UnitAttr:$transposed_b);
}

def Gpu_WgmmaFenceOp : Gpu_Op<"wgmma_fence"> {
  let summary = "Lets the products that follow see what the thread has written to their registers";
  let assemblyFormat = "attr-dict";
}

def Gpu_WgmmaCommitOp : Gpu_Op<"wgmma_commit"> {
  let summary = "Makes a group of the warpgroup's products since the last group";
  let assemblyFormat = "attr-dict";
}

def Gpu_WgmmaWaitOp : Gpu_Op<"wgmma_wait"> {
  let summary = "Until all but the warpgroup's last `pending` groups of products are done";
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative]>:$pending);
  let assemblyFormat = "attr-dict";
}

def Gpu_ProxyFenceOp : Gpu_Op<"proxy_fence"> {
  let summary = "Lets `wgmma` see what the thread has written to shared memory, after the next barrier";
  let assemblyFormat = "attr-dict";
}

def Gpu_TensorMapOp : Gpu_Op<"tensor_map"> {
  let summary = "The address of a parameter of the kernel that is an `artifact::TmaDescriptor`";
  let arguments = (ins I32Attr:$input, I32Attr:$rows, I32Attr:$columns, I64Attr:$pitch, I32Attr:$origins,
                   I32Attr:$box_rows, I32Attr:$element_bytes);
  let results = (outs I64:$result);
}

def Gpu_TmaLoadOp : Gpu_Op<"tma_load"> {
  let summary = "Starts to copy a box to shared memory, swizzled and with zeros outside the matrix";
  let description = [{ The `mbarrier` counts its bytes as they arrive. }];
  let arguments = (ins Buffer:$to, Offset:$to_offset, Buffer:$mbarrier, Offset:$mbarrier_offset, I64:$map,
                   I32:$column, I32:$row, I32:$origin);
}

def Gpu_MbarrierInitOp : Gpu_Op<"mbarrier_init"> {
  let summary = "Makes 8 bytes of shared memory a barrier whose phases end after so many arrivals";
  let arguments = (ins Buffer:$mbarrier, Offset:$offset, I32:$arrivals);
}

def Gpu_MbarrierArriveOp : Gpu_Op<"mbarrier_arrive"> {
  let summary = "Arrives, after what the thread has written";
  let arguments = (ins Buffer:$mbarrier, Offset:$offset);
}

def Gpu_CpAsyncArriveOp : Gpu_Op<"cp_async_arrive"> {
  let summary = "Keeps the phase from ending until the thread's copies by `cp_async` have arrived";
  let arguments = (ins Buffer:$mbarrier, Offset:$offset);
}

def Gpu_MbarrierExpectOp : Gpu_Op<"mbarrier_expect"> {
  let summary = "Arrives, and lets the phase end once so many bytes have come";
  let arguments = (ins Buffer:$mbarrier, Offset:$offset, I32:$bytes);
}

def Gpu_MbarrierWaitOp : Gpu_Op<"mbarrier_wait"> {
  let summary = "Until the phase of this parity has ended";
  let arguments = (ins Buffer:$mbarrier, Offset:$offset, I32:$parity);
}

def Gpu_NamedBarrierOp : Gpu_Op<"named_barrier"> {
  let summary = "Arrives at a barrier from 1 to 15 that so many threads come to, and may wait for them";
  let arguments = (ins I32:$number, I32:$threads, UnitAttr:$waits);
}

def Gpu_WarpBarrierOp : Gpu_Op<"warp_barrier"> {
  let summary = "A barrier for the threads of a warp";
  let assemblyFormat = "attr-dict";
}

def Gpu_SetmaxnregOp : Gpu_Op<"setmaxnreg"> {
  let summary = "Gives the block a warpgroup's registers beyond so many for each thread, or waits to get that many";
  let arguments = (ins I32Attr:$count, UnitAttr:$increases);
  let assemblyFormat = "attr-dict";
}

def Gpu_UniformOp : Gpu_Op<"uniform"> {
  let summary = "A number that is the same in a whole warp, which the compiler then keeps in one register for it";
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
}

def Gpu_PinOp : Gpu_Op<"pin", [AllTypesMatch<["value", "result"]>]> {
  let summary = "The same number, which the compiler must compute before this point and may use only after it";
  let arguments = (ins AnyTypeOf<[I32, F32]>:$value);
  let results = (outs AnyTypeOf<[I32, F32]>:$result);
}

def Gpu_AwaitPredecessorOp : Gpu_Op<"await_predecessor"> {
  let summary = "Until the kernel before this one has ended, which a launch that starts early does not wait for";
  let assemblyFormat = "attr-dict";
}

def Gpu_CvtPairOp : Gpu_Op<"cvt_pair"> {
  let summary = "A word of two numbers rounded to a type, the first in its lower half";
  let arguments = (ins F32:$first, F32:$second, TypeAttrOf<AnyTypeOf<[F16, BF16]>>:$element);
  let results = (outs I32:$result);
}

def Gpu_Ex2Op : Gpu_Op<"ex2"> {
  let summary = "2 to a power, within 2 ulp, and 0 in place of a subnormal";
  let arguments = (ins F32:$exponent);
  let results = (outs F32:$result);
}
