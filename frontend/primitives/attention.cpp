#include "weft/ir/attention.h"

#include <cmath>
#include <limits>

#include "bounded/movement.h"
#include "call.h"
#include "weft/ops.h"

namespace weft {

using detail::AxisOf;
using detail::Bounded;
using detail::Call;
using detail::jointly;
using detail::Span;
using detail::Spans;
using detail::starting;
using detail::stopping;
using namespace ir;

namespace {

Shape joined(Extents batch, int64_t rows, int64_t columns) {
  Shape shape = batch.vec();
  shape.insert(shape.end(), {rows, columns});
  return shape;
}

/// The leading axes of the queries, and those of the keys and values, which may have fewer heads.
std::pair<Shape, Shape> batch_shapes(const Call& call, const TensorType& query, const TensorType& key,
                                     const TensorType& value) {
  const auto refuse = [&](std::string_view reason) {
    call.reject("the query {}, the key {} and the value {} do not fit: {}", to_string(query), to_string(key),
                to_string(value), reason);
  };
  if (std::min({query.shape.size(), key.shape.size(), value.shape.size()}) < 2)
    refuse("each needs at least two axes");
  if (query.shape.back() != key.shape.back()) refuse("the query and the key need the same last axis");
  if (key.shape.end()[-2] != value.shape.end()[-2]) refuse("each key needs one value");
  const Extents own = Extents(query.shape).drop_back(2);
  auto shared = Call::broadcast_shapes(Extents(key.shape).drop_back(2), Extents(value.shape).drop_back(2));
  int64_t group = 1;
  if (shared && !shared->empty() && !own.empty() && shared->back() > 0 && own.back() > 0 &&
      own.back() % shared->back() == 0)
    group = own.back() / std::exchange(shared->back(), own.back());
  const auto all = shared ? Call::broadcast_shapes(own, *shared) : std::nullopt;
  if (!all) refuse("the leading axes must broadcast, or the key's heads divide the query's");
  Shape heads = all.value_or(Shape());
  if (group > 1) heads.back() /= group;
  return {all.value_or(Shape()), heads};
}

void expect_broadcast(const Call& call, std::string_view name, const Operand& operand, const Shape& shape) {
  if (Call::broadcast_shapes(operand.type().shape, shape) != shape)
    call.reject("cannot broadcast {} {} to {}", name, to_string(operand.type()), to_string(shape));
}

/// An integer option, in the shape of the limits.
Expr per_head(const Call& call, std::string_view name, const Operand& option, const Shape& batch) {
  if (!is_integer(option.type().dtype))
    call.reject("{} must be integers, but is {}", name, to_string(option.type()));
  expect_broadcast(call, name, option, batch);
  return ir::reshape(call.as(option, i64), joined(option.type().shape, 1, 1));
}

/// Keys or values in `heads`, with each head repeated for all those of `batch` that share it.
Expr repeat_heads(Expr x, const Shape& heads, const Shape& batch) {
  if (heads == batch) return x;
  const int64_t rows = x.shape().end()[-2], columns = x.shape().back(), count = element_count(heads);
  const Expr repeated = broadcast(ir::reshape(x, {count, 1, rows, columns}),
                                  {count, batch.back() / heads.back(), rows, columns});
  return ir::reshape(repeated, joined(batch, rows, columns));
}

Expr limits_of(const Call& call, const AttentionOptions& options, const Shape& batch, int64_t queries,
               int64_t keys) {
  Builder& b = call.builder();
  const Shape shape = joined(batch, queries, 1);
  Expr limits = b.constant(i64, shape, keys);
  if (options.key_length) {
    const Expr length = per_head(call, "key_length", *options.key_length, batch);
    b.check(less_equal(length.like(0), length) & less_equal(length, length.like(keys)),
            call.label(fmt::format("key_length is outside [0, {}]", keys)));
    limits = broadcast(length, shape);
  }
  if (options.query_offset && !options.is_causal)
    call.reject("query_offset means nothing unless it is causal");
  if (!options.is_causal) return limits;
  Expr ends = b.iota(shape, std::ssize(batch)) + 1;
  if (options.query_offset) {
    const Expr offset = per_head(call, "query_offset", *options.query_offset, batch);
    ends = ends + broadcast(apply<MinOp>(offset, offset.like(keys)), shape);  // the sum cannot overflow
  }
  return apply<MinOp>(limits, ends);
}

/// On operands without padding. `visible` may say how many keys each query can see at most.
Expr attend(const Call& call, const Operand& query, const Operand& key, const Operand& value,
            const AttentionOptions& options, Expr visible = {}) {
  const DType stored_type = call.common_type({&query, &key, &value}), dtype = compute_type(stored_type);
  if (!is_float(dtype)) call.reject("expected floats, found {}", to_string(query.type()));
  if (!(options.dropout >= 0) || options.dropout > 1)
    call.reject("dropout is {}, but must be in [0, 1]", options.dropout);
  const auto [batch, heads] = batch_shapes(call, query.type(), key.type(), value.type());
  const int64_t queries = query.type().shape.end()[-2], depth = query.type().shape.back();
  const int64_t keys = key.type().shape.end()[-2], width = value.type().shape.back();
  const Shape scores = joined(batch, queries, keys);
  call.expect_valid(scores);

  Builder& b = call.builder();
  const Expr unscaled = call.as(query, dtype);
  const Expr q = broadcast(unscaled * options.scale.value_or(1 / std::sqrt(std::max<double>(depth, 1))),
                           joined(batch, queries, depth));
  // A group reads as many keys as any of its heads sees, so heads with lengths of their own are not grouped.
  const Shape lengths = options.key_length ? options.key_length->type().shape : Shape();
  const Shape groups = !lengths.empty() && lengths.back() > 1 ? batch : heads;
  const auto for_groups = [&](const Operand& x, int64_t columns) {
    return repeat_heads(broadcast(call.as(x, dtype), joined(heads, keys, columns)), heads, groups);
  };
  const Expr k = for_groups(key, depth);
  Attention attention = Attention::plain(q, k, for_groups(value, width));
  attention.zero_masked_rows = true;
  attention.limits = limits_of(call, options, batch, queries, keys);
  if (visible)
    attention.limits = apply<MinOp>(b(attention.limits), broadcast(visible, shape_of(attention.limits)));
  if (options.mask) {
    expect_broadcast(call, "the mask", *options.mask, scores);
    if (is_integer(options.mask->type().dtype))
      call.reject("the mask must be bools or floats, but is {}", to_string(options.mask->type()));
    Expr bias = call(*options.mask);
    if (bias.dtype() == boolean) {
      const Expr zeros = b.constant(dtype, bias.shape(), 0);
      bias = select(bias, zeros, zeros.like(-std::numeric_limits<double>::infinity()));
    }
    attention.bias = broadcast(ir::cast(bias, dtype), scores);
    attention.tighten_limits(b);
  }
  if (options.dropout > 0) {
    const Expr draws = call(uniform(scores, 0, 1, {f32, options.generator}));
    const Expr scaled = b(attention.keep).like(options.dropout < 1 ? 1 / (1 - options.dropout) : 0);
    attention.keep = keep(less_equal(draws.like(options.dropout), draws), scaled);
  }
  // The queries of a group are more rows for their one head of keys.
  const int64_t rows = batch == groups ? queries : queries * (batch.back() / groups.back());
  for (mlir::Value* operand : attention.by_query())
    *operand = ir::reshape(b(*operand), joined(groups, rows, shape_of(*operand).back()));
  const Expr output = ir::reshape(b(attention.build(b).getOutput()), joined(batch, queries, width));
  return ir::cast(output, stored_type);
}

/// Padded keys are past the limit of every query, and padded queries have a limit of 0, so kernels skip both.
Bounded attend_with_padding(const Call& call, const Operand& query, const Operand& key, const Operand& value,
                            AttentionOptions options) {
  std::vector<Bounded> all{call.bounded(query), call.bounded(key), call.bounded(value)};
  if (options.mask) all.push_back(call.bounded(*options.mask));
  if (std::min({all[0].rank(), all[1].rank(), all[2].rank()}) < 2)
    batch_shapes(call, query.type(), key.type(), value.type());
  align_for_broadcast(call, all, 2);
  const int64_t rows = all[0].rank() - 2, columns = rows + 1;
  if (llvm::any_of(llvm::ArrayRef(all).take_front(3),
                   [&](const Bounded& x) { return x.is_bounded(columns); }))
    call.fail("the last axis of the query, the key and the value must have a fixed size");
  llvm::SmallVector<AxisOf> queries{{all[0], rows}}, keys{{all[1], rows}, {all[2], rows}};
  if (options.mask && all[3].shape()[rows] != 1) queries.push_back({all[3], rows});
  if (options.mask && all[3].shape()[columns] != 1) keys.push_back({all[3], columns});
  // The lengths along one axis of several operands, as the span of a matrix's rows.
  const auto rows_of = [&](llvm::ArrayRef<AxisOf> axes) {
    for (const auto& [x, axis] : axes) x = compact(call, x, axis);
    align(call, axes);
    return joined(call, llvm::map_to_vector(axes, [&](const AxisOf& each) {
                    return shifted(each.x.on(each.axis), 0, rows - each.axis);
                  }));
  };
  const Spans of_queries = rows_of(queries), of_keys = rows_of(keys);
  const Spans leading =
      joined(call, llvm::map_to_vector(all, [&](const Bounded& x) { return x.besides({rows, columns}); }));
  const Spans of_result = joined(call, {leading, of_queries});

  std::vector<Value> plain;
  for (auto [position, x] : llvm::enumerate(all)) {
    Shape shape = x.shape().vec();
    for (const Span& span : leading)
      for (const Bounded& other : all)
        shape[span.axis] = std::max(shape[span.axis], other.shape()[span.axis]);
    const Spans own = position == 0 ? of_queries : position < 3 ? of_keys : x.on({rows, columns});
    plain.push_back(call.result(stopping({broadcast(x.value, shape), joined(call, {leading, own})}).value));
  }
  if (options.mask) options.mask = plain[3];
  for (std::optional<Operand>* option : {&options.key_length, &options.query_offset})
    if (*option && is_bounded(**option)) *option = padded(**option);

  const Bounded by_key{call(plain[1]), joined(call, {leading, of_keys})}, by_query{call(plain[0]), of_result};
  Expr visible = spread(by_key, by_key.each(rows));
  if (const Expr holds = is_real(by_query, of_result))
    visible = jointly(holds, visible, [](Expr is_kept, Expr count) { return keep(is_kept, count); });
  return starting({attend(call, plain[0], plain[1], plain[2], options, visible), of_result});
}

}  // namespace

Value scaled_dot_product_attention(const Operand& query, const Operand& key, const Operand& value,
                                   const AttentionOptions& options) {
  const Call call("scaled_dot_product_attention", query);
  const auto has_padding = [](const std::optional<Operand>& x) { return x && is_bounded(*x); };
  if (std::ranges::any_of(std::array<std::optional<Operand>, 6>{query, key, value, options.mask,
                                                                options.key_length, options.query_offset},
                          has_padding))
    return call.result(attend_with_padding(call, query, key, value, options));
  return call.result(attend(call, query, key, value, options));
}

}  // namespace weft
