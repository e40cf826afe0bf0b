#pragma once

#include <string>

namespace weft::data::csv {

/// A text file as UTF-8 without a byte order mark, with every line end as "\n". Without an `encoding` it is
/// UTF-8, UTF-16, UTF-32 or Windows-1252. Throws if it is not text.
std::string decode(std::string bytes, const std::string& encoding);

}  // namespace weft::data::csv
