#pragma once

// What a tuning file holds: for each kernel its schedule, and for each library call its algorithm.

#include <filesystem>
#include <map>

#include "weft/codegen/target.h"
#include "weft/ir/ops.h"
#include "weft/runtime/artifact.h"

namespace weft::codegen {

/// The same in every process for equal work, whatever its names and source lines. Each level of CPU has keys
/// of its own.
std::string key_of(ir::KernelOp kernel, const Target& target);
std::string key_of(const artifact::Call& call);

/// The choices that a file can have for a kernel. The first is the default.
std::vector<std::string> candidates_for(ir::KernelOp kernel, const Target& target);
/// Those for a call: the library's algorithms in the order in which it offers them.
std::vector<std::string> candidates_for(const artifact::Call& call);
/// One more for a call that has a fallback.
inline constexpr std::string_view generated_kernels = "generated kernels";

/// The kernels of a `KernelSet` by their numbers.
std::vector<ir::KernelOp> kernels_of(mlir::ModuleOp kernels);

struct Choices {
  /// None for an empty path.
  static Choices read(const std::filesystem::path& path);
  void write(const std::filesystem::path& path) const;

  /// A choice that is none of the candidates, as one for another architecture is, leaves the default. So
  /// whatever a file says, the code is one that the compiler vouches for.
  void apply_to(mlir::ModuleOp kernels, const Target& target) const;
  void apply_to(artifact::Artifact& artifact) const;

  std::map<std::string, std::string> by_key;
};

}  // namespace weft::codegen
