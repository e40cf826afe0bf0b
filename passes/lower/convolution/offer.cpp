#include "lower/convolution/offer.h"

#include "lower/decoded.h"
#include "lower/epilogue_work.h"
#include "lower/packing.h"
#include "weft/ir/convolution.h"
#include "weft/ir/narrow.h"

namespace weft::passes {

using namespace ir;

namespace {

/// cuDNN pads both ends alike, and counts in 32 bits.
bool suits_library(const Convolution& c) {
  for (const Shape* shape : {&c.image, &c.filter, &c.features})
    if (element_count(*shape) > INT32_MAX) return false;
  for (int64_t i = 0; i < c.rank(); ++i) {
    const int64_t padded = c.image[i + 2] + 2 * c.padding[i],
                  span = (c.filter[i + 2] - 1) * c.dilations[i] + 1;
    if (std::max({padded, c.strides[i], c.dilations[i]}) > INT32_MAX || span > padded ||
        c.features[i + 2] != (padded - span) / c.strides[i] + 1)
      return false;
  }
  return true;
}

/// It takes one type for all three tensors.
std::optional<DType> library_type(mlir::Operation* op, const Invariants& invariants) {
  Builder b(op);
  const mlir::Value result = op->getResult(0);
  std::array<mlir::Value, 2> operands{narrow_source(b(op->getOperand(0))),
                                      narrow_source(b(op->getOperand(1)))};
  const DType narrow = dtype_of(operands[0]);
  const auto rounds = [&](mlir::Operation* user) {
    return llvm::isa<CastOp>(user) && dtype_of(user->getResult(0)) == narrow;
  };
  if ((narrow != f16 && narrow != bf16) || dtype_of(operands[1]) != narrow ||
      !llvm::all_of(result.getUsers(), rounds))
    operands = {op->getOperand(0), op->getOperand(1)};
  if (!is_float(dtype_of(result)) ||
      llvm::any_of(operands, [&](mlir::Value operand) { return is_decoded_weight(operand, invariants); }))
    return std::nullopt;
  return dtype_of(operands[0]);
}

/// Whether a generated kernel on tensor cores saves a second one, or gives the wide result that cuDNN would
/// need wide operands for. Groups are too narrow for its tiles.
bool is_better_generated(mlir::Operation* op, DType library_type, const Target& target) {
  if (!target.has_tensor_cores || Convolution::of(op).groups > 1 ||
      !half_type_of(op->getOperand(0), op->getOperand(1)))
    return false;
  return !is_half(library_type) ||
         (target.fuses_epilogues && llvm::isa<ConvolutionOp>(op) && has_epilogue_work(op, op->getResult(0)));
}

/// In memory with the channels last. A widening cast may be before or after the change of layout.
Expr library_operand(Expr x, DType dtype, const Layouts& layouts) {
  const Expr wide = layouts.arranged(x, channels_last), narrow = narrow_source(wide);
  if (x.dtype() == dtype) return stored(wide);
  return stored(narrow.dtype() == dtype ? narrow
                                        : cast(layouts.arranged(narrow_source(x), channels_last), dtype));
}

}  // namespace

Offers find_offers(Module& module, const Target& target) {
  Offers offers;
  for (Function entry : module.entries()) {
    const Invariants invariants(entry);
    entry.walk([&](mlir::Operation* op) {
      if (!has<trait::Convolves>(op) || !suits_library(Convolution::of(op))) return;
      const std::optional<DType> dtype = library_type(op, invariants);
      if (dtype && !is_better_generated(op, *dtype, target)) offers[op] = *dtype;
    });
  }
  return offers;
}

mlir::Operation* offer(mlir::Operation* op, DType dtype, Layouts& layouts, Layouts& inside) {
  Builder b(op);
  const Convolution c = Convolution::of(op);
  const Expr first = library_operand(b(op->getOperand(0)), dtype, layouts);
  const Expr second = library_operand(b(op->getOperand(1)), dtype, layouts);
  const Expr original = b(op->getResult(0));
  const Shape order = channels_last.order(original.rank());
  Shape shape;
  for (const int64_t axis : order) shape.push_back(original.shape()[axis]);

  const mlir::NamedAttribute call("call",
                                  b.getDictionaryAttr({{"op", b.getStringAttr(op->getName().getStringRef())},
                                                       b.integers("image", c.image),
                                                       b.integers("filter", c.filter),
                                                       b.integers("features", c.features),
                                                       b.integers("strides", c.strides),
                                                       b.integers("padding", c.padding),
                                                       b.integers("dilations", c.dilations),
                                                       b.integer("groups", c.groups)}));
  auto library = b.add<LibraryOp>(b.type(dtype, shape), {first, second}, call);
  mlir::Operation* copy = nullptr;
  b.fill(library.getBody(), {}, [&](mlir::ValueRange) {
    const Expr left = inside.seen(widen(first), channels_last),
               right = widen(transpose(second, inverse_of(order)));
    copy = b.clone(*op);
    copy->setOperands({left, right});
    return Values{cast(transpose(b(copy->getResult(0)), order), dtype)};
  });

  const Expr result = widen(b(library.getResult(0)));
  if (llvm::isa<FilterGradientOp>(op)) {
    // The optimiser that follows works in the filter's own layout.
    ir::replace(op, transpose(result, inverse_of(order)));
  } else {
    layouts.replace(op, result, channels_last);
  }
  return copy;
}

}  // namespace weft::passes
