#include "gpu/mma/epilogue.h"

#include <numeric>

#include "weft/ir/traversal.h"

namespace weft::codegen::gpu {

using namespace ir;

// The vectors whose loads a thread has under way at once.
constexpr int vectors_at_once = 4;

mlir::Value staged_value(const KernelView& view) {
  const mlir::Value product = view.dominant.front()->getResult(0);
  for (mlir::Value value = product; dtype_of(product) == f32 && value.hasOneUse();) {
    mlir::Operation* user = *value.user_begin();
    if (llvm::isa<CastOp>(user) && is_half(dtype_of(user->getResult(0)))) return user->getResult(0);
    if (!llvm::isa<ReshapeOp>(user)) break;
    value = user->getResult(0);
  }
  return product;
}

int epilogue_ops(const KernelView& view) {
  constexpr int costly_op = 8;
  int ops = 0;
  for (mlir::Operation* op :
       dependency_order(view.outputs, [](mlir::Value value) { return is_inlinable(value.getDefiningOp()); }))
    ops += has<trait::Costly>(op) ? costly_op : has<trait::Pointwise>(op);
  return ops;
}

Epilogue::Epilogue(const KernelView& view, const Block& block, const MatmulShape& shape,
                   const MatmulTiling& t, const ResultTile& tile, const Buffer* place)
    : view_(view),
      block_(block),
      kernel_(block.kernel),
      shape_(shape),
      t_(t),
      tile_(tile),
      lanes_(std::gcd(shape.columns, 8)),
      staged_(staged_value(view)) {
  const DType dtype = dtype_of(staged_);
  const int64_t size = int64_t{t.rows} * t.pitch();
  product_ =
      place != nullptr ? block.reuse(*place, "product", dtype, size) : block.shared("product", dtype, size);
  if (is_half(dtype)) pairs_ = block.reuse(product_, "pairs", u32, size / 2);
}

void Epilogue::put(const Block& owners, const Buffer& sums, const Corner& of_warp, int rows) const {
  const int64_t each = sums.size / (rows / 8);
  owners.unrolled(rows / 8, [&](const Index& i) {
    owners.unrolled(each / 2, [&](const Index& j) {
      const Index row = of_warp.row + i * 8 + owners.thread % min_threads / 4;
      const Index place = row * t_.pitch() + of_warp.column + j * 8 + owners.thread % 4 * 2;
      const Number pair = kernel_.load(sums, i * each + j * 2 + Index::lane(2), 2);
      if (pairs_.memref)
        kernel_.store(pairs_, place / 2, 1, round_pair(kernel_, product_.dtype, pair.lane(0), pair.lane(1)));
      else
        kernel_.store(product_, place + Index::lane(2), 2, pair);
    });
  });
}

Epilogue::Vector Epilogue::vector_at(const Index& turn) const {
  const Index number = turn * block_.grid.threads + block_.thread;
  const Index i = number / (t_.columns / lanes_), j = number % (t_.columns / lanes_);
  const Index row = tile_.first_row + i, vector = tile_.first_column / lanes_ + j;
  return {i * t_.pitch() + j * lanes_,
          (tile_.batch * shape_.rows + row.clamped(shape_.rows)) * shape_.columns +
              vector.clamped(shape_.columns / lanes_) * lanes_,
          both(block_.is_below(row, shape_.rows), block_.is_below(vector, shape_.columns / lanes_))};
}

std::vector<Access> Epilogue::outputs_at(const Index& position) const {
  std::vector<Access> outputs;
  outputs.reserve(view_.outputs.size());
  for (const mlir::Value output : view_.outputs) outputs.push_back({output, position});
  return outputs;
}

void Epilogue::prefetch() const {
  block_.rolled(vectors_each(), [&](const Index& turn) {
    codegen::prefetch(kernel_, outputs_at(vector_at(turn).position), Cache::level2);
  });
}

void Epilogue::finish() const {
  int together = vectors_at_once;
  while (vectors_each() % together != 0) --together;
  const Index lanes = Index::lane(lanes_);
  block_.rolled(vectors_each() / together, [&](const Index& group) {
    Elements loaded(kernel_, lanes_);
    std::vector<Vector> vectors;
    for (int i = 0; i < together; ++i) {
      vectors.push_back(vector_at(group * together + i));
      loaded.preload(outputs_at(vectors.back().position + lanes));
    }
    for (const Vector& vector : vectors) {
      const auto emit = [&] {
        Elements elements = loaded;
        elements.provide(staged_, kernel_.load(product_, vector.in_tile + lanes, lanes_));
        view_.emit_outputs(kernel_, elements, vector.position + lanes, 0, lanes_);
      };
      vector.is_inside ? when(vector.is_inside, emit) : emit();
    }
  });
}

}  // namespace weft::codegen::gpu
