#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace weft::codegen::cpu {

/// Links an ELF object into a shared object. Without a `soname` it is an artifact's, and may use no outside
/// symbol.
std::vector<std::byte> link_shared(std::string_view object, const std::string& soname = {});

}  // namespace weft::codegen::cpu
