#include "widening.h"

#include "ops/common.h"

namespace weft::onnx {
namespace {

bool is_f16(const Datum& datum) {
  const bool is_tensor = datum.known() != nullptr || std::holds_alternative<Value>(datum.content) ||
                         std::holds_alternative<Variable>(datum.content);
  return is_tensor && datum.type().dtype == f16;
}

/// Whether a second trace would draw other numbers, or the op's meaning is in the bits of its type.
bool is_traced_once(const std::string& op) {
  static const std::set<std::string_view> names{"Bernoulli", "BitCast", "CastLike", "Dropout", "Multinomial"};
  return names.contains(op) || op.starts_with("Random");
}

Datum widened_input(Datum input) {
  if (!is_f16(input)) return input;
  if (input.known() != nullptr)
    input.content = input.known()->to(f32);
  else
    input.content = input.unrounded ? *input.unrounded : cast(input.value(), f32);
  input.unrounded.reset();
  return input;
}

}  // namespace

void redo_in_f32(const Invocation& invocation, Data& results) {
  const Op& op = *find_op(invocation.operation.op);
  const auto is_value = [](const Datum& datum) { return std::holds_alternative<Value>(datum.content); };
  if (!op.lowering || is_traced_once(invocation.operation.op) ||
      std::ranges::none_of(invocation.inputs, is_f16) || !std::ranges::all_of(results, is_value))
    return;
  Invocation wide = invocation;
  for (Datum& input : wide.inputs) input = widened_input(input);
  Data redone;
  try {
    redone = invocation.importer.run_own(op, wide);
  } catch (const Error&) {
    return;
  }
  if (redone.size() != results.size()) return;
  for (size_t i = 0; i < results.size(); ++i) {
    if (is_f16(results[i]) && redone[i].type().dtype == f32) {
      redone[i].unrounded = redone[i].value();
      redone[i].content = cast(redone[i].value(), f16);
    }
    if (redone[i].type() != results[i].type()) return;
  }
  results = std::move(redone);
}

}  // namespace weft::onnx
