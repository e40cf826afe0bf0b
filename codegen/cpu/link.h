#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace weft::codegen::cpu {

/// Links an ELF object, which may use no outside symbol, into a shared object.
std::vector<std::byte> link_shared(std::string_view object);

}  // namespace weft::codegen::cpu
