#pragma once

// How `add_group` tells an option that was given from one that was left out.

#include <optional>
#include <tuple>
#include <utility>

#include "weft/error.h"

namespace weft::optim {

struct SGDOptions;
struct AdamOptions;
struct AdamWOptions;
struct NAdamOptions;
struct RAdamOptions;
struct AdamaxOptions;
struct RMSpropOptions;
struct AdagradOptions;
struct AdadeltaOptions;
struct RpropOptions;

namespace detail {

/// The members of `Options`, in their order, each of which may be left out.
template <class Options>
struct Overrides;

template <>
struct Overrides<SGDOptions> {
  std::optional<double> lr, momentum, dampening, weight_decay;
  std::optional<bool> nesterov;
};
template <>
struct Overrides<AdamOptions> {
  std::optional<double> lr, beta1, beta2, eps, weight_decay;
  std::optional<bool> amsgrad;
};
template <>
struct Overrides<AdamWOptions> {
  std::optional<double> lr, beta1, beta2, eps, weight_decay;
  std::optional<bool> amsgrad;
};
template <>
struct Overrides<NAdamOptions> {
  std::optional<double> lr, beta1, beta2, eps, weight_decay, momentum_decay;
  std::optional<bool> decoupled_weight_decay;
};
template <>
struct Overrides<RAdamOptions> {
  std::optional<double> lr, beta1, beta2, eps, weight_decay;
  std::optional<bool> decoupled_weight_decay;
};
template <>
struct Overrides<AdamaxOptions> {
  std::optional<double> lr, beta1, beta2, eps, weight_decay;
};
template <>
struct Overrides<RMSpropOptions> {
  std::optional<double> lr, alpha, eps, weight_decay, momentum;
  std::optional<bool> centered;
};
template <>
struct Overrides<AdagradOptions> {
  std::optional<double> lr, lr_decay, weight_decay, initial_accumulator_value, eps;
};
template <>
struct Overrides<AdadeltaOptions> {
  std::optional<double> lr, rho, eps, weight_decay;
};
template <>
struct Overrides<RpropOptions> {
  std::optional<double> lr, eta_minus, eta_plus, min_step, max_step;
};

/// References to the members of either kind of struct.
template <class Struct>
auto members(Struct& all) {
  if constexpr (requires { Struct{{}, {}, {}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e, f, g] = all;
    return std::tie(a, b, c, d, e, f, g);
  } else if constexpr (requires { Struct{{}, {}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e, f] = all;
    return std::tie(a, b, c, d, e, f);
  } else if constexpr (requires { Struct{{}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e] = all;
    return std::tie(a, b, c, d, e);
  } else {
    auto& [a, b, c, d] = all;
    return std::tie(a, b, c, d);
  }
}

/// Calls `action` with the first member of each struct, then with the second, and so on.
template <class Action, class First, class... Others>
void for_each_member(Action action, First& first, Others&... others) {
  const auto visit = [&]<size_t i> { action(std::get<i>(members(first)), std::get<i>(members(others))...); };
  [&]<size_t... i>(std::index_sequence<i...>) {
    (visit.template operator()<i>(), ...);
  }(std::make_index_sequence<std::tuple_size_v<decltype(members(first))>>());
}

template <class Options>
Options overridden(Options options, const Overrides<Options>& overrides) {
  for_each_member([](auto& option, const auto& given) { option = given.value_or(option); }, options,
                  overrides);
  return options;
}

template <class Options>
void expect_none_left_out(const Options& of_optimizer, const Options& of_group) {
  const Options defaults;
  const auto expect = [](auto optimizers, auto groups, auto usual) {
    if (groups == usual && optimizers != usual)
      throw Error(
          "add_group: an option in this struct has its default and the optimiser's has not, so it may have "
          "been left out; write the options in braces, as in add_group(parameters, {.weight_decay = 0})");
  };
  for_each_member(expect, of_optimizer, of_group, defaults);
}

}  // namespace detail
}  // namespace weft::optim
