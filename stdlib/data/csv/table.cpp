#include <cmath>
#include <functional>

#include "column_index.h"
#include "records.h"
#include "weft/data/csv.h"
#include "weft/data/names.h"
#include "weft/runtime/elements.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/suggest.h"

namespace weft::data {
namespace {

[[noreturn]] void reject(const Table& table, const std::string& message) {
  fail("{}{}{}", table.source, table.source.empty() ? "" : ": ", message);
}

[[noreturn]] void reject(const Table& table, const Column& column, int64_t row, const std::string& message) {
  reject(table, fmt::format("line {}: the column {} {}", table.lines[row], csv::shown(column.name), message));
}

/// With NaN for a missing text.
Tensor numbers_of(const Column& column) {
  if (!column.is_text()) return column.values;
  Tensor positions = column.values.to(f64);
  std::ranges::replace(positions.span<double>(), -1.0, NAN);
  return positions;
}

void expect_numbers(const Table& table, const Column& column) {
  for (int64_t row = 0; column.is_text() && row < table.rows(); ++row)
    if (const auto label = column.values.get(row).as<int64_t>(); label >= 0)
      reject(table, column, row,
             fmt::format("has the text {} where numbers are needed", csv::shown(column.categories[label])));
}

[[noreturn]] void reject_name(const Table& table, std::string_view name) {
  std::vector<std::string> names;
  std::ranges::transform(table.columns, std::back_inserter(names), &Column::name);
  reject(table, fmt::format("there is no column {}{}", csv::shown(name),
                            table.has_header ? did_you_mean(name, names) : ": the file has no header"));
}

const Column& column_named(const Table& table, const csv::ColumnIndex& index, std::string_view name) {
  const std::optional<size_t> position = index.find(name);
  if (!position) reject_name(table, name);
  return table.columns[*position];
}

Tensor converted(const Table& table, const Column& column, DType dtype) {
  const Tensor numbers = numbers_of(column);
  Tensor result = numbers.to(dtype);
  if (const std::optional<int64_t> row = first_misfit(numbers, result)) {
    const Scalar value = numbers.get(*row);
    reject(
        table, column, *row,
        fmt::format("has {}, which {} cannot hold",
                    std::isnan(value.as<double>()) ? "a missing value" : to_string(value), name_of(dtype)));
  }
  return result;
}

/// The matrix of `width` columns that `column_at` gives. It takes enough of them at a time to fill a cache
/// line.
Tensor matrix_of(const Table& table, size_t width, DType dtype,
                 const std::function<Column(size_t)>& column_at) {
  constexpr size_t group_size = 16;
  const size_t rows = table.rows(), size = size_of(dtype);
  Tensor result = Tensor::uninitialized({dtype, {table.rows(), static_cast<int64_t>(width)}});
  for (size_t first = 0; first < width; first += group_size) {
    std::vector<Tensor> group;
    for (size_t position = first; position < std::min(first + group_size, width); ++position)
      group.push_back(converted(table, column_at(position), dtype));
    for (size_t row = 0; row < rows; ++row) {
      std::byte* next = result.raw() + (row * width + first) * size;
      for (const Tensor& column : group) next = std::copy_n(column.raw() + row * size, size, next);
    }
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// As when they were read from a file that has a space after each comma.
bool has_outer_spaces(const std::vector<std::string>& categories) {
  return std::ranges::any_of(categories, [](const std::string& text) { return trimmed(text) != text; });
}

/// A column of text as positions among other categories.
Column recoded(const Table& table, const Column& column, const std::vector<std::string>& categories) {
  const NameIndex index(categories);
  std::multimap<std::string_view, size_t> without_spaces;
  if (has_outer_spaces(categories))
    for (size_t position = 0; const std::string& text : categories)
      without_spaces.emplace(trimmed(text), position++);
  std::vector<double> codes;
  for (const std::string& label : column.categories) {
    std::optional<size_t> position = index.find(label);
    if (!position && without_spaces.count(trimmed(label)) == 1)
      position = without_spaces.find(trimmed(label))->second;
    codes.push_back(position ? static_cast<double>(*position) : unseen_category);
  }
  const Tensor values = numbers_of(column).to(f64);
  for (int64_t row = 0; row < table.rows(); ++row) {
    double& cell = values.data<double>()[row];
    if (std::isnan(cell)) continue;
    if (!column.is_text()) reject(table, column, row, "has categories, so list it in `text_columns`");
    cell = codes[static_cast<size_t>(cell)];
  }
  return {column.name, values};
}

}  // namespace

const Column& Table::operator[](std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found != columns.end() ? *found
                                : column_named(*this, csv::ColumnIndex(columns, &Column::name), name);
}

Tensor Table::tensor(const std::vector<std::string>& names, DType dtype) const {
  const csv::ColumnIndex index(columns, &Column::name);
  return matrix_of(*this, names.size(), dtype,
                   [&](size_t position) { return column_named(*this, index, names[position]); });
}

Tensor Table::matched(const std::vector<ColumnInfo>& wanted, DType dtype) const {
  const csv::ColumnIndex index(columns, &Column::name), wanted_index(wanted, &ColumnInfo::name);
  return matrix_of(*this, wanted.size(), dtype, [&](size_t position) {
    const auto& [name, categories] = wanted[position];
    const Column& column = column_named(*this, index, name);
    // A column "a" does not stand for "A" if both are wanted.
    if (column.name != name && wanted_index.find(column.name) != position) reject_name(*this, name);
    if (categories.empty()) expect_numbers(*this, column);
    return categories.empty() ? column : recoded(*this, column, categories);
  });
}

CsvOptions options_for(const std::vector<ColumnInfo>& wanted) {
  CsvOptions options;
  for (const auto& [name, categories] : wanted) {
    if (name.find_first_not_of("0123456789") != std::string::npos) options.header = true;
    if (!categories.empty()) options.text_columns.push_back(name);
    if (has_outer_spaces(categories)) options.keep_spaces.push_back(name);
    for (const std::string& marker : options.missing)
      if (std::ranges::count(categories, marker, trimmed) > 0) options.not_missing[name].push_back(marker);
  }
  return options;
}

std::vector<std::string> Table::numeric_names(const std::vector<std::string>& excluded) const {
  const csv::ColumnIndex index(columns, &Column::name);
  std::vector<bool> is_excluded(columns.size());
  for (const std::string& name : excluded)
    if (const std::optional<size_t> position = index.find(name)) is_excluded[*position] = true;
  std::vector<std::string> names;
  for (size_t position = 0; position < columns.size(); ++position) {
    const Column& column = columns[position];
    if (column.name.empty() || is_excluded[position]) continue;
    expect_numbers(*this, column);
    names.push_back(column.name);
  }
  return names;
}

Dataset Table::dataset(const std::string& target, DType dtype) const {
  const Column& column = (*this)[target];
  const Tensor targets = numbers_of(column);
  for (int64_t row = 0; row < rows(); ++row)
    if (std::isnan(targets.get(row).as<double>()))
      reject(*this, column, row, "is the target, but has a missing value");
  return {tensor(numeric_names({target}), dtype),
          tensor({target}, column.values.dtype() == i64 ? i64 : dtype).reshape({rows()})};
}

}  // namespace weft::data
