#include "weft/ir/index.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <numeric>
#include <tuple>

namespace weft::ir {
namespace {

std::strong_ordering compare(const Index::Atom& a, const Index::Atom& b) {
  const auto key = [](const Index::Atom& atom) {
    return std::tuple(atom.id, atom.base != nullptr, atom.divisor, atom.modulus, atom.extent);
  };
  if (const auto order = key(a) <=> key(b); order != 0 || a.base == b.base) return order;
  return *a.base <=> *b.base;
}

}  // namespace

Index Index::of(Atom atom) {
  Index index;
  if (atom.extent > 1) index.terms_.push_back({std::move(atom), 1});
  return index;
}

Index Index::variable(int id, int64_t extent, bool varies) { return of({id, extent, varies}); }

Index Index::digit(const Index& base, int64_t divisor, int64_t modulus) {
  const int64_t count = base.max() / divisor + 1;
  if (modulus >= count) modulus = 0;
  if (modulus == 1) return 0;
  if (divisor == 1 && modulus == 0) return base;
  return of({base.terms_.back().atom.id, modulus ? modulus : count, base.varies(),
             std::make_shared<Index>(base), divisor, modulus});
}

int64_t Index::min() const {
  int64_t bound = constant_;
  for (const Term& term : terms_) bound += std::min<int64_t>(term.coefficient, 0) * (term.atom.extent - 1);
  return bound;
}

int64_t Index::max() const {
  int64_t bound = constant_;
  for (const Term& term : terms_) bound += std::max<int64_t>(term.coefficient, 0) * (term.atom.extent - 1);
  return bound;
}

std::optional<int64_t> Index::lane_stride() const {
  int64_t stride = 0;
  for (const auto& [atom, coefficient] : terms_) {
    if (!atom.varies) continue;
    if (atom.base || atom.id != lane_id) return std::nullopt;
    stride = coefficient;
  }
  return stride;
}

Index Index::first_lane() const {
  Index index = *this;
  llvm::erase_if(index.terms_, [](const Term& term) { return term.atom.varies; });
  return index;
}

Index Index::clamped(int64_t extent) const {
  if (min() >= 0 && max() < extent) return *this;
  if (terms_.empty()) return std::clamp<int64_t>(constant_, 0, extent - 1);
  return of({terms_.back().atom.id, extent, varies(), std::make_shared<Index>(*this), 0});
}

std::strong_ordering operator<=>(const Index& a, const Index& b) {
  if (const auto order = std::pair(a.constant_, a.terms_.size()) <=> std::pair(b.constant_, b.terms_.size());
      order != 0)
    return order;
  for (auto [x, y] : llvm::zip(a.terms_, b.terms_)) {
    if (const auto order = x.coefficient <=> y.coefficient; order != 0) return order;
    if (const auto order = compare(x.atom, y.atom); order != 0) return order;
  }
  return std::strong_ordering::equal;
}

Index operator+(const Index& a, const Index& b) {
  Index sum = a;
  sum.constant_ += b.constant_;
  for (const Index::Term& term : b.terms_) {
    auto* place = llvm::partition_point(sum.terms_,
                                        [&](const Index::Term& t) { return compare(t.atom, term.atom) < 0; });
    if (place == sum.terms_.end() || compare(place->atom, term.atom) != 0) {
      sum.terms_.insert(place, term);
      continue;
    }
    place->coefficient += term.coefficient;
    if (place->coefficient == 0) sum.terms_.erase(place);
  }
  return sum.joined();
}

// Neighbouring digits of one base are one digit: x / d % m + m * (x / dm % n) is x / d % mn.
Index Index::joined() const {
  for (const Term& low : terms_) {
    if (low.atom.modulus == 0) continue;
    for (const Term& high : terms_) {
      if (!high.atom.base || high.atom.divisor != low.atom.divisor * low.atom.modulus ||
          high.coefficient != low.coefficient * low.atom.modulus || *high.atom.base != *low.atom.base)
        continue;
      Index rest = constant_;
      for (const Term& other : terms_)
        if (&other != &low && &other != &high) rest.terms_.push_back(other);
      return rest +
             digit(*low.atom.base, low.atom.divisor, low.atom.modulus * high.atom.modulus) * low.coefficient;
    }
  }
  return *this;
}

Index operator*(const Index& a, int64_t factor) {
  if (factor == 0) return 0;
  Index product = a;
  product.constant_ *= factor;
  for (Index::Term& term : product.terms_) term.coefficient *= factor;
  return product;
}

std::pair<Index, Index> Index::split(int64_t unit) const {
  Index high, low = constant_;
  for (const auto& [atom, coefficient] : terms_) {
    if (coefficient % unit == 0)
      high.terms_.push_back({atom, coefficient / unit});
    else
      low.terms_.push_back({atom, coefficient});
  }
  // The constant is shared out so that `low` starts in [0, unit).
  high.constant_ = llvm::divideFloorSigned(low.min(), unit);
  low.constant_ -= high.constant_ * unit;
  return {std::move(high), std::move(low)};
}

// The largest proper factor of `divisor` below which nothing carries: in (8 * i + lane) / 16 with 8 lanes,
// that is 8, and the quotient is i / 2.
std::optional<int64_t> Index::common_unit(int64_t divisor) const {
  std::optional<int64_t> best;
  for (const Term& term : terms_) {
    int64_t unit = divisor;
    for (const Term& other : terms_)
      if (std::abs(other.coefficient) >= std::abs(term.coefficient)) unit = std::gcd(unit, other.coefficient);
    if (unit > best.value_or(1) && unit < divisor && split(unit).second.max() < unit) best = unit;
  }
  return best;
}

const Index::Atom* Index::sole_digit() const {
  const bool is_digit =
      constant_ == 0 && terms_.size() == 1 && terms_[0].coefficient == 1 && terms_[0].atom.base;
  return is_digit && !terms_[0].atom.is_clamp() ? &terms_[0].atom : nullptr;
}

Index operator/(const Index& a, int64_t divisor) {
  const auto [high, low] = a.split(divisor);
  if (low.max() < divisor) return high;
  if (const auto unit = low.common_unit(divisor)) return high + low.split(*unit).first / (divisor / *unit);
  if (const Index::Atom* atom = low.sole_digit(); atom && atom->modulus % divisor == 0)
    return high + Index::digit(*atom->base, atom->divisor * divisor, atom->modulus / divisor);
  return high + Index::digit(low, divisor, 0);
}

Index operator%(const Index& a, int64_t modulus) {
  Index low = a.split(modulus).second;
  if (low.max() < modulus) return low;
  if (const auto unit = low.common_unit(modulus)) {
    const auto [units, rest] = low.split(*unit);
    return units % (modulus / *unit) * *unit + rest;
  }
  if (const Index::Atom* atom = low.sole_digit(); atom && atom->modulus % modulus == 0)
    return Index::digit(*atom->base, atom->divisor, modulus);
  return Index::digit(low, 1, modulus);
}

// The first coordinate is not wrapped, so a position outside the shape, as in the lanes that a concat masks
// off, comes back from `position_of` unchanged.
Coordinates coordinates_of(const Index& position, Extents shape) {
  Coordinates coordinates(shape.size());
  const auto first = llvm::find_if(shape, [](int64_t extent) { return extent > 1; }) - shape.begin();
  Index rest = position;
  for (int64_t axis = std::ssize(shape) - 1; axis >= first; --axis) {
    const int64_t extent = std::max<int64_t>(shape[axis], 1);
    coordinates[axis] = axis == first ? rest : rest % extent;
    if (axis > first) rest = rest / extent;
  }
  return coordinates;
}

Index position_of(llvm::ArrayRef<Index> coordinates, Extents shape) {
  Index position;
  for (auto [coordinate, extent] : llvm::zip(coordinates, shape)) position = position * extent + coordinate;
  return position;
}

}  // namespace weft::ir
