#include "order.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "weft/runtime/fail.h"

namespace weft::onnx {
namespace {

// Of a cycle, in its error.
constexpr size_t max_listed_nodes = 8;

std::unordered_set<std::string_view> given_names(const Subgraph& graph) {
  std::unordered_set<std::string_view> names(graph.inputs.begin(), graph.inputs.end());
  for (const auto& [name, datum] : graph.initializers) names.insert(name);
  return names;
}

/// For each node, the positions of those that make what it reads.
std::vector<std::vector<size_t>> dependencies(const Subgraph& graph) {
  std::unordered_map<std::string_view, size_t> makers;
  for (size_t i = 0; i < graph.operations.size(); ++i)
    for (const std::string& name : graph.operations[i].outputs) makers.emplace(name, i);
  makers.erase("");
  for (const std::string_view name : given_names(graph)) makers.erase(name);
  std::vector<std::vector<size_t>> all;
  all.reserve(graph.operations.size());
  for (const Operation& operation : graph.operations) {
    std::vector<size_t>& own = all.emplace_back();
    for (const std::string_view name : names_read_by(operation))
      if (const auto maker = makers.find(name); maker != makers.end()) own.push_back(maker->second);
  }
  return all;
}

/// `path` leads to `node` for the second time.
[[noreturn]] void refuse_cycle(const Subgraph& graph, const std::vector<size_t>& path, size_t node) {
  std::vector<std::string> names;
  for (auto each = std::ranges::find(path, node); each != path.end(); ++each)
    names.push_back(fmt::format("'{}'", graph.operations[*each].name));
  if (names.size() > max_listed_nodes) {
    names.resize(max_listed_nodes);
    names.back() = "...";
  }
  fail("its nodes form a cycle, in which each reads the next: {}, {}", fmt::join(names, ", "), names[0]);
}

}  // namespace

std::vector<std::string_view> names_read_by(const Operation& operation) {
  std::vector<std::string_view> names(operation.inputs.begin(), operation.inputs.end());
  for (const auto& [key, attribute] : operation.attributes) {
    const auto* inner = std::get_if<std::shared_ptr<Subgraph>>(&attribute);
    if (inner == nullptr) continue;
    const Subgraph& graph = **inner;
    std::unordered_set<std::string_view> own = given_names(graph);
    for (const Operation& user : graph.operations) {
      for (const std::string_view name : names_read_by(user))
        if (!own.contains(name)) names.push_back(name);
      own.insert(user.outputs.begin(), user.outputs.end());
    }
    for (const std::string& name : graph.outputs)
      if (!own.contains(name)) names.emplace_back(name);
  }
  return names;
}

// A search in depth, on a stack of its own, since a chain of nodes may be very long.
void sort_operations(Subgraph& graph) {
  enum State : uint8_t { unseen, on_path, placed };
  const std::vector<std::vector<size_t>> reads = dependencies(graph);
  std::vector<State> states(reads.size(), unseen);
  std::vector<size_t> followed(reads.size()), order, path;
  for (size_t root = 0; root < reads.size(); ++root) {
    if (states[root] == unseen) path.push_back(root);
    while (!path.empty()) {
      const size_t node = path.back();
      states[node] = on_path;
      if (followed[node] == reads[node].size()) {
        states[node] = placed;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const size_t next = reads[node][followed[node]++];
      if (states[next] == on_path) refuse_cycle(graph, path, next);
      if (states[next] == unseen) path.push_back(next);
    }
  }
  std::vector<Operation> sorted;
  sorted.reserve(order.size());
  for (const size_t node : order) sorted.push_back(std::move(graph.operations[node]));
  graph.operations = std::move(sorted);
}

Needs::Needs(const Subgraph& graph, const std::vector<std::string>& values)
    : names(values.begin(), values.end()) {
  const auto is_needed = [&](const std::string& name) { return !name.empty() && names.contains(name); };
  for (size_t position = graph.operations.size(); position-- > 0;) {
    const Operation& operation = graph.operations[position];
    if (std::ranges::none_of(operation.outputs, is_needed)) continue;
    operations.push_back(&operation);
    for (const std::string_view name : names_read_by(operation)) names.insert(name);
  }
  std::ranges::reverse(operations);
}

}  // namespace weft::onnx
