#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/ops.h"
#include "weft/state.h"

namespace weft::nn {

/// The type of the parameters of new layers: f32, unless a `DefaultDType` lives on this thread.
DType default_dtype();

/// Changes `default_dtype` while it lives.
///
///     const nn::DefaultDType precise(f64);
///     const MyModel model;
class DefaultDType {
 public:
  /// Throws unless `dtype` is a float type.
  explicit DefaultDType(DType dtype);
  DefaultDType(const DefaultDType&) = delete;
  DefaultDType& operator=(const DefaultDType&) = delete;
  ~DefaultDType();

 private:
  DType outer_;
};

/// How a buffer takes part in `Module::state`.
enum class Saved : uint8_t { always, if_present, never };

class Layer;

/// A tree of named parameters and buffers. A module is a handle: copies share their variables, children and
/// mode. Derive from it for a module of several inputs or results, and from `Layer` otherwise. A module that
/// it calls must be a `child` or be borrowed, unless that has no variables and does not depend on its mode.
class Module {
 public:
  /// Variables with their paths, in the order of `parameters`.
  using NamedVariables = std::vector<std::pair<std::string, Variable>>;

  /// `kind` is its name in summaries and errors; by default that of its class.
  explicit Module(std::string kind = {});
  Module(const Module&) = default;
  /// Throws if this one is a child of another module, whose parameters would go out of step; see `replace`.
  Module& operator=(const Module& other);
  virtual ~Module() = default;

  /// Its own parameters, then those of each child, each once.
  std::vector<Variable> parameters() const;
  /// The same with their paths from this module, such as "0.weight".
  NamedVariables named_parameters() const;
  /// State that is not trained, such as running statistics.
  NamedVariables named_buffers() const;

  /// This module, whose path is empty, and each below it.
  std::vector<std::pair<std::string, Module>> named_modules() const;

  /// Makes optimisers leave its parameters alone, or train them again. It does not change the mode.
  void freeze(bool is_frozen = true) const;
  /// `freeze(false)`.
  void unfreeze() const { freeze(false); }

  /// Sets the mode of this module and its children. A `jit` function that depends on it is traced again.
  void train(bool is_training = true) const;
  /// `train(false)`: dropout is off, and norms use their running statistics.
  void eval() const { train(false); }
  /// Whether it is in training mode, as a new module is. An entry that depends on this and trains nothing can
  /// be saved only once `train` or `eval` has been called.
  bool is_training() const;
  /// Makes the batch norms in this module take their statistics over the examples of all ranks of a job, or
  /// again over this rank's. A `jit` function that depends on it is traced again.
  void synchronize_batch_norms(bool is_on = true) const;
  /// Whether `synchronize_batch_norms` is on; at first it is not.
  bool synchronizes_batch_norms() const;

  /// Its parameters and buffers, under the names of PyTorch's `state_dict`.
  State state() const;
  /// A copy of every tensor of `state`.
  TensorMap state_dict() const { return state().read(); }
  /// Sets every tensor of `state`, or throws and sets none; see `State::load`.
  LoadResult load_state_dict(const TensorMap& tensors, const LoadStateOptions& options = {}) const {
    return state().load(tensors, options);
  }

  /// Puts `module` in the place of a child, and returns it for the member that holds that child.
  ///
  ///     model.fc = model.replace("fc", nn::Linear(512, 10));
  template <std::derived_from<Module> Child>
  Child replace(const std::string& name, Child module) const {
    adopt(name, module, true);
    return module;
  }

  /// Lets this module call one that belongs to someone else, and returns it. This module's `parameters`,
  /// `state`, `freeze` and modes leave it out.
  ///
  ///     nn::Sequential teacher = borrow(trained);
  template <std::derived_from<Module> Other>
  Other borrow(Other module) const {
    note_borrowed(module);
    return module;
  }
  /// The same for a trainable variable that a layer reads.
  Variable borrow(const Variable& variable) const;

  /// A table of the modules in this one, with the types and numbers of their parameters.
  std::string summary() const;

  /// Its name within the outermost module that it was first added to, such as "encoder.0".
  const std::string& path() const;

 protected:
  /// Adds a parameter, and returns it.
  Variable parameter(const std::string& name, const Tensor& initial) const;
  /// Adds another module's parameter under a second name, which ties them.
  Variable parameter(const std::string& name, const Variable& shared) const;
  /// Takes a variable as its own without a copy, as a reader of large files does: as a parameter if it is
  /// trainable, and else as a buffer.
  Variable own(const std::string& name, const Variable& variable, Saved saved = Saved::always) const;
  /// Adds a buffer, and returns it.
  Variable buffer(const std::string& name, const Tensor& initial, Saved saved = Saved::always) const;
  /// Adds a child, and returns it.
  template <std::derived_from<Module> Child>
  Child child(const std::string& name, Child module) const {
    adopt(name, module);
    return module;
  }

  /// While the result lives, new ops carry this module's path, and the line that `input` was passed on.
  /// Throws if this module has variables, and the modules that are calling it neither own nor borrow it.
  ModuleScope enter(const Operand& input) const;
  /// Makes a `jit` function that is being traced stale once a child is added or replaced. `enter` does so
  /// too.
  void watch_children() const;
  /// The position of a child. Throws if there is none of that name.
  size_t position_of(const std::string& name) const;
  /// What was given to the constructor.
  const std::string& kind() const;

  /// What `LoRA` must know of a linear layer.
  struct LinearMap {
    int64_t in_features, out_features;  ///< The widths of its input and its result.
    bool is_transposed = false;         ///< Whether its parameter "weight" is [in_features, out_features].
    /// Makes the layer compute with another variable as its weight, which may be of a wider type. It is empty
    /// if the layer cannot.
    std::function<void(const Variable&)> use_weight;
  };
  /// Says that this layer is linear, so that `LoRA` may adapt it.
  void declare_linear(const LinearMap& map) const;
  /// Whether `LoRA` adds to this layer's result.
  bool is_adapted() const;

 private:
  friend class Layer;
  friend class LoRA;
  struct Node;
  const std::optional<LinearMap>& linear_map() const;
  /// The child "lora", whose result is added to this layer's. Null removes it.
  void set_adapter(std::shared_ptr<const Layer> adapter) const;
  /// Of a linear layer that has `use_weight`.
  void replace_weight(const Variable& weight) const;
  ModuleScope enter(const Operand& input, ModuleScope::OnRead on_read) const;
  void note_borrowed(const Module& module) const;
  void adopt(const std::string& name, const Module& module, bool replaces = false) const;
  std::shared_ptr<Node> node_;
};

/// A module that maps one value to another.
///
///     struct Block : nn::Layer {
///       nn::Linear up = child("up", nn::Linear(64, 256)), down = child("down", nn::Linear(256, 64));
///       Value forward(Value x) const override { return x + down(relu(up(x))); }
///     };
class Layer : public Module {
 public:
  Layer() = default;
  /// `kind` is its name in summaries and errors.
  explicit Layer(std::string kind) : Module(std::move(kind)) {}

  /// Calls `forward`, whose ops then carry this layer's path. Throws if that reads a trainable variable which
  /// is neither a parameter nor borrowed.
  Value operator()(const Operand& x) const;
  /// Adds the layer's ops to the current graph. Override this, but call the layer itself.
  virtual Value forward(Value x) const = 0;
};

/// Any function as a layer.
///
///     nn::Sequential model(encoder, nn::Lambda([](Value x) { return mean(x, 1); }), nn::Linear(64, 2));
class Lambda : public Layer {
 public:
  /// What `forward` calls, each time that it is traced.
  using Function = std::function<Value(Value)>;
  /// A module that the function calls must be a child of one that calls this, or be borrowed.
  explicit Lambda(Function function) : Lambda("Lambda", std::move(function)) {}
  /// `kind` is its name in summaries and errors.
  Lambda(std::string kind, Function function) : Layer(std::move(kind)), function_(std::move(function)) {}
  Value forward(Value x) const override;

 private:
  Function function_;
};

}  // namespace weft::nn
