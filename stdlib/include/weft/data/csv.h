#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/column_info.h"
#include "weft/data/dataset.h"

namespace weft::data {

/// What is not given is worked out from the file. Where that is ambiguous, the error names the line and the
/// option that settles it.
struct CsvOptions {
  /// Otherwise a comma, a semicolon, a tab, a bar or spaces. '\n' is none, for a single column.
  std::optional<char> delimiter;
  /// '.' or ','. The other may then group thousands.
  std::optional<char> decimal;
  /// Whether the first row holds the columns' names.
  std::optional<bool> header;
  /// How many lines stand above the table, and how many that are not empty below it.
  std::optional<int64_t> skip_lines, skip_footer;
  /// Cells that count as missing, beside empty ones.
  std::vector<std::string> missing{"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?"};
  /// Columns that are text even where they look like numbers.
  std::vector<std::string> text_columns;
  /// A name that ICU knows, such as "SHIFT_JIS". Otherwise UTF-8, UTF-16, UTF-32 or Windows-1252.
  std::string encoding;
  /// The most bytes that the file may hold, after gzip.
  uint64_t max_bytes = uint64_t{1} << 32;
  /// For some of `text_columns`, cells that are text there although they are listed in `missing`.
  std::map<std::string, std::vector<std::string>> not_missing;
  /// Those of `text_columns` whose cells keep the spaces around them.
  std::vector<std::string> keep_spaces;

  /// Sets an option from a command line's text, as in `set("header", "yes")`. A list gets one more element.
  void set(const std::string& name, const std::string& value);
};

/// The cells of one column: numbers, or texts by their positions in a list.
struct Column {
  /// From the header, or else its position: "0", "1", ...
  std::string name;
  /// For numbers: i64 if each is written as an integer, and else f64 with NaN where one is missing. True and
  /// false are 1 and 0. For text: i64 positions in `categories`, with -1 where one is missing.
  Tensor values;
  /// The different texts in UTF-8, sorted. It is empty for numbers.
  std::vector<std::string> categories;
  /// Whether its numbers were all written as true or false.
  bool is_boolean = false;

  /// Whether `values` are positions in `categories`.
  bool is_text() const { return !categories.empty(); }
};

/// The columns of a CSV file. Names and categories are found as a `NameIndex` finds them.
struct Table {
  std::vector<Column> columns;  ///< in the file's order
  /// Whether the names came from the file.
  bool has_header = false;
  /// For messages: the file.
  std::string source;
  std::vector<int64_t> lines;  ///< for messages: the line that each row starts on

  /// The number of rows, without the header.
  int64_t rows() const { return std::ssize(lines); }
  /// Throws if there is none of that name.
  const Column& operator[](std::string_view name) const;

  /// [rows, names]. Text gives its positions in `categories`, and a missing value NaN. It throws for a value
  /// that an integer type cannot hold, or that overflows a float type.
  Tensor tensor(const std::vector<std::string>& names, DType dtype = f32) const;
  /// The same for the columns that a model's port names. Text gives its position among the port's categories,
  /// or `unseen_category`. Read the file with `options_for(wanted)`.
  Tensor matched(const std::vector<ColumnInfo>& wanted, DType dtype = f32) const;
  /// The names of all columns but `excluded` and a first one without a name, which is the row labels that
  /// pandas and R write. Throws if one is text, since its positions would pass for quantities.
  std::vector<std::string> numeric_names(const std::vector<std::string>& excluded = {}) const;
  /// One column as the targets, [rows], and the `numeric_names` of the rest as the inputs. Targets of text or
  /// integers are i64. Throws if a target is missing.
  Dataset dataset(const std::string& target, DType dtype = f32) const;
};

/// Options under which a file has a header, unless the names are positions, columns with categories are
/// text, and a category does not count as missing in its column.
CsvOptions options_for(const std::vector<ColumnInfo>& wanted);

/// Reads a CSV file as spreadsheets and scripts save it, plain or compressed with gzip. docs/data.md has the
/// rules.
///
///     const Table table = read_csv("iris.csv");
///     const auto [x, y] = table.dataset("species");  // y indexes table["species"].categories
Table read_csv(const std::filesystem::path& path, const CsvOptions& options = {});
/// The same for a file's contents.
Table parse_csv(std::string contents, const CsvOptions& options = {});

}  // namespace weft::data
