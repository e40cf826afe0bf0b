#include "weft/graph.h"

#include "bounded/ports.h"
#include "graph_file.h"
#include "weft/runtime/lengths.h"

namespace weft {

using detail::Call;
using detail::Trace;

namespace {

void add_gradients(const ir::Module& module, ir::Function entry) {
  ir::Builder b(entry.front().getTerminator());
  b.setLoc(entry.getLoc());
  const auto is_differentiable = [](mlir::Value value) { return is_float(ir::dtype_of(value)); };
  ir::Values operands(2);
  std::vector<Port> ports;
  for (auto [port, input] : llvm::zip(ir::signature_of(entry).inputs, entry.getArguments())) {
    if (!is_differentiable(input)) continue;
    operands.push_back(input);
    ports.push_back({"grad." + port.name,
                     {},
                     entry->hasAttr(ir::bounds_marker) ? port.axes : std::vector<std::string>()});
  }
  for (ir::ReadOp read : entry.getOps<ir::ReadOp>()) {
    ir::VariableOp variable = module.variable(read.getVariable());
    if (!is_differentiable(read) || variable.getConstant() || variable.getFrozen()) continue;
    operands.push_back(read);
    ports.push_back({"grad." + read.getVariable().str()});
  }

  ir::Expr total;
  for (mlir::Value output : llvm::make_filter_range(ir::yielded(entry.getBody()), is_differentiable)) {
    const ir::Expr sum = reshape(
        reduce(ir::Reduction::sum, widen(b(output)), llvm::to_vector(llvm::seq(b(output).rank()))), {});
    total = total ? total + cast(sum, total.dtype()) : sum;
  }
  if (!total || ports.empty())
    fail(
        "'{}' has nothing to differentiate: it needs a float output, and a float input or trainable variable",
        entry.getName().str());
  operands[0] = total;
  operands[1] = total.like(1);
  auto grad = b.add<ir::GradOp>(mlir::ValueRange(operands).drop_front(2).getTypes(), operands);
  ir::add_outputs(entry, ports, grad.getResults());
}

}  // namespace

Graph::Graph(std::string_view entry, Location where) : trace_(std::make_shared<Trace>()) {
  trace_->begin_entry(Scope("Graph", where), entry);
}

Graph Graph::load(const std::filesystem::path& path) {
  return Graph(std::make_shared<Trace>(detail::load_module(path)));
}

void Graph::save(const std::filesystem::path& path) const {
  trace_->with_module([&](const ir::Module& module) { detail::save_module(module, path); });
}

Value Graph::input(std::string_view name, DType dtype, Shape shape, const PortOptions& options,
                   Location where) {
  trace_->activate(Scope("input", where));
  const Call call("input", where);
  call.expect_valid(shape);
  return add_input(
      call, {std::string(name), {dtype, std::move(shape)}, options.axes, options.pad_value, options.columns},
      options.least);
}

void Graph::output(std::string_view name, const Operand& value, const PortOptions& options) {
  trace_->activate(Scope("output", value));
  const Call call("output", value);
  add_outputs(call, {{std::string(name), {}, options.axes, 0, options.columns}}, {value.value()});
}

void Graph::add_entry(std::string_view name, Location where) {
  const Scope scope("add_entry", where);
  trace_->activate(scope);
  trace_->begin_entry(scope, name);
}

std::vector<Signature> Graph::entries() const {
  return trace_->with_module([](const ir::Module& module) {
    std::vector<Signature> signatures;
    for (ir::Function entry : module.entries())
      signatures.push_back(artifact::visible(ir::signature_of(entry)));
    return signatures;
  });
}

std::vector<Variable> Graph::variables() const {
  return trace_->with_module([](const ir::Module& module) {
    std::vector<Variable> variables;
    for (ir::VariableOp variable : module.op().getOps<ir::VariableOp>())
      if (!variable.getConstant()) variables.push_back(module.data(variable.getSymName()));
    return variables;
  });
}

Graph Graph::with_gradients() const {
  return trace_->with_module([&](ir::Module module) {
    for (ir::Function entry : module.entries()) add_gradients(module, entry);
    module.verify();
    return trace_->derive(std::move(module));
  });
}

Graph Graph::with_entries(const std::vector<size_t>& positions) const {
  return trace_->with_module([&](ir::Module module) {
    std::vector<ir::Function> all = module.entries();
    if (positions.empty() || std::ranges::max(positions) >= all.size())
      fail("with_entries: expected at least one position, and all below {}", all.size());
    for (auto [position, entry] : llvm::enumerate(all))
      if (!llvm::is_contained(positions, position)) entry.erase();
    return trace_->derive(std::move(module));
  });
}

}  // namespace weft
