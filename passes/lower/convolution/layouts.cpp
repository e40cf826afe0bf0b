#include "lower/convolution/layouts.h"

namespace weft::passes {

using namespace ir;

namespace {

Shape permuted(Extents shape, Extents order) {
  Shape result;
  for (int64_t axis : order) result.push_back(shape[axis]);
  return result;
}

/// The same order of elements in terms of another shape, if no axis of that straddles the ends of those that
/// move.
std::optional<Layout> reshaped(Layout layout, Extents from, Extents to) {
  const auto boundary = [&](int64_t axis) -> std::optional<int64_t> {
    for (size_t count = 0; count <= to.size(); ++count)
      if (element_count(to.take_front(count)) == element_count(from.take_front(axis))) return count;
    return std::nullopt;
  };
  const auto begin = boundary(layout.begin), end = boundary(layout.end);
  return begin && end ? std::optional(Layout{*begin, *end}) : std::nullopt;
}

/// The layout of the op's result if its operand `source` has this one.
std::optional<Layout> layout_after(mlir::Operation* op, mlir::Value source, Layout layout) {
  const Extents shape = shape_of(op->getResult(0));
  if (llvm::isa<ReshapeOp>(op)) return reshaped(layout, shape_of(source), shape);
  if (auto window = llvm::dyn_cast<WindowOp>(op))
    return Layout{layout.begin + (window.getAxis() < layout.begin),
                  layout.end + (window.getAxis() < layout.end)};
  if (shape.size() != shape_of(source).size()) return std::nullopt;
  // An update of other data would copy all of it.
  if (has<trait::Update>(op) && source != op->getOperand(0) && !splat_of(op->getOperand(0)))
    return std::nullopt;
  const bool follows =
      has<trait::Pointwise>(op) || op->hasAttr("axis") || llvm::isa<BroadcastOp, ReduceOp, GeluTanhOp>(op);
  return follows ? std::optional(layout) : std::nullopt;
}

}  // namespace

Shape Layout::order(int64_t rank) const {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + begin, axes.begin() + end, axes.end());
  return axes;
}

bool Layouts::has(mlir::Value value, Layout layout) const {
  const auto found = values_.find(value);
  if (found == values_.end()) return false;
  const auto moved = [&](Layout each) {
    const Extents shape = shape_of(value);
    return std::pair(element_count(shape.take_front(each.begin)), element_count(shape.take_front(each.end)));
  };
  return moved(found->second.layout) == moved(layout);
}

Expr Layouts::arranged(Expr x, Layout layout) const {
  Builder& b = x.builder();
  const Shape order = layout.order(x.rank()), shape = permuted(x.shape(), order);
  if (has(x, layout)) return reshape(b(values_.at(x).value), shape);
  auto repeated = x.getDefiningOp<BroadcastOp>();
  if (!repeated) return transpose(x, order);
  Shape source = shape_of(repeated.getInput()).vec();
  source.insert(source.begin(), x.rank() - source.size(), 1);
  return broadcast(arranged(reshape(b(repeated.getInput()), source), layout), shape);
}

Expr Layouts::seen(Expr x, Layout layout) {
  const Expr view = transpose(x, inverse_of(layout.order(x.rank())));
  const Extents shape = view.shape();
  // Where the order makes no difference, it is no reason to rearrange anything else.
  if (element_count(shape.slice(layout.begin, layout.end - layout.begin)) > 1 &&
      element_count(shape.drop_front(layout.end)) > 1)
    values_.insert({view, {x, layout}});
  return view;
}

void Layouts::replace(mlir::Operation* op, Expr result, Layout layout) {
  ir::replace(op, seen(result, layout));
}

void Layouts::carry_through(mlir::Operation* op) {
  const auto operands = op->getOperands();
  const auto source = llvm::find_if(operands, [&](mlir::Value operand) { return values_.contains(operand); });
  if (source == operands.end() || op->getNumResults() != 1) return;
  const Layout before = values_.at(*source).layout;
  const std::optional<Layout> after = layout_after(op, *source, before);
  if (!after) return;

  Builder b(op);
  mlir::IRMapping mapping;
  for (mlir::Value operand : operands)
    if (!shape_of(operand).empty()) mapping.map(operand, arranged(b(operand), before));
  mlir::Operation* copy = b.clone(*op, mapping);
  const Expr result = b(op->getResult(0));
  copy->getResult(0).setType(b.type(result.dtype(), permuted(result.shape(), after->order(result.rank()))));

  const Shape places = inverse_of(before.order(std::ssize(shape_of(*source))));
  if (auto axis = op->getAttrOfType<mlir::IntegerAttr>("axis"))
    copy->setAttr("axis", b.getI64IntegerAttr(places[axis.getInt()]));
  if (auto reduce = llvm::dyn_cast<ReduceOp>(copy)) {
    Shape axes = permuted(places, reduce.getAxes());
    llvm::sort(axes);
    reduce.setAxes(axes);
  }
  replace(op, b(copy->getResult(0)), *after);
}

}  // namespace weft::passes
