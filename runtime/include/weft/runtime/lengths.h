#pragma once

// How a program learns and tells the lengths of its bounded axes. Its signature lists the given bounds first.
// It has one more input for each of those, and one more output for each bound that depends on data. These
// ports come last, in the order of the bounds, and are i64s of rank 0.

#include <span>

#include "weft/executable.h"

namespace weft::artifact {

/// How many of the entry's bounds are of a kind.
size_t count_of(const Signature& entry, Bound::Kind kind);
/// The entry as callers see it, without the ports for lengths.
Signature visible(Signature entry);
/// Null if the entry has none for this name.
const Bound* find_bound(const Signature& entry, std::string_view axis);
/// Whether a call is cut into runs along an axis of this name.
inline bool splits(const Signature& entry, std::string_view axis = batch_axis) {
  return axis == batch_axis && find_bound(entry, axis) == nullptr;
}

/// The value of a formula such as "max($0 - 400, 0) / 320 + $1", in which `$n` is the length of the nth
/// bound. It has integers, `+ - * /`, `min`, `max` and brackets. Division truncates, and gives 0 for a
/// divisor of 0. Throws if the text is not such a formula, and otherwise allocates nothing.
int64_t evaluate_formula(std::string_view formula, std::span<const int64_t> lengths);
/// What a formula is computed with. A result is a number, or stands for something of the caller's.
class Arithmetic {
 public:
  virtual ~Arithmetic() = default;
  virtual int64_t number(int64_t value) = 0;
  virtual int64_t length(size_t position) = 0;
  /// `operation` is one of "+-*/", or '<' for `min` and '>' for `max`.
  virtual int64_t apply(char operation, int64_t a, int64_t b) = 0;
};
int64_t evaluate_formula(std::string_view formula, size_t lengths, Arithmetic& arithmetic);
/// The formula with a name in the place of each `$n`.
std::string spell_formula(std::string_view formula, std::span<const std::string> names);

inline constexpr size_t max_formula_bytes = 1024;
/// The most given bounds of one entry.
inline constexpr size_t max_given_bounds = 64;

}  // namespace weft::artifact
