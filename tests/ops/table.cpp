#include "ops/table.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace weft::testing {

Function Op::function(DType type) const {
  return [call = call, type](Values operands) -> Values {
    operands.resize(4);
    return call({operands[0], operands[1], operands[2], operands[3], type});
  };
}

Tensors Op::operands(DType type, const Layout& layout, bool is_smooth) const {
  RandomTensors random(name);
  Tensors tensors;
  for (size_t i = 0; i < domains.size(); ++i) {
    const Domain& domain = domains[i];
    Distribution distribution = domain.distribution;
    if (is_smooth) distribution.edge_floats = distribution.edge_integers = 0;
    if (domain.indexes) distribution = {0, static_cast<double>(layout[0].at(*domain.indexes) - 1)};
    tensors.push_back(random({domain.dtype.value_or(type), layout.at(i)}, distribution));
  }
  return tensors;
}

std::vector<Tolerance> Op::tolerances(const Tensors& operands, const Tensors& results,
                                      bool is_derivative) const {
  double elements = 1;
  for (const Tensor& operand : operands) elements = std::max<double>(elements, operand.size());
  std::vector<Tolerance> all;
  for (const Tensor& result : results) {
    const double terms = elements / std::max<double>(result.size(), 1);
    const double scale = std::max({1.0, std::sqrt(terms), largest_magnitude(result)});
    const std::array<Tolerance, 4> by_accuracy{{{}, {8}, {16, 1}, {16, scale}}};
    all.push_back(is_derivative ? Tolerance{32, scale} : by_accuracy.at(static_cast<size_t>(accuracy)));
  }
  return all;
}

Case Op::against_interpreter(std::string_view what, const Function& function, const Tensors& operands,
                             bool is_derivative) const {
  Case each{fmt::format("{} ({})", name, what), function, operands, interpreted(function, operands)};
  for (const Tensor& operand : operands) each.name += " " + to_string(operand.type());
  each.tolerances = tolerances(operands, each.expected, is_derivative);
  for (const Domain& domain : domains) each.sources.push_back(domain.source);
  // A result of attention is a sum of values whose weights add up to 1, so rounding each weight by a share
  // moves it by at most that share of the largest value, which is within the scale. The terms of a gradient
  // have random signs, so their errors add up as they themselves do.
  const auto is_narrow = [](const Tensor& operand) { return is_narrow_float(operand.dtype()); };
  if (name.starts_with("attention") && std::ranges::any_of(operands, is_narrow))
    each.tensor_core_rounding = tensor_core_rounding(jit(function).graph(operands));
  return each;
}

Function backward(const Function& forward, size_t count) {
  return [forward, count](const Values& arguments) {
    const Values operands(arguments.begin(), arguments.begin() + count);
    Values inputs, gradients;
    for (const Value& operand : operands)
      if (is_float(operand.dtype())) inputs.push_back(operand);
    for (size_t next = count; const Value& result : forward(operands)) {
      if (!is_float(result.dtype())) continue;
      const Values parts = grad(result, inputs, arguments.at(next++));
      if (gradients.empty())
        gradients = parts;
      else
        for (size_t i = 0; i < parts.size(); ++i) gradients[i] += parts[i];
    }
    return gradients;
  };
}

Layouts each_of(const std::vector<Shape>& shapes) {
  Layouts layouts;
  for (const Shape& shape : shapes) layouts.push_back({shape});
  return layouts;
}

}  // namespace weft::testing
