#include "support/source_file.h"

#include <cstdlib>

namespace weft::testing {

std::filesystem::path source_file(const std::filesystem::path& relative) {
  const char* folder = std::getenv("WEFT_TEST_SOURCE");
  return (folder != nullptr ? folder : WEFT_SOURCE) / relative;
}

}  // namespace weft::testing
