#include "weft/ml/table.h"

#include <cstring>
#include <set>

#include "core/host.h"
#include "weft/data/csv.h"
#include "weft/data/names.h"
#include "weft/runtime/fail.h"

namespace weft::ml {
namespace {

template <class From, class To>
bool try_convert(const Tensor& from, const Tensor& to) {
  if (from.dtype() != dtype_of<From>() || to.dtype() != dtype_of<To>()) return false;
  std::copy_n(from.data<From>(), from.size(), to.data<To>());
  return true;
}

[[noreturn]] void reject_name(const std::string& name, const Columns& columns) {
  constexpr size_t most_listed = 50;
  if (columns.empty()) fail("there is no column '{}': the columns have no names", name);
  std::string names;
  for (size_t j = 0; j < std::min(columns.size(), most_listed); ++j)
    names += (j == 0 ? "" : ", ") + columns[j].name;
  fail("there is no column '{}'; there are: {}{}", name, names, columns.size() > most_listed ? ", ..." : "");
}

}  // namespace

Tensor as_type(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result = Tensor::uninitialized({dtype, tensor.shape()});
  const bool is_done =
      try_convert<float, double>(tensor, result) || try_convert<double, float>(tensor, result) ||
      try_convert<int64_t, double>(tensor, result) || try_convert<int32_t, int64_t>(tensor, result) ||
      try_convert<uint8_t, float>(tensor, result) || try_convert<uint8_t, double>(tensor, result);
  return is_done ? result : tensor.to(dtype);
}

std::vector<double> to_doubles(const Tensor& tensor) {
  const Tensor wide = as_type(tensor, f64);
  return {wide.data<double>(), wide.data<double>() + wide.size()};
}

Tensor take_rows(const Tensor& tensor, std::span<const int64_t> positions) {
  if (tensor.rank() == 0) fail("a tensor of rank 0 has no rows");
  Shape shape = tensor.shape();
  const int64_t rows = std::exchange(shape[0], std::ssize(positions));
  Tensor result = Tensor::uninitialized({tensor.dtype(), shape});
  const size_t pitch = rows == 0 ? 0 : tensor.bytes() / rows;
  std::byte* next = result.raw();
  for (const int64_t position : positions) {
    if (position < 0 || position >= rows) fail("{} has no row {}", to_string(tensor.type()), position);
    next = std::copy_n(tensor.raw() + position * pitch, pitch, next);
  }
  return result;
}

Tensor tile_of_rows(const Tensor& tensor, int64_t first, int64_t count) {
  if (first + count <= tensor.shape()[0]) return tensor.rows(first, first + count);
  std::vector<int64_t> positions(count);
  for (int64_t i = 0; i < count; ++i) positions[i] = std::min(first + i, tensor.shape()[0] - 1);
  return take_rows(tensor, positions);
}

Tensor take_columns(const Tensor& matrix, std::span<const int64_t> positions) {
  const int64_t rows = matrix.shape()[0], columns = matrix.shape()[1];
  Tensor result = Tensor::uninitialized({matrix.dtype(), {rows, std::ssize(positions)}});
  const size_t width = size_of(matrix.dtype());
  std::byte* next = result.raw();
  for (int64_t row = 0; row < rows; ++row)
    for (const int64_t column : positions)
      next = std::copy_n(matrix.raw() + (row * columns + column) * width, width, next);
  return result;
}

struct Table::Origin {
  std::string source;
  std::vector<int64_t> lines;
};

Table::Table(Tensor values, Columns columns) : values(std::move(values)), columns(std::move(columns)) {
  if (this->columns.empty()) return;
  const Shape& shape = this->values.shape();
  if (shape.empty() || shape.size() > 2 || std::ssize(this->columns) != (shape.size() == 1 ? 1 : shape[1]))
    fail("Table: {} does not have {} columns", to_string(this->values.type()), this->columns.size());
  std::set<std::string_view> names;
  for (const ColumnInfo& column : this->columns)
    if (!names.insert(column.name).second) fail("Table: two columns are named '{}'", column.name);
}

Table::Table(const data::Table& csv, DType dtype)
    : origin_(std::make_shared<Origin>(Origin{csv.source, csv.lines})) {
  std::vector<std::string> names;
  for (const data::Column& column : csv.columns)
    if (!column.name.empty()) columns.push_back({names.emplace_back(column.name), column.categories});
  values = csv.tensor(names, dtype);
}

Table Table::of_texts(std::string name, const std::vector<std::string>& texts) {
  const std::set<std::string> distinct(texts.begin(), texts.end());
  ColumnInfo column{std::move(name), {distinct.begin(), distinct.end()}};
  std::vector<int64_t> codes;
  codes.reserve(texts.size());
  for (const std::string& text : texts)
    codes.push_back(std::ranges::lower_bound(column.categories, text) - column.categories.begin());
  return {Tensor::from(codes), {std::move(column)}};
}

int64_t Table::find(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &ColumnInfo::name);
  return found != columns.end() ? found - columns.begin() : find_all({std::string(name)})[0];
}

std::vector<int64_t> Table::find_all(const std::vector<std::string>& names) const {
  const data::NameIndex index(columns, &ColumnInfo::name);
  std::vector<int64_t> positions;
  positions.reserve(names.size());
  for (const std::string& name : names) {
    const std::optional<size_t> position = index.find(name);
    if (!position) reject_name(name, columns);
    positions.push_back(static_cast<int64_t>(*position));
  }
  return positions;
}

Table Table::column(std::string_view name) const {
  Table result = select({std::string(name)});
  result.values = result.values.reshape({rows()});
  return result;
}

Table Table::select(const std::vector<std::string>& names) const {
  const std::vector<int64_t> positions = find_all(names);
  // A column "a" does not stand for "A" if both are wanted.
  const data::NameIndex wanted(names);
  Columns chosen;
  for (size_t j = 0; j < names.size(); ++j) {
    const std::string& own = chosen.emplace_back(columns[positions[j]]).name;
    if (own != names[j] && wanted.find(own) != j) reject_name(names[j], columns);
  }
  Table result(take_columns(values.rank() == 1 ? values.reshape({rows(), 1}) : values, positions),
               std::move(chosen));
  result.origin_ = origin_;
  return result;
}

Table Table::drop(const std::vector<std::string>& names) const {
  if (names.empty()) return *this;
  std::vector<bool> is_dropped(columns.size());
  for (const int64_t position : find_all(names)) is_dropped[position] = true;
  std::vector<std::string> others;
  for (size_t j = 0; j < columns.size(); ++j)
    if (!is_dropped[j]) others.push_back(columns[j].name);
  return select(others);
}

Table Table::take(const std::vector<int64_t>& positions) const {
  Table result(take_rows(values, positions), columns);
  if (origin_ == nullptr || std::ssize(origin_->lines) != rows()) return result;
  Origin origin{origin_->source};
  for (const int64_t position : positions) origin.lines.push_back(origin_->lines[position]);
  result.origin_ = std::make_shared<Origin>(std::move(origin));
  return result;
}

std::string Table::place_of(int64_t row) const {
  // The values may have been replaced since.
  if (origin_ == nullptr || std::ssize(origin_->lines) != rows()) return fmt::format("row {}", row);
  return fmt::format("line {}{}{}", origin_->lines.at(row), origin_->source.empty() ? "" : " of ",
                     origin_->source);
}

}  // namespace weft::ml
