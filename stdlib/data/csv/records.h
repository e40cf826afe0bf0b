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

struct Record {
  int64_t line;
  std::span<const Cell> cells;

  /// The number of cells that are not empty.
  size_t filled() const;
  bool is_blank_line() const { return cells.size() == 1 && cells[0].raw.empty(); }
};

/// Text cut into records and cells, as RFC 4180 has it. A delimiter of ' ' is any run of spaces.
class Records {
 public:
  /// Stops after `limit` records that are not blank, or at a fault. The text must outlive it.
  Records(std::string_view text, int64_t first_line, char delimiter, size_t limit = SIZE_MAX);
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;

  const std::vector<Record>& all() const { return records_; }
  /// What is wrong with the quotes of the record after the last, if anything.
  const std::string& fault() const { return fault_; }

 private:
  std::vector<Cell> cells_;
  std::vector<Record> records_;
  std::string fault_;
};

/// A cell for a message: short and printable.
std::string shown(std::string_view text);

}  // namespace weft::data::csv
