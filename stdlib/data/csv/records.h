#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft::data::csv {

/// A cell as it stands in the file, with its quotes but without the spaces around it.
struct Cell {
  std::string_view raw;

  bool is_quoted() const { return raw.starts_with('"'); }
  /// Without the quotes around it. Those within are still doubled.
  std::string_view inner() const { return is_quoted() ? raw.substr(1, raw.size() - 2) : raw; }
  std::string text() const;
};

/// A row of cells. It keeps only its text, since a list of all cells would take many times the file's size.
struct Record {
  int64_t line = 0;
  std::string_view text;
  char delimiter = ',';
  /// The number of cells. Lowering it drops the last ones.
  size_t width = 0;
  /// The number of cells that are not empty, and of those up to the last that has anything, even quotes.
  size_t filled = 0, used = 0;

  /// Writes as many of its first cells as there is room for, which may be at most `width`.
  void split(std::span<Cell> cells) const;
  std::vector<Cell> cells() const;
  Cell first() const;
  /// The text of one of its cells, with the spaces around it unless it has quotes.
  std::string spaced_text(const Cell& cell) const;
  bool is_blank_line() const { return width == 1 && used == 0; }
};

/// Text cut into records, as RFC 4180 has it. A delimiter of ' ' is any run of spaces.
struct Records {
  /// Stops after `limit` records that are not blank, or at a fault. The text must outlive it.
  Records(std::string_view text, int64_t first_line, char delimiter, size_t limit = SIZE_MAX);

  std::vector<Record> all;
  /// What is wrong with the quotes of the record after the last, if anything.
  std::string fault;
};

/// A cell for a message: short and printable.
std::string shown(std::string_view text);

}  // namespace weft::data::csv
