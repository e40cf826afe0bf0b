// What a GPU kernel needs beside MLIR's own dialects. All but `phase` are instructions of PTX, which the printer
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

def Gpu_CpAsyncOp : Gpu_Op<"cp_async"> {
  let summary = "Starts to copy 16 bytes from global to shared memory, or unless `is_inside` to write zeros there";
  let arguments = (ins Buffer:$to, Offset:$to_offset, Buffer:$from, Offset:$from_offset, I1:$is_inside);
  let hasVerifier = 1;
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
