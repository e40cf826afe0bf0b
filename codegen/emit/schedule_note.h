#pragma once

#include <fmt/core.h>

#include "emit/kernel_builder.h"

namespace weft::codegen {

/// The attribute of a kernel's function that says in words what its schedule chose.
inline constexpr llvm::StringLiteral schedule_marker = "weft.schedule";

template <class... Args>
void note_schedule(KernelBuilder& kernel, fmt::format_string<Args...> format, Args&&... args) {
  kernel.function()->setAttr(
      schedule_marker, kernel.builder().getStringAttr(fmt::format(format, std::forward<Args>(args)...)));
}

}  // namespace weft::codegen
