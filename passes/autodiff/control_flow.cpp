// The derivatives of ops with a body. Each runs a copy of the body again and sweeps back through that.

#include "autodiff/reverse.h"

namespace weft::passes {

using namespace ir;

namespace {

/// The values from outside that the op's bodies use.
Values captures(mlir::Operation* op) {
  return Values(llvm::drop_begin(dependencies(op), op->getNumOperands()));
}

Values wanted(mlir::ValueRange values, const Reverse& sweep) {
  return llvm::filter_to_vector(values, [&](mlir::Value value) { return sweep.wants(value); });
}

Values cotangents_of(mlir::ValueRange values, const Reverse& sweep) {
  return llvm::map_to_vector(values, [&](mlir::Value value) { return sweep.cotangent(value); });
}

void send_all(mlir::ValueRange values, mlir::ValueRange cotangents, Reverse& sweep) {
  for (auto [value, cotangent] : llvm::zip_equal(values, cotangents)) sweep.send(value, cotangent);
}

/// Copies a body, without the checks that it has already passed, and returns the cotangents of `inputs`.
Values replay(mlir::Region& body, mlir::ValueRange arguments, mlir::IRMapping& mapping,
              const Values& cotangents, const Values& inputs, Reverse& sweep) {
  const Values outputs = sweep.builder().copy_body(body, arguments, mapping);
  body.walk([&](CheckOp check) { mapping.lookup(check.getOperation())->erase(); });
  return Reverse::pull_back(sweep.builder(), outputs, cotangents, inputs, Reverse::Inputs::independent,
                            sweep.retired());
}

mlir::Type stacked(mlir::Value value, int64_t length) {
  Shape shape = shape_of(value).vec();
  shape.insert(shape.begin(), length);
  return tensor_type(value.getContext(), dtype_of(value), shape);
}

/// A copy of a scan that also stacks `kept`, values of its body.
ScanOp with_history(ScanOp op, const Values& kept) {
  Builder builder(op);
  llvm::SmallVector<mlir::Type> types(op.getResultTypes());
  for (mlir::Value value : kept) types.push_back(stacked(value, op.getLength()));
  auto copy = builder.add<ScanOp>(types, op.getInputs(), op->getAttrDictionary().getValue());
  builder.fill(copy.getBody(), op.getBody().getArgumentTypes(), [&](mlir::ValueRange arguments) {
    mlir::IRMapping mapping;
    Values results = builder.copy_body(op.getBody(), arguments, mapping);
    for (mlir::Value value : kept) results.push_back(mapping.lookup(value));
    return results;
  });
  return copy;
}

/// The sum that is the only use of a matmul's result, if any. Kept instead, it saves reading its other terms.
mlir::Value with_added_terms(mlir::Value value) {
  if (!value.getDefiningOp<MatmulOp>()) return value;
  while (value.hasOneUse() && llvm::isa<AddOp, ReshapeOp>(*value.user_begin()) &&
         value.user_begin()->getBlock() == value.getParentBlock())
    value = value.user_begin()->getResult(0);
  return value;
}

/// Takes consecutive runs of values from a range.
struct Runs {
  mlir::ValueRange rest;
  mlir::ValueRange take(size_t count) {
    return std::exchange(rest, rest.drop_front(count)).take_front(count);
  }
};

}  // namespace

// The forward scan keeps each step's carries and the results of its matmuls and reductions; the rest is cheap
// to compute again. The backward scan carries the cotangents of the float carries and a sum for each capture,
// and stacks the cotangents of the sequences. Dead code removal drops whatever history it does not read.
void reverse(ScanOp op, Reverse& sweep) {
  Builder& b = sweep.builder();
  mlir::Region& body = op.getBody();
  const size_t carries = op.getCarries();
  const mlir::ValueRange sequences = op.getInputs().drop_front(carries);

  llvm::SetVector<mlir::Value> costly(llvm::from_range, body.getArguments().take_front(carries));
  for (mlir::Operation& inner : body.front())
    if (llvm::isa<MatmulOp, ReduceOp>(inner) || has<trait::Convolves>(&inner))
      costly.insert(with_added_terms(inner.getResult(0)));
  const Values kept(costly.getArrayRef());
  ScanOp forward = with_history(op, kept);
  sweep.replace_later(op, forward);

  llvm::SmallVector<size_t> float_carries, wanted_sequences, seeded_outputs;
  for (size_t i = 0; i < op.getNumResults(); ++i) {
    if (i < carries && is_float(dtype_of(op.getResult(i)))) float_carries.push_back(i);
    if (i >= carries && sweep.cotangent(op.getResult(i))) seeded_outputs.push_back(i);
  }
  for (size_t i = carries; i < op.getNumOperands(); ++i)
    if (sweep.wants(op.getOperand(i))) wanted_sequences.push_back(i);
  const Values outer = wanted(captures(op), sweep);

  Values inputs, targets;
  for (size_t i : float_carries) {
    const mlir::Value last = sweep.cotangent(op.getResult(i));
    inputs.push_back(last ? last : b.zeros_like(op.getResult(i)));
    targets.push_back(op.getOperand(i));
  }
  for (mlir::Value value : outer)
    inputs.push_back(b.constant(compute_type(dtype_of(value)), shape_of(value), 0));
  llvm::append_range(targets, outer);
  const size_t state = inputs.size();
  llvm::SmallVector<mlir::Type> result_types(mlir::ValueRange(inputs).getTypes()),
      argument_types = result_types;
  for (size_t i : wanted_sequences) {
    targets.push_back(op.getOperand(i));
    result_types.push_back(op.getOperand(i).getType());
  }
  llvm::append_range(inputs, forward.getResults().take_back(kept.size()));
  llvm::append_range(inputs, sequences);
  for (size_t i : seeded_outputs) inputs.push_back(sweep.cotangent(op.getResult(i)));
  for (mlir::Value value : llvm::drop_begin(inputs, state))
    argument_types.push_back(b.type(dtype_of(value), shape_of(value).drop_front()));

  auto backward =
      b.add<ScanOp>(result_types, inputs, {b.integer("carries", state), b.integer("length", op.getLength())});
  backward.setReverse(!op.getReverse());
  b.fill(backward.getBody(), argument_types, [&](mlir::ValueRange all) {
    Runs runs{all};
    Values cotangents(op.getNumResults());
    for (auto [i, value] : llvm::zip(float_carries, runs.take(float_carries.size()))) cotangents[i] = value;
    const mlir::ValueRange sums = runs.take(outer.size()), history = runs.take(kept.size());
    Values arguments(history.take_front(carries));
    llvm::append_range(arguments, runs.take(sequences.size()));
    for (auto [i, value] : llvm::zip(seeded_outputs, runs.rest)) cotangents[i] = value;

    Values sources;
    for (size_t i : float_carries) sources.push_back(arguments[i]);
    llvm::append_range(sources, outer);
    for (size_t i : wanted_sequences) sources.push_back(arguments[i]);
    mlir::IRMapping mapping;
    Values results = replay(body, arguments, mapping, cotangents, sources, sweep);
    for (auto [value, saved] : llvm::drop_begin(llvm::zip(kept, history), carries))
      mapping.lookup(value).replaceAllUsesWith(saved);
    for (auto [result, sum] : llvm::zip(llvm::drop_begin(results, float_carries.size()), sums))
      result = b(sum) + widen(b(result));
    return results;
  });
  send_all(targets, backward.getResults(), sweep);
}

void reverse(WhileOp op, Reverse& /*sweep*/) {
  fail_at(op.getLoc(),
          "grad: cannot differentiate while_loop, whose number of steps is not known until it runs; "
          "use scan with the largest number of steps, or stop_gradient on the loop's results");
}

void reverse(CondOp op, Reverse& sweep) {
  Builder& b = sweep.builder();
  const Values outer = wanted(captures(op), sweep), cotangents = cotangents_of(op.getResults(), sweep);
  auto backward = b.add<CondOp>(mlir::ValueRange(outer).getTypes(), op.getCondition());
  for (unsigned branch : {0, 1}) {
    b.fill(backward->getRegion(branch), {}, [&](mlir::ValueRange) {
      mlir::IRMapping mapping;
      return replay(op->getRegion(branch), {}, mapping, cotangents, outer, sweep);
    });
  }
  send_all(outer, backward.getResults(), sweep);
}

// The copy reads its inputs through a barrier, so that it is not merged with the original, and the barrier
// also waits for the cotangents, so that the copy does not run early.
void reverse(CheckpointOp op, Reverse& sweep) {
  const Values outer = captures(op), cotangents = cotangents_of(op.getResults(), sweep);
  Values held = outer;
  llvm::append_range(held,
                     llvm::make_filter_range(cotangents, [](mlir::Value value) { return value != nullptr; }));
  auto barrier = sweep.builder().add<BarrierOp>(mlir::ValueRange(held).getTypes(), held);
  mlir::IRMapping mapping;
  mapping.map(outer, barrier.getResults().take_front(outer.size()));
  const Values targets = wanted(outer, sweep);
  const Values sources =
      llvm::map_to_vector(targets, [&](mlir::Value value) { return mapping.lookup(value); });
  send_all(targets, replay(op.getBody(), {}, mapping, cotangents, sources, sweep), sweep);
}

void reverse(CustomGradientOp op, Reverse& sweep) {
  mlir::IRMapping mapping;
  const mlir::Value result = op.getResult(0);
  send_all(op.getInputs(),
           sweep.builder().copy_body(op.getBody(), {result, sweep.cotangent(result)}, mapping), sweep);
}

void reverse(CustomKernelOp op, Reverse& sweep) {
  for (auto [definition, result] : llvm::zip(op.getDefinitions(), op.getResults()))
    if (sweep.cotangent(result)) sweep.send(definition, sweep.cotangent(result));
}

void reverse(BarrierOp op, Reverse& sweep) {
  for (auto [input, result] : llvm::zip(op.getInputs(), op.getResults()))
    if (sweep.cotangent(result)) sweep.send(input, sweep.cotangent(result));
}

}  // namespace weft::passes
