#pragma once

#include <set>

#include "object/object.h"

namespace weft::codegen::object {

/// The statuses that are not failed checks.
inline constexpr int unsupported_processor = -1, misaligned_memory = -2;
/// The status of a number of rows that no entry has and that may not be split, less the first namesake's
/// number.
inline constexpr int unsplittable_rows = -3;
/// The status of a size outside its bound.
inline constexpr int size_out_of_bounds = INT32_MIN + 1;

/// What the header and the code must agree on: names, and places in the caller's memory.
///
/// The workspace is the status word, the arena, the results of prepare programs, then scratch for each
/// thread. The state is the variables that entries assign or that are writable.
struct Interface {
  Interface(const artifact::Artifact& artifact, const artifact::Bindings& bindings,
            std::span<const Level> levels, std::string prefix);

  enum class Home : uint8_t { object, state, workspace };
  struct Place {
    Home home;
    uint64_t offset = 0;
  };
  struct Entry {
    std::string function;
    /// Of an entry with bounds: the function that also takes the addresses of their lengths.
    std::string with_lengths;
    int first_check;  ///< the status of its check 0
  };

  /// The symbol of a variable's data.
  std::string data_symbol(size_t variable) const;
  /// What the symbols of a level's kernels start with.
  std::string kernel_prefix(size_t level) const;

  const artifact::Artifact& artifact;
  std::string prefix;
  std::vector<Entry> entries;
  std::vector<Place> variables;
  std::set<std::string> custom_functions;  ///< the symbols that the user's program must define
  std::set<uint32_t> kernels;              ///< those that are launched
  bool has_state = false;
  uint64_t state_bytes = 0, arena_offset = cache_line, scratch_offset = 0, scratch_bytes = 0;
};

/// Makes C identifiers of any names, and different ones.
class Identifiers {
 public:
  std::string operator()(std::string_view name);

 private:
  std::set<std::string> taken_;
};

/// The C header.
std::string header_of(const Interface& interface);
/// Whether a text is such a header.
bool is_generated(std::string_view header);
/// LLVM IR for the functions in that header. It declares the kernels and the variables' data.
std::string driver_of(const Interface& interface, std::span<const Level> levels);

}  // namespace weft::codegen::object
