#include "weft/grad.h"

#include "bounded/bodies.h"
#include "primitives/bodies.h"
#include "weft/ir/traversal.h"

namespace weft {

using detail::assigned_by;
using detail::Body;
using detail::BodyResults;
using detail::Bounded;
using detail::Call;
using detail::expect_same_types;
using detail::open_scope;
using detail::SizeRule;

namespace {

/// Adds the inputs of a gradient to `operands`.
void append_inputs(const Call& call, const Operands& inputs, ir::Values& operands) {
  for (auto [position, input] : llvm::enumerate(inputs)) {
    if (!is_float(input.type().dtype))
      call.reject("input {} is {}, but only floats have gradients", position, to_string(input.type()));
    if (!input.is_traced())
      call.reject("input {} is a constant; make it a Variable, or a Value that the output is computed from",
                  position);
    operands.push_back(call.bounded(input).value);
  }
}

/// `output`, and all that it is computed from.
llvm::DenseSet<mlir::Value> sources_of(mlir::Value output) {
  llvm::DenseSet<mlir::Value> sources{output};
  for (mlir::Operation* op : ir::dependency_order(output, [](mlir::Value) { return true; }))
    sources.insert_range(ir::dependencies(op));
  return sources;
}

/// A gradient is taken at a variable's present value. If the output was computed from an earlier one only,
/// that is zero, and not what anybody wants.
void expect_present_values(const Call& call, mlir::Value output, const Operands& inputs) {
  llvm::DenseSet<mlir::Value> sources;
  for (const Operand& input : inputs) {
    if (input.variable() == nullptr) continue;
    const ir::Values earlier = call.trace().replaced(*input.variable());
    if (earlier.empty()) continue;
    if (sources.empty()) sources = sources_of(output);
    if (!sources.contains(call(input)) &&
        llvm::any_of(earlier, [&](mlir::Value value) { return sources.contains(value); }))
      call.reject(
          "'{}' was assigned after the output was computed from it; take all gradients before the first "
          "update, or compute the output again",
          input.variable()->name());
  }
}

/// The values that the cotangent of `output` flows back to. An op with a body may send it to all that it
/// uses.
llvm::DenseSet<mlir::Value> reached_from(mlir::Value output) {
  llvm::DenseSet<mlir::Value> reached;
  ir::dependency_order(output, [&](mlir::Value value) {
    reached.insert(value);
    return is_float(ir::dtype_of(value)) && !value.getDefiningOp<ir::StopGradientOp>();
  });
  return reached;
}

bool is_number(mlir::Value value) {
  while (llvm::isa_and_nonnull<ir::BroadcastOp, ir::ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return ir::splat_of(value).has_value();
}

/// Whether an op passes on the zeros of an unconnected input, given which values are such zeros.
bool keeps_unconnected(mlir::Operation* op, llvm::function_ref<bool(mlir::Value)> is_unconnected) {
  using namespace ir;
  const mlir::ValueRange operands = op->getOperands().drop_front(llvm::isa<SelectOp>(op) ? 1 : 0);
  const auto is_limit = [&](mlir::Value value) { return is_unconnected(value) || is_number(value); };
  if (llvm::isa<MulOp>(op)) return llvm::any_of(operands, is_unconnected);
  if (llvm::isa<DivOp>(op)) return is_unconnected(operands[0]);
  if (llvm::isa<SelectOp, MaxOp, MinOp>(op))
    return llvm::any_of(operands, is_unconnected) && llvm::all_of(operands, is_limit);
  return (llvm::isa<AddOp, SubOp, NegOp, CastOp, AllReduceOp>(op) || has<trait::Movement>(op)) &&
         llvm::all_of(operands, is_unconnected);
}

Bounded float_output(const Call& call, const Operand& output) {
  if (!is_float(output.type().dtype))
    call.reject("the output is {}, but only floats have gradients", to_string(output.type()));
  return call.bounded(output);
}

}  // namespace

std::vector<Value> grad(const Operand& output, const Operands& inputs,
                        const std::optional<Value>& cotangent) {
  const Call call("grad", output);
  const Bounded whole = float_output(call, output);
  const ir::Expr y = whole.value;
  if (!cotangent && output.type().size() != 1)
    call.reject("the output is {}, not one number; reduce it with sum or mean, or pass a cotangent",
                to_string(output.type()));
  const ir::Expr seed = cotangent ? laid_out_as(call, call.bounded(*cotangent), whole) : y.like(1);
  if (ir::type_of(seed) != output.type())
    call.reject("the output is {}, but the cotangent is {}", to_string(output.type()),
                to_string(ir::type_of(seed)));
  ir::Values operands{y, seed};
  append_inputs(call, inputs, operands);
  expect_present_values(call, y, inputs);
  auto op = call.builder().add<ir::GradOp>(mlir::ValueRange(operands).drop_front(2).getTypes(), operands);
  std::vector<int64_t> of_variables;
  for (auto [position, input] : llvm::enumerate(inputs))
    if (input.variable() != nullptr) of_variables.push_back(static_cast<int64_t>(position));
  if (!of_variables.empty()) op.setOfVariables(of_variables);
  std::vector<Value> gradients;
  for (auto [input, result] : llvm::zip(op.getInputs(), op.getResults()))
    gradients.push_back(call.trace().wrap(result, call.trace().spans_of(input)));
  return gradients;
}

bool depends_on(const Operand& output, const Operands& inputs) {
  const Call call("depends_on", output);
  const llvm::DenseSet<mlir::Value> sources = sources_of(call.bounded(output).value);
  return llvm::any_of(inputs,
                      [&](const Operand& input) { return sources.contains(call.bounded(input).value); });
}

std::vector<bool> is_connected(const std::vector<Value>& gradients, Location where) {
  const Call call("is_connected", where);
  const ir::Values values =
      llvm::map_to_vector(gradients, [&](const Value& each) { return call.trace().unwrap(call, each); });
  llvm::DenseSet<mlir::Operation*> grads;
  llvm::DenseSet<mlir::Value> unconnected;
  const auto follow = [&](mlir::Value value) {
    auto grad = value.getDefiningOp<ir::GradOp>();
    if (grad && grads.insert(grad).second) {
      const llvm::DenseSet<mlir::Value> reached = reached_from(grad.getOutput());
      for (auto [input, result] : llvm::zip(grad.getInputs(), grad.getResults()))
        if (!reached.contains(input)) unconnected.insert(result);
    }
    return !grad;
  };
  for (mlir::Operation* op : ir::dependency_order(values, follow))
    if (keeps_unconnected(op, [&](mlir::Value value) { return unconnected.contains(value); }))
      unconnected.insert_range(op->getResults());
  std::vector<bool> flags(values.size());
  for (auto [position, value] : llvm::enumerate(values)) flags[position] = !unconnected.contains(value);
  return flags;
}

Value stop_gradient(const Operand& x) {
  const Call call("stop_gradient", x);
  const auto [input, spans] = call.bounded(x);
  return call.result({ir::apply<ir::StopGradientOp>(input), spans});
}

Value custom_gradient(const Operand& output, const Operands& inputs,
                      const std::function<std::vector<Value>(Value result, Value cotangent)>& backward) {
  const bool is_outermost = !open_scope();
  const Call call("custom_gradient", output);
  const Bounded y = float_output(call, output);
  ir::Values operands{y.value};
  append_inputs(call, inputs, operands);
  const mlir::Type type = operands[0].getType();
  Body body = call.trace().trace_body(
      {type, type},
      [&, outer = open_scope()](const std::vector<Value>& arguments) {
        if (!is_outermost) open_scope() = outer;  // a library function's own derivative
        const auto with_padding = [&](const Value& argument) {
          return call.trace().wrap(call(argument), y.spans);
        };
        const Value result = with_padding(arguments[0]);
        std::vector<Value> cotangents = backward(result, with_padding(arguments[1]));
        for (auto [cotangent, input] : llvm::zip(cotangents, llvm::drop_begin(operands))) {
          const Bounded own = call.bounded(cotangent),
                        model{call.builder()(input), call.trace().spans_of(input)};
          if (own.spans != model.spans) cotangent = call.result(laid_out_as(call, own, model));
        }
        return cotangents;
      },
      call, /*is_loop=*/false);
  expect_same_types(call, llvm::ArrayRef(operands).drop_front(), "the inputs are", body.results,
                    "the backward function returns");
  if (const auto assigned = assigned_by(&body); !assigned.empty())
    call.reject("the backward function cannot assign variables or draw random numbers, but it assigns '{}'",
                assigned[0].variable.name());
  auto op = call.builder().add<ir::CustomGradientOp>(type, operands);
  close_body(call, std::move(body), op.getBody(), {}, 0);
  return call.trace().wrap(op.getResult(0), y.spans);
}

std::vector<Value> detail::checkpoint(const std::function<std::vector<Value>()>& body, Location where) {
  const Call call("checkpoint", where);
  Body traced =
      call.trace().trace_body({}, [&](const std::vector<Value>&) { return body(); }, call, /*is_loop=*/false);
  const BodyResults results(call, &traced, SizeRule::adapts);
  const auto assigned = assigned_by(&traced);
  const ir::Values models = with_variables(traced.results, assigned, 0);
  auto op = call.builder().add<ir::CheckpointOp>(mlir::ValueRange(models).getTypes(), {});
  close_body(call, std::move(traced), op.getBody(), assigned, 0);
  return results.take(call, take_results(call, op, assigned, 0));
}

}  // namespace weft
