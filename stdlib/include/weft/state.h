#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weft/variable.h"

namespace weft {

/// How closely the names of a load must match the slots.
struct LoadStateOptions {
  /// Whether a missing or an extra name is an error. A wrong shape always is.
  bool strict = true;
};

/// The names that a load that was not strict passed over.
struct LoadResult {
  std::vector<std::string> missing, extra;  ///< slots without a tensor, and tensors without a slot
};

/// Named slots that refer to the live state of a module, an optimiser, a scheduler or a loader.
///
///     const State state{{"model", model}, {"optimizer", adam}};
///     const TensorMap before = state.read();  // "model.0.weight", ...
///     train();
///     state.load(before);
class State {
 public:
  /// Returns a slot's current data.
  using Getter = std::function<Tensor()>;
  /// It may throw an `Error` to refuse a value, before it has changed anything.
  using Setter = std::function<void(const Tensor&)>;

  /// Is shown the tensors of a load that lie under a part's prefix, without that prefix. It may add to them,
  /// take from them, and make its owner grow the slots that they need, but it changes no value of the owner.
  using Adapter = std::function<void(TensorMap& offered)>;

  State() = default;
  /// The state of anything that has one.
  template <class Owner>
    requires requires(const Owner& owner) {
      { owner.state() } -> std::same_as<State>;
    }
  State(const Owner& owner) : State(owner.state()) {}
  /// Each part under its prefix.
  State(std::initializer_list<std::pair<std::string, State>> parts);

  /// The slots that `current` returns at each use, for an owner that may still grow.
  static State live(std::function<State()> current, Adapter adapter = {});

  /// Adds a variable, which may have several names, as tied weights do. A load does not miss one that is not
  /// `required`.
  void add(std::string name, Variable variable, bool required = true);
  /// Adds data on the host. The setter is given the type and shape that the getter returns.
  void add(std::string name, Getter get, Setter set);
  /// Adds a number on the host.
  template <Element T>
  void add(std::string name, std::shared_ptr<T> number) {
    add(
        std::move(name), [number] { return Tensor::scalar(*number); },
        [number](const Tensor& tensor) { *number = tensor.item<T>(); });
  }
  /// Adds the slots of `part` as "prefix.NAME", or under their own names if the prefix is empty.
  void add(const std::string& prefix, const State& part);

  /// A copy of every slot.
  TensorMap read() const;
  /// The same without copying variables: it is valid until one of them changes, and must not be written to.
  TensorMap view() const;

  /// Sets every slot, or none: the error lists each name that is missing, extra or misshapen. Floats are
  /// converted to the slot's float type. A variable of several names needs only one, and they must agree.
  LoadResult load(TensorMap tensors, const LoadStateOptions& options = {}) const;

  /// Writes a safetensors file, which appears whole or not at all.
  void save_file(const std::filesystem::path& path) const;
  /// `load` from a safetensors file, or from the index of a sharded one.
  LoadResult load_file(const std::filesystem::path& path, const LoadStateOptions& options = {}) const;

 private:
  struct Slot {
    std::string name;
    std::optional<Variable> variable;
    Getter get;
    Setter set;
    bool required = true;
    /// If it is set, the slot stands for these under its name.
    std::function<State()> part;
    Adapter adapter;
  };
  void adapt(const std::string& prefix, TensorMap& tensors) const;
  void collect(const std::string& prefix, std::vector<Slot>& all) const;
  /// Throws if two have one name.
  std::vector<Slot> slots() const;

  std::vector<Slot> slots_;
};

}  // namespace weft
