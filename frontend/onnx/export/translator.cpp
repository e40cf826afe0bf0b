// Walks the blocks: values, variables, checks and control flow.

#include "translator.h"

#include "dynamic_axes.h"

#include <llvm/ADT/TypeSwitch.h>

namespace weft::onnx::exporter {
namespace {

using namespace ir;

std::vector<TensorType> types_of(mlir::ValueRange values) {
  std::vector<TensorType> types;
  for (const mlir::Value value : values) types.push_back(type_of(value));
  return types;
}

}  // namespace

Translator::Translator(const Module& module, Function entry, const Signature& signature,
                       const SaveOptions& options)
    : module_(module), entry_(entry), signature_(signature), options_(options), writer_(signature) {}

Draft Translator::run() && {
  const Wires arguments = padded_inputs(writer_, signature_);
  const Wires outputs =
      trimmed_outputs(writer_, signature_, arguments, inline_body(entry_.getBody(), arguments));
  return std::move(writer_).finish(outputs);
}

Wire Translator::along(mlir::Value value, Extents axes) const {
  const Wire wire = compact(value);
  Shape shape = wire.shape;
  shape.insert(shape.begin(), shape_of(value).size() - shape.size(), 1);
  for (const int64_t axis : axes) shape[axis] = shape_of(value)[axis];
  return expand(wire, shape);
}

Wires Translator::full(mlir::ValueRange values) const {
  Wires wires;
  for (const mlir::Value value : values) wires.push_back(full(value));
  return wires;
}

Wires Translator::inline_body(mlir::Region& body, const Wires& arguments) {
  for (auto [argument, wire] : llvm::zip_equal(body.getArguments(), arguments)) wires_[argument] = wire;
  for (mlir::Operation& op : body.front().without_terminator()) {
    writer_.set_location(op.getLoc());
    const Wires results = translate(&op);
    for (auto [result, wire] : llvm::zip_first(op.getResults(), results)) wires_[result] = wire;
  }
  return full(yielded(body));
}

Wires Translator::translate(mlir::Operation* op) {
  if (has<trait::Pointwise>(op)) return {translate_pointwise(*this, op)};
  if (has<trait::Movement>(op) || has<trait::Generator>(op) || has<trait::Update>(op))
    return {translate_movement(*this, op)};
  if (has<trait::Convolves>(op)) return {translate_convolution(*this, op)};
  return llvm::TypeSwitch<mlir::Operation*, Wires>(op)
      .Case([&](ReadOp typed) { return Wires{read(typed)}; })
      .Case([&](CheckOp typed) {
        check(typed);
        return Wires{};
      })
      .Case([&](ScanOp typed) { return scan(typed); })
      .Case([&](WhileOp typed) { return loop(typed); })
      .Case([&](CondOp typed) { return branch(typed); })
      .Case([&](BarrierOp barrier) { return full(barrier.getInputs()); })
      .Default([&](mlir::Operation*) { return Wires{translate_combining(*this, op)}; });
}

Wire Translator::read(ReadOp op) {
  return writer_.weight(op.getVariable(), module_.data(op.getVariable()).storage());
}

void Translator::check(CheckOp op) {
  const Wire conditions = compact(op.getCondition());
  if (conditions.is(1)) return;
  const Wire all = reduce("ReduceMin", conditions, llvm::to_vector(llvm::seq(conditions.rank())));
  writer_.check(reshape(all, {}), located(op.getLoc(), op.getMessage()));
}

Wires Translator::scan(ScanOp op) {
  Wires inputs = full(op.getInputs());
  std::vector<TensorType> arguments = types_of(op.getBody().getArguments()),
                          results = types_of(op.getResults());
  // ONNX takes the number of steps from a sequence, and needs a result even if the body only checks.
  const bool lacks_sequence = std::ssize(inputs) == op.getCarries(), lacks_result = results.empty();
  if (lacks_sequence) {
    inputs.push_back(range(writer_, op.getLength()));
    arguments.push_back({i64, {}});
  }
  if (lacks_result) results.push_back({i64, {op.getLength()}});
  proto::GraphProto body = writer_.body(arguments, [&](const Wires& given) {
    Wires next = inline_body(op.getBody(), {given.begin(), given.end() - lacks_sequence});
    if (lacks_result) next.push_back(writer_.number(i64, 0));
    return next;
  });

  const int64_t sequences = std::ssize(inputs) - op.getCarries(),
                stacks = std::ssize(results) - op.getCarries();
  Attributes attributes{{"num_scan_inputs", sequences}};
  if (op.getReverse()) attributes.push_back({"scan_input_directions", Shape(sequences, 1)});
  if (op.getReverse() && stacks > 0) attributes.push_back({"scan_output_directions", Shape(stacks, 1)});
  return writer_.node_with_results("Scan", inputs, results, attributes, {{"body", std::move(body)}});
}

// ONNX's body also takes the step, and takes and yields a condition that is no result of the loop.
Wires Translator::loop(WhileOp op) {
  const Wires state = full(op.getInputs());
  Wires inputs{Wire(), state[0]};
  llvm::append_range(inputs, state);
  std::vector<TensorType> arguments{{i64, {}}, {boolean, {}}};
  llvm::append_range(arguments, types_of(op.getResults()));
  proto::GraphProto body = writer_.body(arguments, [&](const Wires& given) {
    Wires next = inline_body(op.getBody(), {given.begin() + 2, given.end()});
    next.insert(next.begin(), Wire(next[0]));
    return next;
  });
  return writer_.node_with_results("Loop", inputs, types_of(op.getResults()), {},
                                   {{"body", std::move(body)}});
}

Wires Translator::branch(CondOp op) {
  std::vector<TensorType> results = types_of(op.getResults());
  const bool lacks_result = results.empty();
  if (lacks_result) results.push_back({i64, {}});
  const auto body = [&](mlir::Region& region) {
    return writer_.body({}, [&](const Wires& /*none*/) {
      Wires yields = inline_body(region, {});
      if (lacks_result) yields.push_back(writer_.number(i64, 0));
      return yields;
    });
  };
  return writer_.node_with_results(
      "If", {full(op.getCondition())}, results, {},
      {{"then_branch", body(op.getIfTrue())}, {"else_branch", body(op.getIfFalse())}});
}

}  // namespace weft::onnx::exporter
