#pragma once

#include <string>
#include <vector>

#include "weft/nn/module.h"

namespace weft::nn {

/// The options of `LoRA`.
struct LoRAOptions {
  int64_t rank = 8;    ///< Of each update.
  double alpha = 16;   ///< An update is multiplied by `alpha / rank`.
  double dropout = 0;  ///< Of an adapter's input, in training mode.
  /// The layers to adapt, by the last parts of their paths, such as "query" or "0.linear1". By default it is
  /// every linear layer whose weight is not tied to another.
  std::vector<std::string> targets;
};

/// The options of `LoRA::merge`.
struct MergeOptions {
  /// Whether a weight of f16 or bf16 keeps its type. That saves memory, but rounds small updates away.
  bool round = false;
};

/// Low-rank adaptation. It freezes a module, and adds `x @ transpose(b @ a)` to the result of its linear
/// layers. `b` starts as zeros, so the module starts as it was. The pairs are f32 or f64, and are among its
/// parameters.
///
///     const nn::LoRA lora(model, {.rank = 8, .targets = {"query", "value"}});
///     optim::AdamW optimizer(model.parameters());
///     train();
///     lora.merge();
class LoRA {
 public:
  /// `model` may be one `Linear`. Throws, and changes nothing, if a target names no linear layer.
  explicit LoRA(const Module& model, const LoRAOptions& options = {});

  /// Those that it added.
  std::vector<Variable> parameters() const;
  /// The same as "PATH.lora.a" and "PATH.lora.b", which is all that there is to save of a frozen model.
  State state() const;
  /// Adds each update to its layer's weight and removes the adapters. The model stays frozen. In a pretrained
  /// model, a new variable of f32 takes the place of a narrower weight. Throws, and changes nothing, if a
  /// weight is quantised, tied to another, or too narrow for its update and cannot be replaced.
  void merge(const MergeOptions& options = {}) const;

 private:
  struct Adapter;
  struct Adapted {
    std::string path;
    Module layer;
    std::shared_ptr<const Adapter> adapter;
    Module::LinearMap map;
    bool is_tied;
  };
  std::vector<Adapted> adapted_;
};

}  // namespace weft::nn
