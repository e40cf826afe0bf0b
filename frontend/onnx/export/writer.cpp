#include "writer.h"

#include "weft/runtime/lengths.h"

#include <llvm/ADT/STLExtras.h>

#include "weft/ir/diagnostics.h"

namespace weft::onnx::exporter {
namespace {

using proto::AttributeProto;

void describe(proto::ValueInfoProto& info, const std::string& name, const TensorType& type) {
  info.set_name(name);
  auto& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(number_of(type.dtype));
  auto& shape = *tensor.mutable_shape();
  for (const int64_t extent : type.shape) shape.add_dim()->set_dim_value(extent);
}

void describe(proto::ValueInfoProto& info, const Port& port, const Signature& signature) {
  describe(info, port.name, port.type);
  for (auto [axis, name] : llvm::enumerate(port.axes))
    if (artifact::find_bound(signature, name) != nullptr)
      info.mutable_type()
          ->mutable_tensor_type()
          ->mutable_shape()
          ->mutable_dim(static_cast<int>(axis))
          ->set_dim_param(name);
}

AttributeProto& add_attribute(proto::NodeProto& node, std::string_view name,
                              AttributeProto::AttributeType type) {
  AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(std::string(name));
  attribute.set_type(type);
  return attribute;
}

void add_attribute(proto::NodeProto& node, const Attribute& attribute) {
  const auto& [name, value] = attribute;
  if (const auto* integer = std::get_if<int64_t>(&value))
    add_attribute(node, name, AttributeProto::INT).set_i(*integer);
  else if (const auto* real = std::get_if<float>(&value))
    add_attribute(node, name, AttributeProto::FLOAT).set_f(*real);
  else if (const auto* text = std::get_if<std::string_view>(&value))
    add_attribute(node, name, AttributeProto::STRING).set_s(std::string(*text));
  else if (const auto* integers = std::get_if<Shape>(&value))
    add_attribute(node, name, AttributeProto::INTS).mutable_ints()->Add(integers->begin(), integers->end());
}

}  // namespace

Writer::Writer(const Signature& signature) : signature_(signature), frames_(1) {
  for (const Port& port : signature.inputs) {
    inputs_.push_back({this, port.name, port.type.dtype, port.type.shape});
    describe(*frames_[0].graph.add_input(), port, signature);
    names_.try_emplace(port.name);
  }
  for (const Port& port : signature.outputs) names_.try_emplace(port.name);
}

void Writer::set_location(mlir::Location location) {
  const auto name = location->findInstanceOf<mlir::NameLoc>();
  module_path_ = name ? name.getName().str() + "/" : "";
  source_line_ = ir::describe(location);
}

std::string Writer::unused_name(std::string_view name) {
  std::string candidate(name);
  while (!names_.try_emplace(candidate).second) candidate = fmt::format("{}_{}", name, ++names_[name]);
  return candidate;
}

Wire Writer::weight(std::string_view name, const Tensor& data) {
  initializers_.emplace_back(unused_name(name), data);
  return {this, initializers_.back().first, data.dtype(), data.shape()};
}

Wire Writer::constant(const Tensor& data) {
  const std::string key =
      to_string(data.type()).append(reinterpret_cast<const char*>(data.raw()), data.bytes());
  const auto [known, is_new] = constants_.try_emplace(key);
  if (is_new) known->second = weight("constant", data);
  return known->second;
}

Wire Writer::number(DType dtype, Scalar value) {
  Wire wire = constant(Tensor::full({dtype, {}}, value));
  wire.number = value.to(dtype);
  return wire;
}

Wire Writer::node(std::string_view op, const Wires& inputs, const TensorType& result,
                  const Attributes& attributes) {
  return node_with_results(op, inputs, {result}, attributes)[0];
}

Wires Writer::node_with_results(std::string_view op, const Wires& inputs,
                                const std::vector<TensorType>& results, const Attributes& attributes,
                                std::vector<Body> bodies) {
  proto::NodeProto node;
  node.set_op_type(std::string(op));
  for (const Wire& input : inputs) node.add_input(input.name);
  for (const Attribute& attribute : attributes) add_attribute(node, attribute);
  const bool can_merge = bodies.empty() && op != "Identity";
  const std::string key = node.SerializeAsString();
  for (const Frame& frame : frames_)
    if (const auto known = frame.results.find(key); can_merge && known != frame.results.end())
      return known->second;

  Frame& frame = frames_.back();
  Wires wires;
  for (const TensorType& type : results) {
    wires.push_back({this, unused_name(module_path_ + node.op_type()), type.dtype, type.shape});
    node.add_output(wires.back().name);
    frame.unclaimed.insert(wires.back().name);
  }
  node.set_name(wires[0].name);
  if (!source_line_.empty()) node.set_doc_string(source_line_);
  for (auto& [name, graph] : bodies)
    *add_attribute(node, name, AttributeProto::GRAPH).mutable_g() = std::move(graph);
  *frame.graph.add_node() = std::move(node);
  if (can_merge) frame.results[key] = wires;
  return wires;
}

// ONNX has no assertion, but an index out of range is an error, which runtimes report with the node's name.
void Writer::check(const Wire& condition, std::string_view message) {
  const Wire only = constant(Tensor(i64, {1})), index = cast(~condition, i64);
  proto::NodeProto& node = *frames_.back().graph.add_node();
  node.set_op_type("Gather");
  node.set_name(unused_name(message));
  node.add_input(only.name);
  node.add_input(index.name);
  node.add_output(unused_name("check"));
  checks_.insert(node.output(0));
}

// A runtime expects each output to be the result of a node in the same graph.
std::string Writer::claim(const Wire& wire) {
  if (frames_.back().unclaimed.erase(wire.name)) return wire.name;
  return claim(node("Identity", {wire}, {wire.dtype, wire.shape}));
}

proto::GraphProto Writer::body(const std::vector<TensorType>& inputs,
                               llvm::function_ref<Wires(const Wires&)> fill) {
  const std::pair outer_location(module_path_, source_line_);
  frames_.emplace_back().graph.set_name(unused_name("body"));
  Wires arguments;
  for (const TensorType& type : inputs) {
    arguments.push_back({this, unused_name("argument"), type.dtype, type.shape});
    describe(*frames_.back().graph.add_input(), arguments.back().name, type);
  }
  for (const Wire& result : fill(arguments))
    describe(*frames_.back().graph.add_output(), claim(result), {result.dtype, result.shape});
  proto::GraphProto graph = std::move(frames_.back().graph);
  frames_.pop_back();
  std::tie(module_path_, source_line_) = outer_location;
  return graph;
}

/// Drops the nodes that neither an output nor a check needs, adds what the others read to `used`, and gives
/// the model's outputs their names. Returns whether the graph has a check.
bool Writer::prune(proto::GraphProto& graph, llvm::StringSet<>& used) const {
  for (const auto& output : graph.output()) used.insert(output.name());
  bool has_check = false;
  google::protobuf::RepeatedPtrField<proto::NodeProto> kept;
  for (proto::NodeProto& node : llvm::reverse(*graph.mutable_node())) {
    for (auto* names : {node.mutable_input(), node.mutable_output()})
      for (std::string& name : *names)
        if (const auto port = port_names_.find(name); port != port_names_.end()) name = port->second;
    bool is_check = checks_.contains(node.output(0));
    llvm::StringSet<> captured;
    for (AttributeProto& attribute : *node.mutable_attribute())
      if (attribute.has_g()) is_check |= prune(*attribute.mutable_g(), captured);
    if (!is_check &&
        llvm::none_of(node.output(), [&](const std::string& name) { return used.contains(name); }))
      continue;
    has_check |= is_check;
    used.insert_range(captured.keys());
    used.insert_range(node.input());
    *kept.Add() = std::move(node);
  }
  std::reverse(kept.pointer_begin(), kept.pointer_end());
  graph.mutable_node()->Swap(&kept);
  return has_check;
}

Draft Writer::finish(const Wires& outputs) && {
  proto::GraphProto& graph = frames_[0].graph;
  graph.set_name(signature_.name);
  for (auto [port, wire] : llvm::zip_equal(signature_.outputs, outputs)) {
    if (wire.name != port.name) port_names_[claim(wire)] = port.name;
    describe(*graph.add_output(), port, signature_);
  }
  llvm::StringSet<> used;
  prune(graph, used);
  std::erase_if(initializers_, [&](const auto& initializer) { return !used.contains(initializer.first); });

  Draft draft{.initializers = std::move(initializers_)};
  draft.model.set_ir_version(opset_ > 20 ? 13 : 9);  // those that came with the opsets 26 and 20
  draft.model.set_producer_name("weft");
  draft.model.add_opset_import()->set_version(opset_);
  *draft.model.mutable_graph() = std::move(graph);
  return draft;
}

}  // namespace weft::onnx::exporter
