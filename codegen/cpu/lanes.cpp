#include "cpu/lanes.h"

#include <bit>

#include "emit/pointwise.h"

namespace weft::codegen::cpu {
namespace {

Number pick(Number a, Number b, int lanes, llvm::function_ref<int64_t(int)> source) {
  return codegen::shuffle(a, b, llvm::map_to_vector(llvm::seq(lanes), source));
}

}  // namespace

Number reinterpret(Number x, DType dtype) {
  mlir::ImplicitLocOpBuilder& b = x.builder();
  const int64_t lanes = x.lanes() * size_of(x.dtype()) / size_of(dtype);
  const mlir::Type element = dtype == bf16 ? b.getBF16Type() : number_type(b.getContext(), dtype, 0);
  return {b, mlir::vector::BitCastOp::create(b, mlir::VectorType::get(lanes, element), x.value()), dtype};
}

Number pad_lanes(Number x, int count, int lanes, Scalar filler) {
  if (count == lanes) return x.splat(lanes);
  return pick(x.splat(count), x.like(filler).splat(count), lanes,
              [&](int lane) { return std::min(lane, count); });
}

Number reduce_lanes(ir::Reduction kind, Number x) {
  if (x.lanes() == 0) return x;
  x = pad_lanes(x, x.lanes(), std::bit_ceil<unsigned>(x.lanes()), ir::identity_of(kind, x.dtype()));
  for (int half = x.lanes() / 2; half > 1; half /= 2)
    x = combine(kind, take_lanes(x, 0, half), take_lanes(x, half, half));
  return x.lanes() == 1 ? x.lane(0) : combine(kind, x.lane(0), x.lane(1));
}

// Each round combines neighbouring lanes, and packs what is left of two vectors into one.
Number reduce_each(ir::Reduction kind, Numbers vectors) {
  const int count = std::bit_ceil(vectors.size());
  vectors.resize(count, vectors.back());
  for (int each = vectors[0].lanes(); each > 1; each /= 2) {
    const Numbers before = std::exchange(vectors, {});
    const int lanes = before[0].lanes() / (before.size() > 1 ? 1 : 2);
    for (size_t i = 0; i < before.size(); i += 2) {
      const Number a = before[i], b = before[std::min(i + 1, before.size() - 1)];
      const Number even = pick(a, b, lanes, [](int lane) { return 2 * lane; });
      vectors.push_back(combine(kind, even, pick(a, b, lanes, [](int lane) { return 2 * lane + 1; })));
    }
  }
  return pick(vectors.front(), vectors.back(), count, [](int lane) { return lane; });
}

// Each shuffle is one x86 instruction: first interleaves within each 16 bytes, then exchanges of such blocks.
Numbers transpose_lanes(Numbers rows) {
  const int side = std::ssize(rows), block = std::min<int>(side, 16 / size_of(rows[0].dtype()));
  for (int round = 1; round < block; round *= 2) {
    const Numbers before = rows;
    for (int row = 0; row < side; ++row) {
      const int first = row / block * block + row % block / 2, from = row % 2 * block / 2;
      rows[row] = pick(before[first], before[first + block / 2], side, [&](int lane) {
        return lane / block * block + from + lane % block / 2 + lane % 2 * side;
      });
    }
  }
  for (int size = block; size < side; size *= 2) {
    const Numbers before = rows;
    for (int row = 0; row < side; ++row)
      rows[row] = pick(before[row & ~size], before[row | size], side, [&](int lane) {
        return (lane & ~size) + (row & size) + ((lane & size) != 0 ? side : 0);
      });
  }
  return rows;
}

}  // namespace weft::codegen::cpu
