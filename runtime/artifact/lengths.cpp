#include "weft/runtime/lengths.h"

#include <algorithm>
#include <charconv>

#include "weft/runtime/fail.h"

namespace weft::artifact {
namespace {

/// Recursive descent.
class Formula {
 public:
  Formula(std::string_view text, size_t lengths, Arithmetic& arithmetic)
      : rest_(text), lengths_(lengths), arithmetic_(arithmetic) {
    if (text.size() > max_formula_bytes) refuse();
  }

  int64_t value() && {
    const int64_t result = sum();
    if (!rest_.empty()) refuse();
    return result;
  }

 private:
  [[noreturn]] static void refuse() { fail("the formula of a size is malformed"); }

  bool take(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) refuse();
  }

  int64_t number() {
    int64_t result = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), result);
    if (error != std::errc()) refuse();
    rest_.remove_prefix(end - rest_.data());
    return result;
  }

  int64_t factor() {
    if (take("$")) {
      const auto position = static_cast<uint64_t>(number());
      if (position >= lengths_) refuse();
      return arithmetic_.length(position);
    }
    const char choice = take("min(") ? '<' : take("max(") ? '>' : '\0';
    if (choice == '\0' && !take("(")) return arithmetic_.number(number());
    int64_t result = sum();
    if (choice != '\0') {
      expect(",");
      result = arithmetic_.apply(choice, result, sum());
    }
    expect(")");
    return result;
  }

  int64_t product() {
    for (int64_t result = factor();;) {
      const bool divides = take("/");
      if (!divides && !take("*")) return result;
      result = arithmetic_.apply(divides ? '/' : '*', result, factor());
    }
  }

  int64_t sum() {
    for (int64_t result = product();;) {
      const bool subtracts = take("-");
      if (!subtracts && !take("+")) return result;
      result = arithmetic_.apply(subtracts ? '-' : '+', result, product());
    }
  }

  std::string_view rest_;
  size_t lengths_;
  Arithmetic& arithmetic_;
};

/// It wraps around.
class Integers final : public Arithmetic {
 public:
  explicit Integers(std::span<const int64_t> lengths) : lengths_(lengths) {}

  int64_t number(int64_t value) override { return value; }
  int64_t length(size_t position) override { return lengths_[position]; }
  int64_t apply(char operation, int64_t a, int64_t b) override {
    if (operation == '<' || operation == '>') return operation == '<' ? std::min(a, b) : std::max(a, b);
    if (operation == '/' && b != 0 && b != -1) return a / b;
    const auto x = static_cast<uint64_t>(a), y = static_cast<uint64_t>(b);
    return static_cast<int64_t>(operation == '+' ? x + y : operation == '-' ? x - y : x * y);
  }

 private:
  std::span<const int64_t> lengths_;
};

}  // namespace

size_t count_of(const Signature& entry, Bound::Kind kind) {
  return std::ranges::count(entry.bounds, kind, &Bound::kind);
}

Signature visible(Signature entry) {
  entry.inputs.resize(entry.inputs.size() - count_of(entry, Bound::Kind::given));
  entry.outputs.resize(entry.outputs.size() - count_of(entry, Bound::Kind::data));
  return entry;
}

const Bound* find_bound(const Signature& entry, std::string_view axis) {
  const auto found = std::ranges::find(entry.bounds, axis, &Bound::axis);
  return found != entry.bounds.end() ? &*found : nullptr;
}

int64_t evaluate_formula(std::string_view formula, std::span<const int64_t> lengths) {
  Integers integers(lengths);
  return evaluate_formula(formula, lengths.size(), integers);
}

int64_t evaluate_formula(std::string_view formula, size_t lengths, Arithmetic& arithmetic) {
  return Formula(formula, lengths, arithmetic).value();
}

std::string spell_formula(std::string_view formula, std::span<const std::string> names) {
  std::string text;
  for (const char *next = formula.data(), *end = next + formula.size(); next != end;) {
    size_t position = 0;
    if (*next != '$') {
      text += *next++;
    } else {
      next = std::from_chars(next + 1, end, position).ptr;
      text += names[position];
    }
  }
  return text;
}

}  // namespace weft::artifact
