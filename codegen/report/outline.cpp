#include "report/outline.h"

#include "weft/codegen/origins.h"

namespace weft::codegen {

using namespace ir;

namespace {

class Outliner {
 public:
  explicit Outliner(Function entry) : outline_{signature_of(entry)}, names_(value_names(entry)) {
    for (auto [port, input] : llvm::zip(outline_.signature.inputs, entry.getArguments()))
      add({.origin = {.op = "input", .name = port.name}}, {}, input);
    add_body(entry.getBody(), {});
    for (auto [port, output] : llvm::zip(outline_.signature.outputs, yielded(entry.getBody())))
      add({.origin = {.op = "output", .name = port.name}, .types = {port.type}}, output, {});
  }

  Outline result() && { return std::move(outline_); }

 private:
  size_t add(Outline::Node node, mlir::ValueRange operands, mlir::ValueRange results) {
    for (const mlir::Value operand : operands)
      if (makers_.contains(operand)) node.operands.push_back(makers_.at(operand));
    for (const mlir::Value result : results) {
      node.types.push_back(type_of(result));
      makers_[result] = outline_.nodes.size();
    }
    if (!results.empty()) node.origin.value = names_.at(results.front());
    outline_.nodes.push_back(std::move(node));
    return outline_.nodes.size() - 1;
  }

  /// `blank` says where the ops lie.
  void add_body(mlir::Region& body, const Outline::Node& blank) {
    for (mlir::Operation& op : body.front().without_terminator()) {
      if (llvm::isa<ConstantOp>(op)) continue;
      Outline::Node node = blank;
      node.origin = origin_at(op.getLoc());
      node.origin.op = title_of(&op);
      node.is_backward = is_backward(op.getLoc());
      if (auto read = llvm::dyn_cast<ReadOp>(op))
        node.origin = {.op = "variable", .name = read.getVariable().str()};
      if (auto assign = llvm::dyn_cast<AssignOp>(op)) node.origin.name = assign.getVariable().str();
      const size_t number = add(std::move(node), dependencies(&op), op.getResults());
      for (mlir::Region& inner : op.getRegions())
        add_body(inner, {.parent = number, .is_else = inner.getRegionNumber() > 0});
    }
  }

  Outline outline_;
  llvm::DenseMap<mlir::Value, std::string> names_;
  llvm::DenseMap<mlir::Value, size_t> makers_;
};

}  // namespace

Outline outline_of(Function entry) { return Outliner(entry).result(); }

}  // namespace weft::codegen
