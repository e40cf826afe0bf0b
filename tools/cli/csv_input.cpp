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

std::vector<Port> onnx_inputs(const ModelOptions& options, bool is_all) {
  std::vector<Port> ports;
  const auto model = onnx::Model::load(options.path);
  std::vector<onnx::Declaration> inputs =
      is_all || options.outputs.empty() ? model.inputs() : model.inputs_of(options.outputs);
  if (is_all) inputs.insert(inputs.end(), model.optional_inputs().begin(), model.optional_inputs().end());
  for (const onnx::Declaration& input : inputs) {
    Shape shape;
    for (const onnx::Dimension& axis : input.shape.value_or(std::vector<onnx::Dimension>(2)))
      shape.push_back(axis.size.value_or(-1));
    ports.push_back(
        {.name = input.name, .type = {input.dtype.value_or(f32), shape}, .columns = input.columns});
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

/// Those that a run needs, or all that it may be given.
std::vector<Port> declared_inputs(const ModelOptions& options, bool is_all) {
  return model_kind(options.path) == ModelKind::onnx ? onnx_inputs(options, is_all) : graph_inputs(options);
}

using Settings = std::map<std::string, std::string>;

data::CsvOptions with_settings(data::CsvOptions options, const Settings& settings) {
  for (const auto& [name, value] : settings) options.set(name, value);
  return options;
}

data::Table read_table(const std::filesystem::path& path, const data::CsvOptions& options) {
  try {
    return data::read_csv(path, options);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find('`') == std::string_view::npos) throw;
    fail("{}\nAn option is set as in --csv header=yes.", error.what());
  }
}

bool is_one_column(const Port& port) {
  const Shape& shape = port.type.shape;
  return shape.size() == 1 || (shape.size() == 2 && shape[1] == 1);
}

/// Whether its columns are all text, and have their positions for names.
bool is_text_by_position(const Port& port) {
  for (size_t position = 0; const auto& [name, categories] : port.columns)
    if (categories.empty() || name != std::to_string(position++)) return false;
  return !port.columns.empty();
}

/// The table for such a port. Only its categories can tell a header from a row.
data::Table read_text_by_position(const std::filesystem::path& path, const Port& port,
                                  const Settings& settings) {
  data::CsvOptions options = with_settings(data::options_for(port.columns), settings);
  const std::optional<bool> has_header = std::exchange(options.header, false);
  data::Table table = read_table(path, options);
  if (table.columns.size() != port.columns.size())
    fail("{}: it has {} columns, but the input '{}' has {}", path.string(), table.columns.size(), port.name,
         port.columns.size());
  if (table.rows() == 0) return table;
  const Tensor cells = table.matched(port.columns, f64);
  if (!has_header && std::none_of(cells.data<double>(), cells.data<double>() + port.columns.size(),
                                  [](double cell) { return cell >= 0; }))
    fail(
        "{}: line {}: the model knows none of its texts, so they may be names or data; say which with --csv "
        "header=yes or --csv header=no",
        path.string(), table.lines[0]);
  if (!has_header.value_or(false)) return table;
  table.lines.erase(table.lines.begin());
  for (data::Column& column : table.columns) {
    const Tensor rest(column.values.dtype(), {table.rows()});
    std::ranges::copy(column.values.raw_span().subspan(size_of(rest.dtype())), rest.raw());
    column.values = rest;
  }
  return table;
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
  const std::vector<Port> ports = declared_inputs(options, true);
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
  const data::Table table = is_text_by_position(port)
                                ? read_text_by_position(path, port, settings)
                                : read_table(path, with_settings(data::options_for(port.columns), settings));
  // An input of one column may have it in a wider table, under its own name. A vector may also be one row.
  const bool is_picked =
      port.columns.empty() && is_one_column(port) && table.has_header &&
      (table.rows() > 1 || port.type.shape.size() == 2) &&
      std::ranges::count(table.columns, "", &data::Column::name) + 1 < std::ssize(table.columns);
  Tensor matrix = is_picked              ? table.matched({{port.name}}, port.type.dtype)
                  : port.columns.empty() ? table.tensor(table.numeric_names(), port.type.dtype)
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

TensorMap read_table_inputs(const RunOptions& options, std::string& remarks) {
  std::vector<Port> ports;
  std::vector<ColumnInfo> wanted;
  for (Port& port : declared_inputs(options.model, false)) {
    if (options.inputs.contains(port.name) || options.model.constants.contains(port.name) ||
        std::ranges::count(ports, port.name, &Port::name) > 0)
      continue;
    const Shape& shape = port.type.shape;
    if (port.columns.empty() && is_one_column(port)) port.columns = {{port.name}};
    if (port.columns.empty() || is_text_by_position(port))
      fail("{0}: the input '{1}' is {2}, and does not name its columns; pass it with --input {1}=FILE",
           options.model.path.string(), port.name, to_string(shape));
    wanted.insert(wanted.end(), port.columns.begin(), port.columns.end());
    ports.push_back(port);
  }
  const data::Table table = read_table(options.table, with_settings(data::options_for(wanted), options.csv));
  if (table.rows() == 0) fail("{}: the file has names, but no rows", options.table.string());
  TensorMap tensors;
  for (const Port& port : ports) {
    const Tensor matrix = table.matched(port.columns, port.type.dtype);
    remarks += remarks_on(table, port, matrix);
    tensors[port.name] = port.type.shape.size() == 1 ? matrix.reshape({matrix.size()}) : matrix;
  }
  return tensors;
}

}  // namespace weft::cli
