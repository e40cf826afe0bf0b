#include "expression.h"

#include <fmt/core.h>

#include "weft/runtime/lengths.h"

namespace weft::onnx {
namespace {

using ir::Size;

struct Sizes final : artifact::Arithmetic {
  int64_t add(const Size& size) {
    all.push_back(size);
    return std::ssize(all) - 1;
  }
  int64_t number(int64_t value) override { return add(value); }
  int64_t length(size_t position) override { return static_cast<int64_t>(position); }
  int64_t apply(char operation, int64_t first, int64_t second) override {
    const Size a = all[first], b = all[second];
    // No model's expression is longer, and products of sums could grow without end.
    if (a.terms().size() * b.terms().size() > 64) throw Error("too long");
    return add(operation == '+' ? a + b : operation == '-' ? a - b : operation == '*' ? a * b : a / b);
  }

  std::vector<Size> all;  // the symbols first
};

}  // namespace

std::optional<Size> evaluate_expression(
    std::string_view text, const std::function<std::optional<Size>(const std::string&)>& size_of) {
  constexpr std::string_view punctuation = "+-*/() ";
  Sizes sizes;
  std::string formula;
  while (!text.empty()) {
    const std::string word(text.substr(0, std::max<size_t>(text.find_first_of(punctuation), 1)));
    text.remove_prefix(word.size());
    if (punctuation.find(word[0]) != std::string_view::npos ||
        word.find_first_not_of("0123456789") == std::string::npos) {
      formula += word == "/" && formula.ends_with('/') ? "" : word;  // Python's is "//"
    } else if (const std::optional<Size> size = size_of(word)) {
      formula += fmt::format("${}", sizes.add(*size));
    } else {
      return std::nullopt;
    }
  }
  try {
    const int64_t result = artifact::evaluate_formula(formula, sizes.all.size(), sizes);
    return sizes.all[result];
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace weft::onnx
