#pragma once

// Finds the table in a file: its delimiter, what stands above it, and its header.

#include "records.h"
#include "weft/data/csv.h"

namespace weft::data::csv {

bool is_missing(const Cell& cell, const CsvOptions& options);

/// The delimiter that makes a table of the first lines, or '\n' for a single column.
char find_delimiter(std::string_view text, int64_t first_line, const CsvOptions& options);

struct Layout {
  std::optional<Record> header;
  /// Each has `width` cells, as has the header.
  std::vector<Record> rows;
  size_t width = 0;
};

Layout find_layout(std::vector<Record> records, const CsvOptions& options);

}  // namespace weft::data::csv
