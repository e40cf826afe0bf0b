#include "weft/ir/size_analysis.h"

#include <cmath>

#include "weft/ir/bounds.h"
#include "weft/ir/index_map.h"
#include "weft/ir/interpreter.h"

namespace weft::ir {
namespace {

// No arithmetic on shapes is deeper or wider. Beyond, the walk would go through a model's data.
constexpr int max_depth = 200;
constexpr size_t max_elements_read = 4096;
constexpr int64_t max_combined = 32;
constexpr size_t max_terms = 16;

mlir::Value value_of(const Size::Unknown& source) { return mlir::Value::getFromOpaquePointer(source.value); }

/// The whole numbers that a type holds without a gap.
Range whole_numbers(DType dtype) {
  if (dtype == i64) return {};
  if (dtype == boolean) return {0, 1};
  const double most = dtype == f64      ? 0x1p53
                      : dtype == f32    ? 0x1p24
                      : is_float(dtype) ? 8
                      : dtype == u64    ? Range().most
                                        : std::ldexp(1, 8 * size_of(dtype) - is_signed(dtype)) - 1;
  return {is_float(dtype) ? -most : is_signed(dtype) ? -most - 1 : 0, most};
}

bool lies_in(Range inner, Range outer) { return inner.least >= outer.least && inner.most <= outer.most; }
bool is_finite(Range range) { return std::isfinite(range.least) && std::isfinite(range.most); }

/// Whether a comparison holds, where that is proved either way.
std::optional<bool> decide(Comparison comparison, const Size& a, const Size& b) {
  const bool is_below = is_at_most(a + 1, b) && a.constant() != INT64_MAX,
             is_above = is_at_most(b + 1, a) && b.constant() != INT64_MAX;
  if (comparison == Comparison::lt)
    return is_below ? true : is_at_most(b, a) ? std::optional(false) : std::nullopt;
  if (comparison == Comparison::le)
    return is_at_most(a, b) ? true : is_above ? std::optional(false) : std::nullopt;
  if (a == b || is_below || is_above) return (a == b) == (comparison == Comparison::eq);
  return std::nullopt;
}

/// The op on whole numbers, in arithmetic without a limit.
std::optional<Size> exact(mlir::Operation* op, llvm::ArrayRef<Size> x) {
  const DType dtype = dtype_of(op->getResult(0));
  if (auto compare = llvm::dyn_cast<CompareOp>(op)) {
    const std::optional<bool> holds = decide(compare.getComparison(), x[0], x[1]);
    return holds ? std::optional(Size(*holds)) : std::nullopt;
  }
  if (dtype == boolean && llvm::isa<CastOp>(op)) {
    const std::optional<bool> holds = decide(Comparison::ne, x[0], 0);
    return holds ? std::optional(Size(*holds)) : std::nullopt;
  }
  if (llvm::isa<CastOp, FloorOp, CeilOp, RoundOp>(op)) return x[0];
  if (llvm::isa<AddOp>(op)) return x[0] + x[1];
  if (llvm::isa<SubOp>(op)) return x[0] - x[1];
  if (llvm::isa<MulOp>(op)) return x[0] * x[1];
  if (llvm::isa<NegOp>(op)) return x[0] * -1;
  if (llvm::isa<AbsOp>(op)) return greater(x[0], x[0] * -1);
  if (llvm::isa<MinOp>(op) || (dtype == boolean && llvm::isa<AndOp>(op))) return lesser(x[0], x[1]);
  if (llvm::isa<MaxOp>(op) || (dtype == boolean && llvm::isa<OrOp>(op))) return greater(x[0], x[1]);
  if (dtype == boolean && llvm::isa<NotOp>(op)) return 1 - x[0];
  if (llvm::isa<DivOp>(op))
    return !is_float(dtype) ? x[0] / x[1] : x[1].constant() ? exact_quotient(x[0], x[1]) : std::nullopt;
  if (llvm::isa<RemOp>(op) && !is_float(dtype)) return x[0] - x[0] / x[1] * x[1];
  return std::nullopt;
}

}  // namespace

Size SizeAnalysis::declare(mlir::Value value, int64_t position, Range range, int bound) {
  const Size size = Size::unknown(++count_, {value.getAsOpaquePointer(), position, bound}, range);
  return unknowns_[{value.getAsOpaquePointer(), position}] = size;
}

void SizeAnalysis::declare_lengths(Function entry) {
  const std::vector<Bound> bounds = bounds_of(entry);
  for (auto [position, length] : llvm::enumerate(length_inputs(entry)))
    declare(length, 0,
            {static_cast<double>(bounds[position].least), static_cast<double>(bounds[position].most)},
            static_cast<int>(position));
}

void SizeAnalysis::forget(mlir::Block* block) {
  std::erase_if(unknowns_, [&](const auto& each) {
    return block == nullptr || mlir::Value::getFromOpaquePointer(each.first.first).getParentBlock() == block;
  });
}

Size SizeAnalysis::size_at(mlir::Value value, int64_t position) {
  Found found;
  const std::optional<Size> size = element(value, position, found, 0).size;
  if (!size) internal_error("a float is used as a size");
  return *size;
}

std::optional<Scalar> SizeAnalysis::constant_at(mlir::Value value, int64_t position) {
  Found found;
  const auto [size, range] = element(value, position, found, 0);
  if (const std::optional<int64_t> number = size ? size->constant() : std::nullopt) return *number;
  return range.least == range.most && is_float(dtype_of(value)) ? std::optional(Scalar(range.most))
                                                                : std::nullopt;
}

SizeAnalysis::Element SizeAnalysis::element(mlir::Value value, int64_t position, Found& found, int depth) {
  const Key key{value.getAsOpaquePointer(), position};
  if (const auto known = unknowns_.find(key); known != unknowns_.end())
    return {known->second, known->second.range()};
  if (const auto known = found.find(key); known != found.end()) return known->second;
  const DType dtype = dtype_of(value);
  mlir::Operation* op = value.getDefiningOp();
  Element result =
      (op != nullptr && op->getNumResults() == 1 && depth < max_depth && found.size() < max_elements_read
           ? look_into(op, position, found, depth + 1)
           : std::nullopt)
          .value_or(Element());
  if (result.size) result.range = result.size->range();
  const bool fits = lies_in(result.range, whole_numbers(dtype));
  if (result.size && (!fits || result.size->terms().size() > max_terms))
    result = {{}, fits ? result.range : Range()};
  if (!result.size && !is_float(dtype)) {
    const Size own = declare(value, position, fits ? result.range : whole_numbers(dtype));
    result = {own, own.range()};
  }
  return found[key] = result;
}

std::optional<SizeAnalysis::Element> SizeAnalysis::look_into(mlir::Operation* op, int64_t position,
                                                             Found& found, int depth) {
  const DType dtype = dtype_of(op->getResult(0));
  const auto at = [&](mlir::Value value, int64_t place) { return element(value, place, found, depth); };
  const auto of_number = [&](Scalar number) -> Element {
    const auto real = number.as<double>();
    if (std::isnan(real)) return {};
    const bool is_whole = is_float(dtype) ? real == std::trunc(real) && !std::signbit(real) == (real >= 0) &&
                                                lies_in({real, real}, whole_numbers(dtype))
                                          : dtype != u64 || real < 0x1p63;
    return {is_whole ? std::optional(Size(number.as<int64_t>())) : std::nullopt, {real, real}};
  };
  if (const std::optional<Scalar> splat = splat_of(op->getResult(0))) return of_number(*splat);
  if (llvm::isa<IotaOp>(op)) return Element{position, {}};
  if (auto read = llvm::dyn_cast<ReadOp>(op); read && module_.variable(read.getVariable()).getConstant())
    return of_number(module_.data(read.getVariable()).storage().get(position));
  if (llvm::isa<StopGradientOp, CustomGradientOp, CustomKernelOp>(op) || is_padding_mark(op))
    return at(op->getOperand(llvm::isa<SelectOp>(op)), position);

  if (has<trait::Movement>(op)) {
    bool is_known = true;
    const auto index = [&](const Access& access, int64_t extent) -> Index {
      const std::optional<Size> size = at(access.value, access.position.constant()).size;
      const std::optional<int64_t> number = size ? size->constant() : std::nullopt;
      is_known &= number.has_value();
      return std::clamp<int64_t>(number.value_or(0), 0, std::max<int64_t>(extent - 1, 0));
    };
    for (const Source& source : sources_of(op, position, index))
      if (is_known && !is_empty(source.value) &&
          (!source.guard || (source.guard->coordinate.constant() >= 0 &&
                             source.guard->coordinate.constant() < source.guard->extent)))
        return at(source.value, source.position.constant());
    return std::nullopt;
  }

  if (auto reduce = llvm::dyn_cast<ReduceOp>(op)) {
    const Domain domain(shape_of(reduce.getInput()), reduce.getAxes());
    if (domain.columns() == 0 || domain.columns() > max_combined || is_float(dtype)) return std::nullopt;
    std::optional<Size> total;
    for (int64_t column = 0; column < domain.columns(); ++column) {
      const Size next =
          at(reduce.getInput(), domain.position(domain.size(), position, column).constant()).size.value_or(0);
      total = !total                                ? next
              : reduce.getKind() == Reduction::sum  ? *total + next
              : reduce.getKind() == Reduction::prod ? *total * next
              : reduce.getKind() == Reduction::max  ? greater(*total, next)
                                                    : lesser(*total, next);
      // A sum of elements that are not known is better left as one unknown.
      if (total->terms().size() > 4 || (domain.columns() > 1 && !is_finite(next.range())))
        return std::nullopt;
    }
    return Element{total, {}};
  }

  if (!has<trait::Pointwise>(op)) return std::nullopt;
  if (llvm::isa<SelectOp>(op))
    if (const auto holds = at(op->getOperand(0), position).size.value_or(0).constant())
      return at(op->getOperand(*holds != 0 ? 1 : 2), position);
  return pointwise(
      op, llvm::map_to_vector(op->getOperands(), [&](mlir::Value each) { return at(each, position); }));
}

std::optional<SizeAnalysis::Element> SizeAnalysis::pointwise(mlir::Operation* op,
                                                             llvm::ArrayRef<Element> operands) {
  llvm::SmallVector<Size> sizes;
  for (const Element& operand : operands)
    if (operand.size) sizes.push_back(*operand.size);
  if (llvm::isa<SelectOp>(op)) {
    if (sizes.size() == 3 && sizes[1] == sizes[2]) return operands[1];
    const Range a = operands[1].range, b = operands[2].range;
    return Element{{}, {std::min(a.least, b.least), std::max(a.most, b.most)}};
  }
  const DType dtype = dtype_of(op->getResult(0));
  if (sizes.size() == operands.size())
    if (const std::optional<Size> size = exact(op, sizes);
        size && lies_in(size->range(), whole_numbers(dtype)))
      return Element{size, {}};

  // These rise or fall with each operand, rounding included, so their results lie between those at the
  // corners.
  const bool is_monotone =
      llvm::isa<AddOp, SubOp, MulOp, NegOp, MinOp, MaxOp, FloorOp, CeilOp, RoundOp, SqrtOp>(op) ||
      (llvm::isa<CastOp>(op) && dtype != boolean &&
       lies_in(operands[0].range, is_float(dtype) ? Range() : whole_numbers(dtype))) ||
      (llvm::isa<DivOp>(op) && (operands[1].range.least > 0 || operands[1].range.most < 0));
  const bool is_fixed =
      llvm::all_of(operands, [](const Element& each) { return each.range.least == each.range.most; });
  const bool is_on_floats = is_float(dtype) || is_float(dtype_of(op->getOperand(0)));
  if (!is_on_floats || (!is_monotone && (!is_fixed || has<trait::Approximate>(op)))) return std::nullopt;
  Range range{Range().most, Range().least};
  for (unsigned corner = 0; corner < 1U << operands.size(); ++corner) {
    llvm::SmallVector<Scalar> numbers;
    for (auto [i, operand] : llvm::enumerate(operands)) {
      const double end = (corner >> i & 1) != 0 ? operand.range.most : operand.range.least;
      if (std::abs(end) > 0x1p53) return std::nullopt;
      numbers.push_back(Scalar(end).to(dtype_of(op->getOperand(i))));
    }
    const auto number = interpret_pointwise(op, numbers).as<double>();
    if (std::isnan(number)) return std::nullopt;
    range = {std::min(range.least, number), std::max(range.most, number)};
  }
  return Element{{}, range};
}

namespace {

class SizeBuilder {
 public:
  explicit SizeBuilder(Builder& builder) : b_(builder) {}

  Expr build(const Size& size) {
    Expr total;
    for (const Size::Term& term : size.terms()) {
      Expr product =
          term.coefficient != 1 || term.factors.empty() ? b_.constant(i64, {}, term.coefficient) : Expr();
      for (const auto& factor : term.factors)
        product = product ? both<MulOp>(build(*factor), product) : build(*factor);
      total = total ? both<AddOp>(total, product) : product;
    }
    return total ? total : b_.constant(i64, {}, 0);
  }

 private:
  template <class Op>
  static Expr both(Expr a, Expr b) {
    const Extents shape = a.rank() > b.rank() ? a.shape() : b.shape();
    const Expr first = broadcast(a, shape);
    return apply<Op>(first, broadcast(b, shape));
  }

  Expr build(const Size::Factor& factor) {
    using Kind = Size::Factor::Kind;
    if (const auto known = built_.find(factor.key); known != built_.end()) return known->second;
    if (factor.kind == Kind::unknown) {
      Expr x = b_(value_of(factor.source));
      if (factor.source.position != Size::each_example)
        x = reshape(size_of(x) > 1 ? slice(reshape(x, size_of(x)), 0, factor.source.position, 1) : x, {});
      return built_[factor.key] = cast(x, i64);
    }
    const Expr a = build(factor.a), b = build(factor.b);
    return built_[factor.key] = factor.kind == Kind::quotient ? both<DivOp>(a, b)
                                : factor.kind == Kind::lesser ? both<MinOp>(a, b)
                                                              : both<MaxOp>(a, b);
  }

  Builder& b_;
  std::map<uint64_t, Expr> built_;
};

}  // namespace

Expr build(Builder& builder, const Size& size) { return SizeBuilder(builder).build(size); }

bool is_made_in(const Size& size, mlir::Block* block) {
  return size.mentions(
      [](const Size::Unknown& source, const void* home) { return value_of(source).getParentBlock() == home; },
      block);
}

}  // namespace weft::ir
