#include "weft/control_flow.h"

#include "bounded/bodies.h"
#include "bounded/control_flow.h"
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

/// The sequences of a scan, and what its body must know of their padding.
class Steps {
 public:
  Steps(const Call& call, const Values& sequences, std::optional<int64_t> length) : call_(call) {
    for (const Value& sequence : sequences) {
      if (sequence.rank() == 0)
        call.reject("a sequence needs an axis to go along, but is {}", to_string(sequence.type()));
      sequences_.push_back(compact(call, call.bounded(sequence), 0));
    }
    align(call, llvm::map_to_vector(sequences_, [](Bounded& x) { return AxisOf{x, 0}; }));
    for (const Bounded& x : sequences_) {
      if (length.value_or(x.shape()[0]) != x.shape()[0])
        call.reject("there are {} steps, but a sequence is {}", length.value_or(0),
                    to_string(ir::type_of(x.value)));
      length = x.shape()[0];
      expect_batch(call, x.besides(0));
    }
    if (!length) call.reject("without a sequence it needs the option .length");
    call.expect_valid(*length);
    count = *length;
    time_ = joined(call, llvm::map_to_vector(sequences_, [](const Bounded& x) { return x.on(0); }));
    for (Bounded& x : sequences_) {
      if (x.batch() != nullptr) x = covered(x, x.shape(), joined(call, {x.spans, time_}));
      inputs.push_back(x.value);
    }
    if (is_bounded()) add_masks();
  }

  bool is_bounded() const { return !time_.empty() && time_[0].is_bounded(); }

  /// The user's values, from the body's arguments for `inputs`.
  Values slices(llvm::ArrayRef<Value> arguments) const {
    std::optional<Size> presence;
    if (is_ragged())
      presence = call_.trace().sizes().declare(call_(arguments.end()[-2]), Size::each_example, {0, 1});
    Values values;
    for (auto [x, argument] : llvm::zip(sequences_, arguments)) {
      Spans spans = shifted(x.besides(0), 0, -1);
      for (Span& span : spans)
        if (span.is_batch && presence) span.each = *presence * span.each.value_or(1);
      values.push_back(spans.empty() ? argument : call_.result(starting({call_(argument), spans})));
    }
    return values;
  }

  /// The spans of a stacked output, from those that it has in the body.
  Spans stacked(Spans spans, mlir::Block* body) const {
    Spans time = time_;
    bool has_examples = false;
    for (Span& span : spans) {
      if (span.is_batch && span.each && ir::is_made_in(*span.each, body)) span.each.reset();
      if (ir::is_made_in(span.length, body) || ir::is_made_in(span.each.value_or(0), body))
        call_.fail("the size of an output differs from step to step; call padded on it");
      has_examples |= span.is_batch;
    }
    if (is_ragged() && !has_examples) time[0].each.reset();
    return joined(call_, {time, shifted(spans, 0, 1)});
  }

  int64_t count = 0;
  /// The sequences. Then for a length of each example which of them have a step, and last whether any has.
  ir::Values inputs;

 private:
  bool is_ragged() const { return !time_.empty() && time_[0].is_ragged(); }

  void add_masks() {
    ir::Builder& b = call_.builder();
    if (!is_ragged()) return inputs.push_back(is_real({b.iota(count, 0), time_}, time_));
    const Span& batch = *llvm::find_if(sequences_, std::mem_fn(&Bounded::batch))->batch();
    const Spans spans{time_[0], {1, 1, batch.extent, batch.length, batch.each, true}};
    const ir::Expr has_step = is_real({b.constant(boolean, {count, batch.extent}, true), spans}, spans);
    inputs.append({cast(has_step, i64), reshape(reduce(ir::Reduction::max, has_step, 1), count)});
  }

  const Call& call_;
  std::vector<Bounded> sequences_;
  Spans time_;
};

/// Makes a scan's body pass its state on in the steps for which its last argument is false.
void skip_padded_steps(const Call& call, ir::ScanOp scan) {
  mlir::Block& body = scan.getBody().front();
  ir::Builder b = call.builder();
  b.setInsertionPointToStart(&body);
  auto step = b.add<ir::CondOp>(ir::yielded(scan.getBody()).getTypes(), body.getArguments().back(),
                                {{ir::padded_step_marker, b.getUnitAttr()}});
  step.getIfTrue().emplaceBlock().getOperations().splice(step.getIfTrue().front().end(), body.getOperations(),
                                                         std::next(step->getIterator()), body.end());
  b.setInsertionPointToEnd(&body);
  b.fill(step.getIfFalse(), {}, [&](mlir::ValueRange) {
    ir::Values unchanged(body.getArguments().take_front(scan.getCarries()));
    for (const mlir::Value output : step.getResults().drop_front(scan.getCarries()))
      unchanged.push_back(b.zeros_like(output));
    return unchanged;
  });
  b.add<ir::YieldOp>({}, step.getResults());
}

// The condition is traced twice: before the loop, and at the end of its body.
Values repeat(const std::function<Value(const Values&)>& condition,
              const std::function<Values(const Values&)>& body, const Values& initial, Location where,
              SizeRule rule) {
  const auto test = [&](const Values& current) {
    const Value holds = condition(current);
    const Call call("while_loop", where);
    return call.trace().wrap(as_condition(call, holds));
  };
  const Value starts = test(initial);

  const Call call("while_loop", where);
  LoopState state(call, initial, rule);
  ir::Values inputs;
  Body traced{};
  for (bool has_changed = true; has_changed;) {
    inputs = state.initial();
    inputs.insert(inputs.begin(), call(starts));
    const auto step = [&](const Values& all) -> Values {
      const auto in_scope = [&](auto action) {
        const Call inner("while_loop", where);
        return action(inner);
      };
      const Values current =
          in_scope([&](const Call&) { return state.take(llvm::ArrayRef(all).drop_front()); });
      const Values next = body(current);
      has_changed = in_scope([&](const Call&) { return state.widen(next); });
      if (has_changed) return {};
      Values yielded = in_scope([&](const Call& inner) {
        Values fitted = state.yield(next, current);
        expect_same_types(inner, llvm::ArrayRef(inputs).drop_front(), "the state starts as",
                          unwrap(inner, fitted), "the body returns");
        return fitted;
      });
      yielded.insert(yielded.begin(), test(next));
      return yielded;
    };
    traced = call.trace().trace_body(mlir::ValueRange(inputs).getTypes(), step, call, /*is_loop=*/true);
  }

  const auto assigned = assigned_by(&traced);
  const ir::Values all = with_variables(inputs, assigned, inputs.size());
  auto op = call.builder().add<ir::WhileOp>(mlir::ValueRange(all).getTypes(), all);
  close_body(call, std::move(traced), op.getBody(), assigned, inputs.size());
  return state.take(llvm::ArrayRef(take_results(call, op, assigned, inputs.size())).drop_front());
}

Values branch(const Operand& condition, const std::function<Values()>& if_true,
              const std::function<Values()>& if_false, SizeRule rule) {
  const Call call("cond", condition);
  const mlir::Value choice = as_condition(call, condition);
  Body first = call.trace().trace_body({}, [&](const Values&) { return if_true(); }, call, /*is_loop=*/false);
  Body second =
      call.trace().trace_body({}, [&](const Values&) { return if_false(); }, call, /*is_loop=*/false);
  const BodyResults results(call, {&first, &second}, rule);
  expect_same_types(call, first.results, "the first branch returns", second.results, "the second");

  const auto assigned = assigned_by({&first, &second});
  const ir::Values models = with_variables(first.results, assigned, 0);
  auto op = call.builder().add<ir::CondOp>(mlir::ValueRange(models).getTypes(), choice);
  close_body(call, std::move(first), op.getIfTrue(), assigned, 0);
  close_body(call, std::move(second), op.getIfFalse(), assigned, 0);
  return results.take(call, take_results(call, op, assigned, 0));
}

}  // namespace

std::pair<Values, Values> scan(const ScanBody& body, const Values& carry, const Values& sequences,
                               const ScanOptions& options, Location where) {
  const Call call("scan", where);
  const Steps steps(call, sequences, options.length);
  LoopState state(call, carry, SizeRule::adapts);
  ir::Values inputs;
  size_t carries = 0, returned = 0;
  Body traced{};
  for (bool has_changed = true; has_changed;) {
    inputs = state.initial();
    carries = inputs.size();
    llvm::SmallVector<mlir::Type> arguments(mlir::ValueRange(inputs).getTypes());
    for (const mlir::Value sequence : steps.inputs) {
      inputs.push_back(sequence);
      arguments.push_back(call.builder().type(ir::dtype_of(sequence), ir::shape_of(sequence).drop_front()));
    }
    const auto step = [&](const Values& all) -> Values {
      std::optional<Scope> own(std::in_place, "scan", where);
      const Values current = state.take(all), slices = steps.slices(llvm::ArrayRef(all).drop_front(carries));
      own.reset();
      const auto [next, outputs] = body(current, slices);
      own.emplace("scan", where);
      has_changed = state.widen(next);
      if (has_changed) return {};
      Values yielded = state.yield(next, current);
      returned = yielded.size();
      llvm::append_range(yielded, outputs);
      return yielded;
    };
    traced = call.trace().trace_body(arguments, step, call, /*is_loop=*/true);
  }
  expect_same_types(call, llvm::ArrayRef(inputs).take_front(carries), "the carry starts as",
                    llvm::ArrayRef(traced.results).take_front(returned), "the body returns");

  const auto assigned = assigned_by(&traced);
  inputs = with_variables(inputs, assigned, carries);
  llvm::SmallVector<mlir::Type> types(
      mlir::ValueRange(inputs).take_front(carries + assigned.size()).getTypes());
  ir::Builder& b = call.builder();
  std::vector<Spans> stacked;
  for (auto [output, spans] : llvm::drop_begin(llvm::zip(traced.results, traced.spans), carries)) {
    Shape shape = ir::shape_of(output).vec();
    shape.insert(shape.begin(), steps.count);
    call.expect_valid(shape);
    types.push_back(b.type(ir::dtype_of(output), shape));
    stacked.push_back(steps.stacked(spans, &traced.region->front()));
  }
  auto op = b.add<ir::ScanOp>(
      types, inputs, {b.integer("carries", carries + assigned.size()), b.integer("length", steps.count)});
  op.setReverse(options.reverse);
  close_body(call, std::move(traced), op.getBody(), assigned, carries);
  if (steps.is_bounded()) skip_padded_steps(call, op);
  const Values results = take_results(call, op, assigned, carries);
  Values outputs(results.begin() + carries, results.end());
  for (auto [output, spans] : llvm::zip(outputs, stacked))
    if (!spans.empty()) output = call.result(starting({call(output), spans}));
  return {state.take(results), outputs};
}

Values while_loop(const std::function<Value(const Values&)>& condition,
                  const std::function<Values(const Values&)>& body, const Values& state, Location where) {
  return repeat(condition, body, state, where, SizeRule::adapts);
}

Values while_of_any_size(const std::function<Value(const Values&)>& condition,
                         const std::function<Values(const Values&)>& body, const Values& state) {
  return repeat(condition, body, state, Location::current(), SizeRule::exact);
}

Values cond(const Operand& condition, const std::function<Values()>& if_true,
            const std::function<Values()>& if_false) {
  return branch(condition, if_true, if_false, SizeRule::adapts);
}

Values cond_of_any_size(const Operand& condition, const std::function<Values()>& if_true,
                        const std::function<Values()>& if_false) {
  return branch(condition, if_true, if_false, SizeRule::exact);
}

}  // namespace weft::detail
