#include "weft/custom_kernel.h"

#include "call.h"
#include "weft/grad.h"
#include "weft/ir/custom_kernel.h"
#include "weft/ir/traversal.h"
#include "weft/ops/creation.h"

namespace weft {
namespace {

using detail::Bounded;
using detail::Call;
using Values = std::vector<Value>;

mlir::DictionaryAttr implementations_of(const Call& call, const CustomKernel& kernel) {
  mlir::NamedAttrList all;
  const auto add = [&](std::string_view device, const ir::Implementation& implementation) {
    if (const std::string fault = implementation.fault(); !fault.empty())
      call.reject("'{}' for {}: {}", kernel.name, device, fault);
    all.set(device, implementation.attribute(call.builder()));
  };
  if (kernel.cpu) add("cpu", {kernel.cpu->tasks, kernel.cpu->scratch_bytes});
  for (const auto& [device, gpu] :
       {std::pair("cuda", kernel.cuda), std::pair("hip", kernel.hip), std::pair("opencl", kernel.opencl)}) {
    if (!gpu) continue;
    if (gpu->source.empty()) call.reject("'{}' for {}: its source is empty", kernel.name, device);
    add(device, {gpu->blocks, 0, gpu->threads, gpu->source, gpu->helpers});
  }
  return all.getDictionary(call.builder().getContext());
}

/// A tensor that a kernel can take: with one length along each axis.
Bounded dense(const Call& call, const Operand& operand) {
  Bounded x = call.bounded(operand);
  if (llvm::any_of(x.spans, std::mem_fn(&detail::Span::is_ragged)))
    call.reject(
        "the examples have lengths of their own, but a kernel's tensor has one shape; pass padded(x) and "
        "lengths(x, axis)");
  for (int64_t axis = 0; axis < x.rank(); ++axis) x = compact(call, std::move(x), axis);
  return x;
}

/// The kernel could not know what else the formula reads. Lengths reach it as its shapes.
void expect_only_inputs(const Call& call, const std::string& name, mlir::ValueRange definitions,
                        mlir::ValueRange inputs, const llvm::DenseSet<mlir::Value>& lengths) {
  ir::dependency_order(definitions, [&](mlir::Value value) {
    if (llvm::is_contained(inputs, value) || lengths.contains(value)) return false;
    auto read = value.getDefiningOp<ir::ReadOp>();
    if (read ? !mlir::SymbolTable::lookupNearestSymbolFrom<ir::VariableOp>(read, read.getVariableAttr())
                    .getConstant()
             : llvm::isa<mlir::BlockArgument>(value))
      call.reject(
          "the formula of '{}' uses a value, a variable or random numbers that are not among its inputs",
          name);
    return true;
  });
}

/// The integers that the lengths of these tensors are computed from.
llvm::DenseSet<mlir::Value> sources_of(mlir::ValueRange extents) {
  llvm::DenseSet<mlir::Value> sources;
  ir::dependency_order(extents, [&](mlir::Value value) {
    return !is_float(ir::dtype_of(value)) && sources.insert(value).second;
  });
  return sources;
}

void append_extents(const Bounded& x, ir::Values& extents) {
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    extents.push_back(x.is_bounded(axis) ? build(x.builder(), x.length(axis))
                                         : x.builder().constant(i64, {}, x.shape()[axis]));
}

/// A derivative is linear in the cotangents, so each output sends its own part.
Values with_gradient(const CustomKernel& kernel, const Values& inputs, const Values& outputs) {
  std::vector<Operand> floats;
  for (const Value& input : inputs)
    if (is_float(input.dtype())) floats.emplace_back(input);
  Values results = outputs;
  for (auto [position, result] : llvm::enumerate(results)) {
    if (!is_float(result.dtype())) continue;
    result = custom_gradient(result, floats, [&](const Value& /*result*/, const Value& cotangent) {
      Values cotangents(outputs.size());
      std::ranges::transform(outputs, cotangents.begin(), [](const Value& each) { return zeros_like(each); });
      cotangents[position] = cotangent;
      return kernel.gradient(inputs, outputs, cotangents);
    });
  }
  return results;
}

}  // namespace

Values custom_kernel(const CustomKernel& kernel, const Operands& inputs) {
  const Call call("custom_kernel", inputs.location());
  if (!ir::is_kernel_name(kernel.name))
    call.reject("the name '{}' must be of letters, digits and '_'", kernel.name);
  if (!kernel.formula) call.reject("'{}' has no formula", kernel.name);
  const mlir::DictionaryAttr implementations = implementations_of(call, kernel);
  if (kernel.cpu && kernel.cpu->function != nullptr) register_kernel(kernel.name, kernel.cpu->function);

  Values arguments;
  ir::Values operands, extents;
  for (const Operand& input : inputs) {
    const Bounded x = dense(call, input);
    append_extents(x, extents);
    arguments.push_back(call.result(x));
    operands.push_back(call.bounded(arguments.back()).value);
  }
  const llvm::DenseSet<mlir::Value> lengths = sources_of(extents);
  ir::Values definitions;
  std::vector<detail::Spans> spans;
  for (const Value& output : kernel.formula(arguments)) {
    const Bounded y = dense(call, output);
    append_extents(y, extents);
    definitions.push_back(y.value);
    spans.push_back(y.spans);
  }
  if (definitions.empty()) call.reject("the formula of '{}' returns nothing", kernel.name);
  expect_only_inputs(call, kernel.name, definitions, operands, lengths);

  ir::Builder& b = call.builder();
  auto op = b.add<ir::CustomKernelOp>(
      mlir::ValueRange(definitions).getTypes(),
      llvm::to_vector(llvm::concat<mlir::Value>(definitions, operands, extents)),
      {{"kernel", b.getStringAttr(kernel.name)},
       {"implementations", implementations},
       {"operandSegmentSizes", b.getDenseI32ArrayAttr({static_cast<int32_t>(definitions.size()),
                                                       static_cast<int32_t>(operands.size()),
                                                       static_cast<int32_t>(extents.size())})}});
  Values outputs;
  for (auto [result, own] : llvm::zip(op.getResults(), spans))
    outputs.push_back(call.result(starting(Bounded{b(result), own})));
  return kernel.gradient ? with_gradient(kernel, arguments, outputs) : outputs;
}

}  // namespace weft
