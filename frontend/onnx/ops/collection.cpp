#include "ops/collection.h"

namespace weft::onnx {
namespace {

/// The nodes that read a name, also those in subgraphs.
void add_readers(const Subgraph& graph, const std::string& name, std::vector<const Operation*>& readers) {
  for (const Operation& operation : graph.operations) {
    if (std::ranges::count(operation.inputs, name) > 0) readers.push_back(&operation);
    for (const auto& [key, attribute] : operation.attributes)
      if (const auto* inner = std::get_if<std::shared_ptr<Subgraph>>(&attribute))
        add_readers(**inner, name, readers);
  }
}

/// Null unless one node reads the name, and is of this op.
const Operation* only_reader(const Subgraph& graph, const std::string& name, std::string_view op) {
  std::vector<const Operation*> readers;
  add_readers(graph, name, readers);
  return readers.size() == 1 && readers[0]->op == op ? readers[0] : nullptr;
}

}  // namespace

Collection::Collection(const Invocation& loop, size_t position) : position_(position) {
  const Subgraph& body = loop.subgraph("body");
  const bool is_listed = position + 2 < body.inputs.size() && position + 1 < body.outputs.size() &&
                         position < loop.operation.outputs.size();
  const Operation* insert =
      is_listed ? only_reader(body, body.inputs[position + 2], "SequenceInsert") : nullptr;
  const Operation* join =
      is_listed ? only_reader(*loop.frame.graph, loop.operation.outputs[position], "ConcatFromSequence")
                : nullptr;
  std::vector<const Operation*> later;
  if (is_listed) add_readers(body, body.outputs[position + 1], later);
  if (insert == nullptr || join == nullptr || insert->inputs.size() != 2 || !later.empty() ||
      insert->outputs != std::vector{body.outputs[position + 1]} ||
      !loop.input(position + 2).sequence().empty())
    fail(
        "it cannot be unrolled, so a sequence in its state must start empty, grow at its end, and go to one "
        "ConcatFromSequence");
  const Invocation reader{loop.importer, loop.frame, *join};
  axis_ = reader.node().integer("axis");
  is_new_axis_ = reader.node().integer("new_axis", 0) != 0;
}

Value Collection::item_in(const Datum& sequence) const {
  const Value item = sequence.sequence().at(0).value();
  return is_new_axis_ ? unsqueeze(item, axis_) : item;
}

Dims Collection::room_for(const Datum& sequence) const {
  Dims sizes = lengths_of(item_in(sequence));
  sizes[axis_in(std::ssize(sizes), axis_)] = detail::bound_of(INT64_MAX);
  if (!std::ranges::all_of(sizes, [](const Size& size) { return size.formula().has_value(); }))
    fail("the items of its sequence have a size that depends on data, along an axis that does not join them");
  return sizes;
}

std::pair<Value, Value> Collection::add(const Value& items, const Value& count, const Datum& sequence) const {
  const Value item = item_in(sequence), end = count + size_along(item, axis_);
  check(end <= items.shape(axis_),
        fmt::format("Loop: its sequence grows past its bound of {}", items.shape(axis_)));
  return {dynamic_update(items, axis_, count, item), end};
}

Datum Collection::result(const Datum& items, const Value& count) const {
  return {.content = Data{{with_length(items.value(), axis_, count)}},
          .sources = items.sources,
          .is_joined = true};
}

}  // namespace weft::onnx
