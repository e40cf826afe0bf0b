#pragma once

// Symbolic row-major positions. Movement ops become arithmetic on an `Index`, and because every variable has
// a known range, that arithmetic cancels: reshaping and reshaping back leaves the position as it was. Fusion
// asks whether two positions are equal, and schedules ask how a position moves from one vector lane to the
// next.

#include <llvm/ADT/SmallVector.h>

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>

#include "weft/ir/types.h"

namespace weft::ir {

/// `constant + sum(coefficient * atom)`, in a canonical form. Division rounds down.
class Index {
 public:
  /// The variable that counts the lanes of a vector.
  static constexpr int lane_id = INT32_MAX;

  /// A variable, the digit `base / divisor % modulus` of a non-negative index, or a clamped index. It is in
  /// `[0, extent)`.
  struct Atom {
    int id = 0;  ///< of a variable; of a digit, the highest in its base
    int64_t extent = 1;
    bool varies = false;  ///< from lane to lane
    std::shared_ptr<const Index> base;
    int64_t divisor = 1;  ///< 0 for a clamp
    int64_t modulus = 0;  ///< 0 for none

    bool is_clamp() const { return divisor == 0; }
  };
  struct Term {
    Atom atom;
    int64_t coefficient;
  };

  Index(int64_t constant = 0) : constant_(constant) {}
  /// A number in `[0, extent)`. Give inner loops higher ids, and terms come outermost first.
  static Index variable(int id, int64_t extent, bool varies = false);
  static Index lane(int64_t lanes) { return variable(lane_id, lanes, true); }

  int64_t constant() const { return constant_; }
  llvm::ArrayRef<Term> terms() const { return terms_; }
  int64_t min() const;
  int64_t max() const;

  /// The distance between neighbouring lanes, unless it is irregular: 0 is uniform, 1 is contiguous.
  std::optional<int64_t> lane_stride() const;
  bool varies() const { return lane_stride() != 0; }
  /// The position of lane 0, given a regular stride.
  Index first_lane() const;
  /// The nearest number in `[0, extent)`.
  Index clamped(int64_t extent) const;

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(const Index& a, int64_t factor);
  friend Index operator/(const Index& a, int64_t divisor);
  friend Index operator%(const Index& a, int64_t modulus);
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }
  friend std::strong_ordering operator<=>(const Index& a, const Index& b);
  friend bool operator==(const Index& a, const Index& b) { return (a <=> b) == 0; }

 private:
  static Index of(Atom atom);
  static Index digit(const Index& base, int64_t divisor, int64_t modulus);
  /// `{high, low}` such that this is `high * unit + low`, and no coefficient of `low` is a multiple of
  /// `unit`.
  std::pair<Index, Index> split(int64_t unit) const;
  std::optional<int64_t> common_unit(int64_t divisor) const;
  const Atom* sole_digit() const;
  Index joined() const;

  llvm::SmallVector<Term, 2> terms_;
  int64_t constant_;
};

using Coordinates = llvm::SmallVector<Index, 4>;

Coordinates coordinates_of(const Index& position, Extents shape);
Index position_of(llvm::ArrayRef<Index> coordinates, Extents shape);

}  // namespace weft::ir
