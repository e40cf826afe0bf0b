#pragma once

// An integer that may be known only when the graph runs, as a polynomial in a canonical form. Two sizes that
// are computed in different ways are then seen to be equal, as `past + sequence - past` and `sequence` are,
// and each has a range from which its bound follows. What cannot be proved here is checked by the run.

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace weft::ir {

/// Both ends are included, and may be infinite.
struct Range {
  double least = -std::numeric_limits<double>::infinity(), most = std::numeric_limits<double>::infinity();
};

class Size {
 public:
  /// An integer of the graph that is not looked into.
  struct Unknown {
    const void* value = nullptr;  ///< an `mlir::Value`
    /// Of its element, or `each_example` for all those of a vector at once.
    int64_t position = 0;
    int bound = -1;  ///< the position of the given bound whose length it is, if any
  };
  static constexpr int64_t each_example = -1;

  struct Factor;
  /// A coefficient times some factors, which are in the order of their keys.
  struct Term {
    int64_t coefficient;
    std::vector<std::shared_ptr<const Factor>> factors;
  };

  Size(int64_t constant = 0);
  /// Unknowns with one `number` are equal.
  static Size unknown(uint64_t number, Unknown source, Range range);

  /// A constant comes last. Zero has none.
  const std::vector<Term>& terms() const { return terms_; }
  std::optional<int64_t> constant() const;
  Range range() const;
  /// Whether `holds` accepts any of the unknowns that it is made of.
  bool mentions(bool (*holds)(const Unknown&, const void* context), const void* context = nullptr) const;
  bool differs_by_example() const;
  bool shares_unknown_with(const Size& other) const;
  /// As `artifact::evaluate_formula` reads it, if it is short and made only of the lengths of given bounds.
  std::optional<std::string> formula() const;

  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator-(const Size& a, const Size& b) { return a + b * -1; }
  /// It truncates, and gives 0 for a divisor of 0.
  friend Size operator/(const Size& a, const Size& b);
  friend Size lesser(const Size& a, const Size& b);
  friend Size greater(const Size& a, const Size& b);
  friend bool operator==(const Size& a, const Size& b) { return (a - b).terms_.empty(); }
  /// Whether `a <= b` is proved.
  friend bool is_at_most(const Size& a, const Size& b);
  /// The size that gives `a` when it is multiplied by `b`, if one is found.
  friend std::optional<Size> exact_quotient(const Size& a, const Size& b);

 private:
  enum class Operation : uint8_t;
  explicit Size(std::vector<Term> terms);
  static Size of(Operation operation, Size a, Size b, Range range);
  uint64_t key() const;
  bool is_never_negative(int depth) const;
  bool spell(std::string& text) const;

  std::vector<Term> terms_;
};

Size lesser(const Size& a, const Size& b);
Size greater(const Size& a, const Size& b);
bool is_at_most(const Size& a, const Size& b);
std::optional<Size> exact_quotient(const Size& a, const Size& b);

enum class Size::Operation : uint8_t { unknown, quotient, lesser, greater };

/// What a polynomial cannot say: an unknown, or an operation on two sizes.
struct Size::Factor {
  using Kind = Operation;

  Kind kind;
  uint64_t key;  ///< a hash of its structure
  Range range;
  Unknown source;
  Size a, b;
};

inline Size clamped(const Size& x, const Size& least, const Size& most) {
  return lesser(greater(x, least), most);
}

}  // namespace weft::ir
