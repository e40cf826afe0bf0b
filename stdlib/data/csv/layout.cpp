#include "layout.h"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <utility>

#include "numbers.h"
#include "weft/runtime/fail.h"

namespace weft::data::csv {
namespace {

// How many records the guesses look at.
constexpr size_t sample_size = 200;

bool holds_number(const Cell& cell) { return is_number(cell.inner()); }

/// The commonest number of cells among the records that are not empty, and of two the larger.
size_t usual_width(std::span<const Record> records) {
  std::map<size_t, size_t> counts;
  for (const Record& record : records) counts[record.width] += record.filled > 0;
  size_t width = 0, most = 1;
  for (const auto& [cells, count] : counts)
    if (count >= most) std::tie(width, most) = std::pair{cells, count};
  return width;
}

/// How well a delimiter suits the first lines.
struct Fit {
  Fit(std::string_view text, int64_t first_line, char delimiter) : delimiter(delimiter) {
    std::vector<Record> records = Records(text, first_line, delimiter, sample_size).all;
    std::erase_if(records, [](const Record& record) { return record.filled == 0; });
    // The lines of a long title may outnumber those of a short table.
    const auto wide = std::ranges::find_if(records, [](const Record& record) { return record.width > 1; });
    width = usual_width(records.end() - wide > 1 ? std::span(wide, records.end()) : std::span(records));
    for (const Record& record : records) {
      if (record.width != width) continue;
      if (rows++ == 0) line = record.line;
      numbers += std::ranges::count_if(record.cells(), holds_number);
    }
  }
  double numeric_share() const { return rows > 0 ? static_cast<double>(numbers) / (rows * width) : 0; }
  std::pair<size_t, double> score() const { return {rows, numeric_share()}; }

  char delimiter;
  size_t width = 0, rows = 0, numbers = 0;
  int64_t line = 0;
};

/// Whether the lines are one name over numbers with decimal commas. Throws if they may also be a title over
/// two columns.
bool is_column_of_decimal_commas(std::string_view text, int64_t first_line, const CsvOptions& options) {
  const Records sample(text, first_line, '\n', sample_size);
  std::vector<Record> lines = sample.all;
  std::erase_if(lines, [&](const Record& record) { return is_missing(record.first(), options); });
  if (lines.size() < 2 || !sample.fault.empty()) return false;
  const auto has_comma = [](const Record& record) {
    return record.first().raw.find(',') != std::string_view::npos;
  };
  const auto rest = lines | std::views::drop(1);
  if (!std::ranges::all_of(
          rest, [](const Record& record) { return parse_number(record.first().inner(), ',').has_value(); }))
    return false;
  if (has_comma(lines[0]) || holds_number(lines[0].first())) return options.decimal == ',';
  if (options.decimal) return options.decimal == ',';
  if (options.header) return *options.header;
  if (!std::ranges::all_of(rest, has_comma)) return true;
  fail(
      "line {}: {} may be one number with a decimal comma, or two numbers below a title; set `decimal` or "
      "`delimiter`",
      lines[1].line, shown(lines[1].first().raw));
}

/// Removes last columns that are empty and have no name, which a delimiter at the end of each line makes.
void trim_columns(std::vector<Record>& records, size_t& width) {
  const size_t before = std::exchange(width, 1);
  for (const Record& record : records) {
    size_t used = record.used;
    if (used > before) {
      const std::vector<Cell> cells = record.cells();
      used = before;
      while (used > 0 && cells[used - 1].raw.empty()) --used;
    }
    width = std::max(width, used);
  }
  for (Record& record : records)
    if (record.width > width && record.used <= width && (record.width <= before || record.width == width + 1))
      record.width = width;
}

/// A cell such as "#ff0000" or "#id" starts a comment only on a line that does not fit the table.
bool is_comment(const Record& record, size_t width) {
  const std::string_view start = record.first().raw;
  return start.starts_with("# ") || start.starts_with("##") ||
         (start.starts_with('#') && record.width != width);
}

/// Whether it can be a row of names: several cells, and no number.
bool is_all_text(const Record& record, const CsvOptions& options) {
  return record.filled > 1 && std::ranges::none_of(record.cells(), [&](const Cell& cell) {
           return !is_missing(cell, options) && holds_number(cell);
         });
}

/// How many records stand above the table. What may be a damaged row is not among them.
size_t title_length(std::span<const Record> records, size_t width, const CsvOptions& options) {
  const auto is_prose = [&](const Record& record) {
    return record.filled == 0 ||
           (record.filled == 1 && !is_missing(record.first(), options) && !holds_number(record.first()));
  };
  if (width == 1) {
    // Only the last of the texts above a column of numbers is its name.
    const size_t texts = std::ranges::find_if_not(records, is_prose) - records.begin();
    const auto is_text = [&](const Record& record) { return record.filled > 0 && is_prose(record); };
    const auto is_value = [](const Record& record) { return holds_number(record.first()); };
    const size_t numbers = std::ranges::count_if(records, is_value);
    if (numbers == 0 || numbers + 2 < texts || std::ranges::any_of(records.subspan(texts), is_text)) return 0;
    size_t name = texts > 0 ? texts - 1 : 0;
    while (name > 0 && records[name].filled == 0) --name;
    return name;
  }
  size_t length = 0;
  while (length < records.size() &&
         (records[length].width != width || is_comment(records[length], width) || is_prose(records[length])))
    ++length;
  if (length < records.size() && options.header != false && is_all_text(records[length], options))
    return length;
  // Without names below them, only lines that are plainly not rows are passed over. The last comment may be
  // the names.
  const bool starts_with_numbers = length < records.size() && holds_number(records[length].first());
  for (length = 0; length + 1 < records.size(); ++length) {
    const Record& record = records[length];
    const bool fits = record.width == width;
    if (is_prose(record) && (!fits || starts_with_numbers || record.filled == 0)) continue;
    if (!is_comment(record, width) || (fits && !is_comment(records[length + 1], width))) break;
  }
  return length;
}

/// Whether its numbers are integers that rise by 1, as years and the default names of pandas do.
bool counts_up(const Record& record) {
  std::vector<int64_t> numbers;
  for (const Cell& cell : record.cells())
    if (const auto number = parse_number(cell.inner(), '.')) {
      if (!number->integer ||
          (!numbers.empty() && (numbers.back() == INT64_MAX || *number->integer != numbers.back() + 1)))
        return false;
      numbers.push_back(*number->integer);
    }
  return numbers.size() > 1;
}

/// What stands below a cell of the first record, without the missing values.
struct Below {
  size_t numbers = 0, texts = 0, equals = 0, integers = 0;
};

std::vector<Below> count_below(std::span<const Cell> tops, std::span<const Record> records,
                               const CsvOptions& options) {
  std::vector<Below> counts(tops.size());
  for (const Record& record : records) {
    const std::vector<Cell> cells = record.cells();
    for (size_t column = 0; column < tops.size(); ++column) {
      const Cell& cell = cells[column];
      if (is_missing(cell, options)) continue;
      Below& below = counts[column];
      ++(holds_number(cell) ? below.numbers : below.texts);
      below.equals += cell.inner() == tops[column].inner();
      below.integers += cell.inner().find_first_not_of("-0123456789") == std::string_view::npos;
    }
  }
  return counts;
}

/// The records must have one width.
bool has_header(std::span<const Record> records, const CsvOptions& options) {
  const Record& first = records[0];
  const std::vector<Cell> tops = first.cells();
  const auto rest = records.subspan(1, std::min(records.size() - 1, sample_size));
  const std::vector<Below> counts = count_below(tops, rest, options);
  const Cell* name = nullptr;  // a text above numbers
  bool has_number = false, recurs = false, has_own_text = false, has_integers_below = false;
  for (size_t column = 0; column < tops.size(); ++column) {
    const Cell& top = tops[column];
    const auto [numbers, texts, equals, integers] = counts[column];
    if (is_missing(top, options)) {
      // A gap among numbers; but the labels of rows often have no name.
      has_number |= numbers > texts && (column > 0 || !top.inner().empty());
      continue;
    }
    if (!holds_number(top) && numbers > texts && name == nullptr) name = &top;
    has_number |= holds_number(top);
    has_integers_below |= holds_number(top) && integers > 0;
    recurs |= !holds_number(top) && equals > 0;
    has_own_text |= !holds_number(top) && equals == 0;
  }
  const auto is_year = [](const Cell& cell) {
    return cell.inner().size() == 4 && leading_digits(cell.inner()) == 4;
  };
  if (name != nullptr) {
    const size_t numbers =
        std::ranges::count_if(tops, [&](const Cell& cell) { return holds_number(cell) && !is_year(cell); });
    if (2 * numbers < first.filled) return true;
    fail("line {}: it is mostly numbers, so {} may be a name or a faulty value; set `header`", first.line,
         shown(name->inner()));
  }
  if (!has_number)
    return has_own_text || (!recurs && first.filled > 0 && is_all_text(first, options) && rest.empty());
  if (rest.empty() || !counts_up(first) || counts_up(rest[0])) return false;
  if (tops[0].inner().empty() && rest[0].first().inner() == "0")
    return true;  // as pandas writes a plain matrix
  const bool is_years = is_year(tops.back()) && tops.back().inner() > "18" && tops.back().inner() < "22";
  if (has_integers_below && !is_years && tops[0].inner() != "0") return false;
  fail("line {}: its numbers count up, so they may be names or data; set `header`", first.line);
}

/// A blank line is no row, except between the values of a single column that is not double-spaced.
void remove_blank_lines(std::vector<Record>& records, size_t width) {
  while (!records.empty() && records.back().filled == 0 && (width > 1 || records.back().is_blank_line()))
    records.pop_back();
  records.erase(records.begin(),
                std::ranges::find_if(records, [](const Record& record) { return !record.is_blank_line(); }));
  const auto are_neighbours = [](const Record& a, const Record& b) {
    return !a.is_blank_line() && !b.is_blank_line();
  };
  if (width > 1 || std::ranges::adjacent_find(records, are_neighbours) == records.end())
    std::erase_if(records, std::mem_fn(&Record::is_blank_line));
}

/// A spreadsheet's row of totals would pass for one huge example.
void expect_no_total(std::span<const Record> rows) {
  const auto is_total = [](const Record& record) {
    std::string word(record.first().inner().substr(0, 12));
    std::ranges::transform(word, word.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return word == "total" || word == "totals" || word == "grand total" || word == "sum";
  };
  if (is_total(rows.back()) && std::ranges::count_if(rows, is_total) == 1)
    fail("line {}: it may be a row of totals; set `skip_footer` to 1, or to 0 if it is data",
         rows.back().line);
}

}  // namespace

bool is_missing(const Cell& cell, const CsvOptions& options) {
  return cell.inner().empty() || std::ranges::find(options.missing, cell.inner()) != options.missing.end();
}

char find_delimiter(std::string_view text, int64_t first_line, const CsvOptions& options) {
  std::vector<Fit> fits;
  for (const char delimiter : {'\t', ';', '|', ','})
    if (const Fit fit(text, first_line, delimiter); fit.width > 1) fits.push_back(fit);
  if (fits.empty()) {
    const Fit spaced(text, first_line, ' ');
    if (spaced.width > 1 && spaced.numeric_share() > 0.5) {
      if (Fit(text, first_line, '\n').numbers == 0 || spaced.width > 4) return ' ';
      fail("line {}: its spaces may part columns or groups of thousands; set `delimiter`", spaced.line);
    }
    // With a fault in the quotes of the first lines, the usual delimiter gives the clearest error.
    return Records(text, first_line, '\n', sample_size).fault.empty() ? '\n' : ',';
  }
  // Of equals, the first in the list above wins; it is in the order of how seldom text holds them.
  for (auto next = fits.begin(); next != fits.end(); ++next) {
    const auto best = std::ranges::max_element(next, fits.end(), {}, &Fit::score);
    std::rotate(next, best, best + 1);
  }
  if (fits.size() > 1 && fits[0].score() == fits[1].score() && fits[0].delimiter != '\t' &&
      fits[0].numeric_share() < 1)
    fail("line {}: both '{}' and '{}' may be the delimiter; set `delimiter`", fits[0].line, fits[0].delimiter,
         fits[1].delimiter);
  return fits[0].delimiter == ',' && is_column_of_decimal_commas(text, first_line, options)
             ? '\n'
             : fits[0].delimiter;
}

Layout find_layout(std::vector<Record> records, const CsvOptions& options) {
  for (int64_t left = options.skip_footer.value_or(0); left > 0 && !records.empty(); records.pop_back())
    left -= records.back().filled > 0;
  const auto wide = std::ranges::find_if(records, [](const Record& record) { return record.width > 1; });
  Layout layout{.width =
                    usual_width(wide != records.end() ? std::span(wide, records.end()) : std::span(records))};
  if (layout.width == 0) fail("the file holds no table");
  trim_columns(records, layout.width);
  remove_blank_lines(records, layout.width);
  if (!options.skip_lines)
    records.erase(records.begin(), records.begin() + title_length(records, layout.width, options));

  for (const Record& record : records)
    if (record.width != layout.width)
      fail("line {}: it has {} {}, but the table has {} columns{}", record.line, record.width,
           record.width == 1 ? "cell" : "cells", layout.width,
           &record == records.data() ? "; if it is not part of the table, set `skip_lines`" : "");
  if (options.header ? *options.header : has_header(records, options)) {
    layout.header = records.front();
    records.erase(records.begin());
  }
  if (!options.skip_footer && records.size() > 2) expect_no_total(records);
  layout.rows = std::move(records);
  return layout;
}

}  // namespace weft::data::csv
