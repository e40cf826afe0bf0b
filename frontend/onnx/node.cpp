// What a lowering sees of a node: its inputs and attributes.

#include <fmt/format.h>

#include "importer.h"
#include "weft/ops/creation.h"

namespace weft::onnx {
namespace {

[[noreturn]] void reject(const Datum& datum, std::string_view expected) {
  if (const auto* unusable = std::get_if<Unusable>(&datum.content)) fail("{}", unusable->reason);
  fail("expected {}, found {}", expected,
       datum.is_absent()                             ? "nothing"
       : std::holds_alternative<Data>(datum.content) ? "a sequence"
                                                     : "a tensor");
}

template <class T>
T attribute_as(const Invocation& invocation, const std::string& name, std::string_view kind,
               std::optional<T> fallback) {
  const Attribute* attribute = invocation.attribute(name);
  if (attribute == nullptr) {
    if (!fallback) fail("the attribute '{}' is missing", name);
    return *fallback;
  }
  if (!std::holds_alternative<T>(*attribute)) fail("the attribute '{}' must be {}", name, kind);
  return std::get<T>(*attribute);
}

}  // namespace

Value Datum::value() const {
  if (text) fail("expected numbers, found text");
  if (const auto* value = std::get_if<Value>(&content)) return *value;
  if (const auto* variable = std::get_if<Variable>(&content)) return *variable;
  if (known() == nullptr) reject(*this, "a tensor");
  return weft::constant(*known());
}

TensorType Datum::type() const {
  if (const auto* variable = std::get_if<Variable>(&content)) return variable->type();
  if (const auto* value = std::get_if<Value>(&content)) return value->type();
  return known() != nullptr ? known()->type() : value().type();
}

const Data& Datum::sequence() const {
  if (is_joined) fail("it needs a sequence whose length is known at import");
  if (!std::holds_alternative<Data>(content)) reject(*this, "a sequence");
  return std::get<Data>(content);
}

Tensor Datum::constant(std::string_view role) const {
  if (text) fail("{} must be numbers, but is text", role);
  if (known() != nullptr) return *known();
  if (const auto* variable = std::get_if<Variable>(&content))
    return detail::ConstantFolder::value_of(*variable);
  if (!std::holds_alternative<Value>(content)) reject(*this, "a tensor");
  throw ImportError(
      fmt::format("{} must be known at import, but {}", role,
                  is_size           ? "follows from a bounded size"
                  : sources.empty() ? "is computed when the model runs"
                                    : fmt::format("depends on the input '{}'", fmt::join(sources, "', '"))),
      {sources.begin(), sources.end()});
}

const Datum& Invocation::input(size_t position) const {
  if (position >= inputs.size() || inputs[position].is_absent()) fail("its input {} is missing", position);
  return inputs[position];
}

std::optional<Invocation> Invocation::producer(size_t position) const {
  const std::string& name = operation.inputs.at(position);
  const Frame* home = &frame;
  while (home != nullptr && !home->data.contains(name)) home = home->parent;
  if (home == nullptr || !home->producers.contains(name)) return std::nullopt;
  Invocation earlier{importer, *home, *home->producers.at(name)};
  for (const std::string& each : earlier.operation.inputs)
    earlier.inputs.push_back(each.empty() ? Datum() : *home->find(each));
  return earlier;
}

const Attribute* Invocation::attribute(const std::string& name) const {
  const auto find = [](const Attributes* attributes, const std::string& key) {
    return attributes != nullptr && attributes->contains(key) ? &attributes->at(key) : nullptr;
  };
  const Attribute* found = find(&operation.attributes, name);
  const auto* reference = std::get_if<Reference>(found);
  return reference != nullptr ? find(frame.call, reference->name) : found;
}

const Subgraph& Invocation::subgraph(const std::string& attribute) const {
  return *attribute_as<std::shared_ptr<Subgraph>>(*this, attribute, "a graph", {});
}

Data Invocation::run(const std::string& attribute, const Data& arguments) const {
  const Subgraph& graph = subgraph(attribute);
  return importer.run(graph, {&frame, frame.opsets, frame.call, frame.path, frame.depth + 1}, arguments,
                      graph.outputs);
}

int64_t Node::opset() const {
  const auto found = invocation_.frame.opsets->find(invocation_.operation.domain);
  return found != invocation_.frame.opsets->end() ? found->second : 0;
}

size_t Node::input_count() const { return invocation_.inputs.size(); }
size_t Node::output_count() const { return invocation_.operation.outputs.size(); }
bool Node::has_input(size_t position) const {
  return position < input_count() && !invocation_.inputs[position].is_absent();
}
bool Node::has_output(size_t position) const {
  return position < output_count() && !invocation_.operation.outputs[position].empty();
}

Value Node::operator[](size_t position) const { return invocation_.input(position).value(); }

std::optional<Value> Node::optional(size_t position) const {
  return has_input(position) ? std::optional((*this)[position]) : std::nullopt;
}

bool Node::is_constant(size_t position) const {
  return has_input(position) && invocation_.inputs[position].known() != nullptr;
}

Tensor Node::constant(size_t position) const {
  const Datum& input = invocation_.input(position);
  return input.constant(fmt::format("'{}'", invocation_.operation.inputs[position]));
}

bool Node::has(const std::string& attribute) const { return invocation_.attribute(attribute) != nullptr; }

int64_t Node::integer(const std::string& attribute, std::optional<int64_t> fallback) const {
  return attribute_as(invocation_, attribute, "an integer", fallback);
}

double Node::number(const std::string& attribute, std::optional<double> fallback) const {
  return attribute_as(invocation_, attribute, "a float", fallback);
}

std::string Node::text(const std::string& attribute, std::optional<std::string> fallback) const {
  return attribute_as(invocation_, attribute, "a string", std::move(fallback));
}

Tensor Node::tensor(const std::string& attribute) const {
  return attribute_as<Datum>(invocation_, attribute, "a tensor", {}).constant(attribute);
}

std::vector<int64_t> Node::integers(const std::string& attribute) const {
  return attribute_as<std::vector<int64_t>>(invocation_, attribute, "integers", std::vector<int64_t>());
}

std::vector<double> Node::numbers(const std::string& attribute) const {
  return attribute_as<std::vector<double>>(invocation_, attribute, "floats", std::vector<double>());
}

std::vector<std::string> Node::texts(const std::string& attribute) const {
  return attribute_as<std::vector<std::string>>(invocation_, attribute, "strings",
                                                std::vector<std::string>());
}

}  // namespace weft::onnx
