#pragma once

#include <filesystem>

namespace weft::testing {

/// A file of the checkout, or of the folder that `WEFT_TEST_SOURCE` names where there is no checkout.
std::filesystem::path source_file(const std::filesystem::path& relative);

}  // namespace weft::testing
