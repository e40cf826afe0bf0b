// Sequences and optionals exist only during the import, so their lengths and positions must be known then.
// Two kinds are kept as one tensor instead: the single slices of a bounded axis, and what a Loop collects.

#include "ops/common.h"

namespace weft::onnx {
namespace {

Data as_sequence(const Data& items) {
  Datum sequence{items};
  for (const Datum& item : items) sequence.sources.insert(item.sources.begin(), item.sources.end());
  return {sequence};
}

const Data& items_of(const Node& node) { return Invocation::of(node).input(0).sequence(); }

/// The position in an input, among `count`. Without one it is the last.
int64_t position(const Node& node, size_t input, int64_t count) {
  const int64_t size = std::ssize(items_of(node)),
                given = node.has_input(input) ? constant_number(node, input).as<int64_t>() : count - 1;
  if (given < -size || given >= count) fail("a sequence of {} has no position {}", size, given);
  return given < 0 ? given + size : given;
}

Data inserted(const Node& node) {
  Data items = items_of(node);
  items.insert(items.begin() + position(node, 2, std::ssize(items) + 1), Invocation::of(node).input(1));
  return as_sequence(items);
}

Data erased(const Node& node) {
  Data items = items_of(node);
  items.erase(items.begin() + position(node, 1, std::ssize(items)));
  return as_sequence(items);
}

/// Whether a SplitToSequence cuts after each position.
bool makes_single_slices(const Node& node) {
  if (!node.has_input(1)) return true;
  if (node.is_constant(1)) return node[1].rank() == 0 && constant_number(node, 1).as<int64_t>() == 1;
  const std::optional<Invocation> maker = Invocation::of(node).producer(1);
  return maker && maker->operation.op == "ConstantOfShape" && maker->node().has("value") &&
         maker->node().tensor("value").get(0).as<int64_t>() == 1;
}

Data item_at(const Node& node) {
  const Invocation& invocation = Invocation::of(node);
  const std::optional<Invocation> maker = invocation.producer(0);
  if (!invocation.input(0).is_joined || !maker || maker->operation.op != "SplitToSequence")
    return {items_of(node)[position(node, 1, std::ssize(items_of(node)))]};
  const Node cut = maker->node();
  const int64_t axis = cut.integer("axis", 0);
  const Value index = reshape(node[1], {}),
              piece =
                  dynamic_slice(cut[0], axis, where(index < 0, index + size_along(cut[0], axis), index), 1);
  Datum item{cut.has_input(1) || cut.integer("keepdims", 1) != 0 ? piece : squeeze(piece, axis),
             invocation.input(0).sources};
  item.sources.insert(invocation.input(1).sources.begin(), invocation.input(1).sources.end());
  return {item};
}

Data split_up(const Node& node) {
  const int64_t axis = node.integer("axis", 0);
  if (is_bounded(node[0], axis) && makes_single_slices(node)) {
    if (node.has_input(1) && node[1].rank() > 0)
      check(length(node[1], 0) == size_along(node[0], axis),
            "SplitToSequence: the sizes do not add up to the axis");
    Data whole = as_sequence({Invocation::of(node).input(0)});
    whole[0].is_joined = true;
    return whole;
  }
  expect_fixed(node[0], axis, "a split into a sequence of longer pieces");
  const Tensor sizes = node.has_input(1) ? node.constant(1) : Tensor::scalar(1);
  const bool keeps = node.has_input(1) || node.integer("keepdims", 1) != 0;
  Data items;
  for (const Value& piece : sizes.rank() == 0 ? split(node[0], sizes.item<int64_t>(), axis)
                                              : split(node[0], sizes.to_vector<int64_t>(), axis))
    items.push_back({keeps ? piece : squeeze(piece, axis), Invocation::of(node).input(0).sources});
  return as_sequence(items);
}

Value put_together(const Node& node) {
  const Invocation& invocation = Invocation::of(node);
  if (const auto maker = invocation.producer(0);
      invocation.input(0).is_joined && maker && maker->operation.op == "Loop")
    return std::get<Data>(invocation.input(0).content)[0].value();
  Values parts;
  for (const Datum& item : items_of(node)) parts.push_back(item.value());
  return node.integer("new_axis", 0) != 0 ? stack(parts, node.integer("axis"))
                                          : concat(parts, node.integer("axis"));
}

Data mapped(const Node& node) {
  const size_t count = items_of(node).size();
  std::vector<Data> outputs(node.output_count());
  for (size_t i = 0; i < count; ++i) {
    Data arguments = Invocation::of(node).inputs;
    for (Datum& argument : arguments) {
      const auto* items = std::get_if<Data>(&argument.content);
      if (items != nullptr && items->size() != count) fail("its sequences differ in length");
      if (items != nullptr) argument = Datum((*items)[i]);
    }
    const Data results = Invocation::of(node).run("body", arguments);
    if (results.size() != outputs.size())
      fail("its body has {} outputs, but it has {}", results.size(), outputs.size());
    for (size_t j = 0; j < outputs.size(); ++j) outputs[j].push_back(results[j]);
  }
  Data sequences;
  for (const Data& items : outputs) sequences.push_back(as_sequence(items)[0]);
  return sequences;
}

}  // namespace

Ops sequence_ops() {
  using N = const Node&;
  return {
      {"SequenceEmpty", "dtype", {}, [](N) { return as_sequence({}); }},
      {"SequenceConstruct", "", {}, [](N n) { return as_sequence(Invocation::of(n).inputs); }},
      {"SequenceLength", "", {}, [](N n) { return known(Tensor::scalar<int64_t>(std::ssize(items_of(n)))); }},
      {"SequenceAt", "", {}, item_at},
      {"SequenceInsert", "", {}, inserted},
      {"SequenceErase", "", {}, erased},
      {"SequenceMap", "body", {}, mapped},
      {"SplitToSequence", "axis keepdims", {}, split_up},
      {"ConcatFromSequence", "axis new_axis", put_together},
      {"Optional",
       "type",
       {},
       [](N n) { return Data{n.has_input(0) ? Invocation::of(n).input(0) : Datum()}; }},
      {"OptionalHasElement", "", {}, [](N n) { return known(Tensor::scalar(n.has_input(0))); }},
      {"OptionalGetElement", "", {}, [](N n) { return Data{Invocation::of(n).input(0)}; }},
  };
}

}  // namespace weft::onnx
