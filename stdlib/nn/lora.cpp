#include "weft/nn/lora.h"

#include <map>
#include <set>

#include "common.h"
#include "weft/jit.h"
#include "weft/nn/layers.h"
#include "weft/runtime/suggest.h"

namespace weft::nn {
namespace {

std::optional<Variable> weight_of(const Module& layer) {
  for (const auto& [name, variable] : layer.named_parameters())
    if (name == "weight") return variable;
  return std::nullopt;
}

bool is_named(const std::string& path, const std::string& target) {
  return ("." + path).ends_with("." + target);
}

}  // namespace

struct LoRA::Adapter : Layer {
  Adapter(const LinearMap& map, DType dtype, const LoRAOptions& options)
      : Layer("LoRA"),
        a(within_fan(parameter("a", Tensor(dtype, {options.rank, map.in_features})), map.in_features)),
        b(parameter("b", Tensor(dtype, {map.out_features, options.rank}))),
        drop(child("dropout", Dropout(options.dropout))),
        scale(options.alpha / options.rank) {}

  Value forward(Value x) const override { return linear(linear(drop(x), a) * scale, b); }

  Variable a, b;
  Dropout drop;
  double scale;
};

LoRA::LoRA(const Module& model, const LoRAOptions& options) {
  at_least(1, options.rank, "LoRA", "rank");
  probability(options.dropout, "LoRA");
  if (!std::isfinite(options.alpha)) fail("LoRA: alpha is {}, but must be finite", options.alpha);

  // A module that has several paths counts once.
  std::vector<std::pair<std::string, Module>> modules;
  std::set<const void*> seen;
  std::map<const void*, int> holders;
  for (const auto& [path, module] : model.named_modules()) {
    if (!seen.insert(module.node_.get()).second) continue;
    modules.emplace_back(path, module);
    if (const auto weight = weight_of(module)) ++holders[weight->identity()];
  }

  std::vector<std::string> names;
  for (const auto& [path, layer] : modules) {
    const std::optional<Module::LinearMap>& map = layer.linear_map();
    if (!map) continue;
    names.push_back(path.substr(path.rfind('.') + 1));
    const auto weight = weight_of(layer);
    const bool is_tied = weight && holders[weight->identity()] > 1;
    const auto names_it = [&](const std::string& target) { return is_named(path, target); };
    if (options.targets.empty() ? is_tied : std::ranges::none_of(options.targets, names_it)) continue;
    if (layer.is_adapted()) fail("LoRA: the layer '{}' has an adapter already; merge that first", path);
    const DType dtype = weight && weight->dtype() == f64 ? f64 : f32;
    adapted_.push_back({path, layer, std::make_shared<Adapter>(*map, dtype, options), *map, is_tied});
  }
  for (const std::string& target : options.targets)
    if (std::ranges::none_of(adapted_, [&](const Adapted& each) { return is_named(each.path, target); }))
      fail("LoRA: no linear layer is named '{}'{}", target, did_you_mean(target, names));
  if (adapted_.empty()) fail("LoRA: the module has no linear layer to adapt");

  model.freeze();
  for (const Adapted& each : adapted_) each.layer.set_adapter(each.adapter);
}

std::vector<Variable> LoRA::parameters() const {
  std::vector<Variable> all;
  for (const Adapted& each : adapted_) all.insert(all.end(), {each.adapter->a, each.adapter->b});
  return all;
}

State LoRA::state() const {
  State all;
  for (const Adapted& each : adapted_)
    all.add(each.path.empty() ? "lora" : each.path + ".lora", each.adapter->state());
  return all;
}

void LoRA::merge(const MergeOptions& options) const {
  std::vector<Variable> weights;
  for (const auto& [path, layer, adapter, map, is_tied] : adapted_) {
    const auto parts = layer.named_modules();
    if (std::ranges::none_of(parts, [&](const auto& part) { return part.second.node_ == adapter->node_; }))
      fail("LoRA: it has been merged already");
    const auto weight = weight_of(layer);
    if (!weight)
      fail("LoRA: the weight of '{}' is quantised; load the model as floats to merge into it", path);
    if (is_tied) fail("LoRA: the weight of '{}' is tied to another, which merging would change too", path);
    if (weight->dtype() != adapter->a.dtype() && !map.use_weight && !options.round)
      fail(
          "LoRA: the weight of '{}' is {}, which would round small updates away; keep the adapters, make the "
          "layer f32, or call merge({{.round = true}})",
          path, name_of(weight->dtype()));
    weights.push_back(*weight);
  }
  const auto updated = jit([&](Value weight, Value left, Value right, Value scale) {
    const Value exact = cast(weight, left.dtype()) + matmul(left, right) * cast(scale, left.dtype());
    return options.round ? cast(exact, weight.dtype()) : exact;
  });
  const auto turned = jit([](Value x) { return transpose(x); });
  for (size_t i = 0; const auto& [path, layer, adapter, map, is_tied] : adapted_) {
    const Variable& weight = weights[i++];
    const Tensor a = adapter->a.value(), b = adapter->b.value(), scale = Tensor::scalar(adapter->scale);
    const Tensor merged = map.is_transposed ? updated(weight.storage(), turned(a), turned(b), scale)
                                            : updated(weight.storage(), b, a, scale);
    if (merged.dtype() == weight.dtype())
      weight.set(merged);
    else
      layer.replace_weight(Variable::adopt(weight.name(), merged, {weight.trainable(), weight.writable()}));
    layer.set_adapter(nullptr);
  }
}

}  // namespace weft::nn
