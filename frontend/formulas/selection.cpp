// A result whose size depends on data is a buffer at its bound, and a count.

#include "formulas/formula.h"
#include "formulas/resampling.h"
#include "weft/control_flow.h"

namespace weft {
namespace {

using detail::Size;

/// The positions of the true elements among bools without padding, as if those were flattened.
Value positions_of(const Value& mask) {
  const int64_t size = mask.size();
  const Value is_kept = reshape(mask, {size});
  const Value places =
      scatter(zeros({size + 1}, i64), 0, where(is_kept, cumsum(is_kept, 0) - 1, size), arange(size));
  const Size count = detail::count_in(sum(is_kept), size);
  // The bound is one more than the source's, whose fixed axis would otherwise serve any length.
  return size == 0 ? slice(places, 0, 0, 0) : with_length(places, 0, detail::value_of(count));
}

/// A mask for the first axes of `x`, as bools of its rank and without padding, and `x` as a row for each of
/// those.
std::pair<Value, Value> masked_rows(const Scope& scope, const Value& x, const Operand& mask) {
  const int64_t rank = std::ssize(mask.type().shape);
  Shape shape = mask.type().shape;
  const bool fits =
      rank <= x.rank() && (is_bounded(mask) || std::equal(shape.begin(), shape.end(), x.shape().begin()));
  if (mask.type().dtype != boolean || !fits)
    scope.fail(fmt::format("expected bools in the shape of the first axes of {}, found {}",
                           to_string(x.type()), to_string(mask.type())));
  shape.resize(x.rank(), 1);
  // In the corner of `x` that is real, the mask takes its lengths.
  Value is_real = full_like(cast(x, boolean), true);
  for (int64_t axis = rank; axis < x.rank(); ++axis) is_real = all(is_real, axis, true);
  Value is_kept = padded(reshape(mask, shape) && is_real), rows = padded(x);
  for (int64_t axis = 0; axis < rank; ++axis) rows = slice(rows, axis, 0, is_kept.shape(axis));
  rows = rank == 0 ? unsqueeze(rows, 0) : flatten(rows, 0, rank - 1);
  for (int64_t axis = rank; axis < x.rank(); ++axis)
    rows = detail::first_of(rows, axis - rank + 1, detail::length_of(x, axis));
  return {is_kept, rows};
}

/// For each of the `positions`, how many of the rising `starts` are not past it.
Value starts_up_to(const Value& positions, const Value& starts) {
  const int64_t bound = positions.shape(0);
  const Value marks = index_add(zeros({bound + 1}, i64), 0, clip(starts, 0, bound), ones_like(starts));
  return expand_as(slice(cumsum(marks, 0), 0, 0, bound), positions);
}

/// The order that sorts the rows of a matrix, first by their first column.
Value order_of_rows(const Value& rows) {
  if (rows.shape(1) == 1) return argsort(squeeze(rows, 1), 0);
  const auto by_column = [](const Value& order, const Value& column) {
    return std::pair{gather(order, 0, argsort(gather(column, 0, order), 0)), std::tuple()};
  };
  return scan(by_column, squeeze(detail::positions_along(rows, 0), 1), transpose(rows), {.reverse = true})
      .first;
}

Value integer_vector(const Scope& scope, std::string_view name, const Operand& x) {
  if (!is_integer(x.type().dtype) || x.type().shape.size() != 1)
    scope.fail(fmt::format("{} must be a vector of integers, but are {}", name, to_string(x.type())));
  return cast(x, i64);
}

Size size_in(const Scope& scope, const Operand& count) {
  if (!is_integer(count.type().dtype) || count.type().size() != 1)
    scope.fail(fmt::format("expected one integer, found {}", to_string(count.type())));
  return detail::sizes_in(count.value())[0];
}

}  // namespace

Value nonzero(const Operand& x) {
  const Scope scope("nonzero", x);
  const Shape shape = x.type().shape;
  Value rest = unsqueeze(positions_of(padded(cast(x, boolean))), 1);
  std::vector<Value> columns(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; rest = trunc_divide(rest, shape[axis]))
    columns[axis] = fmod(rest, shape[axis]);
  return columns.empty() ? slice(rest, 1, 0, 0) : concat(columns, 1);
}

Value masked_select(const Operand& x, const Operand& mask) {
  const Scope scope("masked_select", x);
  const auto [is_kept, rows] = masked_rows(scope, x.value(), mask);
  return index_select(rows, 0, positions_of(is_kept));
}

Value masked_assign(const Operand& x, const Operand& mask, const Operand& updates) {
  const Scope scope("masked_assign", x);
  Value old = x.value();
  if (updates.number() == nullptr && updates.type().dtype != old.dtype())
    scope.fail(
        fmt::format("the updates are {}, but go into {}", to_string(updates.type()), to_string(old.type())));
  const auto [is_kept, rows] = masked_rows(scope, old, mask);
  const Value given =
      padded(expand_as(cast(updates, old.dtype()), index_select(rows, 0, positions_of(is_kept))));
  if (given.shape(0) == 0) return old;
  const Value picked = index_select(given, 0, clip(cumsum(flatten(is_kept), 0) - 1, 0, given.shape(0) - 1));
  Shape shape = mask.type().shape;
  std::copy_n(is_kept.shape().begin(), shape.size(), shape.begin());
  shape.insert(shape.end(), picked.shape().begin() + 1, picked.shape().end());
  Value is_new = is_kept, fresh = reshape(picked, shape);
  for (int64_t axis = 0; axis < old.rank(); ++axis) {
    fresh = detail::first_of(fresh, axis, detail::length_of(old, axis));
    if (axis < std::ssize(mask.type().shape))
      is_new = detail::first_of(is_new, axis, detail::length_of(old, axis));
  }
  return where(is_new, fresh, old);
}

Unique unique(const Operand& x, const UniqueOptions& options) {
  const Scope scope("unique", x);
  const Value all = options.axis ? x.value() : flatten(x);
  const int64_t axis = scope.axis(all.type(), options.axis.value_or(0));
  if (all.shape(axis) == 0) return {all, zeros({0}, i64), zeros({0}, i64), zeros({0}, i64)};
  std::vector<int64_t> axes = Axes().resolve(scope, all.type());
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  const Value rows = flatten(unsqueeze(permute(stop_gradient(all), axes), -1), 1);
  const Value order = order_of_rows(rows), sorted = index_select(rows, 0, order),
              place = detail::positions_along(order, 0);
  const Value is_new = place == 0 || any(sorted != index_select(sorted, 0, maximum(place - 1, 0)), 1);
  Value first = masked_select(order, is_new),
        inverse = scatter(zeros_like(order), 0, order, cumsum(is_new, 0) - 1);
  if (!options.sorted) {
    const auto [rising, by_position] = sort(first, 0);
    first = rising;
    inverse = gather(argsort(by_position, 0), 0, inverse);
  }
  return {index_select(all, axis, first), first, inverse,
          index_add(zeros_like(first), 0, inverse, ones_like(inverse))};
}

Value dynamic_arange(const Operand& count, std::optional<int64_t> bound) {
  const Scope scope("dynamic_arange", count);
  Size size = size_in(scope, count);
  if (!bound) return detail::count_up_to(size);
  if (*bound < 0) scope.fail(fmt::format("the bound is {}, but cannot be negative", *bound));
  detail::expect_at_most(size, *bound, fmt::format("the size is past its bound of {}", *bound));
  return detail::count_up_to(lesser(size, *bound));
}

Value repeat_interleave(const Operand& x, const Operand& repeats, int64_t axis,
                        std::optional<int64_t> bound) {
  const Scope scope("repeat_interleave", x);
  const Value all = x.value();
  axis = scope.axis(all.type(), axis);
  if (!is_integer(repeats.type().dtype) || repeats.type().shape.size() > 1 ||
      (repeats.number() != nullptr && repeats.number()->as<int64_t>() < 0))
    scope.fail(fmt::format("expected one count or a vector of them, none negative, but found {}",
                           to_string(repeats.type())));
  if (repeats.number() != nullptr) return detail::repeated(all, axis, repeats.number()->as<int64_t>());
  const Value counts = expand_as(cast(repeats, i64), detail::count_up_to(detail::common_length(all, axis)));
  check(counts >= 0 && counts <= max_elements, scope.label("a count is negative, or too large"));
  const Value places = dynamic_arange(sum(counts), bound);
  return index_select(all, axis, starts_up_to(places, cumsum(counts, 0)));
}

Ranked dynamic_topk(const Operand& x, const Operand& k, int64_t axis, bool largest) {
  const Scope scope("topk", x);
  const Size count = size_in(scope, k), length = detail::length_of(x.value(), axis);
  const Value wanted = detail::value_of(count);
  check(wanted >= 0 && wanted <= lengths(x, axis), scope.label("k is negative, or larger than the axis"));
  const auto [values, indices] = sort(x, axis, largest);
  const Size taken = count.constant() ? greater(count, 0) : clamped(count, 0, length);
  return {detail::first_of(values, axis, taken), detail::first_of(indices, axis, taken)};
}

Value embedding_bag(const Operand& indices, const Operand& weight, const Operand& offsets,
                    const EmbeddingBagOptions& options) {
  const Scope scope("embedding_bag", indices);
  const Value picks = integer_vector(scope, "the indices", indices),
              starts = integer_vector(scope, "the offsets", offsets);
  if (weight.type().shape.size() != 2 || !is_float(weight.type().dtype))
    scope.fail(fmt::format("the weight must be a matrix of floats, but is {}", to_string(weight.type())));
  if (options.per_sample_weights && options.mode != BagMode::sum)
    scope.fail("per_sample_weights are only for BagMode::sum");
  const Value bag_number = detail::positions_along(starts, 0),
              before = index_select(starts, 0, maximum(bag_number - 1, 0));
  check(where(bag_number == 0, starts == 0, starts >= before) &&
            starts <= detail::value_of(detail::common_length(picks, 0)),
        scope.label("the offsets must start with 0, not fall, and lie within the indices"));

  Value rows = detail::widened(index_select(weight, 0, picks));
  if (options.per_sample_weights) rows = rows * unsqueeze(cast(*options.per_sample_weights, rows.dtype()), 1);
  const Value bags = starts_up_to(picks, starts) - 1;
  Value result =
      expand(unsqueeze(cast(zeros_like(starts), rows.dtype()), 1), {starts.shape(0), rows.shape(1)});
  if (options.mode == BagMode::max) {
    // Of the rows that go to one place, the last wins.
    const Value order = flip(argsort(rows, 0, true), 0);
    result =
        scatter(result, 0, gather(expand_as(unsqueeze(bags, 1), rows), 0, order), gather(rows, 0, order));
  } else {
    result = index_add(result, 0, bags, rows);
  }
  if (options.mode == BagMode::mean)
    result = result / unsqueeze(cast(maximum(index_add(zeros_like(starts), 0, bags, ones_like(bags)), 1),
                                     result.dtype()),
                                1);
  return detail::cast_if_needed(result, weight.type().dtype);
}

}  // namespace weft
