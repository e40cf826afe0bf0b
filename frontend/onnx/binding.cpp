#include "binding.h"

#include <fmt/format.h>

#include <algorithm>

#include "columns.h"
#include "expression.h"
#include "order.h"
#include "text.h"
#include "weft/ops/lengths.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/suggest.h"

namespace weft::onnx {
namespace {

// Each is compiled.
constexpr size_t max_entries = 1024;

std::vector<Dimension> axes_of(const Declaration& declaration) {
  return declaration.shape.value_or(std::vector<Dimension>());
}

bool has_unnamed_first_axis(const Declaration& declaration) {
  const std::vector<Dimension> axes = axes_of(declaration);
  return !axes.empty() && !axes[0].size && axes[0].symbol.empty();
}

/// The value of `--shape` for an input, with N for each size that is open.
std::string shape_to_fill(const std::optional<Shape>& shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape.value_or(Shape())) sizes.push_back(size < 0 ? "N" : std::to_string(size));
  return shape ? fmt::to_string(fmt::join(sizes, "x")) : "AxB...";
}

bool starts_with(const Declaration& declaration, const std::string& symbol) {
  const std::vector<Dimension> axes = axes_of(declaration);
  return !axes.empty() && axes[0].symbol == symbol &&
         std::ranges::count(axes, symbol, &Dimension::symbol) == 1;
}

}  // namespace

std::optional<std::string> misfit(const Declaration& input, const TensorType& type) {
  const auto fits = [](const Dimension& axis, int64_t extent) {
    return axis.size.value_or(extent) == extent;
  };
  if (!input.dtype && !input.columns.empty())
    return fmt::format("the input {} must be a vector, or a matrix of a fixed number of columns up to {}",
                       to_string(input), max_text_columns);
  if (!input.dtype) return fmt::format("the input '{}' is not a tensor of a type that weft has", input.name);
  if (input.dtype == type.dtype && (!input.shape || std::ranges::equal(*input.shape, type.shape, fits)))
    return std::nullopt;
  return fmt::format("expected the input {}, found {}", to_string(input), to_string(type));
}

std::vector<std::string> existing_values(const Definition& definition, const std::vector<std::string>& names,
                                         Obstacles& obstacles) {
  const Subgraph& graph = definition.graph;
  std::vector<std::string> known = graph.inputs, existing;
  for (const Operation& operation : graph.operations)
    known.insert(known.end(), operation.outputs.begin(), operation.outputs.end());
  std::erase(known, "");
  for (const std::string& name : names) {
    if (std::ranges::count(graph.outputs, name) == 0 && std::ranges::count(known, name) == 0)
      obstacles.add(fmt::format("there is no value '{}'{}", name, did_you_mean(name, known)));
    else if (std::ranges::count(existing, name) == 0)
      existing.push_back(name);
  }
  return existing;
}

Binding::Binding(const Definition& definition, const GraphOptions& options, Obstacles& obstacles)
    : definition_(definition), options_(options), obstacles_(obstacles) {
  for (const auto* inputs : {&definition.inputs, &definition.optional_inputs})
    for (const Declaration& input : *inputs)
      for (const Dimension& axis : axes_of(input))
        if (!axis.symbol.empty() && std::ranges::count(symbols_, axis.symbol) == 0)
          symbols_.push_back(axis.symbol);
  choose_ports();
  name_first_axes();
  check_options();
  const std::vector<Sizes> all = with_variants(combinations());
  first_sizes_ = all[0];
  report_open_sizes(first_sizes_);
  for (const Sizes& sizes : all) add_entry(sizes);
  batch_ = find_batch();
}

void Binding::choose_ports() {
  const Subgraph& graph = definition_.graph;
  const std::vector<std::string> names =
      existing_values(definition_, options_.outputs.empty() ? graph.outputs : options_.outputs, obstacles_);
  for (const std::string& name : names) {
    const auto declared = std::ranges::find(definition_.outputs, name, &Declaration::name);
    Declaration& output =
        outputs_.emplace_back(declared != definition_.outputs.end() ? *declared : Declaration{name});
    // A ZipMap's result is declared as a sequence of maps, and given as a table.
    output.columns = score_columns(graph, name);
    if (!output.columns.empty()) output.shape = {{}, {std::ssize(output.columns)}};
  }
  const Needs needs(graph, names);
  const bool is_cut = std::ranges::any_of(
      graph.outputs, [&](const std::string& name) { return std::ranges::count(names, name) == 0; });
  const auto is_given = [&](const Declaration& input) {
    return options_.shapes.contains(input.name) || options_.constants.contains(input.name);
  };
  for (const Declaration& input : definition_.inputs)
    if (needs.names.contains(input.name) || is_given(input) || (!is_cut && input.dtype))
      inputs_.push_back(input);
  std::ranges::copy_if(definition_.optional_inputs, std::back_inserter(inputs_), is_given);
}

// The converters of scikit-learn and of tree libraries leave the axis of the rows without a name.
void Binding::name_first_axes() {
  const std::string symbol = "batch";
  if ((!options_.dims.contains(symbol) && !options_.bounds.contains(symbol)) ||
      std::ranges::count(symbols_, symbol) > 0 ||
      std::ranges::none_of(definition_.inputs, has_unnamed_first_axis))
    return;
  symbols_.push_back(symbol);
  for (auto* ports : {&inputs_, &outputs_})
    for (Declaration& port : *ports)
      if (port.shape && has_unnamed_first_axis(port)) port.shape->front().symbol = symbol;
}

void Binding::check_options() const {
  const auto expect_among = [&](const std::string& name, std::string_view kind,
                                const std::vector<std::string>& known) {
    if (std::ranges::count(known, name) > 0) return;
    const std::string guess = did_you_mean(name, known);
    obstacles_.add(fmt::format(
        "there is no {} '{}'{}", kind, name,
        !guess.empty() || known.empty() ? guess : fmt::format("; there are '{}'", fmt::join(known, "', '"))));
  };
  const auto expect_input = [&](const std::string& name) {
    if (std::ranges::count(definition_.optional_inputs, name, &Declaration::name) == 0)
      expect_among(name, "input", definition_.graph.inputs);
  };
  for (const auto& [name, shape] : options_.shapes) expect_input(name);
  for (const auto& [name, tensor] : options_.constants) expect_input(name);
  for (const auto& [name, value] : options_.pad_values) expect_input(name);
  for (const auto& [name, sizes] : options_.dims) expect_among(name, "symbolic size", symbols_);
  for (const std::string& name : options_.padded) expect_among(name, "symbolic size", symbols_);
  for (const auto& [name, range] : options_.bounds) {
    expect_among(name, "symbolic size", symbols_);
    if (range.first < 0 || range.first > range.second || range.second < 1)
      obstacles_.add(
          fmt::format("'{}' is to be from {} to {}, but those must rise, from 0 or more to at least 1", name,
                      range.first, range.second));
    if (range.first == 0 && range.second == 1)
      obstacles_.add(fmt::format("an axis of at most 1 cannot be empty; give '{}' the range 0..2", name));
    if (options_.dims.contains(name)) obstacles_.add(fmt::format("'{}' has both sizes and a bound", name));
  }
  if (!options_.lengths.empty()) {
    expect_among(options_.lengths, "symbolic size", symbols_);
    if (options_.dims.contains(options_.lengths) &&
        std::ranges::count(options_.padded, options_.lengths) == 0)
      obstacles_.add(
          fmt::format("each example is to have its own '{}', so that needs a range, as in --dim {}",
                      options_.lengths, shell_word(options_.lengths + "=1..512")));
  }
  if (options_.max_size.value_or(1) < 1 || options_.max_size.value_or(1) >= INT32_MAX)
    obstacles_.add(fmt::format("the largest size is {}, but must be from 1 to {}",
                               options_.max_size.value_or(0), INT32_MAX - 1));
  if (options_.batch && !options_.batch->empty()) expect_among(*options_.batch, "symbolic size", symbols_);
}

/// Nothing if none is given, or if it is an obstacle.
std::optional<Shape> Binding::given_shape(const Declaration& input) const {
  std::optional<TensorType> type;
  if (options_.shapes.contains(input.name))
    type = {input.dtype.value_or(f32), options_.shapes.at(input.name)};
  if (options_.constants.contains(input.name)) type = options_.constants.at(input.name).type();
  const auto reason = type || !input.dtype ? misfit(input, type.value_or(TensorType())) : std::nullopt;
  if (reason) obstacles_.add(*reason);
  return type && !reason ? std::optional(type->shape) : std::nullopt;
}

std::vector<Binding::Sizes> Binding::combinations() const {
  std::vector<Sizes> all(1);
  for (const Declaration& input : inputs_)
    if (const auto shape = given_shape(input))
      for (size_t i = 0; const Dimension& axis : axes_of(input)) all[0].emplace(axis.symbol, (*shape)[i++]);
  all[0].erase("");
  for (const auto& [symbol, range] : options_.bounds) all[0][symbol] = range.second;
  for (const auto& [symbol, listed] : options_.dims) {
    std::set<int64_t> sizes(listed.begin(), listed.end());
    const bool is_valid = !sizes.empty() && *sizes.begin() >= 0;
    if (!is_valid || all.size() * sizes.size() > max_entries) {
      obstacles_.add(is_valid ? fmt::format("the sizes make more than {} combinations", max_entries)
                              : fmt::format("'{}' needs at least one size, and none below 0", symbol));
      sizes = {is_valid ? *sizes.begin() : 1};
    }
    std::vector<Sizes> longer;
    for (Sizes each : all)
      for (const int64_t size : sizes) {
        each[symbol] = size;
        longer.push_back(each);
      }
    all = std::move(longer);
  }
  return all;
}

// A decoder, which is known by a past that may be empty, mostly takes one token. Its matmuls then wait for
// memory, and need other schedules.
std::vector<Binding::Sizes> Binding::with_variants(std::vector<Sizes> all) const {
  const auto starts_at = [](int64_t least) {
    return [least](const auto& bound) { return bound.second.first == least && bound.second.second > 1; };
  };
  const auto tokens = std::ranges::find_if(options_.bounds, starts_at(1));
  if (std::ranges::none_of(options_.bounds, starts_at(0)) || tokens == options_.bounds.end()) return all;
  // The new tokens have the least bound. A longer axis counts the past too, or belongs to an encoder.
  const auto may_be_tokens = [&](const auto& bound) {
    return starts_at(1)(bound) && !bound.first.starts_with("batch") && !bound.first.starts_with("total");
  };
  int64_t least = INT64_MAX;
  for (const auto& bound : options_.bounds)
    if (may_be_tokens(bound)) least = std::min(least, bound.second.second);
  for (size_t i = 0, count = all.size(); i < count; ++i) {
    Sizes one = all[i];
    for (const auto& bound : options_.bounds)
      if (may_be_tokens(bound) && bound.second.second == least) one[bound.first] = 1;
    if (one != all[i]) all.push_back(one);
  }
  return all;
}

bool Binding::is_derived(const std::string& symbol) const {
  bool has_bound = false;
  const auto note = [&](const std::string& each) -> std::optional<ir::Size> {
    if (each == symbol || std::ranges::count(symbols_, each) == 0) return std::nullopt;
    has_bound |= options_.bounds.contains(each) || std::ranges::count(options_.padded, each) > 0;
    return 1;
  };
  return !options_.dims.contains(symbol) && !options_.bounds.contains(symbol) &&
         evaluate_expression(symbol, note) && has_bound;
}

bool Binding::is_bounded(const std::string& symbol) const {
  return options_.bounds.contains(symbol) || std::ranges::count(options_.padded, symbol) > 0 ||
         is_derived(symbol);
}

std::optional<int64_t> Binding::size_of(const std::string& symbol, const Sizes& sizes) const {
  if (sizes.contains(symbol) && !is_derived(symbol)) return sizes.at(symbol);
  const auto known = [&](const std::string& each) {
    return sizes.contains(each) ? std::optional<ir::Size>(sizes.at(each)) : std::nullopt;
  };
  const std::optional<ir::Size> size = evaluate_expression(symbol, known);
  return size ? size->constant() : std::nullopt;
}

/// With a negative number for each open size, or nothing if even the rank is open. A symbol of `dims`
/// overrules a given shape, whose other axes still count.
std::optional<Shape> Binding::shape_of(const Declaration& input, const Sizes& sizes) const {
  std::optional<Shape> given = given_shape(input);
  if (!input.shape) return given;
  Shape shape;
  for (const auto& [size, symbol] : *input.shape) {
    const bool is_given =
        given && !options_.dims.contains(symbol) && !options_.bounds.contains(symbol) && !is_derived(symbol);
    shape.push_back(is_given ? (*given)[shape.size()] : size_of(symbol, sizes).value_or(size.value_or(-1)));
  }
  return shape;
}

void Binding::add_entry(const Sizes& sizes) {
  Shapes shapes;
  for (const Declaration& input : inputs_) shapes[input.name] = shape_of(input, sizes).value_or(Shape());
  // They are equal if they differ only in a symbol of inputs that a cut has left out.
  if (std::ranges::count(entries_, shapes) == 0) entries_.push_back(std::move(shapes));
}

void Binding::report_open_sizes(const Sizes& sizes) const {
  std::string open;
  std::vector<std::string> flags;
  const auto suggest = [&](std::string_view option, const std::string& value) {
    const std::string flag = fmt::format("{} {}", option, shell_word(value));
    if (std::ranges::count(flags, flag) == 0) flags.push_back(flag);
  };
  const auto follows_open_symbols = [&](const std::string& expression) {
    bool is_open = false;
    const auto note = [&](const std::string& name) -> std::optional<ir::Size> {
      if (name == expression || std::ranges::none_of(inputs_, [&](const Declaration& input) {
            return std::ranges::count(axes_of(input), name, &Dimension::symbol) > 0;
          }))
        return std::nullopt;
      is_open |= !sizes.contains(name);
      return 1;
    };
    return evaluate_expression(expression, note) && is_open;
  };
  bool has_symbols = false, has_rows = false;
  for (const Declaration& input : inputs_) {
    const std::optional<Shape> shape = shape_of(input, sizes);
    const bool is_given = options_.shapes.contains(input.name) || options_.constants.contains(input.name);
    if (!input.dtype || (is_given && !given_shape(input))) continue;
    if (shape && std::ranges::all_of(*shape, [](int64_t extent) { return extent >= 0; })) continue;
    open += "\n    " + to_string(input);
    if (!shape) suggest("--shape", input.name + "=" + shape_to_fill(shape));
    for (size_t i = 0; const auto& [size, symbol] : axes_of(input)) {
      if (!shape || (*shape)[i++] >= 0) continue;
      if (symbol.empty())
        suggest("--shape", input.name + "=" + shape_to_fill(shape));
      else if (!follows_open_symbols(symbol))
        suggest("--dim", symbol + "=N");
      has_symbols |= !symbol.empty();
    }
    has_rows |= has_unnamed_first_axis(input) && std::ranges::count(symbols_, "batch") == 0;
  }
  if (open.empty()) return;
  obstacles_.open_sizes = fmt::format(
      "\n  these inputs have open sizes:{}\nBind them with {}, or in GraphOptions.{}{}", open,
      fmt::join(flags, " "), has_rows ? " Or bind every first axis that has no name with --dim batch=N." : "",
      has_symbols || has_rows ? " For --dim, a range such as 1..512 allows any size within it." : "");
}

Binding::Shapes Binding::guessed_shapes(int64_t first_axis, int64_t other_axes) const {
  const auto guess = [&](const Declaration& input, size_t axis) {
    return axis == 0 && axes_of(input).size() > 1 ? first_axis : other_axes;
  };
  Sizes sizes = first_sizes_;
  for (const Declaration& input : inputs_)
    for (size_t i = 0; const Dimension& axis : axes_of(input)) {
      if (!axis.symbol.empty() && axis.symbol.find_first_of("+-*/") == std::string::npos)
        sizes.emplace(axis.symbol, guess(input, i));
      ++i;
    }
  Shapes shapes;
  for (const Declaration& input : inputs_) {
    std::optional<Shape> shape = shape_of(input, sizes);
    if (!shape || !input.dtype || (options_.constants.contains(input.name) && !given_shape(input))) continue;
    for (size_t i = 0; i < shape->size(); ++i)
      if ((*shape)[i] < 0) (*shape)[i] = guess(input, i);
    shapes[input.name] = *shape;
  }
  return shapes;
}

std::string Binding::find_batch() const {
  const auto is_batch = [&](const std::string& symbol) {
    const auto has_it = [&](const Declaration& input) {
      return std::ranges::count(axes_of(input), symbol, &Dimension::symbol) > 0;
    };
    return std::ranges::any_of(inputs_, has_it) &&
           std::ranges::all_of(outputs_,
                               [&](const Declaration& output) { return starts_with(output, symbol); });
  };
  if (options_.batch) {
    if (!options_.batch->empty() && !is_batch(*options_.batch))
      obstacles_.add(
          fmt::format("'{}' is no batch: not every output is declared to start with it", *options_.batch));
    return options_.bounds.contains(*options_.batch) ? "" : *options_.batch;
  }
  for (const std::string symbol : {"batch", "batch_size"})
    if (options_.dims.contains(symbol) && !is_bounded(symbol) && is_batch(symbol)) return symbol;
  return "";
}

std::vector<std::string> Binding::output_names() const {
  std::vector<std::string> names(outputs_.size());
  std::ranges::transform(outputs_, names.begin(), &Declaration::name);
  return names;
}

std::string Binding::axis_name(const std::string& symbol) const {
  if (!symbol.empty() && symbol == batch_) return batch_axis;
  return !is_bounded(symbol) ? "" : symbol == batch_axis && !batch_.empty() ? "padded_batch" : symbol;
}

PortOptions Binding::input_port(const Declaration& input, const Shape& shape) const {
  PortOptions port;
  for (const auto& [size, symbol] : axes_of(input)) {
    const bool is_split = symbol == batch_ && !is_bounded(symbol);
    port.least.push_back(options_.bounds.contains(symbol) ? options_.bounds.at(symbol).first
                         : is_split                       ? shape[port.axes.size()]
                                                          : 0);
    port.axes.push_back(axis_name(symbol));
  }
  if (std::ranges::all_of(port.axes, &std::string::empty)) port = {};
  port.columns = input.columns;
  if (options_.pad_values.contains(input.name)) port.pad_value = options_.pad_values.at(input.name);
  return port;
}

// What a model declares of an output's size is only a name for it.
PortOptions Binding::output_port(const Declaration& output, const Datum& datum) const {
  const Value value = without_text(datum).value();
  const std::vector<Dimension> declared = axes_of(output);
  PortOptions port{.axes = std::vector<std::string>(value.rank())};
  for (int64_t axis = 0; axis < std::min(value.rank(), std::ssize(declared)); ++axis)
    if (const std::string& symbol = declared[axis].symbol; !symbol.empty() && symbol == batch_)
      port.axes[axis] = batch_axis;
    else if (std::ssize(declared) == value.rank() && weft::is_bounded(value, axis))
      port.axes[axis] = symbol;
  if (std::ranges::all_of(port.axes, &std::string::empty)) port.axes.clear();

  // A model that reads a table of text gives tables too.
  const int64_t width = value.rank() == 1                                  ? 1
                        : value.rank() == 2 && !weft::is_bounded(value, 1) ? value.shape(1)
                                                                           : 0;
  const bool reads_text =
      std::ranges::any_of(inputs_, [](const Declaration& input) { return !input.columns.empty(); });
  if (datum.text && (width == 0 || width > max_text_columns))
    fail("text must be a vector or a matrix of a fixed number of columns, but is {}",
         to_string(value.type()));
  if (std::ssize(output.columns) == width)
    port.columns = output.columns;
  else if (datum.text || (reads_text && width == 1))
    port.columns = plain_columns(output.name, width);
  for (ColumnInfo& column : port.columns)
    if (datum.text) column.categories = datum.text->categories;
  return port;
}

}  // namespace weft::onnx
