#include "culprits.h"

#include <algorithm>
#include <numeric>

#include "comparison.h"
#include "escape.h"
#include "weft/compile.h"

namespace weft::cli {

Culprits::Culprits(const Graph& graph, const RunOptions& options, std::vector<Tensor> inputs)
    : dissection_(graph),
      options_(options),
      inputs_(std::move(inputs)),
      expected_(interpret(dissection_.returning(all_values()), inputs_)) {}

// One run that stores every value finds most faults. But it fuses little, so where it finds none, each value
// on the way back gets a run of its own, in which all before it is fused as usual.
std::string Culprits::of_difference(const Result& result) const {
  const std::optional<size_t> last = value_of(result);
  if (!last) return "first difference: in a constant\n";
  const std::vector<Tensor> stored = run_compiled(all_values());
  const bool needs_fusion = Comparison(stored[*last], expected_[*last]).agrees;
  const auto compare = [&](size_t value) {
    return Comparison(needs_fusion ? run_compiled({value})[0] : stored[value], expected_[value]);
  };
  if (compare(*last).agrees)
    return "first difference: not found, since the result agrees when it is the only one; try "
           "--no-optimize\n";
  const size_t first = trace_back(*last, [&](size_t value) { return !compare(value).agrees; });
  return fmt::format(
      "first difference: {}\n  {}\n  its operands are within the tolerance{}\n", describe(first),
      compare(first).detail,
      needs_fusion ? "; with every value stored the result is too, so fusion or a rewrite plays a part" : "");
}

std::string Culprits::of_nan(const Result& result) const {
  const std::optional<size_t> last = value_of(result);
  if (!last) return "first NaN: in a constant\n";
  const size_t first = trace_back(*last, [&](size_t value) { return count_nans(expected_[value]) > 0; });
  return fmt::format("first NaN: {}\n  {} of {} elements are NaN\n", describe(first),
                     count_nans(expected_[first]), expected_[first].size());
}

std::optional<size_t> Culprits::value_of(const Result& result) const {
  const auto* variable = std::get_if<Variable>(&result);
  return variable != nullptr ? dissection_.of_assignment(*variable)
                             : dissection_.of_output(std::get<size_t>(result));
}

std::vector<size_t> Culprits::all_values() const {
  std::vector<size_t> values(dissection_.values().size());
  std::iota(values.begin(), values.end(), 0);
  return values;
}

std::vector<Tensor> Culprits::run_compiled(const std::vector<size_t>& values) const {
  CompileOptions options = options_.model.compile;
  options.cache = false;  // nobody will want this code again
  return Context(compile(dissection_.returning(values), options), options_.context).run(inputs_);
}

size_t Culprits::trace_back(size_t value, const std::function<bool(size_t)>& is_bad) const {
  while (true) {
    const std::vector<size_t>& operands = dissection_.values()[value].operands;
    const auto bad = std::ranges::find_if(operands, is_bad);
    if (bad == operands.end()) return value;
    value = *bad;
  }
}

std::string Culprits::describe(size_t value) const {
  const auto& [origin, op, is_backward, type, operands] = dissection_.values()[value];
  if (origin.op == "input" || origin.op == "variable")
    return printable(fmt::format("{} '{}', {}", origin.op, origin.name, to_string(type)));
  const std::string part = is_backward ? op + " in the gradient of " : op != origin.op ? op + " in " : "";
  const std::string place = place_of(origin);
  return printable(fmt::format("{}{} = {}, {}{}{}", part, origin.value, origin.op, to_string(type),
                               place.empty() ? "" : ", at ", place));
}

}  // namespace weft::cli
