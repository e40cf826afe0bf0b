// Where the axes of several operands are one axis.

#include "bounded/layout.h"
#include "call.h"

namespace weft::detail {

using namespace ir;

namespace {

constexpr std::string_view mismatch = "the lengths of its operands differ";

bool overlap(const Span& a, const Span& b) {
  return a.inner < b.inner * b.extent && b.inner < a.inner * a.extent &&
         (a.inner != b.inner || a.extent != b.extent);
}

/// Whether the elements lie alike in all, so that nothing has to move.
bool lie_alike(llvm::ArrayRef<AxisOf> axes) {
  Spans all;
  for (const auto& [x, axis] : axes) {
    if (x.shape()[axis] != axes[0].x.shape()[axes[0].axis]) return false;
    llvm::append_range(all, x.on(axis));
  }
  return llvm::none_of(
      all, [&](const Span& a) { return llvm::any_of(all, [&](const Span& b) { return overlap(a, b); }); });
}

/// Gives all the least bound, or the extent of a fixed axis that is smaller.
void crop_alike(const Call& call, llvm::ArrayRef<AxisOf> axes) {
  llvm::SmallVector<int64_t> bounds;
  for (const auto& [x, axis] : axes) {
    x = compact(call, x, axis);
    if (x.is_bounded(axis)) bounds.push_back(x.shape()[axis]);
  }
  int64_t extent = *llvm::min_element(bounds);
  std::optional<int64_t> fixed;
  for (const auto& [x, axis] : axes) {
    const int64_t own = x.shape()[axis];
    if (x.is_bounded(axis) || llvm::is_contained(bounds, own)) continue;
    if (own > extent || own != fixed.value_or(own))
      call.reject("an axis of {} cannot match one of at most {}", own, extent);
    fixed = own;
  }
  extent = fixed.value_or(extent);
  for (const auto& [x, axis] : axes) {
    const Size length = x.length(axis), each = x.each(axis);
    if (!x.is_bounded(axis)) {
      if (x.shape()[axis] != extent) x = with_span(call, x, axis, extent, extent, extent);
    } else if (fixed) {
      expect_equal(call, x, length, extent, mismatch);
      x = stopping(with_span(call, x, axis, extent, extent, each == length ? extent : each));
    } else if (x.shape()[axis] != extent) {
      x = with_span(call, x, axis, extent, length, each);
    }
  }
}

/// Of two that are equal in every run, the one of which more is known.
const Size& better(const Size& a, const Size& b) {
  if (a.formula().has_value() != b.formula().has_value()) return a.formula() ? a : b;
  return b.range().most < a.range().most ? b : a;
}

}  // namespace

void align(const Call& call, llvm::ArrayRef<AxisOf> axes) {
  if (llvm::all_of(axes, [](const AxisOf& each) { return each.x.on(each.axis).empty(); })) return;
  if (!lie_alike(axes)) {
    if (llvm::none_of(axes, [](const AxisOf& each) { return each.x.is_bounded(each.axis); })) return;
    crop_alike(call, axes);
    if (!lie_alike(axes)) return;
  }
  Spans common;
  for (const auto& [x, axis] : axes) {
    for (Span span : x.on(axis)) {
      span.axis = 0;
      const auto known = llvm::find_if(common, [&](const Span& other) { return other.has_place_of(span); });
      if (known == common.end()) {
        common.push_back(span);
        continue;
      }
      if (known->length == span.extent) {
        known->length = span.length;
      } else if (span.length != span.extent) {
        expect_equal(call, x, known->length, span.length, mismatch);
        known->length = better(known->length, span.length);
      }
      if (known->each && span.each && known->is_batch == span.is_batch)
        expect_equal(call, x, *known->each, *span.each, mismatch);
      if ((known->each && !known->is_batch && span.is_batch) ||
          (span.each && !span.is_batch && known->is_batch))
        call.fail("the batch of one operand is an axis with a length for each example in another");
      if (!known->each) known->each = span.each;
      known->is_batch |= span.is_batch;
    }
  }
  // An operand takes the lengths of those that it has a span for. `covered` adds the rest.
  for (const auto& [x, axis] : axes)
    for (Span& span : x.spans)
      for (const Span& other : common)
        if (span.axis == axis && span.inner == other.inner && span.extent == other.extent) {
          if (span.length != span.extent) span.length = other.length;
          if (span.each) span.each = other.each;
        }
}

void align_for_broadcast(const Call& call, llvm::MutableArrayRef<Bounded> operands, int64_t skipped) {
  int64_t rank = 0;
  for (const Bounded& x : operands) rank = std::max(rank, x.rank());
  for (Bounded& x : operands) {
    Shape shape = x.shape().vec();
    x.spans = shifted(x.spans, 0, rank - x.rank());
    shape.insert(shape.begin(), rank - x.rank(), 1);
    x.value = reshape(x.value, shape);
  }
  for (int64_t axis = 0; axis < rank - skipped; ++axis) {
    llvm::SmallVector<AxisOf> axes;
    for (Bounded& x : operands)
      if (x.shape()[axis] != 1) axes.push_back({x, axis});
    align(call, axes);
  }
}

Spans joined(const Call& call, llvm::ArrayRef<Spans> all) {
  Spans spans;
  Spans listed;
  for (const Spans& each : all) llvm::append_range(listed, each);
  for (const Span& span : listed) {
    const auto known = llvm::find_if(spans, [&](const Span& other) { return other.has_place_of(span); });
    if (known == spans.end()) {
      spans.push_back(span);
      continue;
    }
    if (known->length == known->extent) known->length = span.length;
    if (!known->each) known->each = span.each;
    known->is_batch |= span.is_batch;
  }
  if (llvm::count_if(spans, std::mem_fn(&Span::is_batch)) > 1) {
    if (llvm::any_of(spans, std::mem_fn(&Span::is_ragged)))
      call.fail("its operands have their examples along different axes, and those have lengths of their own");
    for (Span& span : spans) span.is_batch = false;
    std::erase_if(spans, [](const Span& span) { return !span.is_bounded(); });
  }
  sort_spans(spans);
  return spans;
}

Bounded covered(const Bounded& x, Extents shape, const Spans& spans) {
  Spans missing = spans;
  std::erase_if(missing, [&](const Span& span) {
    return llvm::any_of(x.spans, [&](const Span& own) {
      return own.has_place_of(span) && own.length == span.length && own.each == span.each;
    });
  });
  return stopping({broadcast(x.value, shape), spans}, missing);
}

}  // namespace weft::detail
