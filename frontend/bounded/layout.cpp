#include "bounded/layout.h"

#include "call.h"

namespace weft::detail {

using namespace ir;

namespace {

/// A vector with an element for each position of a span, as it broadcasts against `x`.
Expr along(const Bounded& x, const Span& span, Expr vector) {
  const int64_t extent = x.shape()[span.axis], outer = extent / (span.extent * span.inner);
  if (extent != span.extent)
    vector = broadcast(reshape(vector, {1, span.extent, 1}), {outer, span.extent, span.inner});
  return reshape(vector, with_extent(Shape(x.rank(), 1), span.axis, extent));
}

Bounded marked(Bounded x, const Spans& spans, llvm::StringRef kind) {
  const Expr holds = is_real(x, spans);
  if (!holds || is_empty(x.value)) return x;
  x.value = keep(broadcast(holds, x.shape()), x.value);
  x.value.getDefiningOp()->setAttr(padding_marker, x.builder().getStringAttr(kind));
  return x;
}

void expect(const Call& call, const Bounded& x, Comparison comparison, const Size& a, const Size& b,
            std::string_view message) {
  if (comparison == Comparison::eq ? a == b : is_at_most(a, b)) return;
  if (is_at_most(b + 1, a) || (comparison == Comparison::eq && is_at_most(a + 1, b))) call.fail(message);
  Builder& builder = x.builder();
  const Expr first = build(builder, a), second = build(builder, b);
  const Extents shape = (first.rank() > 0 ? first : second).shape();
  const Expr left = broadcast(first, shape);
  Bounded holds{compare(comparison, left, broadcast(second, shape))};
  if (const Span* batch = x.batch(); batch != nullptr && !shape.empty())
    holds.spans = {{0, 1, batch->extent, batch->length, batch->each, true}};
  check_real(holds, call.label(message));
}

}  // namespace

Spans Bounded::on(Extents axes) const {
  Spans found = spans;
  std::erase_if(found, [&](const Span& span) { return !llvm::is_contained(axes, span.axis); });
  return found;
}

Spans Bounded::besides(Extents axes) const {
  Spans found = spans;
  std::erase_if(found, [&](const Span& span) { return llvm::is_contained(axes, span.axis); });
  return found;
}

const Span* Bounded::batch() const {
  const auto found = llvm::find_if(spans, std::mem_fn(&Span::is_batch));
  return found != spans.end() ? &*found : nullptr;
}

Size Bounded::length(int64_t axis) const {
  Size product = 1;
  int64_t fixed = shape()[axis];
  for (const Span& span : on(axis)) {
    product = product * span.length;
    fixed /= span.extent;
  }
  return product * fixed;
}

Size Bounded::each(int64_t axis) const {
  Bounded example{value, on(axis)};
  for (Span& span : example.spans)
    if (span.each && !span.is_batch) span.length = *span.each;
  return example.length(axis);
}

void sort_spans(Spans& spans) {
  llvm::sort(spans, [](const Span& a, const Span& b) {
    return std::tie(a.axis, b.inner) < std::tie(b.axis, a.inner);
  });
}

Spans shifted(Spans spans, int64_t first, int64_t distance) {
  for (Span& span : spans)
    if (span.axis >= first) span.axis += distance;
  return spans;
}

Expr spread(const Bounded& x, const Size& size) {
  const Expr value = build(x.builder(), size);
  if (value.rank() == 0) return reshape(value, Shape(x.rank(), 1));
  const Span* batch = x.batch();
  if (batch == nullptr) internal_error("examples have lengths, but there is no batch");
  return along(x, *batch, value);
}

Expr positions(const Bounded& x, int64_t axis, int64_t count) {
  return x.builder().iota(with_extent(Shape(x.rank(), 1), axis, count), axis);
}

Expr jointly(Expr a, Expr b, llvm::function_ref<Expr(Expr, Expr)> op) {
  Shape shape = a.shape().vec();
  for (auto [extent, other] : llvm::zip_equal(shape, b.shape()))
    if (extent == 1) extent = other;
  const Expr first = broadcast(a, shape);
  return op(first, broadcast(b, shape));
}

Expr is_real(const Bounded& x, const Spans& spans) {
  Expr all;
  const auto require = [&](Expr position, const Size& length) {
    const Expr holds = jointly(position, spread(x, length), less);
    all = all ? jointly(all, holds, [](Expr a, Expr b) { return a & b; }) : holds;
  };
  for (const Span& span : spans) {
    if (!span.is_bounded()) continue;
    const Expr position = along(x, span, x.builder().iota(span.extent, 0));
    if (span.length != span.extent) require(position, span.length);
    if (span.each) require(span.is_batch ? position.like(0) : position, *span.each);
  }
  if (const Trace* trace = Trace::current(); all && trace != nullptr)
    trace->entry()->setAttr(has_padding_marker, x.builder().getUnitAttr());
  return all;
}

Spans combined_spans(const Bounded& x, Extents axes) {
  const bool has_batch = x.batch() != nullptr && llvm::is_contained(axes, x.batch()->axis);
  Spans spans = x.spans;
  std::erase_if(spans, [&](const Span& span) {
    return !span.is_bounded() || !(llvm::is_contained(axes, span.axis) || (has_batch && span.is_ragged()));
  });
  return spans;
}

Expr masked(const Bounded& x, const Spans& spans, Scalar filler) {
  const Expr holds = is_real(x, spans);
  return holds ? select(broadcast(holds, x.shape()), x.value, x.value.like(filler)) : x.value;
}

Bounded starting(Bounded x) {
  const Spans spans = x.spans;
  return marked(std::move(x), spans, "starts");
}

Bounded stopping(Bounded x, const Spans& spans) {
  return is_float(x.value.dtype()) ? marked(std::move(x), spans, "stops") : x;
}

void check_real(const Bounded& condition, std::string_view message) {
  condition.builder().check(masked(condition, condition.spans, true), message);
}

void expect_at_most(const Call& call, const Bounded& x, const Size& a, const Size& b,
                    std::string_view message) {
  expect(call, x, Comparison::le, a, b, message);
}

void expect_equal(const Call& call, const Bounded& x, const Size& a, const Size& b,
                  std::string_view message) {
  expect(call, x, Comparison::eq, a, b, message);
}

void expect_batch(const Call& call, const Spans& spans) {
  if (llvm::any_of(spans, std::mem_fn(&Span::is_ragged)) &&
      llvm::none_of(spans, std::mem_fn(&Span::is_batch)))
    call.fail(
        "it rearranges a batch whose examples have lengths of their own; do that before with_lengths, or "
        "call "
        "padded first");
}

Bounded compact(const Call& call, Bounded x, int64_t axis) {
  const Spans own = x.on(axis);
  const int64_t extent = x.shape()[axis];
  if (own.empty() || own[0].extent == extent) return x;
  const Size length = x.length(axis);
  Size each = x.each(axis);
  Spans spans = x.besides(axis);
  const bool is_prefix = own.size() == 1 && own[0].extent * own[0].inner == extent;
  if (llvm::any_of(own, std::mem_fn(&Span::is_batch)) &&
      llvm::any_of(own, [](const Span& span) { return span.each.has_value(); }))
    call.fail(
        "it needs the order of an axis into which a length for each example was merged; call padded first");
  expect_batch(call, spans);
  if (x.is_bounded(axis) && !is_prefix) {
    // Each digit of a position among the real elements is one of its place among all.
    const Expr position = positions(x, axis, extent);
    Expr place = position.like(0), rest = position;
    int64_t stride = 1;
    const auto take = [&](const Size& radix, int64_t width) {
      const Expr base = spread(x, radix);
      place = jointly(place, jointly(rest, base, [](Expr a, Expr b) { return apply<RemOp>(a, b); }) * stride,
                      std::plus());
      rest = jointly(rest, base, std::divides());
      stride *= width;
    };
    for (const Span& span : llvm::reverse(own)) {
      if (span.inner > stride) take(span.inner / stride, span.inner / stride);
      take(span.each.value_or(span.length), span.extent);
    }
    place = place + rest * stride;
    x.value = gather(x.value, broadcast(place, x.shape()), axis);
  }
  if (x.is_bounded(axis))
    spans.push_back({axis, 1, extent, length, each != length ? std::optional(each) : std::nullopt});
  sort_spans(spans);
  x.spans = spans;
  return is_prefix ? x : starting(x);
}

Bounded compact_examples(const Call& call, Bounded x) {
  for (const Span& span : Spans(x.spans))
    if (span.each && (x.batch() == nullptr || x.batch()->axis != span.axis)) x = compact(call, x, span.axis);
  return x;
}

Bounded evened(Bounded x) {
  Spans uneven = x.spans;
  std::erase_if(uneven, [](const Span& span) { return !span.each; });
  x.value = masked(x, uneven, 0);
  for (Span& span : x.spans) span = {span.axis, span.inner, span.extent, span.length};
  std::erase_if(x.spans, [](const Span& span) { return !span.is_bounded(); });
  return uneven.empty() ? x : starting(x);
}

Bounded with_span(const Call& call, Bounded x, int64_t axis, int64_t extent, const Size& length,
                  const Size& each) {
  if (const std::optional<int64_t> number = length.constant()) extent = *number;
  if (extent == 1)
    for (const Size& size : {length, each})
      expect_equal(call, x, size, 1, fmt::format("axis {} has no element, but needs one", axis));
  x.spans = x.besides(axis);
  if (x.shape()[axis] != extent) x.value = reframe(x.value, axis, 0, extent);
  const Span span{axis, 1, extent, length, each != length ? std::optional(each) : std::nullopt};
  if (extent > 1 && span.is_bounded()) x.spans.push_back(span);
  sort_spans(x.spans);
  expect_batch(call, x.spans);
  return x;
}

}  // namespace weft::detail
