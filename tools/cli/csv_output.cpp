#include "csv_output.h"

#include <fmt/format.h>

#include <cmath>

namespace weft::cli {
namespace {

std::string cell_of(std::string_view text) {
  if (!text.empty() && text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(text);
  std::string cell = "\"";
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
