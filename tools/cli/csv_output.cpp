#include "csv_output.h"

#include <fmt/format.h>

#include <cmath>

namespace weft::cli {
namespace {

/// Whether a spreadsheet would evaluate it. A sign alone, or before a number, does no harm.
bool is_formula(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  if (text.starts_with('=') || text.starts_with('@')) return true;
  return (text.starts_with('+') || text.starts_with('-')) &&
         text.find_first_not_of("0123456789.", 1) != std::string_view::npos;
}

// Spreadsheets also cut at semicolons and tabs, and take what follows an apostrophe as text.
std::string cell_of(std::string_view text) {
  const std::string mark = is_formula(text) ? "'" : "";
  if (!text.empty() && text.find_first_of(",;\t\"\r\n") == std::string_view::npos)
    return mark + std::string(text);
  std::string cell = '"' + mark;
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string cell_of(const ColumnInfo& column, Scalar value, DType dtype) {
  const auto number = value.as<double>();
  if (number >= 0 && number < column.categories.size() && number == std::floor(number))
    return cell_of(column.categories[value.as<size_t>()]);
  return dtype == f32 ? fmt::to_string(value.as<float>()) : to_string(value);
}

}  // namespace

std::string csv_of(const Port& port, const Tensor& values) {
  const int64_t width = std::ssize(port.columns);
  std::string text;
  for (int64_t i = -width; i < values.size(); ++i) {
    const int64_t column = (i + width) % width;
    text += i < 0 ? cell_of(port.columns[column].name)
                  : cell_of(port.columns[column], values.get(i), values.dtype());
    text += column + 1 < width ? ',' : '\n';
  }
  return text;
}

}  // namespace weft::cli
