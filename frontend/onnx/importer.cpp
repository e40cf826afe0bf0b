#include "importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "bounded/sizes.h"
#include "common_lengths.h"
#include "element_types.h"
#include "extent.h"
#include "obstacles.h"
#include "ops/table.h"
#include "opsets.h"
#include "order.h"
#include "scope_state.h"
#include "straight_through.h"
#include "text.h"
#include "weft/ops/lengths.h"
#include "widening.h"

namespace weft::onnx {
namespace {

// Of a value that holds sizes, such as the widths of a padding.
constexpr int64_t max_sizes = 2 * max_rank;
// Takes the place of a `max_size` that is missing, so that the nodes after it can be tried.
constexpr int64_t trial_max_size = 64;

constexpr const char* no_bound =
    "a size depends on data, and has no bound; give one with --max-size N, or GraphOptions::max_size";

/// Ends a node quietly, because an earlier one failed.
struct Blocked {};
/// Ends the import at once, past the handlers that would try another way.
struct TooManyNodes : std::exception {};

const Datum& usable(const Frame& frame, const std::string& name) {
  const Datum* datum = frame.find(name);
  if (datum == nullptr) fail("nothing makes '{}'", name);
  if (const auto* unusable = std::get_if<Unusable>(&datum->content)) {
    if (unusable->reason.empty())
      throw Blocked();  // NOLINT(hicpp-exception-baseclass): no handler of errors may take it
    fail("{}", unusable->reason);
  }
  return *datum;
}

/// Whether it may be a size or a list of them.
bool is_small(const Datum& datum) {
  const auto* value = std::get_if<Value>(&datum.content);
  return value != nullptr && value->size() <= max_sizes;
}

bool lists(std::string_view words, const std::string& word) {
  return fmt::format(" {} ", words).find(" " + word + " ") != std::string::npos;
}

/// In a model, a constant's axis is meant as it stands, and does not serve any length up to its extent.
void expect_own_extents(const Data& inputs) {
  for (const Datum& input : inputs) {
    const auto* x = std::get_if<Value>(&input.content);
    if (x == nullptr || !is_bounded(*x)) continue;
    for (const Datum& other : inputs) {
      if (other.known() == nullptr && !std::holds_alternative<Variable>(other.content)) continue;
      const Shape shape = other.type().shape;
      for (int64_t axis = -std::min(x->rank(), std::ssize(shape)); axis < 0; ++axis)
        if (shape.end()[axis] == x->shape(axis))
          detail::expect_at_most(x->shape(axis), detail::length_of(*x, axis),
                                 "the lengths of its operands differ");
    }
  }
}

/// Throws if the op cannot follow the length of one of its inputs.
void expect_suited(const Op& op, const Invocation& invocation) {
  if (is_elementwise(op.name) && op.name != "CastLike") expect_own_extents(invocation.inputs);
  const std::optional<int64_t> first = first_fixed_axis(op.name);
  for (const Datum& input : invocation.inputs)
    if (const auto* value = std::get_if<Value>(&input.content); value != nullptr && first)
      for (int64_t axis = *first; axis < value->rank(); ++axis)
        if (is_bounded(*value, axis))
          fail("weft needs a fixed size along axis {} of its input {}", axis, weft::to_string(value->type()));
}

/// Whether an op needs this input at import, whatever the others are.
bool must_be_known(const std::string& op, size_t input) {
  static const std::set<std::pair<std::string_view, size_t>> table{
      {"CenterCropPad", 1}, {"CumProd", 1}, {"CumSum", 1},  {"OneHot", 1},   {"Pad", 3},
      {"Slice", 3},         {"Slice", 4},   {"Squeeze", 1}, {"Unsqueeze", 1}};
  return table.contains({op, input}) || (op.starts_with("Reduce") && input == 1);
}

/// Whether the node's second input is one of the model's, and gives the shape of its result.
bool is_shaped_by_input(const Operation& operation, const Frame& frame) {
  if (operation.inputs.size() != 2 || !lists("Expand Reshape Tile", operation.op)) return false;
  const Datum* shape = frame.find(operation.inputs[1]);
  return shape != nullptr && shape->sources.contains(operation.inputs[1]);
}

/// Adds what can be told of the inputs of a node that cannot be tried.
void add_faults_of_inputs(const Operation& operation, const Frame& frame, Obstacles& obstacles) {
  for (size_t i = 0; i < operation.inputs.size(); ++i) {
    const std::string& name = operation.inputs[i];
    if (name.empty()) continue;
    try {
      const Datum& input = usable(frame, name);
      if (must_be_known(operation.op, i)) input.constant(fmt::format("'{}'", name));
      if (i == 1 && is_shaped_by_input(operation, frame) && !detail::MaxSize::current())
        throw ImportError(no_bound, {name});
    } catch (const Blocked&) {  // NOLINT(bugprone-empty-catch): that has been said
    } catch (const Error& error) {
      obstacles.add(operation, *frame.opsets, error);
    }
  }
}

/// The inputs of the model that decide the size for which a node has found no bound.
void add_shape_inputs(const Operation& operation, const Frame& frame, Obstacles& obstacles) {
  for (const std::string& name : operation.inputs)
    if (const Datum* input = frame.find(name);
        input != nullptr && is_small(*input) &&
        (name != operation.inputs[0] || !is_float(input->type().dtype) || operation.op == "Range"))
      obstacles.shape_inputs.insert(input->sources.begin(), input->sources.end());
}

/// The first input of a node that another has made and that can be an output, or nothing.
std::string cut_before(const Operation& operation, const Frame& frame) {
  for (const std::string& name : operation.inputs)
    if (frame.producers.contains(name) && !frame.data.at(name).text &&
        !frame.data.at(name).is_common_length && std::holds_alternative<Value>(frame.data.at(name).content))
      return name;
  return "";
}

/// A value of the main graph as an output.
Datum output_of(const Definition& definition, const Frame& frame, const std::string& name) {
  if (frame.find(name) == nullptr) fail("nothing makes it");
  Datum output = usable(frame, name);
  const Value value = without_text(output).value();
  if (output.is_common_length) fail("it is the length of an axis along which each example has its own");
  if (output.text && output.text->is_open)
    fail("it holds the text of an input, of which weft keeps only what the model looks up");
  const auto declared = std::ranges::find(definition.outputs, name, &Declaration::name);
  if (declared != definition.outputs.end() && declared->dtype &&
      (output.text || declared->dtype != value.dtype()))
    fail("it is declared as {}, but is {}", to_string(*declared),
         output.text ? "text" : to_string(value.type()));
  output.content = value;
  return output;
}

}  // namespace

const Datum* Frame::find(const std::string& name) const {
  const auto found = data.find(name);
  return found != data.end() ? &found->second : parent != nullptr ? parent->find(name) : nullptr;
}

Data Importer::run_main(const std::map<std::string, Datum>& inputs, const std::vector<std::string>& outputs,
                        Obstacles& obstacles) const {
  const detail::UserCode no_outer_scope;
  const std::string file = definition_.files[0].string();
  Frame frame{.opsets = &definition_.opsets, .data = {inputs.begin(), inputs.end()}};
  for (const std::string& name : definition_.graph.inputs) frame.data.emplace(name, Datum{Unusable()});
  Data given;
  for (const auto& [name, datum] : inputs) given.push_back(without_text(datum));
  nodes_ = 0;
  common_lengths_ = std::make_shared<CommonLengths>(given);
  try {
    walk(definition_.graph, frame, outputs, obstacles);
  } catch (const TooManyNodes&) {
    obstacles.add(fmt::format("its loops unroll to more than the limit of {} nodes", max_nodes));
    return {};
  }
  Data results;
  for (const std::string& name : outputs) {
    const detail::ImportedNode place(file, name);
    try {
      results.push_back(output_of(definition_, frame, name));
    } catch (const Blocked&) {  // NOLINT(bugprone-empty-catch): that has been said
    } catch (const Error& error) {
      obstacles.add(fmt::format("output '{}': {}", name, error.what()));
    }
  }
  return results;
}

Data Importer::run(const Subgraph& graph, Frame frame, const Data& inputs,
                   const std::vector<std::string>& outputs) const {
  if (frame.depth > max_depth) fail("functions and subgraphs are nested more than {} deep", max_depth);
  if (inputs.size() != graph.inputs.size())
    fail("its graph takes {} inputs, but is given {}", graph.inputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) frame.data[graph.inputs[i]] = inputs[i];
  Obstacles obstacles;
  walk(graph, frame, outputs, obstacles);
  if (!obstacles.empty()) throw obstacles.nested_error();

  Data results;
  for (const std::string& name : outputs) {
    if (frame.find(name) == nullptr)
      throw ImportError(fmt::format("nothing makes the output '{}'", name), {});
    results.push_back(usable(frame, name));
  }
  return results;
}

void Importer::walk(const Subgraph& graph, Frame& frame, const std::vector<std::string>& outputs,
                    Obstacles& obstacles) const {
  frame.graph = &graph;
  for (const auto& [name, initializer] : graph.initializers) {
    Datum& datum = frame.data.emplace(name, initializer).first->second;
    if (const auto* variable = std::get_if<Variable>(&datum.content);
        datum.folds_while_frozen && variable != nullptr && !variable->trainable())
      datum.content = datum.constant(name);
  }
  for (const Operation* operation : Needs(graph, outputs).operations) {
    Data results = attempt(*operation, frame, obstacles);
    results.resize(operation->outputs.size(), {Unusable()});
    for (size_t i = 0; i < operation->outputs.size(); ++i) {
      const std::string& name = operation->outputs[i];
      if (name.empty()) continue;
      if (!is_replaced(*operation)) frame.producers[name] = operation;
      frame.data[name] = std::move(results[i]);
    }
  }
}

/// The results of a node, or none if it or an earlier one is an obstacle.
Data Importer::attempt(const Operation& operation, const Frame& frame, Obstacles& obstacles) const {
  if (++nodes_ > max_nodes) throw TooManyNodes();
  const auto is_missing = [&](const std::string& name) {
    const Datum* input = frame.find(name);
    return !name.empty() && (input == nullptr || std::holds_alternative<Unusable>(input->content));
  };
  const bool is_refused = !objections(operation, *frame.opsets).empty();
  if (is_refused && obstacles.cut.empty()) obstacles.cut = cut_before(operation, frame);
  if (is_refused || std::ranges::any_of(operation.inputs, is_missing)) {
    std::set<const Function*> seen;
    add_objections(operation, *frame.opsets, obstacles, seen);
    add_faults_of_inputs(operation, frame, obstacles);
    return {};
  }
  // It may take its bound from an earlier node, which has none once that one's inputs are fixed.
  if (!obstacles.shape_inputs.empty() && !detail::MaxSize::current() && is_shaped_by_input(operation, frame))
    obstacles.shape_inputs.insert(operation.inputs[1]);
  try {
    try {
      return run(operation, frame);
    } catch (const detail::NoBound&) {
      obstacles.add(operation, *frame.opsets, std::string(no_bound));
      add_shape_inputs(operation, frame, obstacles);
      const detail::MaxSize bound(trial_max_size);
      return run(operation, frame);
    }
  } catch (const Blocked&) {  // NOLINT(bugprone-empty-catch): a graph in it reads what has failed
  } catch (const Error& error) {
    obstacles.add(operation, *frame.opsets, error);
  }
  return {};
}

bool Importer::is_replaced(const Operation& operation) const {
  return definition_.lowerings.contains(operation.op) ||
         definition_.functions.contains({operation.op, operation.overload});
}

/// What weft refuses in a node, whatever its inputs are.
std::vector<std::string> Importer::objections(const Operation& operation, const Opsets& opsets) const {
  if (is_replaced(operation)) return {};
  const Op* op = find_op(operation.op);
  if (op == nullptr) return {why_missing(operation.op)};
  if (const auto reason = unknown_version(operation, opsets)) return {*reason};
  std::vector<std::string> reasons;
  for (const auto& [name, attribute] : operation.attributes) {
    if (!lists(op->attributes, name) && !name.starts_with("_"))
      reasons.push_back(fmt::format("weft does not know its attribute '{}'", name));
    if (const auto* number = std::get_if<int64_t>(&attribute);
        name == "to" && number != nullptr && *number != string_type && !element_type(*number).dtype)
      reasons.push_back(fmt::format("weft has no element type {}", element_type(*number).name));
  }
  return reasons;
}

/// Adds those of a node, and of the nodes in its graphs and in the functions that are not `seen` yet.
void Importer::add_objections(const Operation& operation, const Opsets& opsets, Obstacles& obstacles,
                              std::set<const Function*>& seen) const {
  for (const std::string& reason : objections(operation, opsets)) obstacles.add(operation, opsets, reason);
  const auto scan = [&](const Subgraph& graph, const Opsets& versions) {
    for (const Operation* inner : Needs(graph, graph.outputs).operations)
      add_objections(*inner, versions, obstacles, seen);
  };
  if (definition_.lowerings.contains(operation.op)) return;
  for (const auto& [name, attribute] : operation.attributes)
    if (const auto* inner = std::get_if<std::shared_ptr<Subgraph>>(&attribute)) scan(**inner, opsets);
  if (const auto called = definition_.functions.find({operation.op, operation.overload});
      called != definition_.functions.end() && seen.insert(&called->second).second)
    scan(called->second.body, called->second.opsets);
}

bool Importer::refuses(const Subgraph& graph, const Opsets& opsets) const {
  Obstacles obstacles;
  std::set<const Function*> seen;
  for (const Operation* operation : Needs(graph, graph.outputs).operations)
    add_objections(*operation, opsets, obstacles, seen);
  return !obstacles.empty();
}

Data Importer::run(const Operation& operation, const Frame& frame) const {
  Invocation invocation{*this, frame, operation};
  for (const std::string& name : operation.inputs)
    invocation.inputs.push_back(name.empty() ? Datum() : usable(frame, name));

  const std::string name = frame.path + operation.name;
  const detail::ImportedNode place(definition_.files[0].native(), name);
  const detail::UserCode no_outer_scope;
  const Scope scope(operation.op, Location());
  Data results;
  if (const auto own = definition_.lowerings.find(operation.op); own != definition_.lowerings.end()) {
    // A caller's lowering sees a label as its position.
    for (Datum& input : invocation.inputs)
      if (input.text && !input.text->is_open) input.text = nullptr;
    results = lower(own->second, invocation);
  } else if (const auto local = definition_.functions.find({operation.op, operation.overload});
             local != definition_.functions.end()) {
    results = call(local->second, invocation);
  } else {
    expect_text_suits(invocation);
    std::optional<Data> texts = run_on_text(invocation);
    results = texts ? std::move(*texts) : run_own(*find_op(operation.op), invocation);
    if (definition_.widens_f16) redo_in_f32(invocation, results);
    pass_levels(invocation, results);
  }
  if (common_lengths_ && !definition_.functions.contains({operation.op, operation.overload}))
    common_lengths_->follow(invocation, results);

  for (size_t i = results.size(); i < operation.outputs.size(); ++i)
    if (!operation.outputs[i].empty()) fail("weft does not compute its output {}", i);
  results.resize(operation.outputs.size());
  return results;
}

Data Importer::run_own(const Op& op, const Invocation& invocation) const {
  expect_suited(op, invocation);
  return op.lowering ? lower(op.lowering, invocation) : op.handler(invocation.node());
}

Data Importer::lower(const Lowering& lowering, const Invocation& invocation) const {
  const Node node = invocation.node();
  Datum common;
  bool is_known = true;
  common.is_size = true;
  for (const Datum& input : invocation.inputs) {
    common.sources.insert(input.sources.begin(), input.sources.end());
    is_known &= input.is_absent() || input.known() != nullptr;
    common.is_size &= input.is_absent() || input.known() != nullptr || input.is_size;
  }
  const auto build = [&] {
    invocation.levels.reset();
    std::vector<Value> values = lowering(node);
    values.resize(std::min(values.size(), node.output_count()));
    return values;
  };
  Data results;
  const auto add = [&](const auto& outputs) {
    for (const auto& output : outputs) {
      results.push_back(common);
      results.back().content = output;
      // A packed integer that is only moved is still one.
      if (node.has_input(0) && invocation.inputs[0].packed_bits > 0 &&
          invocation.inputs[0].type().dtype == output.dtype())
        results.back().packed_bits = invocation.inputs[0].packed_bits;
    }
    return results;
  };
  common.is_size &= !is_known;
  if (is_known)
    if (const auto tensors = fold(build, max_folded_size)) return add(*tensors);
  // The fixed sizes among those of a bounded value are known.
  for (Datum& result : results = add(build()))
    if (result.is_size && is_small(result))
      if (const std::optional<Tensor> tensor = detail::constant_in(result.value())) result = {*tensor};
  if (invocation.levels && results[0].known() == nullptr) results[0].levels = invocation.levels;
  return results;
}

Data Importer::call(const Function& function, const Invocation& invocation) const {
  Attributes attributes = function.defaults;
  for (const auto& [name, written] : invocation.operation.attributes)
    if (const Attribute* given = invocation.attribute(name)) attributes[name] = *given;
  Data inputs = invocation.inputs;
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  const Frame& outer = invocation.frame;
  return run(
      function.body,
      {nullptr, &function.opsets, &attributes, outer.path + invocation.operation.name + "/", outer.depth + 1},
      inputs, function.body.outputs);
}

}  // namespace weft::onnx
