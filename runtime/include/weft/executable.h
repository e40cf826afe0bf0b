#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/column_info.h"
#include "weft/tensor.h"

namespace weft {

namespace detail {
struct ExecutableState;
}

/// The name of the axis along which a call may be split into several runs.
inline constexpr const char* batch_axis = "batch";

/// An input or output of an entry.
struct Port {
  std::string name;  ///< unique among the entry's inputs, or among its outputs
  TensorType type;   ///< as compiled; `axes` says how a call may differ
  /// Empty, or a name for each axis, with "" for a fixed one. Axes with one name have one size. A call may
  /// give any size within the name's `Bound`, or any at all along a `batch_axis` that has no bound.
  std::vector<std::string> axes;
  /// What an input's padding starts with.
  Scalar pad_value;
  /// Empty, or what each column of a matrix means. A vector is one column.
  std::vector<ColumnInfo> columns;
};

/// The sizes that a named axis may have.
struct Bound {
  /// Where a run's size comes from.
  enum class Kind : uint8_t {
    given,    ///< the call's inputs have the axis
    derived,  ///< it follows from their sizes
    data,     ///< it depends on their elements, so it is known only after the run
  };

  std::string axis;             ///< its name
  int64_t least = 0, most = 0;  ///< both are included
  Kind kind = Kind::given;      ///< only outputs have axes of the other kinds
};

/// How an entry is called. Entries may share a name if they differ only in their shapes.
struct Signature {
  std::string name;                   ///< what `Context::run` selects it by
  std::vector<Port> inputs, outputs;  ///< in the order of a run's tensors
  std::vector<Bound> bounds;          ///< of the axes of those
};

/// An entry as "main(x: f32[batch=8,784], y: i64[1])".
std::string to_string(const Signature& entry);

/// What one run of an entry costs.
struct EntryStatistics {
  size_t kernels = 0;      ///< launches and library calls in its step list
  size_t copies = 0;       ///< copies in its step list
  size_t arena_bytes = 0;  ///< memory for intermediate values
  size_t live_bytes = 0;   ///< the most of that which is in use at once
  size_t collectives = 0;  ///< exchanges with other ranks in its step list
  /// What this rank puts into those exchanges.
  size_t exchanged_bytes = 0;
};

/// How `Executable::load` treats the weights.
struct LoadOptions {
  /// Whether the weights are copied, so that nothing that later happens to the file matters. With `false` the
  /// file is mapped: processes share it, and it may be renamed over or removed, but writing into it, as `cp`
  /// does, changes the results or kills the process.
  bool copy = true;
  /// Whether the weights' checksums are verified, which reads them all. Those of the code and the metadata
  /// always are.
  bool verify_weights = true;
};

/// How `Executable::from_memory` treats the weights.
struct MemoryOptions {
  /// Whether the weights are used where they lie, and not copied. The memory must then be 64-byte aligned and
  /// outlive the executable and its contexts, and only variables that are assigned or `writable` can be set.
  bool borrow = false;
  /// As in `LoadOptions`.
  bool verify_weights = true;
};

/// Compiled code with its variables: the result of `compile`, or of loading a `.weft` file. It is immutable
/// and cheap to copy, and threads may share it. A `Context` runs it.
class Executable {
 public:
  /// Validates and opens a file that `save` wrote.
  static Executable load(const std::filesystem::path& path, const LoadOptions& options = {});
  /// The same for the bytes of such a file, which it never changes.
  static Executable from_memory(std::span<const std::byte> bytes, const MemoryOptions& options = {});
  /// Writes the code and a snapshot of the variables. The file appears whole or not at all.
  void save(const std::filesystem::path& path) const;

  /// One for each name and set of shapes that was compiled.
  const std::vector<Signature>& entries() const;
  /// The position in `entries()` of the first with this name. The name may be empty if there is only one.
  size_t find_entry(std::string_view name = {}) const;
  /// The types of the outputs for inputs of these types, with the bound of an axis whose size depends on
  /// data. Throws if no entry of this name takes them.
  std::vector<TensorType> output_types(std::string_view entry, const std::vector<TensorType>& inputs) const;
  /// The cost of an entry, by its position or as `find_entry` finds it. Throws if there is none.
  EntryStatistics statistics(size_t position) const;
  EntryStatistics statistics(std::string_view entry = {}) const { return statistics(find_entry(entry)); }

 private:
  friend detail::ExecutableState;
  explicit Executable(std::shared_ptr<detail::ExecutableState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::ExecutableState> state_;
};

}  // namespace weft
