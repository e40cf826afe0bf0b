#include "columns.h"

#include <array>
#include <cmath>
#include <map>
#include <unordered_map>

#include "column_index.h"
#include "numbers.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/suggest.h"

namespace weft::data::csv {
namespace {

std::vector<std::string> names_of(const Layout& layout) {
  std::vector<std::string> names;
  std::map<std::string, size_t> seen;
  const std::vector<Cell> header = layout.header ? layout.header->cells() : std::vector<Cell>();
  for (size_t column = 0; column < layout.width; ++column) {
    std::string name = layout.header ? header[column].text() : "";
    if (column == 0 && name.starts_with("# ")) name.erase(0, 2);  // as NumPy writes a header
    if (name.empty() && (column > 0 || !layout.header || layout.width == 1)) name = std::to_string(column);
    if (const auto [other, is_new] = seen.emplace(name, column); !is_new && layout.header)
      fail("line {}: the columns {} and {} are both named {}", layout.header->line, other->second + 1,
           column + 1, shown(name));
    names.push_back(name);
  }
  return names;
}

/// Calls `visit(column, row, cell)` for the cells of these columns, each column's in order. It takes a few
/// rows at a time, so that the text and the columns are both walked in order.
void for_each_cell(const Layout& layout, const std::vector<size_t>& columns, const auto& visit) {
  constexpr size_t block_rows = 16;
  const size_t rows = layout.rows.size(), width = columns.empty() ? 0 : columns.back() + 1;
  std::vector<Cell> cells(std::min(block_rows, rows) * width);
  for (size_t first = 0; first < rows; first += block_rows) {
    const size_t count = std::min(block_rows, rows - first);
    for (size_t i = 0; i < count; ++i)
      layout.rows[first + i].split(std::span(cells).subspan(i * width, width));
    for (const size_t column : columns)
      for (size_t i = 0; i < count; ++i) visit(column, first + i, cells[i * width + column]);
  }
}

/// `is_missing`, which for most cells needs only their first byte.
class MissingTest {
 public:
  explicit MissingTest(const CsvOptions& options) : options_(&options) {
    for (const std::string& marker : options.missing)
      starts_a_marker_[static_cast<uint8_t>(marker[0])] = true;
  }
  bool operator()(const Cell& cell) const {
    const std::string_view text = cell.inner();
    return text.empty() || (starts_a_marker_[static_cast<uint8_t>(text[0])] && is_missing(cell, *options_));
  }

 private:
  const CsvOptions* options_;
  std::array<bool, 256> starts_a_marker_{};
};

/// The first cell of a kind, which a message can point to.
struct Place {
  int64_t line = 0;
  std::string_view text;

  void note(const Place& other) {
    if (line == 0) *this = other;
  }
};

/// The first cells that are numbers only with a decimal point, only with a decimal comma, and with either, as
/// "1,234" and "1.234" are.
struct Marks {
  Place point, comma, either, dotted;

  void note(const Marks& other) {
    point.note(other.point);
    comma.note(other.comma);
    either.note(other.either);
    dotted.note(other.dotted);
  }
};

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

/// What the cells of a column that are not missing have turned out to be.
struct Survey {
  /// Returns the cell's number with the decimal mark of the options, or else with a point.
  std::optional<Number> add(const Place& cell, const CsvOptions& options) {
    const std::string_view text = cell.text;
    const std::optional<Number> number = parse_number(text, options.decimal.value_or('.'));
    bool has_comma = false, has_point = false;
    for (const char letter : text) {
      has_comma |= letter == ',';
      has_point |= letter == '.';
    }
    has_marks |= has_comma || has_point;
    // Once a decimal point is certain, another says nothing new.
    const bool is_settled =
        options.decimal || (!has_comma && (!has_point || (number && marks.point.line != 0)));
    const bool with_comma = !is_settled && parse_number(text, ',');
    ++(number || with_comma ? numbers : texts);
    booleans += number && number->is_boolean;
    if (!number && !with_comma)
      first_text.note(cell);
    else if (!is_settled && number.has_value() != with_comma)
      (number ? marks.point : marks.comma).note(cell);
    else if (!is_settled)
      (has_comma ? marks.either : marks.dotted).note(cell);
    return number;
  }

  size_t numbers = 0, booleans = 0, texts = 0;
  bool has_marks = false;
  Place first_text;
  Marks marks;
};

/// A column of numbers that is filled from the top: as i64 until one is no integer, and then as f64.
class NumberColumn {
 public:
  NumberColumn() = default;
  explicit NumberColumn(int64_t rows)
      : values_(Tensor::uninitialized({rows > 0 ? i64 : f64, {rows}})),
        integers_(rows > 0 ? values_.data<int64_t>() : nullptr) {}

  void set(size_t row, const Number& number) {
    if (integers_ != nullptr && number.integer) {
      integers_[row] = *number.integer;
      if (*number.integer == 0 && std::signbit(number.value)) negative_zeros_.push_back(row);
      return;
    }
    if (integers_ != nullptr) widen(row);
    floats_[row] = number.value;
  }
  const Tensor& values() const { return values_; }

 private:
  void widen(size_t filled) {
    const Tensor wide = Tensor::uninitialized({f64, values_.shape()});
    floats_ = wide.data<double>();
    std::copy_n(std::exchange(integers_, nullptr), filled, floats_);
    for (const size_t row : negative_zeros_) floats_[row] = -0.0;
    values_ = wide;
  }

  Tensor values_;
  int64_t* integers_ = nullptr;
  double* floats_ = nullptr;
  std::vector<size_t> negative_zeros_;
};

/// Reads the columns of text at these positions.
void read_texts(const Layout& layout, const std::vector<size_t>& positions, const CsvOptions& options,
                std::vector<Column>& columns) {
  const int64_t rows = std::ssize(layout.rows);
  const MissingTest is_marker(options);
  std::vector<std::span<const std::string>> exempt(columns.size());
  const ColumnIndex index(columns, &Column::name);
  for (const auto& [name, markers] : options.not_missing)
    if (const std::optional<size_t> position = index.find(name)) exempt[*position] = markers;
  std::vector<bool> keeps_spaces(columns.size());
  for (const std::string& name : options.keep_spaces)
    if (const std::optional<size_t> position = index.find(name)) keeps_spaces[*position] = true;
  // The texts are first numbered as they come.
  std::vector<std::unordered_map<std::string, int64_t>> arrivals(columns.size());
  for (const size_t position : positions) columns[position].values = Tensor::uninitialized({i64, {rows}});
  for_each_cell(layout, positions, [&](size_t position, size_t row, const Cell& cell) {
    auto& seen = arrivals[position];
    const bool is_missing = is_marker(cell) && std::ranges::count(exempt[position], cell.inner()) == 0;
    const auto text = [&] {
      return keeps_spaces[position] ? layout.rows[row].spaced_text(cell) : cell.text();
    };
    columns[position].values.data<int64_t>()[row] =
        is_missing ? -1 : seen.try_emplace(text(), std::ssize(seen)).first->second;
  });
  for (const size_t position : positions) {
    Column& column = columns[position];
    const auto seen = std::move(arrivals[position]);
    for (const auto& entry : seen) column.categories.push_back(entry.first);
    std::ranges::sort(column.categories);
    std::vector<int64_t> ranks(seen.size());
    for (int64_t rank = 0; const std::string& category : column.categories) ranks[seen.at(category)] = rank++;
    for (int64_t& value : column.values.span<int64_t>())
      if (value >= 0) value = ranks[value];
    if (seen.empty()) column.values = Tensor::full({f64, {rows}}, NAN);
  }
}

/// Reads the other columns as far as they are numbers, and sets `is_text` for those that are not. Throws for
/// one that is mostly numbers.
void read_numbers(const Layout& layout, char delimiter, const CsvOptions& options, std::vector<bool>& is_text,
                  std::vector<Column>& columns) {
  const int64_t rows = std::ssize(layout.rows);
  const MissingTest is_missing(options);
  const Number missing{NAN};
  std::vector<size_t> candidates;
  std::vector<NumberColumn> numbers(columns.size());
  for (size_t position = 0; position < columns.size(); ++position)
    if (!is_text[position]) numbers[candidates.emplace_back(position)] = NumberColumn(rows);
  std::vector<Survey> surveys(columns.size());
  for_each_cell(layout, candidates, [&](size_t position, size_t row, const Cell& cell) {
    Survey& survey = surveys[position];
    const Number number = is_missing(cell)
                              ? missing
                              : survey.add({layout.rows[row].line, cell.inner()}, options).value_or(missing);
    if (survey.texts == 0) numbers[position].set(row, number);
  });

  Marks marks;
  for (const size_t position : candidates) {
    const Survey& survey = surveys[position];
    if (survey.texts > 0 && survey.numbers > survey.texts)
      fail(
          "line {}: the column {} has {} among numbers; correct it, or list it in `missing` or the column in "
          "`text_columns`",
          survey.first_text.line, shown(columns[position].name), shown(survey.first_text.text));
    is_text[position] = survey.texts > 0;
    if (survey.texts == 0) marks.note(survey.marks);
  }
  std::erase_if(candidates, [&](size_t position) { return is_text[position]; });

  // Only now is it known whether the point was the right mark to read them with.
  if (!options.decimal && decimal_mark(marks, delimiter) == ',') {
    std::vector<size_t> marked;
    for (const size_t position : candidates)
      if (surveys[position].has_marks) numbers[marked.emplace_back(position)] = NumberColumn(rows);
    for_each_cell(layout, marked, [&](size_t position, size_t row, const Cell& cell) {
      const auto number = is_missing(cell) ? missing : parse_number(cell.inner(), ',');
      if (!number)
        fail("line {}: {} is no number with the decimal mark ','", layout.rows[row].line,
             shown(cell.inner()));
      numbers[position].set(row, *number);
    });
  }
  for (const size_t position : candidates) {
    const Survey& survey = surveys[position];
    columns[position].values = numbers[position].values();
    columns[position].is_boolean = survey.booleans > 0 && survey.booleans == survey.numbers;
  }
}

}  // namespace

std::vector<Column> columns_of(const Layout& layout, char delimiter, const CsvOptions& options) {
  const std::vector<std::string> names = names_of(layout);
  std::vector<bool> is_text(names.size());
  if (!options.text_columns.empty()) {
    const ColumnIndex index(names);
    for (const std::string& name : options.text_columns) {
      const std::optional<size_t> position = index.find(name);
      if (!position) fail("there is no column {}{}", shown(name), did_you_mean(name, names));
      is_text[*position] = true;
    }
  }
  std::vector<Column> columns;
  columns.reserve(names.size());
  for (const std::string& name : names) columns.push_back({name});
  read_numbers(layout, delimiter, options, is_text, columns);

  std::vector<size_t> texts;
  for (size_t position = 0; position < columns.size(); ++position)
    if (is_text[position]) texts.push_back(position);
  read_texts(layout, texts, options, columns);
  return columns;
}

}  // namespace weft::data::csv
