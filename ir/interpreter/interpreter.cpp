// Runs blocks: values, variables, checks and control flow.

#include "weft/ir/interpreter.h"

#include <llvm/ADT/TypeSwitch.h>

#include "interpreter/reference.h"
#include "weft/communicator.h"
#include "weft/ir/bounds.h"
#include "weft/runtime/lengths.h"

namespace weft::ir {
namespace {

using reference::Tensors;

/// What a collective gives a process that is alone.
Tensors run_alone(mlir::Operation* op, const Tensors& in) {
  if (const int ranks = Communicator::world()->size(); ranks > 1)
    fail_at(op->getLoc(), "{}: the interpreter is for one rank, and this job has {}", mnemonic(op), ranks);
  if (llvm::isa<MembershipOp>(op)) return {Tensor::from<int64_t>({0, 1})};
  auto broadcast = llvm::dyn_cast<BroadcastFromOp>(op);
  const bool gathers = llvm::isa<AllGatherOp>(op);
  const int64_t needed = gathers ? shape_of(op->getResult(0))[0] : broadcast ? broadcast.getRoot() + 1 : 1;
  if (needed > 1)
    fail_at(op->getLoc(), "{}: it needs {} ranks, and the interpreter is for one", mnemonic(op), needed);
  return gathers ? Tensors{in[0].reshape(shape_of(op->getResult(0)).vec())} : in;
}

/// `x` in the first corner of a tensor of another shape.
Tensor reframed(const Tensor& x, const Shape& shape, Scalar filler) {
  if (x.shape() == shape) return x;
  const Tensor result = Tensor::full({x.dtype(), shape}, filler);
  const size_t width = size_of(x.dtype());
  for (int64_t i = 0; i < result.size(); ++i) {
    int64_t rest = i, source = 0, stride = 1;
    bool is_inside = true;
    for (auto [own, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(x.shape()))) {
      is_inside &= rest % own < other;
      source += rest % own * stride;
      rest /= own;
      stride *= other;
    }
    if (is_inside) std::copy_n(x.raw() + source * width, width, result.raw() + i * width);
  }
  return result;
}

class Interpreter {
 public:
  explicit Interpreter(const Module& module) : module_(module) {}

  Tensors run(mlir::Region& body, const Tensors& arguments) {
    for (auto [argument, tensor] : llvm::zip_equal(body.getArguments(), arguments))
      values_[argument] = tensor;
    for (mlir::Operation& op : body.front().without_terminator())
      for (auto [result, tensor] : llvm::zip_equal(op.getResults(), run(&op, lookup(op.getOperands()))))
        values_[result] = tensor;
    return lookup(yielded(body));
  }

  void commit() const {
    for (const auto& [variable, tensor] : assigned_) variable.set(tensor);
  }

 private:
  Tensors lookup(mlir::ValueRange values) const {
    Tensors tensors;
    for (mlir::Value value : values) tensors.push_back(values_.at(value));
    return tensors;
  }

  Tensors run(mlir::Operation* op, const Tensors& in) {
    if (has<trait::Pointwise>(op)) return {reference::pointwise(op, in)};
    if (has<trait::Convolves>(op)) return {reference::convolution(op, in)};
    if (has<trait::Collective>(op)) return run_alone(op, in);
    if (has<trait::Forwards>(op) || llvm::isa<CustomKernelOp>(op))
      return {in.begin(), in.begin() + op->getNumResults()};
    return llvm::TypeSwitch<mlir::Operation*, Tensors>(op)
        .Case([&](ReadOp read) { return Tensors{module_.data(read.getVariable()).value()}; })
        .Case([&](AssignOp assign) {
          assigned_.emplace_back(module_.data(assign.getVariable()), in[0]);
          return Tensors{};
        })
        .Case([&](CheckOp check) {
          if (llvm::is_contained(in[0].span<bool>(), false))
            throw Error(located(op->getLoc(), check.getMessage()));
          return Tensors{};
        })
        .Case([&](ScanOp scan) { return run_scan(scan, in); })
        .Case([&](WhileOp loop) {
          Tensors state = in;
          while (state[0].item<bool>()) state = run(loop.getBody(), state);
          return state;
        })
        .Case([&](CondOp cond) { return run(in[0].item<bool>() ? cond.getIfTrue() : cond.getIfFalse(), {}); })
        .Case<CheckpointOp, KernelOp>([&](auto group) { return run(group.getBody(), in); })
        .Case([&](LibraryOp call) { return run(call.getBody(), {}); })
        .Case([&](BlankOp blank) { return Tensors{Tensor::full(type_of(blank), 0)}; })
        .Case([&](CustomGradientOp) { return Tensors{in[0]}; })

        .Default([&](mlir::Operation*) { return Tensors{reference::structured(op, in)}; });
  }

  Tensors run_scan(ScanOp scan, const Tensors& in) {
    const size_t carries = scan.getCarries();
    Tensors results(in.begin(), in.begin() + carries);
    for (mlir::Value stacked : scan.getResults().drop_front(carries))
      results.push_back(Tensor::uninitialized(type_of(stacked)));
    for (int64_t step = 0; step < scan.getLength(); ++step) {
      const int64_t row = scan.getReverse() ? scan.getLength() - 1 - step : step;
      Tensors arguments(results.begin(), results.begin() + carries);
      for (const Tensor& sequence : llvm::drop_begin(in, carries))
        arguments.push_back(
            sequence.rows(row, row + 1).reshape(Extents(sequence.shape()).drop_front().vec()));
      for (auto [position, tensor] : llvm::enumerate(run(scan.getBody(), arguments))) {
        if (position < carries)
          results[position] = tensor;
        else
          std::copy_n(tensor.raw(), tensor.bytes(), results[position].rows(row, row + 1).raw());
      }
    }
    return results;
  }

  const Module& module_;
  llvm::DenseMap<mlir::Value, Tensor> values_;
  std::vector<std::pair<Variable, Tensor>> assigned_;
};

}  // namespace

std::vector<Tensor> interpret(const Module& module, Function entry, const std::vector<Tensor>& inputs) {
  const Signature signature = artifact::visible(signature_of(entry));
  if (inputs.size() != signature.inputs.size())
    fail("'{}' takes {} inputs, but was given {}", signature.name, signature.inputs.size(), inputs.size());
  std::map<std::string, int64_t> lengths;
  Tensors arguments;
  for (auto [port, tensor] : llvm::zip(signature.inputs, inputs)) {
    TensorType expected = port.type;
    for (size_t axis = 0; axis < std::min(port.axes.size(), tensor.shape().size()); ++axis)
      if (const Bound* bound = artifact::find_bound(signature, port.axes[axis]))
        expected.shape[axis] =
            lengths.try_emplace(bound->axis, std::clamp(tensor.shape()[axis], bound->least, bound->most))
                .first->second;
    if (expected != tensor.type())
      fail("input '{}': expected {}, found {}", port.name, to_string(expected), to_string(tensor.type()));
    arguments.push_back(reframed(tensor, port.type.shape, port.pad_value));
  }
  std::vector<int64_t> given;
  for (const Bound& bound : llvm::ArrayRef(signature.bounds).take_front(length_inputs(entry).size()))
    arguments.push_back(Tensor::scalar(given.emplace_back(lengths[bound.axis])));

  Interpreter interpreter(module);
  Tensors outputs = interpreter.run(entry.getBody(), arguments);
  const std::vector<std::string> formulas = formulas_of(entry);
  size_t formula = 0, found = signature.outputs.size();
  for (const Bound& bound : llvm::drop_begin(signature.bounds, given.size()))
    lengths[bound.axis] = std::clamp<int64_t>(bound.kind == Bound::Kind::data
                                                  ? outputs[found++].item<int64_t>()
                                                  : artifact::evaluate_formula(formulas[formula++], given),
                                              0, bound.most);
  outputs.resize(signature.outputs.size());
  for (auto [port, output] : llvm::zip(signature.outputs, outputs)) {
    Shape shape = output.shape();
    for (auto [axis, extent] : llvm::zip(port.axes, shape))
      if (lengths.contains(axis)) extent = lengths.at(axis);
    output = reframed(output, shape, 0).clone();  // one may be an input, or stand twice
  }
  interpreter.commit();
  return outputs;
}

}  // namespace weft::ir
