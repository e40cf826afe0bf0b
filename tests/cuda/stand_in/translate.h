#pragma once

#include <string>
#include <string_view>

namespace stand_in {

/// CUDA source as C++ for prelude.h, line for line, followed by each kernel's `Entry`. Throws if it cannot.
std::string translate(std::string_view source);

}  // namespace stand_in
