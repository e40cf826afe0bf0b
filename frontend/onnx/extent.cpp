#include "extent.h"

#include "weft/runtime/fail.h"

namespace weft::onnx {
namespace {

class NodeCounter {
 public:
  explicit NodeCounter(const Definition& definition) : definition_(definition) {}

  int64_t count(const Subgraph& graph, int depth) {
    if (const auto known = counts_.find(&graph); known != counts_.end()) return known->second;
    if (depth > max_depth)
      refuse(fmt::format("functions and subgraphs are nested more than {} deep", max_depth));
    int64_t nodes = 0;
    for (const Operation& operation : graph.operations) {
      ++nodes;
      if (const auto called = definition_.functions.find({operation.op, operation.overload});
          called != definition_.functions.end() && !definition_.lowerings.contains(operation.op))
        nodes += count(called->second.body, depth + 1);
      for (const auto& [name, attribute] : operation.attributes)
        if (const auto* inner = std::get_if<std::shared_ptr<Subgraph>>(&attribute))
          nodes += count(**inner, depth + 1);
      if (nodes > max_nodes) refuse(fmt::format("it expands to more than the limit of {} nodes", max_nodes));
    }
    return counts_[&graph] = nodes;
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    throw ImportError(fmt::format("{}: {}", definition_.files[0].string(), reason), {});
  }

  const Definition& definition_;
  std::map<const Subgraph*, int64_t> counts_;
};

}  // namespace

void expect_within_limits(const Definition& definition) {
  NodeCounter(definition).count(definition.graph, 0);
}

}  // namespace weft::onnx
