#include "gpu/mma/wgmma.h"

#include "gpu/ops/ops.h"

namespace weft::codegen::gpu {
namespace {

std::string_view ptx_name_of(DType dtype) {
  return dtype == f8e4m3fn ? "e4m3" : dtype == f8e5m2 ? "e5m2" : name_of(dtype);
}

}  // namespace

void wgmma(KernelBuilder& kernel, const Buffer& sums, int columns,
           const std::variant<TileFactor, Numbers>& left, const TileFactor& right, bool adds,
           int first_column) {
  llvm::SmallVector<mlir::Value> arguments{kernel.constant(boolean, adds).value(), sums.memref,
                                           kernel.constant(i32, first_column / 4).value()};
  const auto add_place = [&](const TileFactor& factor) {
    const Index corner = factor.tile.corner_of(factor.stage, factor.row, factor.column);
    arguments.push_back(factor.tile.buffer().memref);
    arguments.push_back(kernel.evaluate(corner - corner.constant()).value());
    arguments.push_back(kernel.constant(i32, corner.constant()).value());
  };
  const TileFactor* left_tile = std::get_if<TileFactor>(&left);
  if (left_tile != nullptr)
    add_place(*left_tile);
  else
    for (const Number& word : std::get<Numbers>(left)) arguments.push_back(word.value());
  add_place(right);
  const std::string types =
      fmt::format("{}.{}", ptx_name_of((left_tile != nullptr ? *left_tile : right).tile.dtype()),
                  ptx_name_of(right.tile.dtype()));
  ops::WgmmaOp::create(kernel.builder(), arguments, types, columns, sums.size / 2, right.tile.panel_bytes(),
                       left_tile != nullptr && left_tile->is_transposed, right.is_transposed);
}

void wgmma_batch(const Block& block, llvm::ArrayRef<Buffer> registers, llvm::function_ref<void()> start) {
  pin(block, registers);
  ops::WgmmaFenceOp::create(block.kernel.builder());
  start();
  ops::WgmmaCommitOp::create(block.kernel.builder());
}

void wgmma_wait(const Block& block, int pending, llvm::ArrayRef<Buffer> registers) {
  ops::WgmmaWaitOp::create(block.kernel.builder(), pending);
  pin(block, registers);
}

void pin(const Block& block, llvm::ArrayRef<Buffer> registers) {
  KernelBuilder& kernel = block.kernel;
  for (const Buffer& array : registers)
    block.unrolled(array.size, [&](const Index& i) {
      const Number number = kernel.load(array, i, 1);
      kernel.store(
          array, i, 1,
          number.with(ops::PinOp::create(kernel.builder(), number.value().getType(), number.value())));
    });
}

void proxy_fence(KernelBuilder& kernel) { ops::ProxyFenceOp::create(kernel.builder()); }

Number uniform(Number x) {
  return x.with(ops::UniformOp::create(x.builder(), x.value().getType(), x.value()));
}

Index first_row_of_warpgroup(const Block& block) {
  const int groups = block.grid.threads / warpgroup_threads;
  if (groups == 1) return 0;
  return block.kernel.bind(uniform(block.kernel.evaluate(block.thread / warpgroup_threads)), groups) *
         warpgroup_rows;
}

}  // namespace weft::codegen::gpu
