#include "weft/ir/attention.h"

#include <limits>

#include "weft/ir/index_map.h"

namespace weft::ir {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

llvm::SmallVector<mlir::NamedAttribute> attributes_of(const Attention& attention, Builder& b) {
  if (!attention.zero_masked_rows) return {};
  return {{"zero_masked_rows", b.getUnitAttr()}};
}

/// The steps that both definitions start with.
struct Softmax {
  Softmax(const Attention& a, Builder& b) {
    const Extents shape = shape_of(a.bias);
    const int64_t last = std::ssize(shape) - 1;
    // Keys that no query sees may hold anything.
    const auto used = [&](Expr rows) {
      const Expr count = reduce(Reduction::max, b(a.limits), last - 1);
      return keep(less(b.iota(rows.shape(), last - 1), broadcast(count, rows.shape())), rows);
    };
    key = used(b(a.key));
    value = used(b(a.value));
    visible = less(b.iota(shape, last), broadcast(b(a.limits), shape));

    const Expr products = keep(b(a.mask), matmul(b(a.query), transpose(key)));
    const Expr biased = cast(cast(products + cast(b(a.bias), key.dtype()), dtype_of(a.bias)), key.dtype());
    const Expr scores = select(visible, biased, biased.like(-infinity));
    maximum = reduce(Reduction::max, scores, last);
    maximum = select(equal(maximum, maximum.like(-infinity)), maximum.like(0), maximum);
    const Expr weights = apply<ExpOp>(scores - broadcast(maximum, shape));
    total = reduce(Reduction::sum, weights, last);
    if (a.zero_masked_rows) total = select(equal(total, total.like(0)), total.like(1), total);
    probabilities = weights / broadcast(total, shape);
  }

  Expr key, value, visible, maximum, total, probabilities;
};

}  // namespace

Attention Attention::of(mlir::Operation* op) {
  Attention a;
  visit(op, [&]<class Op>(Op typed) {
    if constexpr (Has<Op, trait::Attends>)
      a = {typed.getQuery(), typed.getKey(),  typed.getValue(), typed.getLimits(),
           typed.getMask(),  typed.getBias(), typed.getKeep(),  typed.getZeroMaskedRows()};
  });
  if (const auto scales = op->getAttrOfType<mlir::DenseF64ArrayAttr>("scales"))
    llvm::copy(scales.asArrayRef().take_front(a.scales.size()), a.scales.begin());
  return a;
}

llvm::SmallVector<mlir::OpOperand*, 4> Attention::factors_of(mlir::Operation* op) {
  llvm::SmallVector<mlir::OpOperand*, 4> factors(llvm::make_pointer_range(op->getOpOperands().take_front(3)));
  if (auto gradient = llvm::dyn_cast<AttentionGradientOp>(op))
    factors.push_back(&gradient.getCotangentMutable());
  return factors;
}

bool Attention::fits_tensor_cores(const Target& target) const {
  const int64_t widest = target.has_wgmma() && dtype_of(query) != f64 ? 256 : 128;
  const auto fits = [&](mlir::Value matrix) {
    return shape_of(matrix).back() % 8 == 0 && shape_of(matrix).back() <= widest;
  };
  return shape_of(query).end()[-2] > target.decoding_queries() && fits(key) && fits(value);
}

Attention Attention::plain(Expr query, Expr key, Expr value) {
  Builder& b = query.builder();
  const int64_t last = query.rank() - 1, keys = key.shape()[last - 1];
  const Shape scores = with_extent(query.shape(), last, keys);
  return {query,
          key,
          value,
          b.constant(i64, with_extent(scores, last, 1), keys),
          b.constant(boolean, scores, true),
          b.constant(query.dtype(), scores, 0),
          b.constant(query.dtype(), scores, 1)};
}

void Attention::tighten_limits(Builder& b) {
  Expr compact = b(bias);
  const int64_t last = compact.rank() - 1, keys = compact.shape()[last];
  if (size_of(bias) == 0 || !varies_along(bias, last)) return;
  for (int64_t axis = 0; axis < last; ++axis)
    if (!varies_along(bias, axis)) compact = slice(compact, axis, 0, 1);
  const Expr ends = cast(b.iota(compact.shape(), last), keys <= INT32_MAX ? i32 : i64) + 1;
  Expr found =
      reduce(Reduction::max, select(equal(compact, compact.like(-infinity)), ends.like(0), ends), last);
  // A row of NaN spoils the gradient of every key, as it does in plain ops.
  if (!zero_masked_rows) found = select(equal(found, found.like(0)), found.like(keys), found);
  limits = apply<MinOp>(b(limits), broadcast(cast(found, i64), shape_of(limits)));
}

AttentionOp Attention::build(Builder& b) const {
  const Expr q = b(query);
  const mlir::Type per_row = b.type(q.dtype(), shape_of(limits));
  const mlir::Type output = b.type(q.dtype(), with_extent(q.shape(), q.rank() - 1, shape_of(value).back()));
  return b.add<AttentionOp>({output, per_row, per_row}, operands(), attributes_of(*this, b));
}

AttentionGradientOp Attention::build_gradient(Builder& b, mlir::ValueRange rest) const {
  Values all = operands();
  llvm::append_range(all, rest);
  const mlir::Type per_score = b.type(dtype_of(query), shape_of(bias));
  return b.add<AttentionGradientOp>({query.getType(), key.getType(), value.getType(), per_score}, all,
                                    attributes_of(*this, b));
}

Values Attention::define(Builder& b) const {
  const Softmax s(*this, b);
  return {matmul(s.probabilities * b(keep), s.value), s.maximum, apply<LogOp>(s.total)};
}

Values Attention::define_gradient(Expr cotangent) const {
  Builder& b = cotangent.builder();
  const Softmax s(*this, b);
  const Expr p = s.probabilities, of_kept = matmul(cotangent, transpose(s.value)), of_p = of_kept * b(keep);
  const Expr of_scores = ir::keep(s.visible, p * (of_p - spread(Reduction::sum, p * of_p, p.rank() - 1)));
  const Expr of_products = ir::keep(b(mask), of_scores);
  return {matmul(of_products, s.key), matmul(transpose(of_products), b(query)),
          matmul(transpose(p * b(keep)), cotangent), of_scores, p * of_kept};
}

}  // namespace weft::ir
