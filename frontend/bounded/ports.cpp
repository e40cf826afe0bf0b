#include "bounded/ports.h"

#include "weft/passes/batch.h"
#include "weft/runtime/lengths.h"

namespace weft::detail {
namespace {

/// The length of a given bound.
Size length_at(const Call& call, size_t position) {
  return call.trace().sizes().size_at(ir::length_inputs(call.trace().entry())[position]);
}

std::string unused_name(llvm::ArrayRef<Bound> bounds, const std::string& stem) {
  std::string name = stem;
  for (int number = 2; name == batch_axis || std::ranges::count(bounds, name, &Bound::axis) > 0; ++number)
    name = fmt::format("{}.{}", stem, number);
  return name;
}

/// Gives an axis of an output a bound. `name` is what the user calls it, and then what it is called.
void bound_axis(const Call& call, const Port& port, Bounded& x, int64_t axis, std::string& name) {
  const ir::Function entry = call.trace().entry();
  const std::vector<Bound> bounds = ir::bounds_of(entry);
  std::vector<std::string> given;
  for (size_t position = 0; position < ir::length_inputs(entry).size(); ++position) {
    const Bound& bound = bounds[position];
    const Size length = length_at(call, position);
    given.push_back(bound.axis);
    const bool is_declared = name == bound.axis && x.shape()[axis] == bound.most;
    // A graph may compute with the extent of its batch, which is right once the batch is proved and filled.
    const bool is_batch = is_declared && name == batch_axis && x.length(axis).formula();
    if (x.is_bounded(axis) ? x.length(axis) != length && !is_batch : !is_declared) continue;
    if (x.is_bounded(axis))
      expect_equal(call, x, x.length(axis), length, "the output does not have a row for each of the batch");
    name = bound.axis;
    x = with_span(call, x, axis, bound.most, length, length);
    return;
  }
  if (!x.is_bounded(axis)) return;
  const Size length = x.length(axis);
  const auto most = static_cast<int64_t>(std::min<double>(x.shape()[axis], length.range().most));
  if (most > 1) x = with_span(call, x, axis, most, length, length);
  for (const auto& [known, bound] : call.trace().output_bounds)
    if (known == length && bound.most == most) return void(name = bound.axis);
  const std::optional<std::string> formula = length.formula();
  if (name.empty() || llvm::is_contained(given, name))
    name = formula ? artifact::spell_formula(*formula, given) : fmt::format("{}.{}", port.name, axis);
  name = unused_name(bounds, name);
  const Bound bound{name, static_cast<int64_t>(std::clamp<double>(length.range().least, 0, most)), most};
  ir::add_output_bound(entry, bound, formula, formula ? mlir::Value() : build(call.builder(), length));
  call.trace().output_bounds.emplace_back(length, bound);
}

}  // namespace

Value add_input(const Call& call, const Port& port, const Shape& least) {
  Trace& trace = call.trace();
  const mlir::Value argument = trace.add_input(call, port);
  if (!least.empty() && least.size() != port.axes.size())
    call.reject("there are {} least sizes, but {} names for the axes", least.size(), port.axes.size());
  Bounded x{call.builder()(argument)};
  for (auto [axis, name, extent] :
       llvm::enumerate(port.axes, llvm::ArrayRef(port.type.shape).take_front(port.axes.size()))) {
    const int64_t lowest = extent == 1 ? 1 : least.empty() ? 0 : least[axis];
    if (name.empty() || extent == 0 || (name == batch_axis && !least.empty() && least[axis] == extent))
      continue;
    if (lowest < 0 || lowest > extent)
      call.reject("the least size of '{}' is {}, but must be from 0 to {}", name, lowest, extent);
    const std::vector<Bound> bounds = ir::bounds_of(trace.entry());
    size_t position = std::ranges::find(bounds, name, &Bound::axis) - bounds.begin();
    if (position == bounds.size()) {
      position = ir::length_inputs(trace.entry()).size();
      const mlir::Value length =
          ir::add_length_input(trace.entry(), {name, lowest, extent}, argument.getLoc());
      trace.sizes().declare(length, 0, {static_cast<double>(lowest), static_cast<double>(extent)},
                            static_cast<int>(position));
    } else if (bounds[position].kind != Bound::Kind::given) {
      call.reject("'{}' is already the name of an output's axis", name);
    } else if (bounds[position].most != extent) {
      call.reject("the axes of '{}', {}: '{}' is {} elsewhere", port.name, to_string(port.type), name,
                  bounds[position].most);
    }
    const Size length = length_at(call, position);
    x = with_span(call, x, static_cast<int64_t>(axis), extent, length, length);
  }
  return x.spans.empty() ? trace.wrap(argument) : call.result(starting(x));
}

void add_outputs(const Call& call, std::vector<Port> ports, const std::vector<Value>& values) {
  ir::Values results;
  for (auto [port, value] : llvm::zip_equal(ports, values)) {
    Bounded x = evened(compact_examples(call, call.bounded(value)));

    port.type = value.type();
    // The names of many results are known to differ.
    if (ports.size() == 1) call.trace().expect_new_output(call, port);
    std::vector<std::string> names = port.axes;
    names.resize(x.rank());
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      x = compact(call, x, axis);
      bound_axis(call, port, x, axis, names[axis]);
    }
    port.type = ir::type_of(x.value);
    if (x.is_bounded()) port.axes = names;
    results.push_back(starting(x).value);
  }
  ir::add_outputs(call.trace().entry(), ports, results);
}

void keep_batch_whole(const Graph& graph) {
  ir::Function entry = Trace::of(graph).entry();
  entry->setAttr(passes::unsplittable_marker, mlir::StringAttr::get(entry.getContext(), ""));
}

}  // namespace weft::detail
