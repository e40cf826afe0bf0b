#include "importer.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "bounded/sizes.h"
#include "common_lengths.h"
#include "extent.h"
#include "ops/table.h"
#include "scope_state.h"
#include "weft/ops/lengths.h"
#include "weft/runtime/suggest.h"

namespace weft::onnx {
namespace {

// Of a value that holds sizes, such as the widths of a padding.
constexpr int64_t max_sizes = 2 * max_rank;
constexpr int64_t newest_opset = 27, newest_ml_opset = 5;

/// The faults of a graph's nodes. Those that differ only in the node are said once.
class Faults {
 public:
  void add(const std::string& node, const std::string& what) {
    const auto [place, is_new] = positions_.emplace(what, faults_.size());
    if (is_new) faults_.push_back({node, what});
    ++faults_[place->second].nodes;
  }
  void add(const Operation& operation, const Opsets& opsets, std::string message) {
    for (size_t end = 0; (end = message.find('\n', end)) != std::string::npos;) message.insert(++end, "  ");
    const auto opset = opsets.find(operation.domain);
    add(fmt::format("node '{}'", operation.name),
        fmt::format(" ({}{}): {}", operation.op,
                    opset != opsets.end() ? fmt::format(", opset {}", opset->second) : "", message));
  }

  std::string text() const {
    std::string lines;
    for (const auto& [node, what, nodes] : faults_)
      lines += fmt::format("\n  {}{}{}", node, nodes > 1 ? fmt::format(" and {} more", nodes - 1) : "", what);
    return lines;
  }

  std::set<std::string> shape_inputs;

 private:
  struct Fault {
    std::string node, what;
    int nodes = 0;
  };
  std::vector<Fault> faults_;
  std::map<std::string, size_t> positions_;
};

/// The operations that some outputs depend on, in order.
std::vector<const Operation*> needed_for(const Subgraph& graph, const std::vector<std::string>& outputs) {
  std::set<std::string_view> names(outputs.begin(), outputs.end());
  std::vector<const Operation*> needed;
  for (size_t position = graph.operations.size(); position-- > 0;) {
    const Operation& operation = graph.operations[position];
    if (std::ranges::none_of(operation.outputs,
                             [&](const auto& name) { return !name.empty() && names.contains(name); }))
      continue;
    needed.push_back(&operation);
    names.insert(operation.inputs.begin(), operation.inputs.end());
    for (const auto& [name, attribute] : operation.attributes)
      if (const auto* inner = std::get_if<std::shared_ptr<Subgraph>>(&attribute))
        for_each_graph(**inner, [&](const Subgraph& each) {
          names.insert(each.outputs.begin(), each.outputs.end());
          for (const Operation& user : each.operations) names.insert(user.inputs.begin(), user.inputs.end());
        });
  }
  std::ranges::reverse(needed);
  return needed;
}

std::vector<std::string> names_in(const Subgraph& graph) {
  std::vector<std::string> names = graph.inputs;
  for (const Operation& operation : graph.operations)
    names.insert(names.end(), operation.outputs.begin(), operation.outputs.end());
  return names;
}

/// Ends a node quietly, because an earlier one failed.
struct Blocked {};
/// Ends the import at once, past the handlers that would try another way.
struct TooManyNodes : std::exception {};

const Datum& usable(const Frame& frame, const std::string& name) {
  const Datum* datum = frame.find(name);
  if (datum == nullptr) fail("nothing before it makes '{}'", name);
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

}  // namespace

const Datum* Frame::find(const std::string& name) const {
  const auto found = data.find(name);
  return found != data.end() ? &found->second : parent != nullptr ? parent->find(name) : nullptr;
}

std::vector<Value> Importer::run_main(const Data& inputs, const std::vector<std::string>& outputs) const {
  const detail::UserCode no_outer_scope;
  const std::string file = definition_.files[0].string();
  const Subgraph& graph = definition_.graph;
  const std::vector<std::string> known = outputs == graph.outputs ? outputs : names_in(graph);
  for (const std::string& name : outputs)
    if (std::ranges::count(known, name) + std::ranges::count(graph.outputs, name) == 0)
      fail("{}: there is no value '{}'{}", file, name, did_you_mean(name, known));

  Data results;
  try {
    nodes_ = 0;
    common_lengths_ = std::make_shared<CommonLengths>(inputs);
    results = run(graph, {.opsets = &definition_.opsets}, inputs, outputs);
  } catch (const TooManyNodes&) {
    throw ImportError(fmt::format("{}: its loops unroll to more than the limit of {} nodes", file, max_nodes),
                      {});
  } catch (const ImportError& error) {
    std::string message = fmt::format("{}: {}", file, error.what());
    if (!error.shape_inputs().empty())
      message += fmt::format(
          "\nIf the data of '{}' are always the same, fix them with --constant NAME=FILE, or "
          "GraphOptions::constants.",
          fmt::join(error.shape_inputs(), "', '"));
    throw ImportError(message, error.shape_inputs());
  }
  std::vector<Value> values;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const detail::ImportedNode place(file, outputs[i]);
    try {
      values.push_back(results[i].value());
      if (results[i].is_common_length)
        fail("it is the length of an axis along which each example has its own");
      const auto declared = std::ranges::find(definition_.outputs, outputs[i], &Declaration::name);
      if (declared != definition_.outputs.end() &&
          declared->dtype.value_or(values[i].dtype()) != values[i].dtype())
        fail("it is declared as {}, but is {}", to_string(*declared), to_string(values[i].type()));
    } catch (const Error& error) {
      throw ImportError(fmt::format("{}: output '{}': {}", file, outputs[i], error.what()), {});
    }
  }
  return values;
}

Data Importer::run(const Subgraph& graph, Frame frame, const Data& inputs,
                   const std::vector<std::string>& outputs) const {
  if (frame.depth > max_depth) fail("functions and subgraphs are nested more than {} deep", max_depth);
  if (inputs.size() != graph.inputs.size())
    fail("its graph takes {} inputs, but is given {}", graph.inputs.size(), inputs.size());
  frame.graph = &graph;
  frame.data.insert(graph.initializers.begin(), graph.initializers.end());
  for (auto& [name, datum] : frame.data)
    if (datum.folds_while_frozen && !std::get<Variable>(datum.content).trainable())
      datum.content = datum.constant(name);
  for (size_t i = 0; i < inputs.size(); ++i) frame.data[graph.inputs[i]] = inputs[i];

  Faults faults;
  for (const Operation* operation : needed_for(graph, outputs)) {
    Data results(operation->outputs.size(), {Unusable()});
    try {
      results = run(*operation, frame);
    } catch (const Blocked&) {  // NOLINT(bugprone-empty-catch): its results stay unusable
    } catch (const detail::NoBound&) {
      faults.add(
          *operation, *frame.opsets,
          "a size depends on data, and has no bound; give one with --max-size N, or GraphOptions::max_size");

      for (const std::string& name : operation->inputs)
        if (const Datum* input = frame.find(name);
            input != nullptr && is_small(*input) &&
            (name != operation->inputs[0] || !is_float(input->type().dtype) || operation->op == "Range"))
          faults.shape_inputs.insert(input->sources.begin(), input->sources.end());
    } catch (const Error& error) {
      faults.add(*operation, *frame.opsets, error.what());
      if (const auto* known = dynamic_cast<const ImportError*>(&error))
        faults.shape_inputs.insert(known->shape_inputs().begin(), known->shape_inputs().end());
    }
    for (size_t i = 0; i < operation->outputs.size(); ++i) {
      const std::string& name = operation->outputs[i];
      if (name.empty()) continue;
      if (!is_replaced(*operation)) frame.producers[name] = operation;
      frame.data[name] = std::move(results[i]);
    }
  }
  if (!faults.text().empty())
    throw ImportError("cannot import:" + faults.text(),
                      {faults.shape_inputs.begin(), faults.shape_inputs.end()});

  Data results;
  for (const std::string& name : outputs) {
    if (frame.find(name) == nullptr)
      throw ImportError(fmt::format("nothing makes the output '{}'", name), {});
    results.push_back(frame.depth == 0 ? *frame.find(name) : usable(frame, name));
  }
  return results;
}

bool Importer::is_replaced(const Operation& operation) const {
  return definition_.lowerings.contains(operation.op) ||
         definition_.functions.contains({operation.op, operation.overload});
}

std::optional<std::string> Importer::objection(const Operation& operation, const Opsets& opsets) const {
  if (is_replaced(operation)) return std::nullopt;
  const Op* op = find_op(operation.op);
  if (op == nullptr) return why_missing(operation.op);
  const auto opset = opsets.find(operation.domain);
  if (opset == opsets.end()) return "the model imports no opset of its domain";
  if (const int64_t newest = operation.domain.empty() ? newest_opset : newest_ml_opset;
      opset->second > newest)
    return fmt::format("the newest opset that weft knows is {}", newest);
  for (const auto& [name, attribute] : operation.attributes)
    if (!lists(op->attributes, name) && !name.starts_with("_"))
      return fmt::format("weft does not know its attribute '{}'", name);
  return std::nullopt;
}

std::string Importer::unknown_ops() const {
  Faults faults;
  const auto scan = [&](const Subgraph& root, const Opsets& opsets) {
    for_each_graph(root, [&](const Subgraph& graph) {
      for (const Operation& operation : graph.operations)
        if (const auto reason = objection(operation, opsets)) faults.add(operation, opsets, *reason);
    });
  };
  scan(definition_.graph, definition_.opsets);
  for (const auto& [name, function] : definition_.functions) scan(function.body, function.opsets);
  return faults.text();
}

Data Importer::run(const Operation& operation, const Frame& frame) const {
  if (++nodes_ > max_nodes) throw TooManyNodes();
  if (const auto reason = objection(operation, *frame.opsets)) fail("{}", *reason);
  Invocation invocation{*this, frame, operation};
  for (const std::string& name : operation.inputs)
    invocation.inputs.push_back(name.empty() ? Datum() : usable(frame, name));

  const std::string name = frame.path + operation.name;
  const detail::ImportedNode place(definition_.files[0].native(), name);
  const detail::UserCode no_outer_scope;
  const Scope scope(operation.op, Location());
  Data results;
  if (const auto own = definition_.lowerings.find(operation.op); own != definition_.lowerings.end())
    results = lower(own->second, invocation);
  else if (const auto local = definition_.functions.find({operation.op, operation.overload});
           local != definition_.functions.end())
    results = call(local->second, invocation);
  else
    results = run_own(*find_op(operation.op), invocation);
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
