#pragma once

// For giving the importer an op of your own.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "weft/value.h"

namespace weft::onnx {

struct Invocation;

/// A node of a model while it is imported. An `Error` from here or from an op is reported with the node's
/// name.
class Node {
 public:
  /// The version of the op's domain that the model imports.
  int64_t opset() const;
  /// The number of inputs, with the places that are left empty.
  size_t input_count() const;
  /// The number of outputs, likewise.
  size_t output_count() const;
  /// False for a place that is left empty or is past the end.
  bool has_input(size_t position) const;
  /// The same for an output.
  bool has_output(size_t position) const;

  /// An input. Throws if it is absent.
  Value operator[](size_t position) const;
  /// An input, or nothing if it is absent.
  std::optional<Value> optional(size_t position) const;
  /// Whether an input is present, and known at import.
  bool is_constant(size_t position) const;
  /// The data of an input that must be known at import.
  Tensor constant(size_t position) const;

  // An attribute that is absent is the fallback, or else an error. So is one of another type.

  /// Whether the attribute is present, whatever its type.
  bool has(const std::string& attribute) const;
  /// An attribute of ONNX's type INT.
  int64_t integer(const std::string& attribute, std::optional<int64_t> fallback = {}) const;
  /// A FLOAT.
  double number(const std::string& attribute, std::optional<double> fallback = {}) const;
  /// A STRING.
  std::string text(const std::string& attribute, std::optional<std::string> fallback = {}) const;
  /// A TENSOR.
  Tensor tensor(const std::string& attribute) const;
  /// INTS; empty if it is absent.
  std::vector<int64_t> integers(const std::string& attribute) const;
  /// FLOATS; empty if it is absent.
  std::vector<double> numbers(const std::string& attribute) const;
  /// STRINGS; empty if it is absent.
  std::vector<std::string> texts(const std::string& attribute) const;

 private:
  friend Invocation;
  explicit Node(const Invocation& invocation) : invocation_(invocation) {}

  const Invocation& invocation_;
};

/// The outputs of a node, in order.
struct Results : std::vector<Value> {
  /// Implicit, so that a lowering may return one value or a list.
  Results(const Value& only) : vector{only} {}
  Results(std::initializer_list<Value> values) : vector(values) {}
  Results(std::vector<Value> values) : vector(std::move(values)) {}
};

/// Builds a node's outputs from weft's ops. It may be called more than once for a node.
///
///     [](const onnx::Node& node) { return node[0] * sigmoid(node.number("alpha", 1.702) * node[0]); }
using Lowering = std::function<Results(const Node&)>;

}  // namespace weft::onnx
