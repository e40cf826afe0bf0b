#include "weft/control_flow.h"

#include "primitives/bodies.h"

namespace weft::detail {
namespace {

ir::Values unwrap(const Call& call, const Values& values) {
  return llvm::map_to_vector(values, [&](const Value& value) { return call.trace().unwrap(call, value); });
}

mlir::Value as_condition(const Call& call, const Operand& condition) {
  if (condition.type().dtype != boolean || condition.type().size() != 1)
    call.reject("the condition must be one bool, but is {}", to_string(condition.type()));
  return reshape(call(condition), {});
}

int64_t length_of(const Call& call, const Values& sequences, std::optional<int64_t> length) {
  for (const Value& sequence : sequences) {
    if (sequence.rank() == 0)
      call.reject("a sequence needs an axis to go along, but is {}", to_string(sequence.type()));
    if (length.value_or(sequence.shape()[0]) != sequence.shape()[0])
      call.reject("there are {} steps, but a sequence is {}", length.value_or(0), to_string(sequence.type()));
    length = sequence.shape()[0];
  }
  if (!length) call.reject("without a sequence it needs the option .length");
  call.expect_valid(*length);
  return *length;
}

}  // namespace

std::pair<Values, Values> scan(const ScanBody& body, const Values& carry, const Values& sequences,
                               const ScanOptions& options, Location where) {
  const Call call("scan", where);
  const int64_t length = length_of(call, sequences, options.length);
  const size_t carries = carry.size();
  ir::Values inputs = unwrap(call, carry);
  llvm::SmallVector<mlir::Type> arguments(mlir::ValueRange(inputs).getTypes());
  for (mlir::Value sequence : unwrap(call, sequences)) {
    inputs.push_back(sequence);
    arguments.push_back(call.builder().type(ir::dtype_of(sequence), ir::shape_of(sequence).drop_front()));
  }

  size_t returned = 0;
  Body traced = call.trace().trace_body(
      arguments,
      [&](const Values& all) {
        auto [next, outputs] = body({all.begin(), all.begin() + carries}, {all.begin() + carries, all.end()});
        returned = next.size();
        llvm::append_range(next, outputs);
        return next;
      },
      call, /*is_loop=*/true);
  expect_same_types(call, llvm::ArrayRef(inputs).take_front(carries), "the carry starts as",
                    llvm::ArrayRef(traced.results).take_front(returned), "the body returns");

  const auto assigned = assigned_by(&traced);
  inputs = with_variables(inputs, assigned, carries);
  llvm::SmallVector<mlir::Type> types(
      mlir::ValueRange(inputs).take_front(carries + assigned.size()).getTypes());
  ir::Builder& b = call.builder();
  for (mlir::Value output : llvm::drop_begin(traced.results, carries)) {
    Shape shape = ir::shape_of(output).vec();
    shape.insert(shape.begin(), length);
    call.expect_valid(shape);
    types.push_back(b.type(ir::dtype_of(output), shape));
  }
  auto op = b.add<ir::ScanOp>(types, inputs,
                              {b.integer("carries", carries + assigned.size()), b.integer("length", length)});
  op.setReverse(options.reverse);
  close_body(call, std::move(traced), op.getBody(), assigned, carries);
  const Values results = take_results(call, op, assigned, carries);
  return {{results.begin(), results.begin() + carries}, {results.begin() + carries, results.end()}};
}

// The condition is traced twice: before the loop, and at the end of its body.
Values while_loop(const std::function<Value(const Values&)>& condition,
                  const std::function<Values(const Values&)>& body, const Values& state, Location where) {
  const auto test = [&](const Values& current) {
    const Value holds = condition(current);
    const Call call("while_loop", where);
    return call.trace().wrap(as_condition(call, holds));
  };
  Values initial{test(state)};
  llvm::append_range(initial, state);

  const Call call("while_loop", where);
  const ir::Values inputs = unwrap(call, initial);
  Body traced = call.trace().trace_body(
      mlir::ValueRange(inputs).getTypes(),
      [&](const Values& all) {
        Values next = body({all.begin() + 1, all.end()});
        {
          const Call inner("while_loop", where);
          expect_same_types(inner, llvm::ArrayRef(inputs).drop_front(), "the state starts as",
                            unwrap(inner, next), "the body returns");
        }
        next.insert(next.begin(), test(next));
        return next;
      },
      call, /*is_loop=*/true);

  const auto assigned = assigned_by(&traced);
  const ir::Values all = with_variables(inputs, assigned, inputs.size());
  auto op = call.builder().add<ir::WhileOp>(mlir::ValueRange(all).getTypes(), all);
  close_body(call, std::move(traced), op.getBody(), assigned, inputs.size());
  const Values results = take_results(call, op, assigned, inputs.size());
  return {results.begin() + 1, results.end()};
}

Values cond(const Operand& condition, const std::function<Values()>& if_true,
            const std::function<Values()>& if_false) {
  const Call call("cond", condition);
  const mlir::Value choice = as_condition(call, condition);
  Body first = call.trace().trace_body({}, [&](const Values&) { return if_true(); }, call, /*is_loop=*/false);
  Body second =
      call.trace().trace_body({}, [&](const Values&) { return if_false(); }, call, /*is_loop=*/false);
  expect_same_types(call, first.results, "the first branch returns", second.results, "the second");

  const auto assigned = assigned_by({&first, &second});
  const ir::Values models = with_variables(first.results, assigned, 0);
  auto op = call.builder().add<ir::CondOp>(mlir::ValueRange(models).getTypes(), choice);
  close_body(call, std::move(first), op.getIfTrue(), assigned, 0);
  close_body(call, std::move(second), op.getIfFalse(), assigned, 0);
  return take_results(call, op, assigned, 0);
}

}  // namespace weft::detail
