#include "columns.h"
#include "data/stream.h"
#include "encoding.h"
#include "weft/runtime/fail.h"

namespace weft::data {

using namespace csv;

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

  Records records(text, line, *delimiter);
  if (!records.fault.empty()) fail("{}", records.fault);
  const Layout layout = find_layout(std::move(records.all), options);
  Table table{.columns = columns_of(layout, *delimiter, options), .has_header = layout.header.has_value()};
  table.lines.reserve(layout.rows.size());
  for (const Record& record : layout.rows) table.lines.push_back(record.line);
  return table;
}

Table read_csv(const std::filesystem::path& path, const CsvOptions& options) try {
  Table table = parse_csv(Stream(path).read_all(options.max_bytes), options);
  table.source = path.string();
  return table;
} catch (const Error& error) {
  fail("{}: {}", path.string(), error.what());
}

}  // namespace weft::data
