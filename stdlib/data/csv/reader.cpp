// From the cells of a table to its columns.

#include <cmath>
#include <map>

#include "data/stream.h"
#include "encoding.h"
#include "layout.h"
#include "numbers.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/suggest.h"

namespace weft::data {
namespace {

using namespace csv;

std::vector<std::string> names_of(const Layout& layout) {
  std::vector<std::string> names;
  std::map<std::string, size_t> seen;
  for (size_t column = 0; column < layout.width; ++column) {
    std::string name = layout.header ? layout.header->cells[column].text() : "";
    if (column == 0 && name.starts_with("# ")) name.erase(0, 2);  // as NumPy writes a header
    if (name.empty() && (column > 0 || !layout.header || layout.width == 1)) name = std::to_string(column);
    if (const auto [other, is_new] = seen.emplace(name, column); !is_new && layout.header)
      fail("line {}: the columns {} and {} are both named {}", layout.header->line, other->second + 1,
           column + 1, shown(name));
    names.push_back(name);
  }
  return names;
}

/// A cell that a message can point to.
struct Place {
  int64_t line = 0;
  std::string_view text;

  void note(const Record& record, const Cell& cell) {
    if (line == 0) *this = {record.line, cell.inner()};
  }
};

/// The first cells that are numbers only with a decimal point, only with a decimal comma, and with either, as
/// "1,234" and "1.234" are.
struct Marks {
  Place point, comma, either, dotted;
};

/// Whether a column is numbers. Throws if it is mostly numbers.
bool is_numeric(const Layout& layout, size_t column, const std::string& name, const CsvOptions& options,
                Marks& marks) {
  Marks own = marks;
  Place first_text;
  size_t numbers = 0, texts = 0;
  for (const Record& record : layout.rows) {
    const Cell& cell = record.cells[column];
    if (is_missing(cell, options)) continue;
    const std::string_view text = cell.inner();
    const bool has_comma = text.find(',') != std::string_view::npos,
               has_mark = has_comma || text.find('.') != std::string_view::npos;
    const bool with_point = options.decimal != ',' && parse_number(text, '.');
    // Once a decimal point is certain, another says nothing new.
    const bool is_settled = with_point && (!has_mark || (!has_comma && own.point.line != 0));
    const bool with_comma = !is_settled && options.decimal != '.' && parse_number(text, ',');
    ++(with_point || with_comma ? numbers : texts);
    if (!with_point && !with_comma)
      first_text.note(record, cell);
    else if (has_mark && !is_settled && with_point != with_comma)
      (with_point ? own.point : own.comma).note(record, cell);
    else if (has_mark && !is_settled)
      (has_comma ? own.either : own.dotted).note(record, cell);
  }
  if (texts == 0) marks = own;
  if (texts > 0 && numbers > texts)
    fail(
        "line {}: the column {} has {} among numbers; correct it, or list it in `missing` or the column in "
        "`text_columns`",
        first_text.line, shown(name), shown(first_text.text));
  return texts == 0;
}

char decimal_mark(const Marks& marks, char delimiter) {
  if (marks.point.line != 0 && marks.comma.line != 0)
    fail("line {}: {} has a decimal comma, but {} on line {} has a decimal point", marks.comma.line,
         shown(marks.comma.text), shown(marks.point.text), marks.point.line);
  if (marks.comma.line != 0 && marks.dotted.line != 0 && delimiter != ';')
    fail(
        "line {}: the point in {} may mark decimals or thousands, since {} on line {} has a decimal comma; "
        "set `decimal`",
        marks.dotted.line, shown(marks.dotted.text), shown(marks.comma.text), marks.comma.line);
  if (marks.comma.line != 0) return ',';
  if (marks.point.line != 0 || marks.either.line == 0) return '.';
  if (delimiter == ';') return ',';  // which is why spreadsheets choose that delimiter
  fail("line {}: the comma in {} may mark decimals or thousands; set `decimal`", marks.either.line,
       shown(marks.either.text));
}

Tensor numbers_of(const Layout& layout, size_t column, char decimal, const CsvOptions& options) {
  const int64_t rows = std::ssize(layout.rows);
  const Tensor floats(f64, {rows}), integers(i64, {rows});
  const auto values = floats.span<double>();
  bool is_whole = rows > 0;
  for (int64_t row = 0; row < rows; ++row) {
    const Cell& cell = layout.rows[row].cells[column];
    const auto number = is_missing(cell, options) ? Number{NAN} : parse_number(cell.inner(), decimal);
    if (!number)
      fail("line {}: {} is no number with the decimal mark '{}'", layout.rows[row].line, shown(cell.inner()),
           decimal);
    values[row] = number->value;
    is_whole &= number->integer.has_value();
    if (is_whole) integers.data<int64_t>()[row] = number->integer.value_or(0);
  }
  return is_whole ? integers : floats;
}

void read_text(const Layout& layout, size_t position, const CsvOptions& options, Column& column) {
  std::map<std::string, std::vector<int64_t>> rows_by_label;
  for (int64_t row = 0; row < std::ssize(layout.rows); ++row)
    if (const Cell& cell = layout.rows[row].cells[position]; !is_missing(cell, options))
      rows_by_label[cell.text()].push_back(row);
  const int64_t count = std::ssize(layout.rows);
  column.values =
      rows_by_label.empty() ? Tensor::full({f64, {count}}, NAN) : Tensor::full({i64, {count}}, -1);
  for (const auto& [label, rows] : rows_by_label) {
    for (const int64_t row : rows) column.values.data<int64_t>()[row] = std::ssize(column.categories);
    column.categories.push_back(label);
  }
}

Table table_of(const Layout& layout, char delimiter, const CsvOptions& options) {
  const std::vector<std::string> names = names_of(layout);
  for (const std::string& name : options.text_columns)
    if (std::ranges::count(names, name) == 0)
      fail("there is no column {}{}", shown(name), did_you_mean(name, names));
  Marks marks;
  std::vector<bool> is_numbers;
  is_numbers.reserve(names.size());
  for (const std::string& name : names)
    is_numbers.push_back(std::ranges::count(options.text_columns, name) == 0 &&
                         is_numeric(layout, is_numbers.size(), name, options, marks));
  const char decimal = options.decimal ? *options.decimal : decimal_mark(marks, delimiter);

  Table table{.has_header = layout.header.has_value()};
  for (const Record& record : layout.rows) table.lines.push_back(record.line);
  for (size_t position = 0; position < names.size(); ++position) {
    Column& column = table.columns.emplace_back(Column{names[position]});
    if (is_numbers[position])
      column.values = numbers_of(layout, position, decimal, options);
    else
      read_text(layout, position, options, column);
  }
  return table;
}

}  // namespace

Table parse_csv(std::string contents, const CsvOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',')
    fail("`decimal` must be '.' or ','");
  if (options.delimiter == '"') fail("`delimiter` cannot be a quote");
  const std::string whole = decode(std::move(contents), options.encoding);
  std::string_view text = whole;
  int64_t line = 1;
  const auto skip_line = [&] {
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
    ++line;
  };
  while (line <= options.skip_lines.value_or(0) && !text.empty()) skip_line();
  std::optional<char> delimiter = options.delimiter;
  if (text.starts_with("sep=") && text.size() > 5 && text[5] == '\n') {  // Excel's way to name it
    delimiter = delimiter.value_or(text[4]);
    skip_line();
  }
  if (!delimiter) delimiter = find_delimiter(text, line, options);

  const Records records(text, line, *delimiter);
  if (!records.fault().empty()) fail("{}", records.fault());
  return table_of(find_layout(records.all(), options), *delimiter, options);
}

Table read_csv(const std::filesystem::path& path, const CsvOptions& options) try {
  Table table = parse_csv(Stream(path).read_all(options.max_bytes), options);
  table.source = path.string();
  return table;
} catch (const Error& error) {
  fail("{}: {}", path.string(), error.what());
}

}  // namespace weft::data
