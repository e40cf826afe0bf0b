#include "columns.h"

#include <algorithm>

#include "text.h"

namespace weft::onnx {
namespace {

template <class T>
const T* attribute_of(const Operation& operation, const std::string& name) {
  const auto found = operation.attributes.find(name);
  return found != operation.attributes.end() ? std::get_if<T>(&found->second) : nullptr;
}

/// The columns of inputs whose text a value may hold.
using Origins = std::set<ColumnInfo*>;

/// Follows the columns of the text inputs through the main graph. It knows where they are for as long as
/// they stay columns of a matrix, and takes them to be anywhere in the result of any other node.
class Tracker {
 public:
  explicit Tracker(Definition& definition) {
    for (const auto& [name, datum] : definition.graph.initializers) add_constant(name, datum);
    for (const Declaration& input : definition.optional_inputs) {
      flows_.erase(input.name);
      replaceable_.insert(input.name);
    }
    for (auto* inputs : {&definition.inputs, &definition.optional_inputs})
      for (Declaration& input : *inputs) {
        Flow flow{input.shape && input.shape->size() == 2 ? Flow::matrix : Flow::other};
        for (ColumnInfo& column : input.columns) flow.columns.push_back({&column});
        if (!input.columns.empty()) flows_[input.name] = flow;
      }
  }

  void follow(const Operation& operation) {
    if (operation.outputs.empty()) return;
    if (const auto* datum = attribute_of<Datum>(operation, "value"); operation.op == "Constant" && datum)
      return add_constant(operation.outputs[0], *datum);
    if (operation.op == "Constant") return add_listed_constant(operation);
    Flow result = flow_of(operation);
    if (const std::optional<Texts> keys = keys_of(operation)) {
      for (ColumnInfo* column : anywhere(operation))
        column->categories.insert(column->categories.end(), keys->begin(), keys->end());
      for (Origins& origins : result.columns) origins.clear();
    }
    for (const std::string& name : operation.outputs) flows_[name] = result;
  }

 private:
  struct Flow {
    enum Kind : uint8_t {
      other,   ///< `columns` are in no order
      matrix,  ///< it has two axes, and just these columns
      single,  ///< it has one element and at most two axes, so it changes no shape by broadcasting
    } kind = other;
    std::vector<Origins> columns;
  };

  void add_constant(const std::string& name, const Datum& datum) {
    if (datum.known() == nullptr) return;
    constants_[name] = datum;
    if (datum.known()->size() == 1 && datum.known()->rank() <= 2) flows_[name] = {Flow::single};
  }

  void add_listed_constant(const Operation& operation) {
    if (const auto* text = attribute_of<std::string>(operation, "value_string"))
      add_constant(operation.outputs[0], known_text({*text}, {}));
    if (const auto* texts = attribute_of<Texts>(operation, "value_strings"))
      add_constant(operation.outputs[0], known_text(*texts, {std::ssize(*texts)}));
  }

  /// The texts that a node tells apart, if it is one that reads text.
  std::optional<Texts> keys_of(const Operation& operation) const {
    if (operation.op == "Equal") {
      Texts keys;
      for (const std::string& name : operation.inputs)
        if (constants_.contains(name) && constants_.at(name).text)
          std::ranges::copy(constants_.at(name).text->categories, std::back_inserter(keys));
      return keys;
    }
    for (const std::string name : {"cats_strings", "keys_strings", "classes_strings"})
      if (const auto* keys = attribute_of<Texts>(operation, name)) return *keys;
    const auto* keys = attribute_of<Datum>(operation, "keys_tensor");
    return keys != nullptr && keys->text ? std::optional(keys->text->categories) : std::nullopt;
  }

  Origins anywhere(const Operation& operation) {
    Origins all;
    for (const std::string& name : operation.inputs)
      for (const Origins& origins : flows_[name].columns) all.insert(origins.begin(), origins.end());
    return all;
  }

  Flow flow_of(const Operation& operation) {
    static const std::set<std::string_view> elementwise{"ai.onnx.ml.CategoryMapper",
                                                        "ai.onnx.ml.LabelEncoder",
                                                        "And",
                                                        "Cast",
                                                        "Equal",
                                                        "Identity",
                                                        "Not",
                                                        "Or",
                                                        "Where"};
    const auto* axis = attribute_of<int64_t>(operation, "axis");
    const bool is_across = axis != nullptr && (*axis == 1 || *axis == -1);
    const std::string& op = operation.op;
    const std::optional<Flow> flow = elementwise.contains(op)                   ? combined(operation)
                                     : op == "Concat" && is_across              ? joined(operation)
                                     : op == "Gather" && is_across              ? picked(operation, true)
                                     : op == "ai.onnx.ml.ArrayFeatureExtractor" ? picked(operation, false)
                                                                                : std::nullopt;
    return flow ? *flow : Flow{Flow::other, {anywhere(operation)}};
  }

  std::optional<Flow> combined(const Operation& operation) {
    Flow result{Flow::single};
    for (const std::string& name : operation.inputs) {
      const Flow& input = flows_[name];
      if (input.kind == Flow::single) continue;
      if (input.kind != Flow::matrix ||
          (result.kind == Flow::matrix && result.columns.size() != input.columns.size()))
        return std::nullopt;
      result.kind = Flow::matrix;
      result.columns.resize(input.columns.size());
      for (size_t i = 0; const Origins& origins : input.columns)
        result.columns[i++].insert(origins.begin(), origins.end());
    }
    return result;
  }

  std::optional<Flow> joined(const Operation& operation) {
    Flow result{Flow::matrix};
    for (const std::string& name : operation.inputs) {
      const Flow& input = flows_[name];
      if (input.kind != Flow::matrix || result.columns.size() + input.columns.size() > max_text_columns)
        return std::nullopt;
      result.columns.insert(result.columns.end(), input.columns.begin(), input.columns.end());
    }
    return result;
  }

  std::optional<Flow> picked(const Operation& operation, bool takes_rank_of_indices) {
    if (operation.inputs.size() != 2 || !constants_.contains(operation.inputs[1]) ||
        replaceable_.contains(operation.inputs[1]))
      return std::nullopt;
    const Flow& input = flows_[operation.inputs[0]];
    const Tensor& indices = *constants_.at(operation.inputs[1]).known();
    if (input.kind != Flow::matrix || !is_integer(indices.dtype())) return std::nullopt;
    Flow result{takes_rank_of_indices && indices.rank() != 1 ? Flow::other : Flow::matrix};
    const int64_t width = std::ssize(input.columns);
    for (const int64_t index : indices.to_vector<int64_t>()) {
      if (index < -width || index >= width) return std::nullopt;
      result.columns.push_back(input.columns[index < 0 ? index + width : index]);
    }
    return result;
  }

  std::map<std::string, Flow> flows_;
  std::map<std::string, Datum> constants_;
  std::set<std::string> replaceable_;  // the constants that are only defaults
};

}  // namespace

std::vector<ColumnInfo> plain_columns(const std::string& port, int64_t width) {
  std::vector<ColumnInfo> columns(width);
  for (int64_t i = 0; i < width; ++i) columns[i].name = width == 1 ? port : std::to_string(i);
  return columns;
}

void find_categories(Definition& definition) {
  std::vector<ColumnInfo*> columns;
  for (auto* inputs : {&definition.inputs, &definition.optional_inputs})
    for (Declaration& input : *inputs)
      for (ColumnInfo& column : input.columns) columns.push_back(&column);
  if (columns.empty()) return;
  Tracker tracker(definition);
  for (const Operation& operation : definition.graph.operations) tracker.follow(operation);
  for (ColumnInfo* column : columns) {
    Texts& categories = column->categories;
    std::ranges::sort(categories);
    categories.erase(std::ranges::unique(categories).begin(), categories.end());
    // Without a category, a column that the model ignores would pass for one of numbers.
    if (categories.empty()) categories = {""};
  }
}

std::vector<ColumnInfo> score_columns(const Subgraph& graph, std::string value) {
  std::vector<ColumnInfo> columns;
  for (size_t position = graph.operations.size(); position-- > 0;) {
    const Operation& operation = graph.operations[position];
    if (operation.outputs.size() != 1 || operation.outputs[0] != value) continue;
    if (operation.op == "Identity" && operation.inputs.size() == 1) value = operation.inputs[0];
    if (operation.op != "ai.onnx.ml.ZipMap") continue;
    if (const auto* names = attribute_of<Texts>(operation, "classlabels_strings"))
      for (const std::string& name : *names) columns.push_back({name});
    if (const auto* numbers = attribute_of<std::vector<int64_t>>(operation, "classlabels_int64s"))
      for (const int64_t number : *numbers) columns.push_back({std::to_string(number)});
  }
  return columns;
}

}  // namespace weft::onnx
