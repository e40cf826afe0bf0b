#include "opsets.h"

#include <fmt/format.h>

#include <algorithm>

namespace weft::onnx {
namespace {

int64_t newest_opset(const std::string& domain) {
  return domain.empty() ? 29 : domain == "ai.onnx.ml" ? 5 : 1;
}

// A file does not show which ops a later opset has redefined. A new attribute or input is seen in the node,
// but a new default is not, as that of Softmax's axis in opset 13 or of HammingWindow's factors in 29. So in
// an opset that weft does not know, it takes only the ops that have no default and no convention.
bool is_settled(const Operation& operation) {
  static const std::vector<std::set<std::string_view>> by_input_count{
      {"Constant"},
      {"Abs",        "Acos", "Acosh", "Asin",    "Asinh", "Atan",     "Atanh", "BitwiseNot", "Ceil",  "Cos",
       "Cosh",       "Erf",  "Exp",   "Expm1",   "Floor", "Identity", "IsNaN", "Log",        "Log1p", "Neg",
       "Reciprocal", "Not",  "Relu",  "Sigmoid", "Sin",   "Sinh",     "Size",  "Sqrt",       "Tan",   "Tanh"},
      {"Add", "And", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Equal", "Greater", "GreaterOrEqual", "Less",
       "LessOrEqual", "MatMul", "Mul", "Or", "Sub", "Xor"},
      {"Where"}};
  const size_t count = operation.inputs.size();
  if (count > 0 && !operation.attributes.empty()) return false;
  return count < by_input_count.size() && by_input_count[count].contains(operation.op);
}

}  // namespace

std::optional<std::string> unknown_version(const Operation& operation, const Opsets& opsets) {
  const auto opset = opsets.find(operation.domain);
  if (opset == opsets.end()) return "the model imports no opset of its domain";
  const int64_t newest = newest_opset(operation.domain);
  if (opset->second <= newest || is_settled(operation)) return std::nullopt;
  return fmt::format(
      "weft knows this op up to opset {0}, and it may have changed since; export the model for opset {0}",
      newest);
}

}  // namespace weft::onnx
