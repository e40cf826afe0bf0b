#pragma once

// Small graphs with known results, compiled many at a time.

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "support/devices.h"
#include "support/expectation.h"
#include "weft/weft.h"

namespace weft::testing {

using Values = std::vector<Value>;

using Function = std::function<Values(const Values&)>;

/// How an operand's data reaches the graph.
enum class Source : uint8_t { input, constant, variable };

struct Case {
  std::string name;
  Function function;
  Tensors operands;
  Tensors expected;
  /// One for each result; those past the end are exact.
  std::vector<Tolerance> tolerances;
  /// One for each operand; those past the end are inputs.
  std::vector<Source> sources;
  /// From `tensor_core_rounding`. A device with tensor cores adds it to each tolerance, as a share of its
  /// scale.
  double tensor_core_rounding = 0;
};

/// The interpreter's results.
Tensors interpreted(const Function& function, const Tensors& operands);

/// A case on noise of these shapes, within 32 roundings of each result's largest element.
Case noisy_case(const std::string& name, const Function& function, const std::vector<Shape>& shapes,
                DType dtype = f32);

/// Checks the interpreter's results.
void check_interpreted(const Case& each);

/// Checks the results of compiled code, as `Expectation::check` does.
void check_compiled(std::span<const Case> cases, const Device& device);

/// Tunes the cases, with all their operands as inputs, and then checks them with each candidate
/// that it timed. Returns all those choices.
std::set<std::string> check_candidates(std::span<const Case> cases, const Device& device);

/// Deals the cases out to the devices in turn, since compiling takes most of the time. With one name in
/// `WEFT_TEST_DEVICES`, that device gets them all. Default CUDA also gets each case that tensor cores round.
void check_dealt(std::span<const Case> cases);

}  // namespace weft::testing
