#include "ops/table.h"

#include <algorithm>

namespace weft::onnx {

const Op* find_op(std::string_view name) {
  static const std::map<std::string_view, Op> table = [] {
    std::map<std::string_view, Op> all;
    for (const auto family : {attention_ops,
                              control_flow_ops,
                              convolution_ops,
                              creation_ops,
                              elementwise_ops,
                              indexing_ops,
                              linear_ops,
                              ml_ops,
                              movement_ops,
                              normalization_ops,
                              pooling_ops,
                              quantization_ops,
                              random_ops,
                              recurrent_ops,
                              reduction_ops,
                              resize_ops,
                              sampling_ops,
                              selection_ops,
                              sequence_ops,
                              signal_ops,
                              tree_ops,
                              contrib_attention_ops,
                              contrib_fused_ops,
                              contrib_integer_ops,
                              contrib_normalization_ops,
                              contrib_packed_ops})
      for (const Op& op : family()) all.emplace(op.name, op);
    return all;
  }();
  const auto found = table.find(name);
  return found != table.end() ? &found->second : nullptr;
}

std::optional<int64_t> first_fixed_axis(std::string_view name) {
  static const std::map<std::string_view, int64_t> table{
      {"AffineGrid", 1}, {"CenterCropPad", 0}, {"Col2Im", 1},   {"DeformConv", 1},     {"GridSample", 1},
      {"MaxRoiPool", 1}, {"MaxUnpool", 0},     {"RoiAlign", 1}, {"TfIdfVectorizer", 1}};
  const auto found = table.find(name);
  return found != table.end() ? std::optional(found->second) : std::nullopt;
}

bool is_elementwise(std::string_view name) {
  static const Ops family = elementwise_ops();
  return std::ranges::count(family, name, &Op::name) > 0;
}

std::string why_missing(std::string_view name) {
  if (name.starts_with("String") || name == "RegexFullMatch")
    return "weft looks text up, but does not edit it";
  if (name.starts_with("com.microsoft.nchwc."))
    return "ONNX Runtime laid this op out for one processor; save the model at its level ORT_ENABLE_EXTENDED";
  return "weft lacks this op; ImportOptions::lowerings can add it";
}

}  // namespace weft::onnx
