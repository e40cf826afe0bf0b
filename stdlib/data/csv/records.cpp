#include "records.h"

#include <algorithm>

#include "weft/printable.h"
#include "weft/runtime/fail.h"

namespace weft::data::csv {
namespace {

struct Scanner {
  bool at_line_end() const { return at == text.size() || text[at] == '\n'; }
  bool at_cell_end() const { return at_line_end() || text[at] == delimiter; }
  bool is_space(char letter) const { return letter == ' ' || (letter == '\t' && delimiter != '\t'); }
  void skip_spaces() {
    while (at < text.size() && is_space(text[at])) ++at;
  }

  /// Reads a cell and stops at what ends it.
  Cell cell() {
    skip_spaces();
    const size_t start = at;
    if (at < text.size() && text[at] == '"') return quoted(start);
    while (!at_cell_end()) ++at;
    size_t end = at;
    while (end > start && is_space(text[end - 1])) --end;
    return {text.substr(start, end - start)};
  }

  Cell quoted(size_t start) {
    do {  // two quotes in a row stand for one
      at = text.find('"', at + 1);
      if (at++ == std::string_view::npos) fail("line {}: a quote is opened and never closed", line);
    } while (at < text.size() && text[at] == '"');
    const Cell cell{text.substr(start, at - start)};
    if (delimiter != ' ') skip_spaces();
    if (!at_cell_end())
      fail("line {}: text follows the closing quote of {}; a quote within quotes must be doubled", line,
           shown(cell.raw));
    line += std::ranges::count(cell.raw, '\n');
    return cell;
  }

  /// Moves past the end of a cell, and says whether the record has another.
  bool has_next() {
    if (delimiter == ' ') skip_spaces();
    if (!at_line_end()) {
      at += delimiter != ' ';
      return true;
    }
    at += at < text.size();
    ++line;
    return false;
  }

  std::string_view text;
  char delimiter;
  int64_t line;
  size_t at = 0;
};

}  // namespace

std::string Cell::text() const {
  const std::string_view view = inner();
  if (!is_quoted()) return std::string(view);
  std::string result;
  for (size_t at = 0; at < view.size(); at += view[at] == '"' ? 2 : 1) result += view[at];
  return result;
}

std::string Record::spaced_text(const Cell& cell) const {
  if (cell.is_quoted() || delimiter == ' ') return cell.text();
  size_t start = cell.raw.data() - text.data(), end = start + cell.raw.size();
  while (start > 0 && text[start - 1] == ' ') --start;
  while (end < text.size() && text[end] == ' ') ++end;
  return std::string(text.substr(start, end - start));
}

void Record::split(std::span<Cell> cells) const {
  Scanner scanner{text, delimiter, line};
  for (Cell& cell : cells) {
    cell = scanner.cell();
    scanner.has_next();
  }
}

std::vector<Cell> Record::cells() const {
  std::vector<Cell> all(width);
  split(all);
  return all;
}

Cell Record::first() const { return Scanner{text, delimiter, line}.cell(); }

Records::Records(std::string_view text, int64_t first_line, char delimiter, size_t limit) {
  try {
    for (Scanner scanner{text, delimiter, first_line}; scanner.at < text.size() && limit > 0;) {
      const size_t start = scanner.at;
      Record record{.line = scanner.line, .delimiter = delimiter};
      do {
        const Cell cell = scanner.cell();
        ++record.width;
        record.filled += !cell.inner().empty();
        if (!cell.raw.empty()) record.used = record.width;
      } while (scanner.has_next());
      record.text = text.substr(start, scanner.at - start);
      limit -= !record.is_blank_line();
      all.push_back(record);
    }
  } catch (const Error& error) {
    fault = error.what();
  }
}

std::string shown(std::string_view text) {
  constexpr size_t longest = 40;
  return fmt::format("'{}{}'", printable(text.substr(0, longest)), text.size() > longest ? "..." : "");
}

}  // namespace weft::data::csv
