#include "checkpoint.h"

#include "weft/nn/init.h"
#include "weft/printable.h"
#include "weft/runtime/fail.h"

namespace weft::models {

Checkpoint::Checkpoint(Source& source, std::string prefix, std::optional<DType> dtype)
    : source_(source), prefix_(std::move(prefix)), dtype_(dtype), convert_(dtype.value_or(f32)) {
  for (auto& [name, entry] : std::exchange(source.tensors, {}))
    if (!source.tensors.emplace(key(name), entry).second)
      fail("{}: '{}' is there with and without '{}'", source.weights_file, printable(key(name)), prefix_);
}

Weight Checkpoint::take(const std::string& name, const Shape& shape, bool may_be_packed) {
  const auto found = source_.tensors.extract(key(name));
  if (!found)
    fail("{}: '{}' is missing", source_.weights_file,
         source_.spelling != nullptr ? source_.spelling(name) : name);
  Weight weight = found.mapped().weight;
  const DType stored = weight.data().dtype();
  const Shape expected = weight.is_transposed ? Shape(shape.rbegin(), shape.rend()) : shape;
  // FP8 and integers would need the scales of a quantised checkpoint.
  const bool is_readable =
      weight.blocks.empty() ? is_float(stored) && size_of(stored) > 1 : shape.size() == 2;
  if (!is_readable || weight.shape != expected)
    fail("{}: '{}' is {}{}, but {} asks for {} of f32, f16 or bf16", source_.weights_file,
         printable(found.mapped().name), weight.blocks.empty() ? name_of(stored) : weight.blocks,
         to_string(weight.shape), source_.shapes_from, to_string(expected));
  if (dtype_ ? stored != *dtype_ : !weight.blocks.empty() && !may_be_packed)
    weight = {Variable::adopt(name, convert_(weight)), weight.shape, "", weight.is_transposed};
  return taken_.insert_or_assign(name, weight).first->second;
}

Weight Checkpoint::create(const std::string& name, const Shape& shape, double deviation) {
  const Weight weight{Variable::adopt(name, Tensor(dtype_.value_or(f32), shape)), shape};
  if (deviation > 0) nn::init::normal(weight.data(), 0, deviation);
  source_.tensors.erase(key(name));
  return taken_.insert_or_assign(name, weight).first->second;
}

Weight Checkpoint::take_table(const std::string& name, const Shape& shape, const std::string& head,
                              bool is_tied) {
  if (is_tied && !has(name) && has(head))
    source_.tensors.emplace(key(name), source_.tensors.extract(key(head)).mapped());
  return take(name, shape);
}

Weight Checkpoint::take_head(const std::string& name, const Weight& table, bool is_tied) {
  if (is_tied && !has(name)) return table;
  Weight own = take(name, table.shape);
  if (!is_tied || !std::ranges::equal(own.data().storage().raw_span(), table.data().storage().raw_span()))
    return own;
  taken_.erase(name);
  return table;
}

void Checkpoint::pass_over(const std::vector<std::string>& parts, bool is_saved) {
  std::erase_if(source_.tensors, [&](const auto& entry) {
    const auto is_within = [&](const std::string& part) {
      return ("." + entry.first + ".").find("." + part + ".") != std::string::npos;
    };
    if (std::ranges::none_of(parts, is_within)) return false;
    if (is_saved) taken_.emplace(prefix_ + entry.first, entry.second.weight);
    return true;
  });
}

void Checkpoint::expect_all_taken() const {
  if (!source_.tensors.empty())
    fail("{}: '{}' has no place in the model that {} describes", source_.weights_file,
         printable(source_.tensors.begin()->second.name), source_.shapes_from);
}

}  // namespace weft::models
