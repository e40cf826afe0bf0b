#pragma once

// All that keeps a model from being imported is gathered, so that one error lists it.

#include "definition.h"

namespace weft::onnx {

/// A word of a command line, in quotes if a shell needs them.
std::string shell_word(std::string_view word);

class Obstacles {
 public:
  /// One of the options or of a port.
  void add(const std::string& message);
  /// One of a node. Those that differ only in the node are said once.
  void add(const Operation& operation, const Opsets& opsets, std::string message);
  /// The same for the error of a node, with the inputs that it has found to decide a shape.
  void add(const Operation& operation, const Opsets& opsets, const Error& error);
  /// Adds those that two imports have both met.
  void add_common(const Obstacles& first, const Obstacles& second);

  bool empty() const { return faults_.empty() && open_sizes.empty(); }
  /// The list alone, for the error of the node that holds the graph.
  ImportError nested_error() const;
  /// The list, and what to do about it.
  ImportError error(const std::string& file) const;

  /// The inputs that decide a shape.
  std::set<std::string> shape_inputs;
  /// The inputs whose sizes are open, and how to bind them.
  std::string open_sizes;
  /// A value before the first node that weft refuses, at which the model can be cut.
  std::string cut;

 private:
  struct Fault {
    std::string node, what;
    int nodes = 0;
  };
  Fault& fault(const std::string& node, const std::string& what);
  std::string list() const;

  std::vector<Fault> faults_;
  std::map<std::string, size_t> positions_;  // by `what`
};

}  // namespace weft::onnx
