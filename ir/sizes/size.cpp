#include "weft/ir/size.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/Support/xxhash.h>

#include <cmath>

#include "weft/runtime/lengths.h"

namespace weft::ir {
namespace {

using Term = Size::Term;
using Factor = Size::Factor;
using Kind = Factor::Kind;

// How many of a size's minima, maxima and quotients a proof looks into.
constexpr int proof_depth = 4;

uint64_t hash_of(llvm::ArrayRef<uint64_t> words) {
  return llvm::xxh3_64bits({reinterpret_cast<const uint8_t*>(words.data()), words.size() * sizeof(uint64_t)});
}

// Like the ops of the graph, these wrap around.
int64_t sum(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }
int64_t product(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) * b); }

uint64_t key_of(const std::shared_ptr<const Factor>& factor) { return factor->key; }

/// Higher degrees come first, so the first term of a product is the product of the first terms.
bool precedes(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, {}, key_of, key_of);
}

Range times(Range a, Range b) {
  const auto one = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [least, most] =
      std::minmax({one(a.least, b.least), one(a.least, b.most), one(a.most, b.least), one(a.most, b.most)});
  return {least, most};
}

}  // namespace

Size::Size(int64_t constant) {
  if (constant != 0) terms_.push_back({constant, {}});
}

Size::Size(std::vector<Term> terms) {
  std::ranges::sort(terms, precedes);
  for (Term& term : terms)
    if (!terms_.empty() && !precedes(terms_.back(), term))
      terms_.back().coefficient = sum(terms_.back().coefficient, term.coefficient);
    else
      terms_.push_back(std::move(term));
  std::erase_if(terms_, [](const Term& term) { return term.coefficient == 0; });
}

Size Size::unknown(uint64_t number, Unknown source, Range range) {
  if (range.least == range.most && std::abs(range.most) < 0x1p53) return static_cast<int64_t>(range.most);
  return Size({Term{1, {std::make_shared<Factor>(Factor{Kind::unknown, hash_of(number), range, source})}}});
}

Size Size::of(Operation operation, Size a, Size b, Range range) {
  if (range.least == range.most && std::abs(range.most) < 0x1p53) return static_cast<int64_t>(range.most);
  if (operation != Kind::quotient && a.key() < b.key()) std::swap(a, b);
  const uint64_t key = hash_of({static_cast<uint64_t>(operation), a.key(), b.key()});
  return Size(
      {Term{1, {std::make_shared<Factor>(Factor{operation, key, range, {}, std::move(a), std::move(b)})}}});
}

uint64_t Size::key() const {
  llvm::SmallVector<uint64_t> words;
  for (const Term& term : terms_) {
    words.append({static_cast<uint64_t>(term.coefficient), term.factors.size()});
    llvm::append_range(words, llvm::map_range(term.factors, key_of));
  }
  return hash_of(words);
}

std::optional<int64_t> Size::constant() const {
  if (terms_.empty()) return 0;
  return terms_[0].factors.empty() ? std::optional(terms_[0].coefficient) : std::nullopt;
}

Range Size::range() const {
  Range total{0, 0};
  for (const Term& term : terms_) {
    Range own{static_cast<double>(term.coefficient), static_cast<double>(term.coefficient)};
    for (const auto& factor : term.factors) own = times(own, factor->range);
    total = {total.least + own.least, total.most + own.most};
  }
  return total;
}

bool Size::mentions(bool (*holds)(const Unknown&, const void*), const void* context) const {
  llvm::SmallDenseSet<const Factor*> seen;
  for (llvm::SmallVector<const Size*> pending{this}; !pending.empty();)
    for (const Term& term : pending.pop_back_val()->terms_)
      for (const auto& factor : term.factors) {
        if (factor->kind == Kind::unknown && holds(factor->source, context)) return true;
        if (seen.insert(factor.get()).second) pending.append({&factor->a, &factor->b});
      }
  return false;
}

bool Size::differs_by_example() const {
  return mentions([](const Unknown& source, const void*) { return source.position == each_example; });
}

bool Size::shares_unknown_with(const Size& other) const {
  static constexpr auto is_same = [](const Unknown& a, const void* b) {
    return a.value == static_cast<const Unknown*>(b)->value &&
           a.position == static_cast<const Unknown*>(b)->position;
  };
  return mentions([](const Unknown& own,
                     const void* size) { return static_cast<const Size*>(size)->mentions(is_same, &own); },
                  &other);
}

bool Size::spell(std::string& text) const {
  const auto bracketed = [&](const Size& part) {
    const bool is_plain = part.constant() || (part.terms_.size() == 1 && part.terms_[0].coefficient == 1 &&
                                              part.terms_[0].factors.size() == 1);
    text += is_plain ? "" : "(";
    const bool is_spelled = part.spell(text);
    text += is_plain ? "" : ")";
    return is_spelled;
  };
  const auto spell_factor = [&](const Factor& factor, bool is_alone) {
    if (factor.kind == Kind::unknown) {
      text += fmt::format("${}", factor.source.bound);
      return factor.source.bound >= 0;
    }
    const bool divides = factor.kind == Kind::quotient, is_enclosed = !divides || !is_alone;
    text += !divides ? (factor.kind == Kind::lesser ? "min(" : "max(") : is_enclosed ? "(" : "";
    if (!(divides ? bracketed(factor.a) : factor.a.spell(text))) return false;
    text += divides ? " / " : ", ";
    // A divisor that is itself a quotient needs its brackets.
    const bool is_nested = divides && !factor.b.constant();
    text += is_nested ? "(" : "";
    if (!factor.b.spell(text)) return false;
    text += std::string(is_nested ? ")" : "") + (is_enclosed ? ")" : "");
    return true;
  };
  if (terms_.empty()) text += "0";
  for (const Term& term : terms_) {
    const bool subtracts = &term != terms_.data() && term.coefficient < 0 && term.coefficient != INT64_MIN;
    const int64_t number = subtracts ? -term.coefficient : term.coefficient;
    if (&term != terms_.data()) text += subtracts ? " - " : " + ";
    if (number != 1 || term.factors.empty()) text += std::to_string(number);
    for (const auto& factor : term.factors) {
      if (number != 1 || &factor != term.factors.data()) text += " * ";
      if (text.size() > artifact::max_formula_bytes ||
          !spell_factor(*factor, number == 1 && term.factors.size() == 1))
        return false;
    }
  }
  return text.size() <= artifact::max_formula_bytes;
}

std::optional<std::string> Size::formula() const {
  std::string text;
  return spell(text) ? std::optional(text) : std::nullopt;
}

Size operator+(const Size& a, const Size& b) {
  std::vector<Term> terms = a.terms_;
  llvm::append_range(terms, b.terms_);
  return Size(std::move(terms));
}

Size operator*(const Size& a, const Size& b) {
  std::vector<Term> terms;
  for (const Term& x : a.terms_)
    for (const Term& y : b.terms_) {
      Term& term = terms.emplace_back(Term{product(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), {}, key_of, key_of);
    }
  return Size(std::move(terms));
}

// Long division.
std::optional<Size> exact_quotient(const Size& a, const Size& b) {
  if (b.terms_.empty()) return std::nullopt;
  if (b.constant() == -1) return a * -1;
  const Term& divisor = b.terms_[0];
  Size quotient, rest = a;
  while (!rest.terms_.empty()) {
    const Term& first = rest.terms_[0];
    if (first.coefficient == INT64_MIN || first.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(first.factors, divisor.factors, {}, key_of, key_of))
      return std::nullopt;
    Term part{first.coefficient / divisor.coefficient, {}};
    std::ranges::set_difference(first.factors, divisor.factors, std::back_inserter(part.factors), {}, key_of,
                                key_of);
    const Size step({part});
    quotient = quotient + step;
    rest = rest - step * b;
  }
  return quotient;
}

Size operator/(const Size& a, const Size& b) {
  const std::optional<int64_t> numerator = a.constant(), divisor = b.constant();
  if (divisor == 0) return 0;
  const Range x = a.range(), y = b.range();
  if (const auto exact = exact_quotient(a, b); exact && (y.least > 0 || y.most < 0)) return *exact;
  if (numerator && divisor) return *numerator / *divisor;
  if (!divisor || *divisor < 0) {
    const double largest = std::max(std::abs(x.least), std::abs(x.most));
    return Size::of(Kind::quotient, a, b,
                    x.least >= 0 && y.least >= 0 ? Range{0, std::floor(x.most / std::max(y.least, 1.0))}
                                                 : Range{-largest, largest});
  }
  // The quotients of a chain of convolutions become one: (p / m + c) / n is (p + c * m) / (m * n).
  if (const Term& first = a.terms_[0]; x.least >= 0 && first.coefficient == 1 && first.factors.size() == 1) {
    const Factor& inner = *first.factors[0];
    const std::optional<int64_t> rest = (a - Size({first})).constant(), own = inner.b.constant();
    if (inner.kind == Kind::quotient && rest && own && *own > 0 && inner.a.range().least >= 0 &&
        std::max({*own, *divisor, std::abs(*rest)}) <= INT32_MAX)
      return (inner.a + *rest * *own) / (*own * *divisor);
  }
  const auto number = static_cast<double>(*divisor);
  return Size::of(Kind::quotient, a, b, {std::trunc(x.least / number), std::trunc(x.most / number)});
}

// A term that is a minimum lies below both of its operands and is one of them.
bool Size::is_never_negative(int depth) const {
  if (range().least >= 0) return true;
  if (depth == 0 || range().most < 0) return false;
  for (const Term& term : terms_) {
    if (term.factors.size() != 1 || term.factors[0]->kind == Kind::unknown) continue;
    const Factor& factor = *term.factors[0];
    const Size rest = *this - Size({term});
    const auto holds_for = [&](const Size& part) {
      return (rest + part * term.coefficient).is_never_negative(depth - 1);
    };
    if (factor.kind == Kind::quotient) {
      // a / n is from (a - n + 1) / n to a / n.
      const int64_t n = factor.b.constant().value_or(0);
      if (n > 0 && n <= INT32_MAX && factor.a.range().least >= 0 &&
          (rest * n + (factor.a - (term.coefficient > 0 ? n - 1 : 0)) * term.coefficient + (n - 1))
              .is_never_negative(depth - 1))
        return true;
    } else if ((factor.kind == Kind::lesser) == (term.coefficient < 0)
                   ? holds_for(factor.a) || holds_for(factor.b)
                   : holds_for(factor.a) && holds_for(factor.b)) {
      return true;
    }
  }
  return false;
}

bool is_at_most(const Size& a, const Size& b) {
  const std::optional<int64_t> first = a.constant(), second = b.constant();
  if (first && second) return *first <= *second;
  const Range x = a.range(), y = b.range();
  // The difference from a constant near the end of the i64s would wrap around.
  if (std::abs(first ? x.most : second ? y.most : 0) > 0x1p52) return x.most < y.least;
  return x.most <= y.least || (b - a).is_never_negative(proof_depth);
}

Size lesser(const Size& a, const Size& b) {
  if (is_at_most(a, b)) return a;
  if (is_at_most(b, a)) return b;
  const Range x = a.range(), y = b.range();
  return Size::of(Kind::lesser, a, b, {std::min(x.least, y.least), std::min(x.most, y.most)});
}

Size greater(const Size& a, const Size& b) {
  if (is_at_most(a, b)) return b;
  if (is_at_most(b, a)) return a;
  const Range x = a.range(), y = b.range();
  return Size::of(Kind::greater, a, b, {std::max(x.least, y.least), std::max(x.most, y.most)});
}

}  // namespace weft::ir
