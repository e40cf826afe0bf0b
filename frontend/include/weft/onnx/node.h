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
  /// These count the places that are left empty too.
  size_t inputs() const;
  size_t outputs() const;
  bool has_input(size_t position) const;
  bool has_output(size_t position) const;

  /// An input. Throws if it is absent.
  Value operator[](size_t position) const;
  std::optional<Value> optional(size_t position) const;
  /// Whether an input is present, and known at import.
  bool is_constant(size_t position) const;
  /// The data of an input that must be known at import.
  Tensor constant(size_t position) const;

  // An attribute that is absent is the fallback, or else an error. So is one of another type.
  bool has(const std::string& attribute) const;
  int64_t integer(const std::string& attribute, std::optional<int64_t> fallback = {}) const;
  double number(const std::string& attribute, std::optional<double> fallback = {}) const;
  std::string text(const std::string& attribute, std::optional<std::string> fallback = {}) const;
  Tensor tensor(const std::string& attribute) const;
  // A list that is absent is empty.
  std::vector<int64_t> integers(const std::string& attribute) const;
  std::vector<double> numbers(const std::string& attribute) const;
  std::vector<std::string> texts(const std::string& attribute) const;

 private:
  friend Invocation;
  explicit Node(const Invocation& invocation) : invocation_(invocation) {}

  const Invocation& invocation_;
};

/// The outputs of a node, in order.
struct Results : std::vector<Value> {
  Results(const Value& only) : vector{only} {}
  Results(std::initializer_list<Value> values) : vector(values) {}
  Results(std::vector<Value> values) : vector(std::move(values)) {}
};

/// Builds a node's outputs from weft's ops. It may be called more than once for a node.
///
///     [](const onnx::Node& node) { return node[0] * sigmoid(node.number("alpha", 1.702) * node[0]); }
using Lowering = std::function<Results(const Node&)>;

}  // namespace weft::onnx
