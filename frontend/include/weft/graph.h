#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "weft/context.h"
#include "weft/value.h"

namespace weft {

/// How a port's size may differ from call to call, and what its columns are. An input's axis that has a name
/// is bounded by its extent, as ops/lengths.h describes. An output's bounded axes get names by themselves.
///
///     graph.input("ids", i64, {8, 128}, {.axes = {batch_axis, "tokens"}});
struct PortOptions {
  std::vector<std::string> axes;    ///< empty, or a name for each axis; "" for a fixed one
  Scalar pad_value = 0;             ///< what an input's padding starts with, which no result depends on
  std::vector<ColumnInfo> columns;  ///< empty, or what each column means
  std::vector<int64_t> least;       ///< empty, or the least size that a call may give along each named axis
};

/// One or more named entries over one set of variables. On each thread, ops go to the newest graph that is
/// still alive, or to the one that was last given an input.
///
///     Graph graph;
///     Value x = graph.input("x", f32, {1, 784});
///     graph.output("probabilities", softmax(model(x), -1));
///     compile(graph).save("model.weft");
class Graph {
 public:
  /// A graph with one empty entry.
  explicit Graph(std::string_view entry = "main", Location where = Location::current());

  /// Reads a graph that `save` wrote, with new variables. It cannot be added to.
  static Graph load(const std::filesystem::path& path);
  /// Writes the graph as text, and its variables and constants beside it with the extension `.safetensors`.
  /// Throws if a file of that name exists and is not a saved graph's.
  void save(const std::filesystem::path& path) const;

  /// Adds the current entry's next input. Throws if the name is empty, or that of another of its inputs.
  Value input(std::string_view name, DType dtype, Shape shape, const PortOptions& options = {},
              Location where = Location::current());
  /// Adds its next output, likewise.
  void output(std::string_view name, const Operand& value, const PortOptions& options = {});
  /// Ends the current entry, or drops it if it is empty, and starts another. They share variables, but no
  /// values. Entries for several shapes may share a name.
  void add_entry(std::string_view name, Location where = Location::current());

  /// How each entry is called, in the order in which they were added.
  std::vector<Signature> entries() const;
  /// The variables that the entries read or assign.
  std::vector<Variable> variables() const;

  /// A copy over the same variables in which each entry also returns the gradient of the sum of its float
  /// outputs, as "grad.NAME", for each float input and trainable variable. It cannot be added to.
  Graph with_gradients() const;
  /// A copy over the same variables with only those of `entries()` at these positions. It cannot be added to.
  Graph with_entries(const std::vector<size_t>& positions) const;

 private:
  friend detail::Trace;
  explicit Graph(std::shared_ptr<detail::Trace> trace) : trace_(std::move(trace)) {}

  std::shared_ptr<detail::Trace> trace_;
};

}  // namespace weft
