#include "weft/inspect.h"

#include "forget_axes.h"
#include "trace.h"
#include "weft/codegen/inspection.h"
#include "weft/codegen/origins.h"
#include "weft/passes/passes.h"
#include "weft/runtime/suggest.h"

namespace weft {
namespace {

using detail::forget_axes;
using detail::Trace;

/// The values outside loops and branches, by each name that they have.
std::map<std::string, mlir::Value> named_values(ir::Function entry) {
  std::map<std::string, mlir::Value> values;
  for (auto& [value, name] : codegen::value_names(entry))
    if (value.getParentRegion() == &entry.getBody()) values[name] = value;
  for (mlir::Operation& op : entry.front()) {
    if (op.getNumResults() == 0 || llvm::isa<ir::ReadOp, ir::ConstantOp>(op)) continue;
    // What "encoder.0" makes, "encoder" makes too.
    for (std::string path = codegen::origin_at(op.getLoc()).name; !path.empty();) {
      values[path] = op.getResult(0);
      const size_t dot = path.rfind('.');
      path.resize(dot == std::string::npos ? 0 : dot);
    }
  }
  return values;
}

bool only_rearranges(mlir::Operation* op) {
  return llvm::isa<ir::BroadcastOp, ir::ReshapeOp, ir::TransposeOp>(op);
}

/// The values of a `Dissection`, in its order.
std::vector<mlir::Value> dissected_values(ir::Function entry) {
  std::vector<mlir::Value> values(entry.args_begin(), entry.args_end());
  for (mlir::Operation& op : entry.front())
    if (!only_rearranges(&op) && !llvm::isa<ir::ConstantOp>(op)) llvm::append_range(values, op.getResults());
  return values;
}

Dissection::Value describe_value(mlir::Value value, const Signature& entry,
                                 const std::vector<Origin>& origins) {
  Dissection::Value result{.type = ir::type_of(value)};
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr) {
    result.origin = {.op = "input",
                     .name = entry.inputs[llvm::cast<mlir::BlockArgument>(value).getArgNumber()].name};
  } else if (auto read = llvm::dyn_cast<ir::ReadOp>(op)) {
    result.origin = {.op = "variable", .name = read.getVariable().str()};
  } else {
    const size_t number = codegen::origin_number(op->getLoc()).value_or(origins.size());
    result.origin = number < origins.size() ? origins[number] : codegen::origin_at(op->getLoc());
    result.op = codegen::title_of(op);
    result.is_backward = ir::is_backward(op->getLoc());
    if (const unsigned position = llvm::cast<mlir::OpResult>(value).getResultNumber();
        position > 0 && result.origin.value.ends_with("#0") && !result.is_backward)
      result.origin.value.replace(result.origin.value.size() - 1, 1, std::to_string(position));
  }
  if (result.op.empty()) result.op = result.origin.op;
  return result;
}

}  // namespace

Report report(const Graph& graph, const CompileOptions& options) {
  return Trace::of(graph).with_module(
      [&](ir::Module module) { return codegen::report_on(std::move(module), options); });
}

std::vector<Outline> outline(const Graph& graph, Stage stage, const CompileOptions& options) {
  return Trace::of(graph).with_module(
      [&](ir::Module module) { return codegen::outlines_at(std::move(module), stage, options); });
}

std::string inspect_kernel(const Graph& graph, std::string_view kernel, Stage stage,
                           const CompileOptions& options) {
  if (kernel.empty()) fail("inspect_kernel: the name of the kernel is empty");
  if (stage < Stage::fused) fail("there are no kernels before the stage fused");
  return Trace::of(graph).with_module(
      [&](ir::Module module) { return codegen::print_stage(std::move(module), stage, options, kernel); });
}

std::string inspect_after(const Graph& graph, std::string_view pass, const CompileOptions& options) {
  return Trace::of(graph).with_module(
      [&](ir::Module module) { return codegen::print_after(std::move(module), pass, options); });
}

Graph with_values(const Graph& graph, const std::vector<std::string>& names) {
  return Trace::of(graph).with_module([&](ir::Module module) {
    for (const ir::Function entry : module.entries()) {
      const std::map<std::string, mlir::Value> values = named_values(entry);
      for (const std::string& name : names) {
        const auto found = values.find(name);
        if (found == values.end()) {
          const auto known = llvm::make_first_range(values);
          fail("'{}' has no value named '{}' outside loops and branches{}", ir::signature_of(entry).name,
               name, did_you_mean(name, {known.begin(), known.end()}));
        }
        ir::add_output(entry, {name.substr(name.starts_with('%') ? 1 : 0)}, found->second);
      }
      forget_axes(entry);
    }
    module.verify();
    return Trace::of(graph).derive(std::move(module));
  });
}

Dissection::Dissection(const Graph& graph) : graph_(graph) {
  graph_ = Trace::of(graph).with_module([&](ir::Module module) {
    if (module.entries().size() != 1)
      fail("Dissection: expected a graph with one entry, found {}", module.entries().size());
    const std::vector<Origin> origins = codegen::number_origins(module);
    passes::differentiate(module);
    ir::Function entry = module.entries().front();
    forget_axes(entry);
    const Signature signature = ir::signature_of(entry);

    llvm::DenseMap<mlir::Value, size_t> numbers;
    const auto number_of = [&](mlir::Value value) {
      while (value.getDefiningOp() != nullptr && only_rearranges(value.getDefiningOp()))
        value = value.getDefiningOp()->getOperand(0);
      return numbers.contains(value) ? std::optional(numbers.at(value)) : std::nullopt;
    };
    for (const mlir::Value value : dissected_values(entry)) {
      numbers[value] = values_.size();
      std::vector<size_t>& operands =
          values_.emplace_back(describe_value(value, signature, origins)).operands;
      if (mlir::Operation* op = value.getDefiningOp())
        for (const mlir::Value operand : ir::dependencies(op))
          if (const auto number = number_of(operand)) operands.push_back(*number);
      llvm::sort(operands);
    }
    for (const mlir::Value output : ir::yielded(entry.getBody())) outputs_.push_back(number_of(output));
    for (ir::AssignOp assign : llvm::make_early_inc_range(entry.getOps<ir::AssignOp>())) {
      assignments_.emplace_back(module.data(assign.getVariable()), number_of(assign.getValue()));
      assign.erase();
    }
    return Trace::of(graph).derive(std::move(module));
  });
}

std::optional<size_t> Dissection::of_assignment(const Variable& variable) const {
  for (const auto& [assigned, value] : assignments_)
    if (assigned.is(variable)) return value;
  return std::nullopt;
}

Graph Dissection::returning(const std::vector<size_t>& values) const {
  return Trace::of(graph_).with_module([&](ir::Module module) {
    ir::Function entry = module.entries().front();
    const std::vector<mlir::Value> all = dissected_values(entry);
    entry.front().getTerminator()->setOperands({});
    entry.setType(mlir::FunctionType::get(entry.getContext(), entry.getArgumentTypes(), {}));
    entry.removeResAttrsAttr();
    ir::set_bounds(entry, llvm::ArrayRef(ir::bounds_of(entry)).take_front(ir::length_inputs(entry).size()),
                   {});
    for (auto [position, value] : llvm::enumerate(values)) {
      if (value >= all.size()) fail("returning: there is no value {}; the graph has {}", value, all.size());
      ir::add_output(entry, {fmt::format("output{}", position)}, all[value]);
    }
    return Trace::of(graph_).derive(std::move(module));
  });
}

}  // namespace weft
