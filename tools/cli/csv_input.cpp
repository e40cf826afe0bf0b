#include "csv_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "escape.h"
#include "file_kind.h"
#include "model.h"
#include "weft/data/csv.h"
#include "weft/onnx.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/suggest.h"

namespace weft::cli {
namespace {

std::vector<Port> onnx_inputs(const std::filesystem::path& path) {
  std::vector<Port> ports;
  const auto model = onnx::Model::load(path);
  for (const onnx::Declaration& input : model.inputs()) {
    Shape shape;
    for (const onnx::Dimension& axis : input.shape.value_or(std::vector<onnx::Dimension>(2)))
      shape.push_back(axis.size.value_or(-1));
    ports.push_back({input.name, {input.dtype.value_or(f32), shape}});
  }
  return ports;
}

std::vector<Port> graph_inputs(const ModelOptions& options) {
  std::vector<Port> ports;
  const Model model(options);
  for (const Signature& entry : model.entries())
    ports.insert(ports.end(), entry.inputs.begin(), entry.inputs.end());
  return ports;
}

data::Table read_table(const std::filesystem::path& path, const Port& port,
                       const std::map<std::string, std::string>& settings) {
  data::CsvOptions options = data::options_for(port.columns);
  for (const auto& [name, value] : settings) options.set(name, value);
  try {
    return data::read_csv(path, options);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find('`') == std::string_view::npos) throw;
    fail("{}\nAn option is set as in --csv header=yes.", error.what());
  }
}

/// The first cell in each column for which `complaint(row, position)` has something to say.
std::string list_cells(const data::Table& table, const Port& port, const auto& complaint) {
  constexpr size_t most_listed = 10;
  std::string list;
  std::set<size_t> listed;
  for (int64_t row = 0; row < table.rows(); ++row)
    for (size_t position = 0; position < port.columns.size() && listed.size() < most_listed; ++position)
      if (const std::string what = listed.contains(position) ? "" : complaint(row, position); !what.empty()) {
        listed.insert(position);
        list += fmt::format("\n{}: line {}: the column '{}' has {}", table.source, table.lines[row],
                            printable(port.columns[position].name), what);
      }
  return list;
}

/// Unseen categories and infinities, or if there are none, missing values, which many models take.
std::string remarks_on(const data::Table& table, const Port& port, const Tensor& matrix) {
  const Tensor wide = matrix.to(f64);
  const auto cell = [cells = wide.data<double>(), width = port.columns.size()](int64_t row, size_t position) {
    return cells[row * width + position];
  };
  const std::string faults = list_cells(table, port, [&](int64_t row, size_t position) -> std::string {
    const ColumnInfo& wanted = port.columns[position];
    if (std::isinf(cell(row, position))) return "an infinity";
    if (wanted.categories.empty() || cell(row, position) != unseen_category) return {};
    const data::Column& column = table[wanted.name];
    return fmt::format("'{}', which is not among its categories",
                       fitted(column.categories[column.values.data<int64_t>()[row]], 40));
  });
  return !faults.empty() ? faults : list_cells(table, port, [&](int64_t row, size_t position) {
    return std::isnan(cell(row, position)) ? "a missing value" : "";
  });
}

}  // namespace

Port declared_input(const ModelOptions& options, const std::string& name) {
  const std::vector<Port> ports =
      model_kind(options.path) == ModelKind::onnx ? onnx_inputs(options.path) : graph_inputs(options);
  if (const auto found = std::ranges::find(ports, name, &Port::name); found != ports.end()) {
    Port port = *found;
    if (const auto given = options.shapes.find(name); given != options.shapes.end())
      port.type.shape = given->second;
    return port;
  }
  std::vector<std::string> names;
  std::ranges::transform(ports, std::back_inserter(names), &Port::name);
  fail("{}: there is no input named '{}'{}", options.path.string(), name, did_you_mean(name, names));
}

Tensor read_csv_input(const std::filesystem::path& path, const Port& port,
                      const std::map<std::string, std::string>& settings, std::string& remarks) {
  const data::Table table = read_table(path, port, settings);
  Tensor matrix = port.columns.empty() ? table.tensor(table.numeric_names(), port.type.dtype)
                                       : table.matched(port.columns, port.type.dtype);
  if (!port.columns.empty()) remarks += remarks_on(table, port, matrix);
  const int64_t rows = matrix.shape()[0], columns = matrix.shape()[1];
  if (rows == 0) fail("{}: the file has names, but no rows", path.string());
  const Shape& declared = port.type.shape;
  if (declared.size() == 2) return matrix;
  if (declared.size() == 1 && std::min(rows, columns) == 1) return matrix.reshape({matrix.size()});
  if (declared.empty() && matrix.size() == 1) return matrix.reshape({});
  if (declared.size() > 2 &&
      std::all_of(declared.begin() + 1, declared.end(), [](int64_t extent) { return extent >= 0; })) {
    Shape shape = declared;
    shape[0] = rows;
    if (element_count(shape) == matrix.size()) return matrix.reshape(shape);
    // One image or sequence, spread over the rows.
    shape[0] = 1;
    if (shape.back() == columns && element_count(shape) == matrix.size()) return matrix.reshape(shape);
  }
  fail("{}: {} rows of {} columns do not fill the input '{}', which is {}{}", path.string(), rows, columns,
       port.name, to_string(declared),
       std::ranges::count(declared, -1) > 1 ? "; give its shape with --shape" : "");
}

}  // namespace weft::cli
