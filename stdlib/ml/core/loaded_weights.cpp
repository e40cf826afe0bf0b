#include "core/loaded_weights.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "weft/runtime/fail.h"

namespace weft::ml {
namespace {

thread_local WeightLoader* current_loader = nullptr;

bool would_change(const LoadedWeights& next, const LoadedWeights& in_use) {
  for (size_t i = 0; i < next.variables.size(); ++i) {
    const Variable& variable = next.variables[i];
    if (std::ranges::any_of(in_use.variables, [&](const Variable& other) { return variable.is(other); }) &&
        !std::ranges::equal(next.values[i].raw_span(), variable.storage().raw_span()))
      return true;
  }
  return false;
}

}  // namespace

WeightLoader::WeightLoader() : outer_(std::exchange(current_loader, this)) {}

WeightLoader::~WeightLoader() { current_loader = outer_; }

std::shared_ptr<const LoadedWeights> WeightLoader::request(LoadedWeights weights) {
  auto claim = std::make_shared<const LoadedWeights>(std::move(weights));
  if (current_loader != nullptr) {
    current_loader->pending_.push_back(claim);
  } else {
    WeightLoader own;
    own.pending_.push_back(claim);
    own.commit();
  }
  return claim;
}

void WeightLoader::commit() {
  static std::mutex mutex;
  static std::vector<std::weak_ptr<const LoadedWeights>> claims;
  const std::scoped_lock lock(mutex);
  std::erase_if(claims, [](const auto& claim) { return claim.expired(); });
  for (const auto& next : pending_)
    for (const auto& claim : claims)
      if (const auto in_use = claim.lock(); in_use && would_change(*next, *in_use))
        fail(
            "another loaded model uses the variables of '{}' with other values; register a new network first",
            next->function);
  for (const auto& next : std::exchange(pending_, {})) {
    for (size_t i = 0; i < next->variables.size(); ++i) next->variables[i].set(next->values[i]);
    claims.push_back(next);
  }
}

}  // namespace weft::ml
