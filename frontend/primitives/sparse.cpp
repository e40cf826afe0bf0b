#include "weft/sparse.h"

#include "call.h"
#include "weft/grad.h"
#include "weft/ir/sparse.h"
#include "weft/ir/traversal.h"
#include "weft/ops.h"

namespace weft::detail {
namespace {

using ir::Expr;

template <class Op>
Op marked(mlir::Value value) {
  auto op = value.getDefiningOp<Op>();
  return op && op->hasAttr(ir::sparse_marker) ? op : Op();
}

/// Something for each row, repeated across a shape like `model`'s with that many rows.
Expr across_rows(Expr vector, ir::Extents model) {
  const int64_t count = vector.shape()[0];
  return broadcast(reshape(vector, ir::with_extent(Shape(model.size(), 1), 0, count)),
                   ir::with_extent(model, 0, count));
}

/// The vector that `across_rows` has repeated.
Expr first_column(Expr x) {
  const int64_t count = x.shape()[0];
  if (x.getDefiningOp<ir::BroadcastOp>()) x = x.builder()(x.getDefiningOp()->getOperand(0));
  return reshape(x, count);
}

Expr is_row(Expr indices) { return less_equal(indices.like(0), indices); }

Expr picks_of(Expr indices, ir::Extents table) {
  return across_rows(ir::apply<ir::MaxOp>(indices, indices.like(0)), table);
}

Expr rows_at(Expr table, Expr picks) {
  const Expr rows = ir::gather(table, picks, 0);
  rows.getDefiningOp()->setAttr(ir::sparse_marker, table.builder().getUnitAttr());
  return rows;
}

}  // namespace

std::vector<RowGradient> grad_by_rows(const Operand& output, const std::vector<Variable>& variables) {
  const Call call("grad", output);
  llvm::DenseMap<mlir::Value, ir::Values> lookups;
  for (const Variable& variable : variables)
    if (variable.sparse()) lookups.try_emplace(call(variable));
  llvm::DenseSet<mlir::Value> reached;
  ir::dependency_order(call.bounded(output).value, [&](mlir::Value value) {
    if (!is_float(ir::dtype_of(value)) || value.getDefiningOp<ir::StopGradientOp>()) return false;
    auto lookup = marked<ir::GatherOp>(value);
    const auto table = lookup ? lookups.find(lookup.getInput()) : lookups.end();
    if (reached.insert(value).second && table != lookups.end()) table->second.push_back(value);
    return table == lookups.end();
  });

  Operands inputs({}, output.location());
  bool has_rows = false;
  for (const Variable& variable : variables) {
    if (!variable.sparse()) {
      inputs.emplace_back(variable);
      continue;
    }
    if (reached.contains(call(variable)))
      call.reject(
          "'{}' is sparse, so the loss may only look up its rows, with index_select or embedding_bag, and "
          "not within a scan, a cond or a checkpoint; look them up before, or make the variable dense",
          variable.name());
    if (llvm::any_of(call.trace().replaced(variable),
                     [&](mlir::Value old) { return reached.contains(old); }) &&
        lookups.at(call(variable)).empty())
      call.reject("'{}' was assigned after the output was computed from it; compute the output again",
                  variable.name());
    for (const mlir::Value rows : lookups.at(call(variable))) {
      inputs.emplace_back(call.trace().wrap(rows));
      has_rows = true;
    }
  }
  const std::vector<Value> found = grad(output, inputs);
  if (has_rows) call(found.front()).getDefiningOp()->setAttr(ir::sparse_marker, call.builder().getUnitAttr());

  std::vector<RowGradient> gradients;
  gradients.reserve(variables.size());
  for (auto next = found.begin(); const Variable& variable : variables) {
    if (!variable.sparse()) {
      gradients.push_back({std::nullopt, *next++});
      continue;
    }
    std::vector<Value> indices, rows{zeros(ir::with_extent(variable.shape(), 0, 0), variable.dtype())};
    for (const mlir::Value lookup : lookups.at(call(variable))) {
      indices.push_back(call.result(first_column(call.builder()(marked<ir::GatherOp>(lookup).getIndices()))));
      rows.push_back(*next++);
    }
    gradients.push_back({indices.empty() ? std::nullopt : std::optional(concat(indices)), concat(rows)});
  }
  return gradients;
}

std::shared_ptr<Communicator> calling_ranks() {
  return Call("all_gather", Location::current()).trace().callers;
}

Value join_over_ranks(const Value& x, int64_t ranks, Scalar filler) {
  const Call call("all_gather", Location::current());
  ir::Builder& b = call.builder();
  Shape shape = x.shape();
  shape.insert(shape.begin(), ranks);
  call.expect_valid(shape);
  const ir::Values parts{reshape(call(x), ir::with_extent(shape, 0, 1)),
                         b.constant(x.dtype(), ir::with_extent(shape, 0, ranks - 1), filler)};
  const Expr joined = b.value<ir::ConcatOp>(x.dtype(), shape, parts,
                                            {b.integer("axis", 0), {ir::sparse_marker, b.getUnitAttr()}});
  return call.result(reshape(joined, ir::with_extent(x.shape(), 0, ranks * x.shape()[0])));
}

Value with_indices(const Value& rows, const Value& indices) {
  const Call call("with_indices", Location::current());
  const Expr kept = keep(is_row(across_rows(call(indices), rows.shape())), call(rows));
  kept.getDefiningOp()->setAttr(ir::sparse_marker, call.builder().getUnitAttr());
  return call.result(kept);
}

std::optional<Value> indices_of(const Value& rows) {
  const Call call("indices_of", Location::current());
  llvm::SetVector<mlir::Value> found;
  ir::dependency_order(call(rows), [&](mlir::Value value) {
    if (ir::shape_of(value) != ir::Extents(rows.shape()) || value.getDefiningOp<ir::GradOp>()) return false;
    auto kept = marked<ir::SelectOp>(value);
    if (kept) found.insert(kept.getCondition().getDefiningOp()->getOperand(1));
    return !kept;
  });
  if (found.size() > 1)
    call.fail("the gradients of a sparse variable for two losses have other rows; add the losses instead");
  if (found.empty()) return std::nullopt;
  return call.result(first_column(call.builder()(found.front())));
}

Value take_rows(const Value& table, const Value& indices) {
  const Call call("take_rows", Location::current());
  return call.result(rows_at(call(table), picks_of(call(indices), table.shape())));
}

// Where there is no row, the first is written as it was. Those writes come first, and a later one wins.
Value put_rows(const Value& table, const Value& indices, const Value& rows) {
  const Call call("put_rows", Location::current());
  const Expr picks = picks_of(call(indices), table.shape());
  const Expr written =
      select(is_row(across_rows(call(indices), table.shape())), call(rows), rows_at(call(table), picks));
  return call.result(ir::scatter(call(table), picks, written, 0, /*add=*/false));
}

std::vector<Value> with_local_variables(const std::vector<Value>& initial,
                                        const std::function<void(const std::vector<Variable>&)>& body) {
  const Call call("with_local_variables", Location::current());
  std::vector<Variable> locals;
  locals.reserve(initial.size());
  for (const Value& value : initial) {
    locals.push_back(Variable::adopt("local", Tensor::zeros(value.type()), {.trainable = false}));
    call.trace().begin_local(locals.back(), call(value));
  }
  body(locals);
  std::vector<Value> last;
  last.reserve(locals.size());
  for (const Variable& local : locals) last.push_back(call.trace().wrap(call.trace().end_local(local)));
  return last;
}

}  // namespace weft::detail
