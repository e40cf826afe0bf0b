// A model does not say which of its initializers were learned, and exporters put scales, masks and tables
// among them. So that is told from their use, their names and their size.

#include <algorithm>
#include <cmath>

#include "definition.h"

namespace weft::onnx {
namespace {

/// In the order in which one use overrules another.
enum class Use : uint8_t { other, addend, weight, statistic };

// Up to this size, an initializer without another sign is taken for part of a formula.
constexpr int64_t max_formula_size = 16;
// No learned number is this large, but a mask's is.
constexpr double mask_magnitude = 6e4;

Use use_of(const Operation& operation, size_t position, bool follows_product) {
  static const std::set<std::string> products{"Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum"};
  static const std::set<std::string> layers{"BatchNormalization",
                                            "GroupNormalization",
                                            "InstanceNormalization",
                                            "LayerNormalization",
                                            "RMSNormalization",
                                            "PRelu",
                                            "RNN",
                                            "GRU",
                                            "LSTM"};
  const std::string& op = operation.op;
  if ((op == "BatchNormalization" && position > 2) || op == "RotaryEmbedding" ||
      op.ends_with("uantizeLinear") || op.starts_with("QLinear"))
    return Use::statistic;
  if (products.contains(op) || (layers.contains(op) && position < 4) || (op == "Add" && follows_product))
    return Use::weight;
  return op == "Add" || op == "Where" || op == "Attention" ? Use::addend : Use::other;
}

std::map<std::string, Use> uses_in(const Subgraph& root) {
  std::map<std::string, Use> uses;
  std::map<std::string, std::string> originals;  // of the results of Identity
  std::set<std::string> products;
  for_each_graph(root, [&](const Subgraph& graph) {
    for (const Operation& operation : graph.operations) {
      const bool follows_product =
          std::ranges::any_of(operation.inputs, [&](const auto& name) { return products.contains(name); });
      for (size_t i = 0; i < operation.inputs.size() && !operation.outputs.empty(); ++i) {
        const std::string& input = operation.inputs[i];
        const std::string name = originals.contains(input) ? originals[input] : input;
        uses[name] = std::max(uses[name], use_of(operation, i, follows_product));
        if (operation.op == "Identity") originals[operation.outputs[0]] = name;
        if (operation.op == "MatMul" || operation.op == "Conv") products.insert(operation.outputs[0]);
      }
    }
  });
  return uses;
}

bool is_mask(const Tensor& data) {
  for (int64_t i = 0; i < data.size(); ++i)
    if (std::abs(data.get(i).as<double>()) >= mask_magnitude) return true;
  return false;
}

/// Whether an initializer is a trainable variable, a frozen one, or with nothing a constant.
std::optional<bool> is_trainable(const std::string& name, const Tensor& data, Use use) {
  if (data.size() == 0) return std::nullopt;
  // Integers as large as quantised weights are variables only to spare a copy.
  if (!is_float(data.dtype())) return data.bytes() > 1 << 16 ? std::optional(false) : std::nullopt;
  if (name.ends_with("running_mean") || name.ends_with("running_var")) return false;
  if (use == Use::statistic) return data.size() > 1 ? std::optional(false) : std::nullopt;
  // A causal mask starts with 0, which spares the weights a scan.
  if (use != Use::other && data.rank() != 1 && data.get(0).as<double>() == 0 && is_mask(data))
    return std::nullopt;
  const bool is_named = name.ends_with("weight") || name.ends_with("bias");
  if (is_named || (use == Use::weight && data.rank() > 0) || data.size() > max_formula_size) return true;
  return std::nullopt;
}

}  // namespace

void adopt_weights(Definition& definition) {
  std::map<std::string, Use> uses = uses_in(definition.graph);
  for_each_graph(definition.graph, [&](Subgraph& graph) {
    for (auto& [name, datum] : graph.initializers) {
      const auto trainable =
          datum.known() != nullptr ? is_trainable(name, *datum.known(), uses[name]) : std::nullopt;
      if (!trainable) continue;
      definition.variables.push_back(Variable::adopt(name, *datum.known(), {.trainable = *trainable}));
      datum.content = definition.variables.back();
    }
  });
}

}  // namespace weft::onnx
