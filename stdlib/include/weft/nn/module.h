#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <vector>

#include "weft/ops.h"

namespace weft::nn {

/// A tree of named parameters. A module is a handle: copies share their parameters, children and mode.
class Module {
 public:
  Module();

  /// Its own parameters, then those of each child, each once. They are named by their path, such as
  /// "0.weight".
  std::vector<Variable> parameters() const;

  /// Sets the mode of this module and its children. A `jit` function that depends on it is traced again.
  void train(bool is_training = true) const;
  void eval() const { train(false); }
  bool is_training() const;

  /// Its name within the outermost module that it was added to, such as "encoder.0".
  const std::string& path() const;

 protected:
  /// Adds a parameter, and returns it.
  Variable parameter(const std::string& name, const Tensor& initial) const;
  /// Adds a child, and returns it.
  template <std::derived_from<Module> Child>
  Child child(const std::string& name, Child module) const {
    adopt(name, module);
    return module;
  }

 private:
  struct State;
  void adopt(const std::string& name, const Module& module) const;
  std::shared_ptr<State> state_;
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
  Layer(const Layer&) = default;
  Layer& operator=(const Layer&) = default;
  virtual ~Layer() = default;

  /// Calls `forward`, whose ops then carry this layer's path.
  Value operator()(const Operand& x) const;
  virtual Value forward(Value x) const = 0;
};

}  // namespace weft::nn
