#include "emit/control.h"

#include <mlir/Dialect/SCF/IR/SCF.h>

namespace weft::codegen {
namespace {

namespace scf = mlir::scf;

/// The values of `numbers`, with the lanes of `model`.
llvm::SmallVector<mlir::Value> values_like(const Numbers& model, const Numbers& numbers) {
  llvm::SmallVector<mlir::Value> values;
  for (auto [expected, number] : llvm::zip_equal(model, numbers))
    values.push_back(number.splat(expected.lanes()).value());
  return values;
}

Numbers numbers_like(const Numbers& model, mlir::ValueRange values) {
  Numbers numbers;
  for (auto [expected, value] : llvm::zip_equal(model, values)) numbers.push_back(expected.with(value));
  return numbers;
}

}  // namespace

// MLIR hands each callback the builder that it was given, which is the one that every number refers to.

Numbers fold_range(const Term& begin, const Term& end, const Numbers& state,
                   llvm::function_ref<Numbers(Number, const Numbers&)> body) {
  const Number model = (begin.number() ? begin : end).number();
  const Number first = begin.as(model), last = end.as(model), step = model.like(1);
  auto loop = scf::ForOp::create(
      model.builder(), first.value(), last.value(), step.value(), values_like(state, state),
      [&](mlir::OpBuilder&, mlir::Location, mlir::Value counter, mlir::ValueRange carried) {
        scf::YieldOp::create(model.builder(),
                             values_like(state, body(model.with(counter), numbers_like(state, carried))));
      });
  return numbers_like(state, loop.getResults());
}

void for_range(const Term& begin, const Term& end, llvm::function_ref<void(Number)> body) {
  fold_range(begin, end, {}, [&](Number counter, const Numbers&) {
    body(counter);
    return Numbers{};
  });
}

Numbers repeat_while(const Numbers& state, llvm::function_ref<Number(const Numbers&)> condition,
                     llvm::function_ref<Numbers(const Numbers&)> body) {
  auto& builder = state.front().builder();
  const auto initial = values_like(state, state);
  auto loop = scf::WhileOp::create(
      builder, mlir::ValueRange(initial).getTypes(), initial,
      [&](mlir::OpBuilder&, mlir::Location, mlir::ValueRange carried) {
        scf::ConditionOp::create(builder, condition(numbers_like(state, carried)).value(), carried);
      },
      [&](mlir::OpBuilder&, mlir::Location, mlir::ValueRange carried) {
        scf::YieldOp::create(builder, values_like(state, body(numbers_like(state, carried))));
      });
  return numbers_like(state, loop.getResults());
}

void when(Number condition, llvm::function_ref<void()> body) {
  scf::IfOp::create(condition.builder(), condition.value(), [&](mlir::OpBuilder&, mlir::Location) {
    body();
    scf::YieldOp::create(condition.builder());
  });
}

void either(Number condition, llvm::function_ref<void()> body, llvm::function_ref<void()> otherwise) {
  const auto branch = [&](llvm::function_ref<void()> action) {
    return [&condition, action](mlir::OpBuilder&, mlir::Location) {
      action();
      scf::YieldOp::create(condition.builder());
    };
  };
  scf::IfOp::create(condition.builder(), condition.value(), branch(body), branch(otherwise));
}

Numbers replace_when(Number condition, const Numbers& state, llvm::function_ref<Numbers()> body) {
  auto& builder = condition.builder();
  auto branch = scf::IfOp::create(
      builder, condition.value(),
      [&](mlir::OpBuilder&, mlir::Location) { scf::YieldOp::create(builder, values_like(state, body())); },
      [&](mlir::OpBuilder&, mlir::Location) { scf::YieldOp::create(builder, values_like(state, state)); });
  return numbers_like(state, branch.getResults());
}

}  // namespace weft::codegen
