#pragma once

#include <algorithm>

#include "weft/ir/bounds.h"
#include "weft/ir/module.h"

namespace weft::detail {

/// An output without named axes could not be split with the others, so only bounded axes keep their names.
inline void forget_axes(ir::Function entry) {
  mlir::Builder b(entry);
  const std::vector<Bound> bounds = ir::bounds_of(entry);
  const auto key = b.getStringAttr(ir::port_axes);
  const auto bounded_among = [&](mlir::ArrayAttr axes) {
    auto names = llvm::to_vector(axes.getAsValueRange<mlir::StringAttr>());
    for (llvm::StringRef& name : names)
      if (std::ranges::count(bounds, name.str(), &Bound::axis) == 0) name = "";
    return b.getStrArrayAttr(names);
  };
  for (unsigned i = 0; i < entry.getNumArguments(); ++i)
    if (const auto axes = entry.getArgAttrOfType<mlir::ArrayAttr>(i, key))
      entry.setArgAttr(i, key, bounded_among(axes));
  for (unsigned i = 0; i < entry.getNumResults(); ++i)
    if (const auto axes = entry.getResultAttrOfType<mlir::ArrayAttr>(i, key))
      entry.setResultAttr(i, key, bounded_among(axes));
}

}  // namespace weft::detail
