#include "support/expectation.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/guarded.h"
#include "weft/io.h"

namespace weft::testing {
namespace {

Tensor inverted(const Tensor& tensor) {
  Tensor copy = tensor.clone();
  for (std::byte& each : copy.raw_span()) each = ~each;
  return copy;
}

std::string run_guarded(const Expectation& expected, Context& context, const std::string& entry,
                        Guarded::Side side) {
  std::vector<Guarded> buffers;
  Tensors inputs, outputs;
  for (const Tensor& input : expected.inputs) inputs.push_back(buffers.emplace_back(input, side).tensor());
  for (const Tensor& output : expected.outputs)
    outputs.push_back(buffers.emplace_back(inverted(output), side).tensor());
  try {
    context.run_into(entry, inputs, outputs);
  } catch (const Error& error) {
    return error.what();
  }
  if (!std::ranges::all_of(buffers, &Guarded::is_intact)) return "it wrote outside a buffer";
  for (size_t i = 0; i < inputs.size(); ++i)
    if (!std::ranges::equal(inputs[i].raw_span(), expected.inputs[i].raw_span()))
      return "it changed an input";
  return expected.judge(outputs);
}

std::string key(size_t entry, std::string_view kind, size_t position = 0) {
  return fmt::format("{}.{}{}", entry, kind, position);
}

std::filesystem::path beside(std::filesystem::path path) { return path.replace_extension(".safetensors"); }

}  // namespace

std::string Expectation::judge(const Tensors& results) const {
  if (results.size() != outputs.size())
    return fmt::format("found {} results, expected {}", results.size(), outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const Tolerance tolerance = i < tolerances.size() ? tolerances[i] : Tolerance{};
    std::string fault = mismatch(results[i], outputs[i], tolerance);
    if (fault.empty()) continue;
    if (results[i].type() == outputs[i].type()) {
      const int64_t position = first_mismatch(results[i], outputs[i], tolerance);
      for (const Tensor& input : inputs)
        if (input.shape() == results[i].shape()) fault += "; operand " + to_string(input.get(position));
    }
    return fmt::format("result {}: {}", i, fault);
  }
  return "";
}

std::string Expectation::check(Context& context, const std::string& entry) const {
  const std::string fault = run_guarded(*this, context, entry, Guarded::Side::back);
  return fault.empty() ? run_guarded(*this, context, entry, Guarded::Side::front) : fault;
}

void save_pack(const std::filesystem::path& path, const Executable& executable,
               const std::vector<Expectation>& expectations) {
  TensorMap tensors;
  for (size_t entry = 0; const Expectation& each : expectations) {
    tensors[key(entry, "name")] = Tensor::from(std::vector<uint8_t>(each.name.begin(), each.name.end()));
    for (size_t i = 0; i < each.inputs.size(); ++i) tensors[key(entry, "input", i)] = each.inputs[i];
    for (size_t i = 0; i < each.outputs.size(); ++i) {
      const Tolerance tolerance = i < each.tolerances.size() ? each.tolerances[i] : Tolerance{};
      tensors[key(entry, "output", i)] = each.outputs[i];
      tensors[key(entry, "tolerance", i)] = Tensor::from<double>({tolerance.epsilons, tolerance.scale});
    }
    ++entry;
  }
  executable.save(path);
  save_safetensors(beside(path), tensors);
}

std::vector<Expectation> load_expectations(const std::filesystem::path& path, const Executable& executable) {
  const TensorMap tensors = load_safetensors(beside(path));
  std::vector<Expectation> expectations;
  for (size_t entry = 0; const Signature& signature : executable.entries()) {
    Expectation& each = expectations.emplace_back();
    for (const uint8_t letter : tensors.at(key(entry, "name")).span<uint8_t>())
      each.name += static_cast<char>(letter);
    for (size_t i = 0; i < signature.inputs.size(); ++i)
      each.inputs.push_back(tensors.at(key(entry, "input", i)));
    for (size_t i = 0; i < signature.outputs.size(); ++i) {
      const auto tolerance = tensors.at(key(entry, "tolerance", i)).span<double>();
      each.outputs.push_back(tensors.at(key(entry, "output", i)));
      each.tolerances.push_back({tolerance[0], tolerance[1]});
    }
    ++entry;
  }
  return expectations;
}

}  // namespace weft::testing
