#pragma once

#include "weft/ir/ops.h"

namespace weft::ir {

/// The attribute of a matmul of bytes with the number of the factor that is likely to be small: the codes on
/// the left after a ReLU, or weights of seven bits. It chooses the faster instruction, and no result depends
/// on it.
inline constexpr llvm::StringLiteral small_factor_marker = "weft.small_factor";

inline std::optional<int64_t> small_factor_of(mlir::Operation* product) {
  const auto number = product->getAttrOfType<mlir::IntegerAttr>(small_factor_marker);
  return number ? std::optional(number.getInt()) : std::nullopt;
}

}  // namespace weft::ir
