// A reshape moves nothing where each span stays within an axis, so merging [batch, tokens] for a matmul and
// parting them again is free. Otherwise the real elements are gathered first.

#include <numeric>

#include "bounded/movement.h"
#include "call.h"

namespace weft::detail {

using namespace ir;

namespace {

constexpr std::string_view misfit = "the number of elements in this run does not fit the new shape";

/// A span of which the inner `parts` positions have become fixed ones.
Span outer_part(const Call& call, const Bounded& x, Span span, int64_t parts) {
  span.extent /= parts;
  for (Size* size : {&span.length, span.each ? &*span.each : nullptr}) {
    if (size == nullptr) continue;
    expect_equal(call, x, *size / parts * parts, *size, misfit);
    *size = *size / parts;
  }
  return span;
}

std::optional<Spans> spans_in(const Call& call, const Bounded& x, Extents shape) {
  Spans spans;
  std::vector<int64_t> splits;
  for (Span span : x.spans) {
    const int64_t stride = span.inner * element_count(x.shape().drop_front(span.axis + 1)),
                  top = stride * span.extent;
    // The outermost axis that it reaches into.
    span.axis = 0;
    while (element_count(shape.drop_front(span.axis + 1)) >= top) ++span.axis;
    const int64_t step = element_count(shape.drop_front(span.axis + 1));
    const bool is_whole = stride % step == 0;
    if (step * shape[span.axis] % top != 0 || (!is_whole && (step % stride != 0 || top % step != 0))) {
      if (span.is_bounded()) return std::nullopt;
      continue;
    }
    span.inner = is_whole ? stride / step : 1;
    span.is_batch &= is_whole;
    spans.push_back(span);
    splits.push_back(is_whole ? 1 : step / stride);
  }
  for (auto [span, parts] : llvm::zip(spans, splits))
    if (parts > 1) span = outer_part(call, x, span, parts);
  std::erase_if(spans, [](const Span& span) { return !span.is_bounded() && !span.is_batch; });
  expect_batch(call, spans);
  return spans;
}

/// All elements along one axis, the real ones first.
Bounded in_a_row(const Call& call, const Bounded& x) {
  return compact(call, reshape(call, x, size_of(x.value)), 0);
}

/// The spans and what lies between them, outermost first.
Spans factors_of(const Bounded& x) {
  Spans factors;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    int64_t rest = x.shape()[axis];
    const auto add_fixed = [&](int64_t extent) {
      if (extent > 1) factors.push_back({.extent = extent, .length = extent});
    };
    for (const Span& span : x.on(axis)) {
      add_fixed(rest / (span.extent * span.inner));
      factors.push_back(span);
      rest = span.inner;
    }
    add_fixed(rest);
  }
  return factors;
}

Size product_of(llvm::ArrayRef<Size> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1), std::multiplies());
}

Size product_of(llvm::ArrayRef<Span> factors) {
  return product_of(llvm::map_to_vector(factors, std::mem_fn(&Span::length)));
}

/// Deals the factors out to the new axes, from the innermost on. The numbers of elements are equal.
std::optional<Bounded> regrouped(const Call& call, const Bounded& x, const Dims& sizes) {
  Spans factors = factors_of(x), spans;
  Shape shape(sizes.size(), 1);
  for (int64_t axis = std::ssize(sizes) - 1; axis >= 0; --axis) {
    const Size outside = product_of(llvm::ArrayRef(sizes).take_front(axis));
    for (Size rest = sizes[axis]; outside == 1 ? !factors.empty() : rest != 1;) {
      if (factors.empty()) return std::nullopt;
      Span factor = factors.back();
      factors.pop_back();
      int64_t common = 0;
      for (const Size::Term& term : rest.terms()) common = std::gcd(common, term.coefficient);
      if (factor.length == factor.extent) common = std::gcd(common, factor.extent);

      if (const std::optional<Size> quotient = exact_quotient(rest, factor.length)) {
        rest = *quotient;
      } else if (outside == 1 || (!rest.constant() && product_of(factors) == outside)) {
        rest = 1;
      } else if (common > 1 && common < factor.extent && factor.extent % common == 0 && !factor.is_batch) {
        factors.push_back(outer_part(call, x, factor, common));
        factor = {.extent = common, .length = common};
        rest = rest / common;
      } else {
        return std::nullopt;
      }
      factor.axis = axis;
      factor.inner = shape[axis];
      shape[axis] *= factor.extent;
      if (factor.is_bounded() || factor.is_batch) spans.push_back(factor);
    }
  }
  if (!factors.empty()) return std::nullopt;
  sort_spans(spans);
  Bounded result{ir::reshape(x.value, shape), spans};
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis)
    if (const auto fixed = sizes[axis].constant(); fixed && result.length(axis) != *fixed)
      result = with_span(call, compact(call, result, axis), axis, *fixed, *fixed, *fixed);
  return result;
}

}  // namespace

Bounded reshape(const Call& call, const Bounded& x, Extents shape) {
  if (x.spans.empty() || x.shape() == shape) return {ir::reshape(x.value, shape), x.spans};
  if (is_empty(x.value)) return {ir::reshape(x.value, shape)};
  if (const std::optional<Spans> spans = spans_in(call, x, shape))
    return {ir::reshape(x.value, shape), *spans};
  return reshape(call, in_a_row(call, x), shape);
}

Bounded reshape_to(const Call& call, const Bounded& x, Dims sizes) {
  const Size total = is_empty(x.value) ? 0 : product_of(factors_of(x));
  auto open = llvm::find(sizes, Size(-1));
  // One size that nothing is known of follows from the others.
  const auto is_unknown = [](const Size& size) { return size.range().most >= INT32_MAX; };
  if (open == sizes.end() && llvm::count_if(sizes, is_unknown) == 1) open = llvm::find_if(sizes, is_unknown);
  if (open != sizes.end()) {
    const Size given = std::exchange(*open, 1), others = product_of(sizes);
    if (llvm::is_contained(sizes, Size(-1))) call.fail("only one extent may be -1");
    *open = exact_quotient(total, others).value_or(total / others);
    if (given != -1) expect_equal(call, x, (given + 1) * (given - *open), 0, misfit);
  }
  expect_equal(call, x, product_of(sizes), total, misfit);
  if (!is_empty(x.value))
    if (std::optional<Bounded> result = regrouped(call, x, sizes)) return *result;

  Shape shape;
  for (Size& size : sizes) shape.push_back(bound_for(call, size));
  call.expect_valid(shape);
  Builder& b = x.builder();
  const Bounded row = in_a_row(call, x);
  if (row.each(0) != row.length(0))
    call.fail("it moves elements between examples that have lengths of their own; call padded first");
  Bounded result{b.constant(x.value.dtype(), shape, 0)};
  if (!is_empty(x.value) && !is_empty(result.value)) {
    Expr place = b.constant(i64, shape, 0);
    Size stride = 1;
    for (int64_t axis = std::ssize(shape) - 1; axis >= 0; stride = stride * sizes[axis--])
      place = place + b.iota(shape, axis) * broadcast(build(b, stride), shape);
    result.value = ir::reshape(gather(row.value, ir::reshape(place, size_of(place)), 0), shape);
  }
  for (auto [axis, size] : llvm::enumerate(sizes))
    result = with_span(call, result, axis, shape[axis], size, size);
  return starting(result);
}

}  // namespace weft::detail
