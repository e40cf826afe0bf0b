#pragma once

#include <map>
#include <mutex>

#include "weft/state.h"

namespace weft::optim {

/// The state of `GradientOptions::accumulate`. Parameters are known by their position in the optimiser.
class GradientSums {
 public:
  /// The sum for a parameter that is trainable or has been, which is made when it is first needed.
  std::optional<Variable> of(size_t position, const Variable& parameter);
  State state(const std::vector<Variable>& parameters);
  /// A `State::Adapter`. A sum of zeros may be there or not.
  void adapt(TensorMap& offered, const std::vector<Variable>& parameters);

  /// Since the last update.
  const Variable calls{"optimizer.calls", Tensor(i64, {}), {.trainable = false}};

 private:
  std::optional<Variable> find(size_t position, const Variable& parameter, bool makes);

  std::mutex mutex_;
  std::map<size_t, Variable> sums_;
};

}  // namespace weft::optim
