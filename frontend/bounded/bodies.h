#pragma once

// Padding that enters and leaves the bodies of loops and branches. A length that is made within a body, or
// that differs between two, leaves as one more result.

#include "bounded/layout.h"
#include "trace.h"

namespace weft::detail {

/// What it means where a fixed axis meets a bounded one, or one of another extent.
enum class SizeRule : uint8_t {
  /// In a user's code it serves any length, as `zeros(x.shape())` is meant to. Other extents are an error.
  adapts,
  /// In an imported model every size is meant as it stands, and the axis becomes bounded.
  exact,
};

/// The results of a checkpoint's body, or of the two bodies of a branch.
class BodyResults {
 public:
  /// Gives the bodies' results the same types where it can, and adds the lengths to them.
  BodyResults(const Call& call, llvm::ArrayRef<Body*> bodies, SizeRule rule);
  /// The user's values, from all results of the op that has the bodies.
  std::vector<Value> take(const Call& call, const std::vector<Value>& results) const;

 private:
  struct Open {
    size_t result, length;
    int64_t axis;
  };
  std::vector<Spans> spans_;
  std::vector<Open> open_;
  std::vector<ir::Range> ranges_;  // of the lengths
};

/// The state of a loop. Its padding is known only once the body has been traced, so a body that changes it is
/// traced again.
class LoopState {
 public:
  LoopState(const Call& call, const std::vector<Value>& initial, SizeRule rule);

  /// The loop's operands: the values, and then the lengths that change.
  ir::Values initial() const;
  /// The user's values for those.
  std::vector<Value> take(llvm::ArrayRef<Value> all) const;
  /// Makes room for what a body returns. If that has changed anything, the body must be traced again.
  bool widen(const std::vector<Value>& next);
  /// What such a body yields. Examples that are absent from it keep their `current` state.
  std::vector<Value> yield(const std::vector<Value>& next, const std::vector<Value>& current) const;

 private:
  struct Slot {
    Shape shape;
    Spans spans;                      ///< those that no step changes
    std::map<int64_t, bool> growing;  ///< by axis: whether its bound is final
  };
  bool widen(Slot& slot, const Bounded& next, int64_t axis) const;
  ir::Values fitted(llvm::ArrayRef<Bounded> values) const;

  const Call& call_;
  SizeRule rule_;
  std::vector<Bounded> initial_;
  std::vector<Slot> slots_;
};

/// `x` with the shape and the padding of `model`, and zeros where it has more.
ir::Expr laid_out_as(const Call& call, Bounded x, const Bounded& model);

}  // namespace weft::detail
