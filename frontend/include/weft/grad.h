#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "weft/structure.h"

namespace weft {

/// The gradient of `output` with respect to each of `inputs`, which are float values or variables. The
/// results are ordinary values, so they can be differentiated again. An input that the output does not depend
/// on gets zeros. An output of more than one element needs a `cotangent` of its shape, which weighs its
/// elements.
std::vector<Value> grad(const Operand& output, const Operands& inputs,
                        const std::optional<Value>& cotangent = {});
inline std::vector<Value> grad(const Operand& output, std::initializer_list<Operand> inputs,
                               const std::optional<Value>& cotangent = {}) {
  return grad(output, Operands(inputs), cotangent);
}
/// The gradient with respect to one input.
inline Value grad(const Operand& output, const Operand& input, const std::optional<Value>& cotangent = {}) {
  return grad(output, Operands({input}), cotangent).front();
}

/// Whether `output` is computed from any of `inputs`, by whatever ops.
bool depends_on(const Operand& output, const Operands& inputs);

/// For each gradient: false if it is the zeros that `grad` gave for an input which its output does not depend
/// on, where PyTorch gives `None`. Such zeros stay so when they are scaled, clipped, cast, reshaped or added
/// to their like. Optimisers skip their parameters.
std::vector<bool> is_connected(const std::vector<Value>& gradients, Location where = Location::current());

/// `x`, as a constant for every gradient.
Value stop_gradient(const Operand& x);

/// `output`, with a gradient of your own. `backward` maps the result and its cotangent to the cotangent of
/// each of `inputs`; nothing flows through the ops that made `output`.
///
///     Value y = custom_gradient(round(x), {x}, [](Value y, Value g) { return std::vector{g}; });
Value custom_gradient(const Operand& output, const Operands& inputs,
                      const std::function<std::vector<Value>(Value result, Value cotangent)>& backward);

namespace detail {
Values checkpoint(const std::function<Values()>& body, Location where);
}

/// A function that computes the same as `function`, but whose gradient computes its intermediate values again
/// instead of keeping them. Random numbers come out the same both times.
///
///     Value y = checkpoint([&](Value x) { return block(x); })(x);
template <class Function>
auto checkpoint(Function function, Location where = Location::current()) {
  return [function = std::move(function), where]<class... Arguments>(const Arguments&... arguments) {
    return detail::unflatten<detail::Result<const Function&, const Arguments&...>>(
        detail::checkpoint([&] { return detail::call_flat(function, arguments...); }, where));
  };
}

}  // namespace weft
