// The verifiers of the GPU's instructions.

#include <doctest/doctest.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Parser/Parser.h>

#include "gpu/ops/ops.h"
#include "weft/ir/ops.h"

namespace {

/// The first error, or nothing.
std::string error_in(std::string_view op) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<weft::codegen::gpu::ops::GpuDialect, mlir::func::FuncDialect,
                      mlir::memref::MemRefDialect>();
  const std::string text = fmt::format(R"(
!halves = memref<64xi16>
!bytes = memref<64xi8>
func.func @kernel(%global: !halves, %scratch: memref<128xi8>, %at: index, %i: i32, %f: f32, %b: i1) {{
  %halves = memref.view %scratch[%at][] : memref<128xi8> to !halves
  %bytes = memref.view %scratch[%at][] : memref<128xi8> to !bytes
  {}
  return
}})",
                                       op);
  const auto parse = [&] { return mlir::success(mlir::parseSourceString(text, &context).get() != nullptr); };
  return weft::ir::first_error(&context, parse).value_or("");
}

}  // namespace

TEST_CASE("an instruction takes only the memory and the registers that PTX allows") {
  const auto mma = [](std::string_view attributes) {
    return fmt::format(
        "%d:4 = weft_gpu.mma %i, %i, %i, %i, %i, %i, %f, %f, %f, %f {{{}}} : (i32, i32, i32, i32, i32, i32, "
        "f32, f32, f32, f32) -> (f32, f32, f32, f32)",
        attributes);
  };
  const std::pair<std::string, std::string> cases[] = {
      {"weft_gpu.cp_async %halves, %i, %global, %i, %b : (!halves, i32, !halves, i32, i1) -> ()", ""},
      {"weft_gpu.cp_async %global, %i, %halves, %i, %b : (!halves, i32, !halves, i32, i1) -> ()",
       "to shared memory"},
      {"weft_gpu.cp_async %bytes, %i, %global, %i, %b : (!bytes, i32, !halves, i32, i1) -> ()", "the width"},
      {"weft_gpu.cp_async_wait {pending = -1 : i32}", "non-negative"},
      {"%m:4 = weft_gpu.ldmatrix %bytes, %i : (!bytes, i32) -> (i32, i32, i32, i32)", ""},
      {"%m:4 = weft_gpu.ldmatrix %global, %i : (!halves, i32) -> (i32, i32, i32, i32)",
       "reads shared memory"},
      {"%m:4 = weft_gpu.ldmatrix %bytes, %i {transposed} : (!bytes, i32) -> (i32, i32, i32, i32)", "16 bits"},
      {mma(R"(instruction = "mma.m16n8k16.bf16")"), ""},
      {mma(R"(instruction = "mma.m16n8k32.i8")"), "and gives"},
      {mma(R"(instruction = "mma.m16n8k16.f16", unsigned_a)"), "only for bytes"},
      {mma(R"(instruction = "mma.m4n4k4.f16")"), "has no instruction"},
      {"%p = weft_gpu.cvt_pair %f, %f {element = f32} : (f32, f32) -> i32", "element"}};
  for (const auto& [op, expected] : cases) {
    const std::string error = error_in(op);
    INFO(std::string(op), " gave: ", error);
    CHECK((expected.empty() ? error.empty() : error.find(expected) != std::string::npos));
  }
}
