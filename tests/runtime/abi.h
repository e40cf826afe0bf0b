#pragma once

// Compares the runtime's declarations of a vendor's functions with the vendor's own.

#include <string_view>
#include <type_traits>

namespace weft::testing {

template <class Ours, class Theirs>
struct SameAbi;

/// Each side has names of its own for handles and enumerations.
template <class Ours, class Theirs>
constexpr bool same_abi() {
  if constexpr (std::is_const_v<Ours> != std::is_const_v<Theirs>)
    return false;
  else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>)
    return same_abi<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  else if constexpr (std::is_function_v<Ours> && std::is_function_v<Theirs>)
    return SameAbi<Ours, Theirs>::value;
  else if constexpr (std::is_enum_v<Theirs>)
    return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
  else if constexpr (std::is_integral_v<Ours> && std::is_integral_v<Theirs>)
    return sizeof(Ours) == sizeof(Theirs) && std::is_signed_v<Ours> == std::is_signed_v<Theirs>;
  else
    return std::is_same_v<Ours, Theirs> || (std::is_class_v<Ours> && std::is_class_v<Theirs>);
}

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
struct SameAbi<OurResult(Ours...), TheirResult(Theirs...)>
    : std::bool_constant<same_abi<OurResult, TheirResult>() && (same_abi<Ours, Theirs>() && ...)> {};

static_assert(!same_abi<int(int*), int(long*)>() && !same_abi<int(void*), int(void**)>());

}  // namespace weft::testing

#define WEFT_SPELLING(symbol) std::string_view(#symbol)

/// For the runtime's lists. A header that makes a symbol a macro has a later version of the function.
#define WEFT_CHECK_FUNCTION(name, symbol, ...)     \
  static_assert(WEFT_SPELLING(symbol) == #symbol); \
  static_assert(weft::testing::same_abi<__VA_ARGS__, decltype(symbol)>());
#define WEFT_CHECK_CONSTANT(name, symbol, value) static_assert((name) == (symbol));
