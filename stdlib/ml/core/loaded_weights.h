#pragma once

#include <memory>
#include <string>
#include <vector>

#include "weft/variable.h"

namespace weft::ml {

/// The saved values of the variables that a registered function reads.
struct LoadedWeights {
  std::string function;
  std::vector<Variable> variables;
  std::vector<Tensor> values;
};

/// Puts off the writes into the user's variables, on this thread, until a whole file has been read.
class WeightLoader {
 public:
  WeightLoader();
  ~WeightLoader();
  WeightLoader(const WeightLoader&) = delete;
  WeightLoader& operator=(const WeightLoader&) = delete;

  /// Without a loader, it writes at once. While the result lives, no other load may change these variables.
  static std::shared_ptr<const LoadedWeights> request(LoadedWeights weights);
  /// Writes all that was requested, or throws and writes nothing.
  void commit();

 private:
  WeightLoader* outer_;
  std::vector<std::shared_ptr<const LoadedWeights>> pending_;
};

}  // namespace weft::ml
