#include "gpu/block.h"

#include <mlir/Dialect/GPU/IR/GPUDialect.h>

#include <bit>

#include "emit/conversion.h"
#include "gpu/ops/ops.h"

namespace weft::codegen::gpu {
namespace {

// Each thread reads this many of its team's values from shared memory for each pair of barriers.
constexpr int exchange_radix = 16;

Index thread_of(KernelBuilder& kernel, int threads) {
  auto& b = kernel.builder();
  b.getContext()->loadDialect<mlir::gpu::GPUDialect>();
  const mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&kernel.function().front());
  const mlir::Value id = mlir::gpu::ThreadIdOp::create(b, mlir::gpu::Dimension::x);
  return kernel.bind({b, mlir::arith::IndexCastOp::create(b, b.getI32Type(), id), i32}, threads);
}

/// The value of the thread whose number differs in the bits of `mask`.
Number swapped(Number x, int mask, int warp) {
  const Number wide = size_of(x.dtype()) < 4 ? convert(x, u32) : x;
  auto shuffle =
      mlir::gpu::ShuffleOp::create(x.builder(), wide.value(), mask, warp, mlir::gpu::ShuffleMode::XOR);
  return convert(wide.with(shuffle.getShuffleResult()), x.dtype());
}

void mark_last_loop(KernelBuilder& kernel, bool unrolls) {
  std::prev(kernel.builder().getInsertionPoint())
      ->setAttr(unroll_marker, kernel.builder().getBoolAttr(unrolls));
}

}  // namespace

Buffer named(const Buffer& buffer, llvm::StringRef name) {
  buffer.memref.getDefiningOp()->setAttr(name_marker,
                                         mlir::StringAttr::get(buffer.memref.getContext(), name));
  return buffer;
}

int Grid::threads_for(int64_t count, const Target& target) {
  return std::clamp<int64_t>(std::bit_ceil<uint64_t>(count), min_threads, target.block_threads);
}

Block::Block(KernelBuilder& kernel, const Grid& grid)
    : kernel(kernel),
      grid(grid),
      number(kernel.bind(kernel.task(), grid.blocks)),
      thread(thread_of(kernel, grid.threads)) {}

Block::Block(const Block& whole, int first_thread, int threads, int barrier)
    : kernel(whole.kernel),
      grid{whole.grid.blocks, threads},
      number(whole.number),
      thread(kernel.bind(kernel.evaluate(whole.thread - first_thread), threads)),
      first_thread(first_thread),
      barrier_(barrier) {}

Number Block::phase() const {
  auto& b = kernel.builder();
  return {b, ops::PhaseOp::create(b, b.getI32Type()), i32};
}

Buffer Block::shared(llvm::StringRef name, DType dtype, int64_t size, int alignment) const {
  return named(kernel.allocate(dtype, size, alignment), name);
}

Buffer Block::reuse(const Buffer& first, llvm::StringRef name, DType dtype, int64_t size) const {
  return named(kernel.reuse(first, dtype, size), name);
}

Buffer Block::registers(llvm::StringRef name, DType dtype, int64_t size) const {
  auto& b = kernel.builder();
  const mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&kernel.function().front());
  const auto type = mlir::MemRefType::get({size}, number_type(b.getContext(), storage_type(dtype), 0));
  return named({mlir::memref::AllocaOp::create(b, type), dtype, size}, name);
}

void Block::barrier(Memory memory) const {
  if (barrier_ > 0) {
    const Number name = word(barrier_), threads = word(grid.threads);
    ops::NamedBarrierOp::create(kernel.builder(), name.value(), threads.value(), /*waits=*/true);
    return;
  }
  mlir::Operation* op = mlir::gpu::BarrierOp::create(kernel.builder());
  if (memory == Memory::all) op->setAttr(global_marker, kernel.builder().getUnitAttr());
}

Numbers Block::fold(int64_t count, const Numbers& state, Step step) const {
  if (count == 1) return step(0, state);
  return fold_range(0, count <= INT32_MAX ? word(count) : kernel.integer(count), state,
                    [&](Number i, const Numbers& now) { return step(kernel.bind(i, count), now); });
}

Numbers Block::rolled_fold(int64_t count, const Numbers& state, Step step) const {
  const Numbers result = fold(count, state, step);
  if (count != 1) mark_last_loop(kernel, /*unrolls=*/false);
  return result;
}

void Block::repeat(int64_t count, Body body) const {
  fold(count, {}, [&](const Index& i, const Numbers&) {
    body(i);
    return Numbers{};
  });
}

void Block::unrolled(int64_t count, Body body) const {
  repeat(count, body);
  if (count != 1) mark_last_loop(kernel, /*unrolls=*/true);
}

void Block::rolled(int64_t count, Body body) const {
  repeat(count, body);
  if (count != 1) mark_last_loop(kernel, /*unrolls=*/false);
}

void Block::rolled_range(Number begin, Number end, llvm::function_ref<void(Number)> body) const {
  for_range(begin, end, body);
  mark_last_loop(kernel, /*unrolls=*/false);
}

Number Block::is_below(const Index& index, int64_t extent) const {
  return index.max() < extent ? Number() : kernel.evaluate(index) < extent;
}

void Block::within(const Index& index, int64_t extent, Body body) const {
  const Number is_inside = is_below(index, extent);
  is_inside ? when(is_inside, [&] { body(kernel.bind(kernel.evaluate(index), extent)); }) : body(index);
}

void Block::if_live(Number is_live, bool has_barriers, llvm::function_ref<void()> body) const {
  is_live && (!has_barriers || kernel.target().warp_threads > 0) ? when(is_live, body) : body();
}

Numbers Block::all_reduce(Numbers values, Teams teams, Combine combine) {
  const int warp = kernel.target().warp_threads;
  for (; teams.size > 1 && teams.stride < warp; teams = {teams.size / 2, teams.stride * 2})
    for (Number& value : values) {
      // Both take the operands in one order, which decides between the two zeros.
      const Number other = swapped(value, teams.stride, warp),
                   is_first = equal(kernel.evaluate(thread / teams.stride % 2), 0);
      value = combine(select(is_first, value, other), select(is_first, other, value));
    }

  const DType dtype = values.front().dtype();
  while (teams.size > 1) {
    if (exchanges_[dtype].size < grid.threads * std::ssize(values)) {
      exchanges_[dtype] = shared("exchange", dtype, grid.threads * values.size());
      // PoCL 7 would load a total again where it is used, past the barriers and after the next exchange.
      if (warp == 0)
        exchanges_[dtype].memref.getDefiningOp()->setAttr(volatile_marker, kernel.builder().getUnitAttr());
    }
    const Buffer& exchange = exchanges_.at(dtype);
    const Teams near{std::min(teams.size, exchange_radix), teams.stride};
    barrier(Memory::all);
    for (auto [i, value] : llvm::enumerate(values))
      kernel.store(exchange, thread + i * grid.threads, 1, value);
    barrier();
    const auto of = [&](const Index& member, size_t i) {
      return kernel.load(exchange, near.mate(thread, member) + i * grid.threads, 1);
    };
    for (auto [i, value] : llvm::enumerate(values)) value = of(0, i);
    values = fold(near.size - 1, values, [&](const Index& member, Numbers now) {
      for (auto [i, value] : llvm::enumerate(now)) value = combine(value, of(member + 1, i));
      return now;
    });
    teams = {teams.size / near.size, teams.stride * near.size};
  }
  return values;
}

Number both(Number a, Number b) { return a && b ? a & b : a ? a : b; }

}  // namespace weft::codegen::gpu
