#include "batch.h"

#include "bounded/ports.h"
#include "weft/passes/batch.h"
#include "weft/printable.h"

namespace weft::onnx {
namespace {

using detail::Trace;

/// Names the model's own node, where the op's location leads to one.
std::string describe(const passes::Obstacle& obstacle, const Definition& definition) {
  std::string text = ir::located(obstacle.op->getLoc(), obstacle.text());
  const auto place = obstacle.op->getLoc()->findInstanceOf<mlir::NameLoc>();
  for_each_graph(definition.graph, [&](const Subgraph& graph) {
    for (const Operation& node : graph.operations)
      if (place && place.getName() == node.name)
        text = printable(fmt::format("in node '{}' ({}), {}", node.name, node.op, obstacle.text()));
  });
  return text;
}

}  // namespace

std::string split_refusal(const Definition& definition, const std::function<Graph()>& import_samples) try {
  const Graph samples = import_samples();
  return Trace::of(samples).with_module([&](const ir::Module& module) {
    const std::vector<ir::Function> entries = module.entries();
    const std::optional<passes::Obstacle> found =
        passes::obstacle_at_any_size(module, entries[0], entries[1]);
    return found ? describe(*found, definition) : "";
  });
} catch (const Error& error) {
  return fmt::format("the model does not take a batch of every size: {}", error.what());
}

void expect_no_threshold(std::span<const std::pair<Tensor, Tensor>> decisions) {
  const auto is_same = [](const Tensor& a, const Tensor& b) {
    return std::ranges::equal(a.raw_span(), b.raw_span());
  };
  const auto is_positive = [](const Tensor& x) { return x.size() > 0 && x.get(0).as<double>() > 0; };
  for (const auto& [few, more] : llvm::zip(decisions, decisions.subspan(decisions.size() / 2)))
    if (const bool is_left_fixed = is_same(few.first, more.first);
        is_left_fixed != is_same(few.second, more.second) &&
        is_positive(is_left_fixed ? few.first : few.second))
      throw Error("an If chooses its branch by that size");
}

void keep_batch_bounded(const Graph& graph) { detail::keep_batch_whole(graph); }

Graph with_split_refusal(const Graph& graph, const std::string& refusal) {
  return Trace::of(graph).with_module([&](ir::Module module) {
    for (const ir::Function entry : module.entries())
      entry->setAttr(passes::unsplittable_marker, mlir::StringAttr::get(module.context(), refusal));
    return Trace::of(graph).derive(std::move(module));
  });
}

}  // namespace weft::onnx
