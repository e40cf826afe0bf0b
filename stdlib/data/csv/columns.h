#pragma once

// From the cells of a table to its columns.

#include "layout.h"

namespace weft::data::csv {

/// Decides which columns are numbers and with which decimal mark, and reads them all.
std::vector<Column> columns_of(const Layout& layout, char delimiter, const CsvOptions& options);

}  // namespace weft::data::csv
