#include "dynamic_axes.h"

#include "weft/ir/bounds.h"
#include "weft/runtime/lengths.h"

namespace weft::onnx::exporter {

Signature return_lengths(ir::Function entry) {
  const Signature signature = artifact::visible(ir::signature_of(entry));
  ir::Builder b(entry.front().getTerminator());
  for (const Bound& bound : signature.bounds)
    if (bound.kind != Bound::Kind::given)
      ir::add_output(entry, {bound.axis}, ir::length_of(b, entry, bound.axis));
  return signature;
}

Wires padded_inputs(Writer& writer, const Signature& signature) {
  Wires arguments = writer.inputs();
  std::map<std::string, Wire> lengths;
  for (auto [port, x] : llvm::zip(signature.inputs, arguments)) {
    const auto rank = std::ssize(port.type.shape);
    for (auto [axis, name] : llvm::enumerate(port.axes)) {
      const Bound* bound = artifact::find_bound(signature, name);
      if (bound == nullptr) continue;
      const TensorType vector{i64, {rank}}, one{i64, {}}, truth{boolean, {}};
      const Wire shape = writer.node("Shape", {x}, vector);
      const Wire length = writer.node("Gather", {shape, writer.number(i64, axis)}, one);
      const Wire first = lengths.try_emplace(name, length).first->second;
      const auto require = [&](std::string_view op, const Wire& other) {
        writer.check(writer.node(op, {length, other}, truth),
                     fmt::format("'{}' must have one size, from {} to {}", name, bound->least, bound->most));
      };
      require("GreaterOrEqual", writer.number(i64, bound->least));
      require("LessOrEqual", writer.number(i64, bound->most));
      if (first.name != length.name) require("Equal", first);
      // The shape of the padding is the input's, with the bound less the length along the axis.
      const auto at = static_cast<int64_t>(axis);
      const Wire signs = writer.constant(Tensor::from(ir::with_extent(Shape(rank, 1), at, -1)));
      const Wire bounds = writer.constant(Tensor::from(ir::with_extent(Shape(rank, 0), at, bound->most)));
      const Wire gap = writer.node("Add", {writer.node("Mul", {shape, signs}, vector), bounds}, vector);
      const Wire padding = writer.node("Expand", {writer.number(x.dtype, port.pad_value), gap}, port.type);
      x = writer.node("Concat", {x, padding}, port.type, {{"axis", at}});
    }
  }
  for (const Bound& bound : signature.bounds)
    if (bound.kind == Bound::Kind::given) arguments.push_back(lengths.at(bound.axis));
  return arguments;
}

Wires trimmed_outputs(Writer& writer, const Signature& signature, const Wires& arguments, Wires results) {
  Wires lengths(arguments.begin() + std::ssize(signature.inputs), arguments.end());
  lengths.insert(lengths.end(), results.begin() + std::ssize(signature.outputs), results.end());
  results.resize(signature.outputs.size());
  const auto vector = [&](int64_t number) { return writer.constant(Tensor::from(Shape{number})); };
  for (auto [port, y] : llvm::zip(signature.outputs, results))
    for (auto [axis, name] : llvm::enumerate(port.axes))
      if (const Bound* bound = artifact::find_bound(signature, name)) {
        const Wire end =
            writer.node("Unsqueeze", {lengths[bound - signature.bounds.data()], vector(0)}, {i64, {1}});
        y = writer.node("Slice", {y, vector(0), end, vector(static_cast<int64_t>(axis))}, port.type);
      }
  return results;
}

}  // namespace weft::onnx::exporter
