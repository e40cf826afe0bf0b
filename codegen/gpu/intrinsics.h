#pragma once

// Adds the instructions of ops/ops.td, which says what each does.

#include "emit/kernel_builder.h"

namespace weft::codegen::gpu {

/// An element of a buffer.
struct Place {
  const Buffer& buffer;
  Index position;
};

/// Without a number for `is_inside`, it is.
void cp_async(KernelBuilder& kernel, const Place& from, const Place& to, Number is_inside);
void cp_async_8(KernelBuilder& kernel, const Place& from, const Place& to);
void cp_async_commit(KernelBuilder& kernel);
void cp_async_wait(KernelBuilder& kernel, std::optional<int> pending = std::nullopt);

Numbers ldmatrix(KernelBuilder& kernel, const Place& row, bool is_transposed);

/// The instruction that a schedule names. Without such a one, it fails at the op.
const ir::MmaShape& mma_named(std::string_view name, mlir::Operation* op);
/// `is_unsigned` is for each factor of bytes.
Numbers mma(KernelBuilder& kernel, const ir::MmaShape& shape, const Numbers& a, const Numbers& b,
            const Numbers& c, std::array<bool, 2> is_unsigned = {});

void await_predecessor(KernelBuilder& kernel);

Number round_pair(KernelBuilder& kernel, DType dtype, Number first, Number second);
Number quick_exp2(KernelBuilder& kernel, Number x);

}  // namespace weft::codegen::gpu
