// A model does not say which of its initializers were learned, and exporters put scales, masks and tables
// among them. So that is told from their use, their names, their size and their values.

#include <algorithm>

#include "definition.h"
#include "tables.h"

namespace weft::onnx {
namespace {

/// In the order in which one use overrules another.
enum class Use : uint8_t { other, bias, weight, statistic };

// Up to this size, an initializer without another sign is taken for part of a formula.
constexpr int64_t max_formula_size = 16;

/// The op's name without ONNX Runtime's domain.
std::string short_name(const Operation& operation) {
  return operation.domain == "com.microsoft" ? operation.op.substr(operation.domain.size() + 1)
                                             : operation.op;
}

/// For an op of ONNX Runtime, a letter for each input: `w` for a weight, and `s` for a scale or a table.
std::string_view contrib_uses(const std::string& op) {
  static const std::map<std::string, std::string_view> table{{"Attention", ".ww"},
                                                             {"BiasGelu", ".w"},
                                                             {"DynamicQuantizeLSTM", "...w...wssss"},
                                                             {"DynamicQuantizeMatMul", "..ssw"},
                                                             {"EmbedLayerNormalization", "..wwwww"},
                                                             {"FastGelu", ".w"},
                                                             {"FusedConv", "www"},
                                                             {"FusedGemm", "www"},
                                                             {"FusedMatMul", "ww"},
                                                             {"GatherBlockQuantized", "..ss"},
                                                             {"GroupQueryAttention", ".......ss..w"},
                                                             {"MatMulBnb4", "..s"},
                                                             {"MatMulIntegerToFloat", "..ssssw"},
                                                             {"MatMulNBits", "..ss.w"},
                                                             {"MultiHeadAttention", "...w"},
                                                             {"QAttention", "..wss"},
                                                             {"QEmbedLayerNormalization", "........sssss"},
                                                             {"QGemm", "sssssssss"},
                                                             {"SkipLayerNormalization", "..www"},
                                                             {"SkipSimplifiedLayerNormalization", "..ww"},
                                                             {"TransposeMatMul", "ww"}};
  const auto found = table.find(op);
  return found != table.end() ? found->second : "";
}

Use use_of(const Operation& operation, size_t position, bool follows_product) {
  static const std::set<std::string> products{"Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum"};
  static const std::set<std::string> layers{"BatchNormalization",
                                            "GroupNormalization",
                                            "InstanceNormalization",
                                            "LayerNormalization",
                                            "RMSNormalization",
                                            "SimplifiedLayerNormalization",
                                            "PRelu",
                                            "RNN",
                                            "GRU",
                                            "LSTM"};
  const std::string op = short_name(operation);
  if (const std::string_view uses = op != operation.op ? contrib_uses(op) : "";
      position < uses.size() && uses[position] != '.')
    return uses[position] == 'w' ? Use::weight : Use::statistic;
  if ((op == "BatchNormalization" && position > 2) || op == "RotaryEmbedding" ||
      op.ends_with("uantizeLinear") || op.starts_with("QLinear"))
    return Use::statistic;
  if (products.contains(op) || (layers.contains(op) && position < 4)) return Use::weight;
  return op == "Add" && follows_product ? Use::bias : Use::other;
}

std::map<std::string, Use> uses_in(const Subgraph& root) {
  std::map<std::string, Use> uses;
  std::map<std::string, std::string> originals;  // of what only stands for another value
  std::set<std::string> products;
  for_each_graph(root, [&](const Subgraph& graph) {
    for (const Operation& operation : graph.operations) {
      const std::string op = short_name(operation);
      const bool follows_product =
          std::ranges::any_of(operation.inputs, [&](const auto& name) { return products.contains(name); });
      for (size_t i = 0; i < operation.inputs.size() && !operation.outputs.empty(); ++i) {
        const std::string& input = operation.inputs[i];
        const std::string name = originals.contains(input) ? originals[input] : input;
        if (i == 0 && (op == "Identity" || op == "QuantizeLinear" ||
                       (op == "DequantizeLinear" && originals.contains(input))))
          originals[operation.outputs[0]] = name;
        else
          uses[name] = std::max(uses[name], use_of(operation, i, follows_product));
        if (op.find("MatMul") != std::string::npos || op == "Conv") products.insert(operation.outputs[0]);
      }
    }
  });
  return uses;
}

bool is_trainable(const std::string& name, const Tensor& data, Use use) {
  const auto is_named = [&](std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
  };
  if (data.size() == 0 || !is_float(data.dtype()) || use == Use::statistic ||
      is_named({"running_mean", "running_var", "mask", "inv_freq"}) || is_additive_mask(data))
    return false;
  if (use == Use::weight && data.rank() > 0) return true;
  // A bias or a weight may start as zeros and ones, but PyTorch's causal masks are named "bias" too.
  if (is_sinusoidal(data) || (use == Use::other && !is_named({"weight"}) && is_binary_mask(data)))
    return false;
  return is_named({"weight", "bias"}) || (use == Use::bias && data.rank() > 0) ||
         data.size() > max_formula_size;
}

}  // namespace

void adopt_weights(Definition& definition) {
  std::map<std::string, Use> uses = uses_in(definition.graph);
  for_each_graph(definition.graph, [&](Subgraph& graph) {
    for (auto& [name, datum] : graph.initializers) {
      // Integers as large as quantised weights are variables only to spare a copy.
      if (datum.known() == nullptr ||
          (!is_float(datum.known()->dtype()) && datum.known()->bytes() <= 1 << 16))
        continue;
      const Tensor data = *datum.known();
      const bool trains = is_trainable(name, data, uses[name]);
      const bool is_table = uses[name] == Use::statistic ? data.size() > 1 : data.size() > max_formula_size;
      definition.variables.push_back(Variable::adopt(name, data, {.trainable = trains}));
      datum.content = definition.variables.back();
      datum.folds_while_frozen = !trains && !is_table;
    }
  });
}

}  // namespace weft::onnx
