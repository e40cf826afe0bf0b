#pragma once

#include <string>

namespace weft::data::csv {

/// A text file in UTF-8, UTF-16, UTF-32 or Windows-1252 as UTF-8 without a byte order mark, with every line
/// end as "\n". Throws if it is not text.
std::string decode(std::string bytes);

}  // namespace weft::data::csv
