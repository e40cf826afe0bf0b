#include "weft/ir/library_call.h"

namespace weft::ir {

LibraryCall::View LibraryCall::View::dense(Extents shape) {
  View view{shape.vec()};
  for (size_t axis = 1; axis <= shape.size(); ++axis)
    view.strides.push_back(element_count(shape.drop_front(axis)));
  return view;
}

Expr LibraryCall::build(Builder& b, DType dtype, Extents shape, llvm::function_ref<Expr()> definition) const {
  llvm::SmallVector<mlir::Attribute> views;
  const auto add_view = [&](const View& view) {
    views.push_back(b.getDictionaryAttr({b.integers("shape", view.shape), b.integers("strides", view.strides),
                                         b.integer("first", view.first)}));
  };
  llvm::for_each(llvm::make_second_range(inputs), add_view);
  add_view(result);
  mlir::NamedAttrList own;
  for (const auto& [name, numbers] : attributes)
    own.set(name, numbers.empty() ? mlir::Attribute(b.getUnitAttr()) : b.getDenseI64ArrayAttr(numbers));
  const mlir::NamedAttribute call("call",
                                  b.getDictionaryAttr({{"attributes", own.getDictionary(b.getContext())},
                                                       {"fallback", b.getBoolAttr(has_fallback)},
                                                       {"flops", b.getF64FloatAttr(flops)},
                                                       {"function", b.getStringAttr(function)},
                                                       {"views", b.getArrayAttr(views)}}));
  auto op = b.add<LibraryOp>(b.type(dtype, shape), Values(llvm::make_first_range(inputs)), call);
  b.fill(op.getBody(), {}, [&](mlir::ValueRange) { return Values{definition()}; });
  return b(op.getResult(0));
}

bool has_fallback(LibraryOp op) { return op.getCall().getAs<mlir::BoolAttr>("fallback").getValue(); }

artifact::Call call_of(LibraryOp op, llvm::ArrayRef<artifact::Operand> operands) {
  const auto numbers = [](mlir::Attribute attribute) {
    const auto array = llvm::dyn_cast<mlir::DenseI64ArrayAttr>(attribute);
    return array ? array.asArrayRef().vec() : Shape();
  };
  const mlir::DictionaryAttr all = op.getCall();
  artifact::Call call{.function = all.getAs<mlir::StringAttr>("function").str(),
                      .source = describe(op.getLoc()) + (is_backward(op.getLoc()) ? ", backward" : ""),
                      .flops = all.getAs<mlir::FloatAttr>("flops").getValueAsDouble()};
  for (const mlir::NamedAttribute attribute : all.getAs<mlir::DictionaryAttr>("attributes"))
    call.attributes.push_back({attribute.getName().str(), numbers(attribute.getValue())});
  for (auto [i, view] :
       llvm::enumerate(all.getAs<mlir::ArrayAttr>("views").getAsRange<mlir::DictionaryAttr>())) {
    const bool is_input = i < op.getNumOperands();
    (is_input ? call.inputs : call.results)
        .push_back({operands[i], dtype_of(is_input ? op.getOperand(i) : op.getResult(0)),
                    numbers(view.get("shape")), numbers(view.get("strides")),
                    view.getAs<mlir::IntegerAttr>("first").getInt()});
  }
  return call;
}

}  // namespace weft::ir
