#pragma once

// Traced functions take and return a `Value`, a `std::vector` of them, or a tuple, pair or array of them.

#include <array>
#include <concepts>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/value.h"

namespace weft::detail {

using Values = std::vector<Value>;

template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };

template <class T>
Values flatten(const T& values) {
  if constexpr (std::convertible_to<T, Operand>) {
    return {Operand(values).value()};
  } else if constexpr (TupleLike<T>) {
    return std::apply([](const auto&... each) { return Values{Operand(each).value()...}; }, values);
  } else {
    Values result;
    for (const auto& each : values) result.push_back(Operand(each).value());
    return result;
  }
}

/// Values or tensors in the structure of `T`: one, a pair, an array, a tuple or a vector.
template <class T, class Leaf>
auto unflatten(std::vector<Leaf> leaves) {
  if constexpr (std::is_void_v<T>) {
    return;
  } else if constexpr (std::convertible_to<T, Operand>) {
    return std::move(leaves.front());
  } else if constexpr (TupleLike<T>) {
    return [&]<size_t... i>(std::index_sequence<i...>) {
      if constexpr (requires { typename T::first_type; })
        return std::make_pair(std::move(leaves[i])...);
      else if constexpr (requires { typename T::value_type; })
        return std::array<Leaf, sizeof...(i)>{std::move(leaves[i])...};
      else
        return std::make_tuple(std::move(leaves[i])...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else {
    return leaves;
  }
}

/// Calls `function` and flattens what it returns, which may be nothing.
template <class Function, class... Arguments>
Values call_flat(Function&& function, Arguments&&... arguments) {
  if constexpr (std::is_void_v<std::invoke_result_t<Function, Arguments...>>) {
    std::invoke(function, std::forward<Arguments>(arguments)...);
    return {};
  } else {
    return flatten(std::invoke(function, std::forward<Arguments>(arguments)...));
  }
}

template <class Function, class... Arguments>
using Result = std::remove_cvref_t<std::invoke_result_t<Function, Arguments...>>;

}  // namespace weft::detail
