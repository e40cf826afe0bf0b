#include "weft/collectives.h"

#include "call.h"
#include "weft/ir/collectives.h"

namespace weft {

using detail::Bounded;
using detail::Call;

namespace {

/// An operand whose padding lies alike on all ranks, which the run checks.
Bounded shared_operand(const Call& call, const Operand& operand) {
  const Bounded x = evened(compact_examples(call, call.bounded(operand)));
  for (const detail::Span& span : x.spans) {
    const ir::Expr length = build(call.builder(), span.length);
    call.builder().check(equal(ir::all_reduce(ir::Reduction::max, length), length),
                         call.label("the ranks' lengths differ"));
  }
  return {masked(x, x.spans, 0), x.spans};
}

}  // namespace

std::vector<Value> all_reduce(const Operands& values, Combine combine) {
  const Call call("all_reduce", values.location());
  const bool selects = combine == Combine::max || combine == Combine::min;
  std::vector<ir::Expr> inputs;
  std::vector<detail::Spans> spans;
  llvm::MapVector<int, std::vector<size_t>> by_type;
  for (const Operand& value : values) {
    const Bounded x = shared_operand(call, value);
    inputs.push_back(value.type().dtype == boolean ? ir::cast(x.value, selects ? i32 : i64) : x.value);
    spans.push_back(x.spans);
    by_type[static_cast<int>(inputs.back().dtype())].push_back(inputs.size() - 1);
  }
  std::vector<Value> results(values.size());
  for (const std::vector<size_t>& positions : llvm::make_second_range(by_type)) {
    const ir::Values alike =
        llvm::map_to_vector(positions, [&](size_t i) -> mlir::Value { return inputs[i]; });
    ir::Builder& b = call.builder();
    ir::AllReduceOp op = ir::all_reduce(b, static_cast<ir::Reduction>(combine), alike);
    for (auto [i, result] : llvm::zip(positions, op.getResults()))
      results[i] =
          call.trace().wrap(selects ? ir::cast(b(result), values[i].type().dtype) : b(result), spans[i]);
  }
  return results;
}

Value all_reduce(const Operand& x, Combine combine) {
  return all_reduce(Operands({x}, x.location()), combine)[0];
}

Value all_mean(const Operand& x) {
  const Call call("all_mean", x);
  const auto [given, spans] = shared_operand(call, x);
  const ir::Expr own = is_float(given.dtype()) ? given : ir::cast(given, f32),
                 total = ir::all_reduce(ir::Reduction::sum, ir::widen(own));
  const ir::Expr ranks = ir::cast(ir::membership(call.builder()).second, total.dtype());
  return call.result({ir::cast(total / ir::broadcast(ranks, total.shape()), own.dtype()), spans});
}

Value batch_mean(const Operand& total, const Operand& count) {
  const Call call("batch_mean", total);
  if (!total.type().shape.empty() || !count.type().shape.empty())
    call.reject("expected two scalars, found {} and {}", to_string(total.type()), to_string(count.type()));
  const ir::Expr own = call.as_float(total), wide = ir::widen(own),
                 mean = wide / call.as(count, wide.dtype());
  mean.getDefiningOp()->setAttr(ir::batch_mean_marker, call.builder().getUnitAttr());
  return call.result(ir::cast(mean, own.dtype()));
}

Value all_gather(const Operand& x, std::optional<int64_t> ranks) {
  const Call call("all_gather", x);
  Shape stacked = x.type().shape;
  stacked.insert(stacked.begin(), ranks.value_or(Communicator::world()->size()));
  if (stacked[0] < 1 || stacked[0] > INT32_MAX) call.reject("a job cannot have {} ranks", stacked[0]);
  call.expect_valid(stacked);
  const auto [own, spans] = shared_operand(call, x);
  return call.result(
      {call.builder().value<ir::AllGatherOp>(own.dtype(), stacked, own), shifted(spans, 0, 1)});
}

Value broadcast_from(const Operand& x, int root) {
  const Call call("broadcast_from", x);
  if (root < 0) call.reject("{} is not a rank", root);
  const auto [own, spans] = shared_operand(call, x);
  ir::Builder& b = call.builder();
  return call.result(
      {b.value<ir::BroadcastFromOp>(own.dtype(), own.shape(), own, b.integer("root", root)), spans});
}

Value this_rank(Location where) {
  const Call call("this_rank", where);
  return call.result(ir::membership(call.builder()).first);
}

Value rank_count(Location where) {
  const Call call("rank_count", where);
  return call.result(ir::membership(call.builder()).second);
}

}  // namespace weft
