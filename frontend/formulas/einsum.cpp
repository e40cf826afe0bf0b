// Each operand's axes are labelled, and pairs are contracted by one batched matmul each.

#include <algorithm>
#include <cctype>
#include <map>

#include "formulas/contraction_order.h"
#include "formulas/formula.h"

namespace weft {
namespace {

/// Letters; the axes under "..." get the labels 1, 2, ... from the right.
using Labels = std::string;

struct Factor {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// The letters of one side of the equation, with `ellipsis` axes for its "...".
Labels parse_term(const Scope& scope, std::string term, int64_t ellipsis) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  for (const char letter : term)
    if ((letter < 'a' || letter > 'z') && (letter < 'A' || letter > 'Z'))
      scope.fail(fmt::format("'{}' is not a letter, \",\", \"...\" or \"->\"", letter));
  for (char label = 1; dots != std::string::npos && label <= ellipsis; ++label) term.insert(dots, 1, label);
  return term;
}

/// The factor with its axes in the order of `groups`, and each group merged into one axis.
Value arranged(const Factor& factor, std::initializer_list<Labels> groups) {
  std::vector<int64_t> axes;
  Shape shape;
  for (const Labels& group : groups) {
    shape.push_back(1);
    for (const char label : group) {
      axes.push_back(factor.labels.find(label));
      shape.back() *= factor.value.shape()[axes.back()];
    }
  }
  return reshape(permute(factor.value, axes), shape);
}

/// Replaces two axes with one label by their diagonal, which is every (n + 1)th element of both together.
void take_diagonals(Factor& factor) {
  for (size_t i = 0; i < factor.labels.size();) {
    const char label = factor.labels[i];
    const size_t j = factor.labels.find(label, i + 1);
    if (j == Labels::npos) {
      ++i;
      continue;
    }
    std::vector<int64_t> axes;
    for (size_t axis = 0; axis < factor.labels.size(); ++axis)
      if (axis != i && axis != j) axes.push_back(axis);
    axes.insert(axes.end(), {static_cast<int64_t>(i), static_cast<int64_t>(j)});
    const Value squares = permute(factor.value, axes);
    factor.value =
        is_bounded(squares, {-2, -1})
            ? cast(sum(where(detail::positions_along(squares, -2) == detail::positions_along(squares, -1),
                             squares, false),
                       -1),
                   squares.dtype())
            : slice(flatten(squares, -2), -1, 0, std::nullopt, squares.shape(-1) + 1);
    factor.labels = factor.labels.erase(j, 1).erase(i, 1) + label;
  }
}

void sum_unless_in(Factor& factor, const Labels& needed) {
  std::vector<int64_t> axes;
  for (size_t axis = 0; axis < factor.labels.size(); ++axis)
    if (!has(needed, factor.labels[axis])) axes.push_back(axis);
  if (!axes.empty()) factor.value = cast(sum(factor.value, axes), factor.value.dtype());
  std::erase_if(factor.labels, [&](char label) { return !has(needed, label); });
}

Factor contract(Factor left, Factor right, const Labels& needed, const std::map<char, int64_t>& extents) {
  sum_unless_in(left, needed + right.labels);
  sum_unless_in(right, needed + left.labels);
  Labels batch, rows, depth, columns;
  for (const char label : left.labels)
    (!has(right.labels, label) ? rows : has(needed, label) ? batch : depth) += label;
  for (const char label : right.labels)
    if (!has(left.labels, label)) columns += label;
  Shape shape;
  const std::string labels = batch + rows + columns;
  for (const char label : labels) shape.push_back(extents.at(label));
  const Value lhs = arranged(left, {batch, rows, depth});
  return {reshape(matmul(lhs, arranged(right, {batch, depth, columns})), shape), batch + rows + columns};
}

Factor contract_all(std::vector<Factor> factors, const Labels& output,
                    const std::map<char, int64_t>& extents) {
  const auto set_of = [](const Labels& labels) {
    detail::LabelSet set;
    for (const char label : labels) set.set(label);
    return set;
  };
  std::vector<detail::LabelSet> sets;
  sets.reserve(factors.size());
  for (const Factor& factor : factors) sets.push_back(set_of(factor.labels));
  for (const auto& [first, second] : detail::contraction_order(sets, set_of(output), extents)) {
    const Factor left = std::exchange(factors[first], {}), right = std::exchange(factors[second], {});
    Labels needed = output;
    for (const Factor& other : factors) needed += other.labels;
    factors.push_back(contract(left, right, needed, extents));
  }
  return factors.back();
}

/// Without "->": the broadcast axes, then the letters that stand once, in alphabetical order.
Labels implicit_output(const std::vector<Factor>& factors, int64_t ellipsis) {
  Labels all, output;
  for (const Factor& factor : factors) all += factor.labels;
  for (char label = static_cast<char>(ellipsis); label > 0; --label) output += label;
  for (char letter = 'A'; letter <= 'z'; ++letter)
    if (std::ranges::count(all, letter) == 1) output += letter;
  return output;
}

/// The extent of each label. Axes of extent 1 are expanded to it.
std::map<char, int64_t> broadcast_labels(const Scope& scope, std::vector<Factor>& factors) {
  std::map<char, int64_t> extents;
  for (const Factor& factor : factors) {
    for (size_t axis = 0; axis < factor.labels.size(); ++axis) {
      const char label = factor.labels[axis];
      const int64_t own = factor.value.shape()[axis];
      int64_t& known = extents.try_emplace(label, own).first->second;
      if ((known != own && known != 1 && own != 1) || factor.value.shape()[factor.labels.find(label)] != own)
        scope.fail(fmt::format("the axes '{}' have the extents {} and {}",
                               label < 'A' ? "..." : std::string(1, label), known, own));
      if (known == 1) known = own;
    }
  }
  for (Factor& factor : factors) {
    Shape shape;
    for (const char label : factor.labels) shape.push_back(extents.at(label));
    factor.value = expand(factor.value, shape);
  }
  return extents;
}

}  // namespace

Value einsum(std::string_view equation, const Operands& operands) {
  const Scope scope("einsum", operands.location());
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::vector<std::string> terms(1);
  for (const char symbol : text.substr(0, arrow))
    symbol == ',' ? terms.emplace_back() : terms.back() += symbol;
  if (terms.size() != operands.size())
    scope.fail(
        fmt::format("\"{}\" names {} operands, but {} were given", equation, terms.size(), operands.size()));

  std::vector<Factor> factors;
  int64_t ellipsis = 0;
  DType dtype = boolean;
  try {
    for (const Operand& operand : operands) dtype = promote_types(dtype, operand.type().dtype);
  } catch (const Error& error) {
    scope.fail(error.what());
  }
  for (size_t i = 0; i < terms.size(); ++i) {
    const Value value = cast(operands[i], dtype);
    const int64_t unnamed = value.rank() - std::ssize(parse_term(scope, terms[i], 0));
    factors.push_back({value, parse_term(scope, terms[i], unnamed)});
    if (std::ssize(factors.back().labels) != value.rank())
      scope.fail(fmt::format("\"{}\" does not name the axes of {}", terms[i], to_string(value.type())));
    ellipsis = std::max(ellipsis, unnamed);
  }
  const Labels output = arrow == std::string::npos ? implicit_output(factors, ellipsis)
                                                   : parse_term(scope, text.substr(arrow + 2), ellipsis);
  const std::map<char, int64_t> extents = broadcast_labels(scope, factors);
  for (const char label : output)
    if (!extents.contains(label) || std::ranges::count(output, label) > 1)
      scope.fail(fmt::format("'{}' must stand once in the output, and in some operand", label));

  std::ranges::for_each(factors, take_diagonals);
  Factor result = contract_all(std::move(factors), output, extents);
  sum_unless_in(result, output);
  std::vector<int64_t> axes;
  for (const char label : output) axes.push_back(result.labels.find(label));
  return permute(result.value, axes);
}

}  // namespace weft
