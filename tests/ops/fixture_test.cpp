// What each op means, according to PyTorch and NumPy. make_fixtures.py describes the file.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <set>

#include "ops/table.h"
#include "support/source_file.h"

using namespace weft;
using namespace weft::testing;

namespace {

const TensorMap& fixtures() {
  static const TensorMap tensors = load_safetensors(source_file("tests/ops/fixtures.safetensors"));
  return tensors;
}

/// The tensors named `prefix` and 0, 1, ...
Tensors numbered(const std::string& prefix) {
  Tensors tensors;
  while (fixtures().contains(prefix + std::to_string(tensors.size())))
    tensors.push_back(fixtures().at(prefix + std::to_string(tensors.size())));
  return tensors;
}

std::set<std::string> samples_of(const std::string& op) {
  std::set<std::string> samples;
  const std::string prefix = op + "/";
  for (auto each = fixtures().lower_bound(prefix);
       each != fixtures().end() && each->first.starts_with(prefix); ++each)
    samples.insert(each->first.substr(prefix.size(), each->first.rfind('/') - prefix.size()));
  return samples;
}

/// The same as `cotangent` in make_fixtures.py.
Tensor cotangent(const TensorType& type) {
  Tensor tensor = Tensor::uninitialized(type);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, (static_cast<double>(i * 7 % 11) - 4.5) / 4);
  return tensor;
}

/// The case of a sample's results, and that of its gradients if it has any.
std::vector<Case> cases_of(const Op& op, const std::string& name, const std::string& sample) {
  const std::string prefix = fmt::format("{}/{}/", name, sample);
  Tensors operands = numbered(fmt::format("@{}/", sample));
  const Tensors results = numbered(prefix + "y"), gradients = numbered(prefix + "g");
  const Function function = op.function(results.at(0).dtype());
  std::vector<Case> cases{
      {prefix + "y", function, operands, results, op.tolerances(operands, results, false)}};
  if (gradients.empty()) return cases;

  const size_t count = operands.size();
  for (const Tensor& result : results)
    if (is_float(result.dtype())) operands.push_back(cotangent(result.type()));
  // Relative to each element, since a gradient beside a pole would hide all the others.
  cases.push_back({prefix + "g", backward(function, count), operands, gradients,
                   std::vector<Tolerance>(gradients.size(), {64, 1})});
  return cases;
}

bool has_derivative(const Op& op) {
  if (op.domains.empty() || std::ranges::count(op.types, f64) == 0) return false;
  const Tensors operands = op.operands(f64, op.layouts.front());
  const auto holds_floats = [](const Tensor& tensor) { return is_float(tensor.dtype()); };
  return std::ranges::any_of(operands, holds_floats) &&
         std::ranges::any_of(interpreted(op.function(f64), operands), holds_floats);
}

}  // namespace

TEST_CASE("every op has fixtures, and the interpreter and compiled code agree with them") {
  std::vector<Case> cases;
  std::set<std::string> seen;
  for (const Op& op : table()) {
    const std::string name = op.name.substr(0, op.name.find(' '));
    if (!seen.insert(name).second) continue;
    bool has_values = false, has_gradients = false;
    for (const std::string& sample : samples_of(name)) {
      const std::vector<Case> found = cases_of(op, name, sample);
      cases.insert(cases.end(), found.begin(), found.end());
      has_values = true;
      has_gradients |= found.size() > 1;
    }
    INFO(name, " needs a fixture in make_fixtures.py");
    CHECK(has_values);
    CHECK(has_gradients == has_derivative(op));
  }
  MESSAGE(cases.size(), " cases of ", seen.size(), " ops");
  for (const Case& each : cases) check_interpreted(each);
  check_dealt(cases);
}
