// Sums of quantised values, from their codes. With `a` and `w` for codes, and K terms:
//
//     sum (a - za) sa (w - zw) sw  =  (sum a w - za sum w - zw (sum a - K za)) sa sw
//
// The sums wrap in i32, so the result is exact wherever it fits.

#include "lower/integer/affine.h"
#include "lower/packing.h"
#include "weft/ir/narrow.h"
#include "weft/ir/small_factor.h"
#include "weft/ir/traversal.h"
#include "weft/passes/precision.h"

namespace weft::passes {
namespace {

using namespace ir;

constexpr int64_t largest_level = 255;

bool fits(int64_t terms, int64_t largest_term, int64_t most) { return terms <= most / largest_term; }

/// Integer sums as a result of this type. A scale may be null, and otherwise broadcasts to them.
Expr scaled(Expr sums, DType dtype, std::initializer_list<Expr> scales) {
  Expr factor;
  for (const Expr scale : scales) {
    if (!scale) continue;
    const Expr each = broadcast(cast(scale, dtype), sums.shape());
    factor = factor ? factor * each : each;
  }
  return factor ? cast(sums, dtype) * factor : cast(sums, dtype);
}

/// A factor whose zero point and scale are the same throughout each sum, and have an extent of 1 there.
std::optional<Affine> within_sums(std::optional<Affine> x, Extents axes) {
  if (!x) return x;
  for (Expr* parameter : {&x->zero_point, &x->scale}) {
    if (!*parameter) continue;
    *parameter = same_along(*parameter, axes);
    if (!*parameter) return std::nullopt;
  }
  return x;
}

class Lowering {
 public:
  Lowering(const Module& module, Function entry, const Target& target, bool pack_weights)
      : module_(module), invariants_(entry), target_(target), pack_weights_(pack_weights) {}

  void lower(MatmulOp op) {
    if (!is_made_of_bytes(op.getRhs())) return;
    Builder b(op);
    // That is how a convolution asks for its filter in memory.
    auto filter = op.getRhs().getDefiningOp<MaterializeOp>();
    const Expr rhs = b(filter ? filter.getInput() : op.getRhs());
    const bool is_weight =
        filter || (pack_weights_ && invariants_.contains(rhs) && !invariants_.contains(op));
    const std::optional<Affine> right = Affine::of(rhs, invariants_);
    if (!right) return;

    const int64_t rank = rhs.rank(), depth = rhs.shape()[rank - 2];
    const auto a = within_sums(Affine::of(b(op.getLhs()), invariants_), rank - 1),
               w = within_sums(right, rank - 2);
    if (a && w && (dtype_of(op) == i32 || fits(depth, largest_level * largest_level, INT32_MAX)))
      op.replaceAllUsesWith(scaled(integer_product(*a, *w, is_weight), dtype_of(op), {a->scale, w->scale}));
    else if (is_weight && is_float(dtype_of(op)) && (filter || !is_byte(rhs.dtype())))
      op.replaceAllUsesWith(decoded_product(b(op.getLhs()), *right, dtype_of(op)));
  }

  /// Pools, means and depthwise convolutions.
  void lower(ReduceOp op) {
    Builder b(op);
    Expr sums;
    if (is_float(dtype_of(op)) && !invariants_.contains(op) && op.getKind() == Reduction::max)
      sums = maximum_of(b(op.getInput()), op.getAxes());
    if (is_float(dtype_of(op)) && !invariants_.contains(op) && op.getKind() == Reduction::sum)
      sums = sum_of(b(op.getInput()), op.getAxes());
    if (sums) op.replaceAllUsesWith(sums);
  }

 private:
  /// `weight` as the kernels read it best.
  Expr stored(Expr weight, bool is_for_dots) const {
    if (target_.has_tensor_cores && is_for_dots) return transpose(apply<PackOp>(transpose(weight)));
    if (target_.is_gpu() || weight.shape().back() == 1) return materialize(weight);
    return packed(weight, is_for_dots ? 4 : 1);
  }

  /// As it is now, in its variable.
  bool has_seven_bits(const Affine& weight) const {
    mlir::Value source = weight.codes;
    while (has<trait::Movement>(source.getDefiningOp())) source = source.getDefiningOp()->getOperand(0);
    auto read = source.getDefiningOp<ReadOp>();
    if (!read) return false;
    const Tensor& codes = module_.data(read.getVariable()).storage();
    const int middle = codes.dtype() == u8 ? 128 : 0;
    return std::ranges::all_of(codes.raw_span(), [&](std::byte code) {
      return static_cast<uint8_t>(std::to_integer<int>(code) - middle + 64) <= 128;
    });
  }

  // x86's dot products take unsigned bytes on the left, and NEON's signed ones.
  Expr integer_product(const Affine& left, const Affine& right, bool is_weight) const {
    const Affine a = left.with_codes(target_.level.starts_with("aarch64") ? i8 : u8),
                 w = right.with_codes(i8);
    const int64_t rank = a.codes.rank(), depth = a.codes.shape().back(), rest = is_weight ? -depth & 3 : 0;
    const Expr lhs = rest > 0 ? materialize(pad(a.codes, rank - 1, 0, rest)) : a.codes;
    Expr sums = matmul(lhs, is_weight ? stored(pad(w.codes, rank - 2, 0, rest), true) : w.codes, i32);

    Builder& b = sums.builder();
    const bool is_rectified = splat_of(a.zero_point).value_or(largest_level).as<int64_t>() == 0;
    if (const bool is_small = has_seven_bits(right);
        is_weight && target_.is_x86() && (is_small || is_rectified))
      sums.getDefiningOp()->setAttr(small_factor_marker, b.getI64IntegerAttr(is_small ? 1 : 0));

    const auto all = [&](Expr x) { return broadcast(x, sums.shape()); };
    if (a.has_zero_point())
      sums = sums - all(a.zero_point) * all(reduce(Reduction::sum, cast(w.codes, i32), rank - 2));
    if (!w.has_zero_point()) return sums;
    return sums - all(w.zero_point) *
                      all(reduce(Reduction::sum, cast(a.codes, i32), rank - 1) - a.zero_point * depth);
  }

  /// Only the weight is quantised. It stays bytes, which the kernel decodes.
  Expr decoded_product(Expr lhs, const Affine& w, DType dtype) const {
    const Expr outer = w.scale ? same_along(w.scale, w.codes.rank() - 2) : Expr();
    Expr rhs = stored(w.codes, false);
    if (w.has_zero_point()) rhs = decoding(decoding(cast(rhs, i32)) - w.zero_point);
    if (w.has_zero_point() || (w.scale && !outer)) rhs = decoding(cast(rhs, dtype));
    if (w.scale && !outer) rhs = decoding(rhs * cast(w.scale, dtype));
    return scaled(matmul(lhs, rhs, dtype), dtype, {outer});
  }

  std::optional<Affine> term(Expr x, Extents axes, double margin = 0) const {
    return within_sums(Affine::of(x, invariants_, margin), axes);
  }

  Expr maximum_of(Expr x, Extents axes) const {
    constexpr double margin = -std::numeric_limits<double>::infinity();
    const std::optional<Affine> taps = term(x, axes, margin);
    if (!taps || !taps->scale || splat_of(taps->scale).value_or(0).as<double>() <= 0) return {};
    const Expr best = reduce(Reduction::max, cast(taps->codes, i32), axes);
    const Expr number = scaled(best - taps->zero_point, x.dtype(), {taps->scale});
    return select(equal(best, best.like(Affine::margin_code)), number.like(margin), number);
  }

  Expr sum_of(Expr x, Extents axes) const {
    const int64_t terms = reduced_size(x.shape(), axes);
    if (auto product = x.getDefiningOp<MulOp>();
        product && fits(terms, largest_level * largest_level, INT32_MAX)) {
      Builder& b = x.builder();
      const auto a = term(b(product.getLhs()), axes), w = term(b(product.getRhs()), axes);
      if (a && w) return scaled(sum_of_products(*a, *w, axes, x.dtype()), x.dtype(), {a->scale, w->scale});
    }
    const std::optional<Affine> taps = fits(terms, largest_level, INT32_MAX) ? term(x, axes) : std::nullopt;
    if (!taps || !taps->scale) return {};
    return scaled(reduce(Reduction::sum, cast(taps->codes, i32), axes) - taps->zero_point * terms, x.dtype(),
                  {taps->scale});
  }

  // Without neighbours to pair there is no dot product, and f32 has the faster multiply-add. It is exact up
  // to 2^24.
  static Expr sum_of_products(const Affine& a, const Affine& w, Extents axes, DType result) {
    const int64_t terms = reduced_size(a.codes.shape(), axes);
    const DType dtype = result == f32 && fits(terms, largest_level * largest_level, 1 << 24) ? f32 : i32;
    const Shape shape = a.codes.shape().vec();
    Expr levels = cast(w.codes, dtype);
    if (w.has_zero_point()) levels = levels - broadcast(cast(w.zero_point, dtype), shape);
    const Expr sums = reduce(Reduction::sum, cast(a.codes, dtype) * levels, axes);
    if (!a.has_zero_point()) return sums;
    const Expr total = reduce(Reduction::sum, without_repeats(levels, axes), axes);
    return sums - cast(a.zero_point, dtype) * broadcast(total, sums.shape());
  }

  const Module& module_;
  const Invariants invariants_;
  const Target& target_;
  const bool pack_weights_;
};

}  // namespace

// What is replaced stays until the next simplifying, since the invariants know ops by their addresses.
bool lower_integer_products(Module& module, const Target& target, bool pack_weights) {
  bool found = false;
  for (Function entry : module.entries()) {
    const std::vector<mlir::Operation*> ops = ops_within(entry);
    if (llvm::none_of(ops, [](mlir::Operation* op) {
          return llvm::any_of(op->getOperands(), [](mlir::Value x) { return is_byte(dtype_of(x)); });
        }))
      continue;
    found = true;
    Lowering lowering(module, entry, target, pack_weights);
    for (mlir::Operation* op : ops) {
      if (op->getParentOfType<LibraryOp>()) continue;
      if (auto product = llvm::dyn_cast<MatmulOp>(op))
        lowering.lower(product);
      else if (auto reduction = llvm::dyn_cast<ReduceOp>(op))
        lowering.lower(reduction);
    }
  }
  return found;
}

}  // namespace weft::passes
