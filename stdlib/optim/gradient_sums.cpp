#include "gradient_sums.h"

#include <algorithm>

namespace weft::optim {

std::optional<Variable> GradientSums::find(size_t position, const Variable& parameter, bool makes) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = sums_.find(position); found != sums_.end()) return found->second;
  if (!makes) return std::nullopt;
  const Tensor zeros(parameter.dtype() == f64 ? f64 : f32, parameter.shape());
  return sums_.emplace(position, Variable::adopt(parameter.name() + ".grad", zeros, {.trainable = false}))
      .first->second;
}

std::optional<Variable> GradientSums::of(size_t position, const Variable& parameter) {
  return find(position, parameter, parameter.trainable());
}

State GradientSums::state(const std::vector<Variable>& parameters) {
  State all;
  all.add("calls", calls);
  for (size_t i = 0; i < parameters.size(); ++i)
    if (const std::optional<Variable> sum = of(i, parameters[i])) all.add(std::to_string(i), *sum);
  return all;
}

void GradientSums::adapt(TensorMap& offered, const std::vector<Variable>& parameters) {
  if (!offered.contains("calls")) return;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string name = std::to_string(i);
    const auto given = offered.find(name);
    const bool has_any =
        given != offered.end() &&
        std::ranges::any_of(given->second.raw_span(), [](std::byte each) { return each != std::byte{0}; });
    const std::optional<Variable> sum = find(i, parameters[i], has_any || parameters[i].trainable());
    if (!sum)
      offered.erase(name);
    else if (given == offered.end())
      offered.emplace(name, Tensor(sum->dtype(), sum->shape()));
  }
}

}  // namespace weft::optim
