#include <cmath>
#include <map>

#include "records.h"
#include "weft/data/csv.h"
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

Scalar cell_of(const Column& column, int64_t row) {
  const Scalar value = column.values.get(row);
  return column.is_text() && value.as<int64_t>() < 0 ? Scalar(NAN) : value;
}

bool holds(DType dtype, Scalar value) {
  const auto exact = value.as<double>(), kept = value.to(dtype).as<double>();
  if (is_float(dtype)) return std::isfinite(kept) || !std::isfinite(exact);
  // A double of 2^63 or 2^64 would saturate to an integer that rounds back to it.
  return kept == exact && (value.kind() != f64 || exact < (dtype == u64 ? 0x1p64 : 0x1p63));
}

}  // namespace

const Column& Table::operator[](std::string_view name) const {
  std::vector<std::string> names;
  if (const auto found = std::ranges::find(columns, name, &Column::name); found != columns.end())
    return *found;
  std::ranges::transform(columns, std::back_inserter(names), &Column::name);
  reject(*this, fmt::format("there is no column {}{}", csv::shown(name),
                            has_header ? did_you_mean(name, names) : ": the file has no header"));
}

Tensor Table::tensor(const std::vector<std::string>& names, DType dtype) const {
  const int64_t width = std::ssize(names);
  Tensor result = Tensor::uninitialized({dtype, {rows(), width}});
  for (int64_t position = 0; position < width; ++position) {
    const Column& column = (*this)[names[position]];
    for (int64_t row = 0; row < rows(); ++row) {
      const Scalar value = cell_of(column, row);
      if (!holds(dtype, value))
        reject(*this, column, row,
               fmt::format("has {}, which {} cannot hold",
                           std::isnan(value.as<double>()) ? "a missing value" : to_string(value),
                           name_of(dtype)));
      result.set(row * width + position, value);
    }
  }
  return result;
}

Tensor Table::matched(const std::vector<ColumnInfo>& wanted, DType dtype) const {
  Table recoded{.has_header = has_header, .source = source, .lines = lines};
  std::vector<std::string> names;
  for (const auto& [name, categories] : wanted) {
    const Column& column = recoded.columns.emplace_back((*this)[names.emplace_back(name)]);
    if (categories.empty()) continue;
    std::vector<double> codes, values(rows(), NAN);
    std::map<std::string_view, double> positions;
    for (size_t i = 0; i < categories.size(); ++i) positions.emplace(categories[i], i);
    for (const std::string& label : column.categories) {
      const auto found = positions.find(label);
      codes.push_back(found == positions.end() ? unseen_category : found->second);
    }
    for (int64_t row = 0; row < rows(); ++row) {
      const auto cell = cell_of(column, row).as<double>();
      if (std::isnan(cell)) continue;
      if (!column.is_text()) reject(*this, column, row, "has categories, so list it in `text_columns`");
      values[row] = codes[static_cast<size_t>(cell)];
    }
    recoded.columns.back() = {name, Tensor::from(values)};
  }
  recoded.numeric_names();  // refuses text in the others
  return recoded.tensor(names, dtype);
}

CsvOptions options_for(const std::vector<ColumnInfo>& wanted) {
  CsvOptions options;
  for (const auto& [name, categories] : wanted) {
    if (name.find_first_not_of("0123456789") != std::string::npos) options.header = true;
    if (!categories.empty()) options.text_columns.push_back(name);
  }
  return options;
}

std::vector<std::string> Table::numeric_names(const std::vector<std::string>& excluded) const {
  std::vector<std::string> names;
  for (const Column& column : columns) {
    if (column.name.empty() || std::ranges::count(excluded, column.name) > 0) continue;
    for (int64_t row = 0; column.is_text() && row < rows(); ++row)
      if (const auto label = column.values.get(row).as<int64_t>(); label >= 0)
        reject(*this, column, row,
               fmt::format("has the text {} where numbers are needed", csv::shown(column.categories[label])));
    names.push_back(column.name);
  }
  return names;
}

Dataset Table::dataset(const std::string& target, DType dtype) const {
  const Column& column = (*this)[target];
  for (int64_t row = 0; row < rows(); ++row)
    if (std::isnan(cell_of(column, row).as<double>()))
      reject(*this, column, row, "is the target, but has a missing value");
  return {tensor(numeric_names({target}), dtype),
          tensor({target}, column.values.dtype() == i64 ? i64 : dtype).reshape({rows()})};
}

}  // namespace weft::data
