#include "gpu/intrinsics.h"

#include "gpu/ops/ops.h"

namespace weft::codegen::gpu {
namespace {

Numbers results_of(KernelBuilder& kernel, mlir::Operation* op, DType dtype) {
  Numbers numbers;
  for (const mlir::Value result : op->getResults()) numbers.emplace_back(kernel.builder(), result, dtype);
  return numbers;
}

}  // namespace

void cp_async(KernelBuilder& kernel, const Place& from, const Place& to, Number is_inside) {
  const Number to_offset = kernel.evaluate(to.position), from_offset = kernel.evaluate(from.position);
  ops::CpAsyncOp::create(kernel.builder(), to.buffer.memref, to_offset.value(), from.buffer.memref,
                         from_offset.value(),
                         (is_inside ? is_inside : kernel.constant(boolean, true)).value());
}

void cp_async_8(KernelBuilder& kernel, const Place& from, const Place& to) {
  const Number to_offset = kernel.evaluate(to.position), from_offset = kernel.evaluate(from.position);
  ops::CpAsync8Op::create(kernel.builder(), to.buffer.memref, to_offset.value(), from.buffer.memref,
                          from_offset.value());
}

void cp_async_commit(KernelBuilder& kernel) { ops::CpAsyncCommitOp::create(kernel.builder()); }

void cp_async_wait(KernelBuilder& kernel, std::optional<int> pending) {
  auto& b = kernel.builder();
  ops::CpAsyncWaitOp::create(b, pending ? b.getI32IntegerAttr(*pending) : mlir::IntegerAttr());
}

Numbers ldmatrix(KernelBuilder& kernel, const Place& row, bool is_transposed) {
  auto& b = kernel.builder();
  const llvm::SmallVector<mlir::Type> words(4, b.getI32Type());
  return results_of(kernel,
                    ops::LdmatrixOp::create(b, words, row.buffer.memref,
                                            kernel.evaluate(row.position).value(), is_transposed),
                    u32);
}

const ir::MmaShape& mma_named(std::string_view name, mlir::Operation* op) {
  const ir::MmaShape* shape = ir::MmaShape::named(name);
  if (shape == nullptr) ir::fail_at(op->getLoc(), "there is no instruction '{}'", name);
  if (is_float(shape->sums) != is_float(ir::dtype_of(op->getResult(0))))
    ir::fail_at(op->getLoc(), "the instruction '{}' is not for these types", name);
  return *shape;
}

Numbers mma(KernelBuilder& kernel, const ir::MmaShape& shape, const Numbers& a, const Numbers& b,
            const Numbers& c, std::array<bool, 2> is_unsigned) {
  llvm::SmallVector<mlir::Value> registers;
  for (const Number& number : llvm::concat<const Number>(a, b, c)) registers.push_back(number.value());
  const llvm::SmallVector<mlir::Type> sums(c.size(), c[0].value().getType());
  return results_of(
      kernel,
      ops::MmaOp::create(kernel.builder(), sums, registers, shape.name(), is_unsigned[0], is_unsigned[1]),
      shape.sums);
}

void await_predecessor(KernelBuilder& kernel) { ops::AwaitPredecessorOp::create(kernel.builder()); }

Number round_pair(KernelBuilder& kernel, DType dtype, Number first, Number second) {
  auto& b = kernel.builder();
  return {b,
          ops::CvtPairOp::create(b, b.getI32Type(), first.value(), second.value(),
                                 ir::element_type(b.getContext(), dtype)),
          u32};
}

Number quick_exp2(KernelBuilder& kernel, Number x) {
  return x.with(ops::Ex2Op::create(kernel.builder(), x.value().getType(), x.value()));
}

}  // namespace weft::codegen::gpu
