#include "binding.h"

#include <fmt/format.h>

#include <algorithm>

#include "expression.h"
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

void expect_among(const std::string& name, std::string_view kind, const std::vector<std::string>& known) {
  if (std::ranges::count(known, name) > 0) return;
  const std::string guess = did_you_mean(name, known);
  fail("there is no {} '{}'{}", kind, name,
       !guess.empty() || known.empty() ? guess : fmt::format("; there are '{}'", fmt::join(known, "', '")));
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
  if (!input.dtype) return fmt::format("the input '{}' is not a tensor of a type that weft has", input.name);
  if (input.dtype == type.dtype && (!input.shape || std::ranges::equal(*input.shape, type.shape, fits)))
    return std::nullopt;
  return fmt::format("expected the input {}, found {}", to_string(input), to_string(type));
}

Binding::Binding(const Definition& definition, const GraphOptions& options)
    : definition_(definition), options_(options) {
  for (const Declaration& input : definition.inputs)
    for (const Dimension& axis : axes_of(input))
      if (!axis.symbol.empty() && std::ranges::count(symbols_, axis.symbol) == 0)
        symbols_.push_back(axis.symbol);
  check_names();
  for (const std::string& name : options.outputs.empty() ? definition.graph.outputs : options.outputs) {
    const auto declared = std::ranges::find(definition.outputs, name, &Declaration::name);
    if (std::ranges::count(outputs_, name, &Declaration::name) == 0)
      outputs_.push_back(declared != definition.outputs.end() ? *declared : Declaration{name});
  }
  for (const Sizes& sizes : with_variants(combinations())) add_entry(sizes);
  batch_ = find_batch();
}

void Binding::check_names() const {
  const std::vector<std::string>& inputs = definition_.graph.inputs;
  for (const auto& [name, shape] : options_.shapes) expect_among(name, "input", inputs);
  for (const auto& [name, tensor] : options_.constants) expect_among(name, "input", inputs);
  for (const auto& [name, value] : options_.pad_values) expect_among(name, "input", inputs);
  for (const auto& [name, sizes] : options_.dims) expect_among(name, "symbolic size", symbols_);
  for (const std::string& name : options_.padded) expect_among(name, "symbolic size", symbols_);
  for (const auto& [name, range] : options_.bounds) {
    expect_among(name, "symbolic size", symbols_);
    if (range.first < 0 || range.first > range.second || range.second < 1)
      fail("'{}' is to be from {} to {}, but those must rise, from 0 or more to at least 1", name,
           range.first, range.second);
    if (range.first == 0 && range.second == 1)
      fail("an axis of at most 1 cannot be empty; give '{}' the range 0..2", name);
    if (options_.dims.contains(name)) fail("'{}' has both sizes and a bound", name);
  }
  if (!options_.lengths.empty()) {
    expect_among(options_.lengths, "symbolic size", symbols_);
    if (options_.dims.contains(options_.lengths) &&
        std::ranges::count(options_.padded, options_.lengths) == 0)
      fail("each example is to have its own '{0}', so that needs a range, as in --dim {0}=1..512",
           options_.lengths);
  }
  if (options_.max_size.value_or(1) < 1 || options_.max_size.value_or(1) >= INT32_MAX)
    fail("the largest size is {}, but must be from 1 to {}", options_.max_size.value_or(0), INT32_MAX - 1);
  if (options_.batch && !options_.batch->empty()) expect_among(*options_.batch, "symbolic size", symbols_);
}

std::optional<Shape> Binding::given_shape(const Declaration& input) const {
  std::optional<TensorType> type;
  if (options_.shapes.contains(input.name))
    type = {input.dtype.value_or(f32), options_.shapes.at(input.name)};
  if (options_.constants.contains(input.name)) type = options_.constants.at(input.name).type();
  if (type || !input.dtype)
    if (const auto reason = misfit(input, type.value_or(TensorType()))) fail("{}", *reason);
  return type ? std::optional(type->shape) : std::nullopt;
}

std::vector<Binding::Sizes> Binding::combinations() const {
  std::vector<Sizes> all(1);
  for (const Declaration& input : definition_.inputs)
    if (const auto shape = given_shape(input))
      for (size_t i = 0; const Dimension& axis : axes_of(input)) all[0].emplace(axis.symbol, (*shape)[i++]);
  all[0].erase("");
  for (const auto& [symbol, range] : options_.bounds) all[0][symbol] = range.second;
  for (const auto& [symbol, listed] : options_.dims) {
    const std::set<int64_t> sizes(listed.begin(), listed.end());
    if (sizes.empty() || *sizes.begin() < 0) fail("'{}' needs at least one size, and none below 0", symbol);
    if (all.size() * sizes.size() > max_entries)
      fail("the sizes make more than {} combinations", max_entries);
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

// A symbol of `dims` overrules a given shape, whose other axes still count.
void Binding::add_entry(const Sizes& sizes) {
  std::string open;
  std::vector<std::string> flags;
  const auto suggest = [&](const std::string& flag) {
    if (std::ranges::count(flags, flag) == 0) flags.push_back(flag);
  };
  const auto is_symbol = [&](const std::string& name) {
    return std::ranges::count(symbols_, name) > 0 ? std::optional<ir::Size>(1) : std::nullopt;
  };
  std::map<std::string, Shape>& shapes = entries_.emplace_back();
  for (const Declaration& input : definition_.inputs) {
    const std::optional<Shape> given = given_shape(input);
    Shape& shape = shapes[input.name];
    if (!input.shape) shape = given.value_or(Shape{-1});
    for (const auto& [size, symbol] : axes_of(input)) {
      const bool is_given = given && !options_.dims.contains(symbol) && !options_.bounds.contains(symbol) &&
                            !is_derived(symbol);
      shape.push_back(is_given ? (*given)[shape.size()] : size_of(symbol, sizes).value_or(size.value_or(-1)));

      if (shape.back() < 0 && !symbol.empty() &&
          (symbol.find_first_of("+-*/") == std::string::npos || !evaluate_expression(symbol, is_symbol)))
        suggest(fmt::format("--dim {}=N", symbol));
      if (shape.back() < 0 && symbol.empty()) suggest(fmt::format("--shape {}=AxB...", input.name));
    }
    if (!input.shape && !given) suggest(fmt::format("--shape {}=AxB...", input.name));
    if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
      open += "\n  " + to_string(input);
  }
  if (!open.empty())
    fail(
        "these inputs have open sizes:{}\nBind them with {}, or in GraphOptions. A range such as 1..512 "
        "allows any size within it.",
        open, fmt::join(flags, " "));
}

std::string Binding::find_batch() const {
  const auto is_batch = [&](const std::string& symbol) {
    return std::ranges::all_of(outputs_,
                               [&](const Declaration& output) { return starts_with(output, symbol); });
  };
  if (options_.batch) {
    if (!options_.batch->empty() && !is_batch(*options_.batch))
      fail("'{}' is no batch: not every output is declared to start with it", *options_.batch);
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
  if (options_.pad_values.contains(input.name)) port.pad_value = options_.pad_values.at(input.name);
  return port;
}

// What a model declares of an output's size is only a name for it.
PortOptions Binding::output_port(const Declaration& output, const Value& value) const {
  PortOptions port;
  if (!output.shape || std::ssize(*output.shape) != value.rank()) return port;
  for (const auto& [size, symbol] : *output.shape)
    port.axes.push_back(!symbol.empty() && symbol == batch_              ? batch_axis
                        : weft::is_bounded(value, std::ssize(port.axes)) ? symbol
                                                                         : "");
  if (std::ranges::all_of(port.axes, &std::string::empty)) port.axes.clear();
  return port;
}

}  // namespace weft::onnx
