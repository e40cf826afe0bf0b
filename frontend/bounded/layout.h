#pragma once

// Where a value that is being traced has padding. The primitives carry this from their operands to their
// results, and mask the padding before any op that combines elements along it. The ops that they add are
// ordinary ones, so the rest of the compiler needs to know nothing of it.
//
// A cotangent has padding where its value has. So an op whose derivative would add padding to real elements
// marks its operands and its result, and autodiff makes zeros of what is marked.

#include "weft/ir/bounds.h"
#include "weft/ir/size_analysis.h"

namespace weft::detail {

using ir::Size;
class Call;

/// An axis, or a part of one into which a reshape has merged it. Position `i` along `axis` is padding if
/// `i / inner % extent` is not below the length. A bounded one has an extent of at least 2.
struct Span {
  int64_t axis = 0, inner = 1, extent = 1;
  Size length;
  /// The length of each example, which is no larger. Of the batch itself it is 0 for the examples that are
  /// absent, as those are whose sequence has ended in a scan.
  std::optional<Size> each;
  /// Whether it counts the examples. Such a span may have no padding.
  bool is_batch = false;

  bool operator==(const Span&) const = default;
  bool is_bounded() const { return length != extent || each; }
  bool is_ragged() const { return each && each->differs_by_example(); }
  bool has_place_of(const Span& other) const {
    return axis == other.axis && inner == other.inner && extent == other.extent;
  }
};
/// By their axes, and within an axis outermost first.
using Spans = std::vector<Span>;

struct Bounded {
  ir::Expr value;
  Spans spans;

  ir::Builder& builder() const { return value.builder(); }
  ir::Extents shape() const { return value.shape(); }
  int64_t rank() const { return value.rank(); }
  /// The spans on these axes.
  Spans on(ir::Extents axes) const;
  Spans besides(ir::Extents axes) const;
  bool is_bounded() const { return llvm::any_of(spans, std::mem_fn(&Span::is_bounded)); }
  bool is_bounded(int64_t axis) const { return llvm::any_of(on(axis), std::mem_fn(&Span::is_bounded)); }
  /// Null if there is none.
  const Span* batch() const;
  /// The size of an axis in a run, which is that of the longest example.
  Size length(int64_t axis) const;
  /// That of each example, of an axis that is compact.
  Size each(int64_t axis) const;
};

void sort_spans(Spans& spans);
/// The spans from axis `first` on, moved by so many axes.
Spans shifted(Spans spans, int64_t first, int64_t distance);

/// A size as i64s of the rank of `x` that broadcast against it.
ir::Expr spread(const Bounded& x, const Size& size);
/// The positions along an axis, likewise.
ir::Expr positions(const Bounded& x, int64_t axis, int64_t count);
/// The op on two values of one rank, which are broadcast to a common shape.
ir::Expr jointly(ir::Expr a, ir::Expr b, llvm::function_ref<ir::Expr(ir::Expr, ir::Expr)> op);
/// Bools that broadcast against `x`, and are false in the padding of these of its spans. Null without any.
ir::Expr is_real(const Bounded& x, const Spans& spans);

/// The spans whose padding an op would combine with real elements along these axes. Along the batch, those
/// include the lengths of the examples.
Spans combined_spans(const Bounded& x, ir::Extents axes);
/// `x` with a number in the padding of these spans.
ir::Expr masked(const Bounded& x, const Spans& spans, Scalar filler);
/// Marks padding that the ops before have not had, as ir/bounds.h describes.
Bounded starting(Bounded x);
/// Keeps the padding of these spans, or of all, out of gradients.
Bounded stopping(Bounded x, const Spans& spans);
inline Bounded stopping(const Bounded& x) { return stopping(x, x.spans); }

/// Fails the run unless every real element is true.
void check_real(const Bounded& condition, std::string_view message);
/// Unless it is proved, the run checks it for each example of `x`. If it is disproved, the call fails.
void expect_at_most(const Call& call, const Bounded& x, const Size& a, const Size& b,
                    std::string_view message);
void expect_equal(const Call& call, const Bounded& x, const Size& a, const Size& b, std::string_view message);
/// Fails if examples have lengths of their own, and the batch is no longer among the spans.
void expect_batch(const Call& call, const Spans& spans);

/// `x` with the real elements of an axis first, and so at most one span on it, which covers it.
Bounded compact(const Call& call, Bounded x, int64_t axis);
/// Likewise for each axis along which the examples have lengths of their own, but the one that holds them.
Bounded compact_examples(const Call& call, Bounded x);
/// `x` without a length for each example, and with zeros where those were shorter.
Bounded evened(Bounded x);
/// `x` with its spans on an axis replaced by these lengths. The axis is cut or padded to `extent`. It is
/// fixed if the lengths are a constant, and if the extent is 1, which they must then be.
Bounded with_span(const Call& call, Bounded x, int64_t axis, int64_t extent, const Size& length,
                  const Size& each);

/// One axis of an operand.
struct AxisOf {
  Bounded& x;
  int64_t axis;
};
/// Makes one axis of several: they get the same extent and spans, and the run checks that their lengths are
/// equal. A fixed axis with the extent of a bounded one serves any length, as `arange(x.shape(0))` is meant
/// to.
void align(const Call& call, llvm::ArrayRef<AxisOf> axes);
/// Gives the operands one rank, and aligns each axis but the last `skipped` among those that do not broadcast
/// along it.
void align_for_broadcast(const Call& call, llvm::MutableArrayRef<Bounded> operands, int64_t skipped = 0);
/// The spans that any of the aligned operands has.
Spans joined(const Call& call, llvm::ArrayRef<Spans> all);
/// `x` broadcast to a shape that has these spans.
Bounded covered(const Bounded& x, ir::Extents shape, const Spans& spans);

}  // namespace weft::detail
