#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "weft/compile_options.h"
#include "weft/graph.h"
#include "weft/structure.h"

namespace weft {

/// How a `jit` function is compiled and run.
struct JitOptions {
  CompileOptions compile;  ///< for each of its compiled forms
  /// As in `ContextOptions`.
  int threads = 0;
  bool flush_subnormals = false;  ///< likewise
  ParallelFor parallel_for;       ///< likewise
  /// How many compiled forms are kept. Beyond that, the one that has been unused for longest is dropped.
  size_t max_specializations = 64;
  /// As in `ContextOptions`.
  std::shared_ptr<Communicator> communicator;
  std::optional<void*> stream;  ///< likewise
  /// For each argument, a name for each of its first axes whose size varies from call to call, or "" for a
  /// fixed one. Axes with one name have one size. One compiled form then serves all sizes up to a bound.
  ///
  ///     jit(step, {.axes = {{"batch", "tokens"}, {"batch"}}, .bounds = {{"tokens", 512}}});
  std::vector<std::vector<std::string>> axes;
  /// The bound of such an axis, past which a call fails. An axis without one takes the size of its first
  /// call, and a larger call compiles again.
  std::map<std::string, int64_t> bounds;
};

namespace detail {

/// The compiled forms of one function, by the types of its inputs.
class Specializations {
 public:
  using Function = std::function<Values(const Values&)>;

  /// `runs_once` is for `evaluate`, whose function may use the host's state like any other code.
  Specializations(JitOptions options, Location where, bool runs_once = false);
  std::vector<Tensor> run(const Function& function, const std::vector<Tensor>& inputs) const;
  void prefetch(std::vector<Tensor> inputs) const;
  Graph trace(const Function& function, const std::vector<Tensor>& inputs) const;
  void save(const Function& function, const std::vector<Tensor>& inputs,
            const std::filesystem::path& path) const;
  size_t size() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

template <class>
using AsValue = Value;

/// A function's arguments as tensors. A `double` does not turn a computation on narrower tensors into f64.
template <class... Arguments>
std::vector<Tensor> as_tensors(const Arguments&... arguments) {
  static_assert(((Element<Arguments> || std::convertible_to<const Arguments&, Tensor>) && ...),
                "a compiled function takes Tensors and C++ numbers, or Values while a graph is built");
  [[maybe_unused]] const auto is_f64_tensor = []<class T>(const T& argument) {
    if constexpr (Element<T>)
      return false;
    else
      return static_cast<const Tensor&>(argument).dtype() == f64;
  };
  [[maybe_unused]] const bool is_wide = (Element<Arguments> && ...) || (is_f64_tensor(arguments) || ...);
  [[maybe_unused]] const auto as_tensor = [&]<class T>(const T& argument) -> Tensor {
    if constexpr (std::same_as<T, double>)
      return is_wide ? Tensor::scalar(argument) : Tensor::scalar(static_cast<float>(argument));
    else if constexpr (Element<T>)
      return Tensor::scalar(argument);
    else
      return argument;
  };
  return {as_tensor(arguments)...};
}

}  // namespace detail

/// What `jit` returns. Copies share their compiled code. Any threads may call it at once. A call that assigns
/// variables takes turns with the other calls, of any `jit` function, that use them.
template <class Function>
class Jit {
 public:
  /// Keeps the function, and traces nothing yet. `jit` is the short way to write it.
  Jit(Function function, JitOptions options, Location where)
      : function_(std::move(function)), compiled_(std::move(options), where) {}

  /// Runs the function on tensors, or on C++ numbers as tensors of rank 0, and returns tensors. A `double`
  /// is f32 beside tensors of which none is f64. With any `Value` or `Variable` among the arguments it adds
  /// the function's ops to the current graph instead, and returns values.
  ///
  /// If any tensor is on a GPU, the call is queued as by `Context::enqueue`, and its results are on that GPU.
  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    if constexpr (((std::same_as<Arguments, Value> || std::same_as<Arguments, Variable>) || ...))
      return function_(Operand(arguments).value()...);
    else
      return detail::unflatten<detail::Result<Function&, detail::AsValue<Arguments>...>>(
          compiled_.run(flat<sizeof...(Arguments)>(), detail::as_tensors(arguments...)));
  }
  /// The same for a function that takes a `std::vector<Value>`.
  auto operator()(const std::vector<Tensor>& inputs) const {
    return detail::unflatten<detail::Result<Function&, const detail::Values&>>(compiled_.run(flat(), inputs));
  }
  auto operator()(const std::vector<Value>& inputs) const { return function_(inputs); }

  /// Names the arguments of the call after the next, as `Context::prefetch` does.
  template <class... Arguments>
  void prefetch(const Arguments&... arguments) const {
    compiled_.prefetch(detail::as_tensors(arguments...));
  }
  void prefetch(const std::vector<Tensor>& inputs) const { compiled_.prefetch(inputs); }

  /// The function's graph for these arguments, with inputs "input0", ... and outputs "output0", ...
  template <class... Arguments>
  Graph graph(const Arguments&... arguments) const {
    return compiled_.trace(flat<sizeof...(Arguments)>(), detail::as_tensors(arguments...));
  }
  Graph graph(const std::vector<Tensor>& inputs) const { return compiled_.trace(flat(), inputs); }

  /// Saves that graph and its variables for the command line, and each argument beside them: for "step.mlir"
  /// as "step.input0.npy", ..., or ".safetensors" for the types that NumPy lacks.
  template <class... Arguments>
  void save(const std::filesystem::path& path, const Arguments&... arguments) const {
    compiled_.save(flat<sizeof...(Arguments)>(), detail::as_tensors(arguments...), path);
  }
  void save(const std::filesystem::path& path, const std::vector<Tensor>& inputs) const {
    compiled_.save(flat(), inputs, path);
  }

  /// How many compiled forms it keeps now.
  size_t specializations() const { return compiled_.size(); }

 private:
  detail::Specializations::Function flat() const {
    return [this](const auto& inputs) { return detail::call_flat(function_, inputs); };
  }
  template <size_t count>
  detail::Specializations::Function flat() const {
    return [this](const detail::Values& inputs) {
      return [&]<size_t... i>(std::index_sequence<i...>) {
        return detail::call_flat(function_, inputs[i]...);
      }(std::make_index_sequence<count>());
    };
  }

  mutable Function function_;
  detail::Specializations compiled_;
};

/// Compiles a function of `Value`s when it is first called, and again for new input types or shapes, or when
/// a `Mode` or a variable's trainable flag that it read has changed. C++ numbers and tensors that it captures
/// are constants; variables stay live.
///
///     auto step = jit([&](Value x, Value y) {
///       Value loss = nn::cross_entropy(model(x), y);
///       adam.minimize(loss);
///       return loss;
///     });
///     float loss = step(images, labels).item<float>();
template <class Function>
Jit<Function> jit(Function function, JitOptions options = {}, Location where = Location::current()) {
  return {std::move(function), std::move(options), where};
}

/// Compiles and runs an expression once: `Tensor c = evaluate([&] { return matmul(a, b) + 1; });`
template <class Function>
auto evaluate(Function function, JitOptions options = {}, Location where = Location::current()) {
  options.compile.prepare_weights = false;  // there is no second run to prepare for
  const detail::Specializations once(std::move(options), where, /*runs_once=*/true);
  return detail::unflatten<detail::Result<Function&>>(
      once.run([&](const detail::Values&) { return detail::call_flat(function); }, {}));
}

}  // namespace weft
