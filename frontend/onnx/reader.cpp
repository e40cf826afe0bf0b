// From protobuf's messages to a `Definition`.

#include <google/protobuf/unknown_field_set.h>

#include "columns.h"
#include "order.h"
#include "proto.h"
#include "text.h"
#include "weft/runtime/fail.h"

namespace weft::onnx {
namespace {

// The numbers of fields that the classes of ONNX 1.12 predate.
constexpr int node_overload = 8, function_defaults = 11, function_overload = 13;

/// The bytes of each value of a field that holds text or messages, whether or not the classes know it.
template <class Message>
std::vector<std::string> newer_field(const Message& message, int number) {
  std::vector<std::string> contents;
  if (const auto* known = Message::descriptor()->FindFieldByNumber(number)) {
    const auto& reflection = *Message::GetReflection();
    if (!known->is_repeated()) return {reflection.GetString(message, known)};
    for (int i = 0; i < reflection.FieldSize(message, known); ++i)
      contents.push_back(reflection.GetRepeatedMessage(message, known, i).SerializeAsString());
  }
  for (int i = 0; i < message.unknown_fields().field_count(); ++i)
    if (const auto& field = message.unknown_fields().field(i);
        field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      contents.emplace_back(field.length_delimited());
  return contents;
}

template <class Message>
std::string overload_of(const Message& message, int number) {
  const std::vector<std::string> overloads = newer_field(message, number);
  return overloads.empty() ? "" : overloads.back();
}

std::string domain_of(const std::string& name) { return name == "ai.onnx" ? "" : name; }

std::string qualified(const std::string& domain, const std::string& op) {
  return domain_of(domain).empty() ? op : domain + "." + op;
}

template <class T, class Field>
std::vector<T> list_of(const Field& field) {
  return {field.begin(), field.end()};
}

template <class Message>
Opsets opsets_of(const Message& message) {
  Opsets opsets;
  for (const auto& opset : message.opset_import()) opsets[domain_of(opset.domain())] = opset.version();
  return opsets;
}

Declaration declaration_of(const proto::ValueInfoProto& info) {
  Declaration declaration{info.name()};
  const auto& tensor = info.type().tensor_type();
  if (const ElementType element = element_type(tensor.elem_type()); element.packed_bits == 0)
    declaration.dtype = element.dtype;
  if (!tensor.has_shape()) return declaration;
  declaration.shape.emplace();
  for (const auto& axis : tensor.shape().dim())
    declaration.shape->push_back(
        axis.has_dim_value() && axis.dim_value() >= 0
            ? Dimension{axis.dim_value()}
            : Dimension{std::nullopt, axis.dim_param() == "?" ? "" : axis.dim_param()});
  return declaration;
}

/// Text has a type only in the shapes whose columns a port can describe.
Declaration input_of(const proto::ValueInfoProto& info) {
  Declaration input = declaration_of(info);
  if (info.type().tensor_type().elem_type() != string_type) return input;
  const std::vector<Dimension> axes = input.shape.value_or(std::vector<Dimension>());
  const int64_t width = axes.size() == 1 ? 1 : axes.size() == 2 ? axes[1].size.value_or(0) : 0;
  if (width > 0 && width <= max_text_columns) input.dtype = f32;
  input.columns = plain_columns(input.name, input.dtype ? width : 1);
  return input;
}

Datum text_of(const proto::TensorProto& tensor) {
  return known_text(list_of<std::string>(tensor.string_data()), list_of<int64_t>(tensor.dims()));
}

// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the message outlives its reader
const proto::TensorProto& elements_of(const proto::TensorProto& tensor) { return tensor; }
const proto::TensorProto& elements_of(const proto::SparseTensorProto& tensor) { return tensor.values(); }

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) { result_.files = {path}; }

  Definition read(proto::ModelProto& model) && {
    if (!model.has_graph()) fail("this is not an ONNX model: it has no graph");
    if (model.graph().output().empty()) fail("the graph has no output");
    result_.opsets = opsets_of(model);
    result_.graph = graph_of(*model.mutable_graph());
    const std::set<std::string> required(result_.graph.inputs.begin(), result_.graph.inputs.end());
    for (const auto& info : model.graph().input())
      (required.contains(info.name()) ? result_.inputs : result_.optional_inputs).push_back(input_of(info));
    for (const auto& info : model.graph().output()) result_.outputs.push_back(declaration_of(info));
    for (proto::FunctionProto& function : *model.mutable_functions()) add(function);
    return std::move(result_);
  }

 private:
  template <class Message>
  Datum datum_of(Message& message, const std::string& name) {
    const proto::TensorProto& elements = elements_of(message);
    const ElementType element = element_type(elements.data_type());
    const bool is_text = std::is_same_v<Message, proto::TensorProto> && elements.data_type() == string_type;
    if (!element.dtype && !is_text)
      return {Unusable{fmt::format("'{}' has the type {}, which weft lacks", name, element.name)}};
    for (const auto& entry : elements.external_data())
      if (const auto file = result_.files[0].parent_path() / entry.value();
          entry.key() == "location" && std::ranges::count(result_.files, file) == 0)
        result_.files.push_back(file);
    try {
      if (is_text) return text_of(elements);
      const Message taken = std::move(message);  // so that the weights are never held twice
      return {read_tensor(taken, result_.files[0]), {}, element.packed_bits};
    } catch (const Error& error) {
      fail("tensor '{}': {}", name, error.what());
    }
  }

  Attribute attribute_of(proto::AttributeProto& message) {
    using Kind = proto::AttributeProto;
    if (!message.ref_attr_name().empty()) return Reference{message.ref_attr_name()};
    switch (message.type()) {
      case Kind::INT: return message.i();
      case Kind::FLOAT: return double{message.f()};
      case Kind::STRING: return message.s();
      case Kind::INTS: return list_of<int64_t>(message.ints());
      case Kind::FLOATS: return list_of<double>(message.floats());
      case Kind::STRINGS: return list_of<std::string>(message.strings());
      case Kind::TENSOR: return datum_of(*message.mutable_t(), message.name());
      case Kind::SPARSE_TENSOR: return datum_of(*message.mutable_sparse_tensor(), message.name());
      case Kind::GRAPH: return std::make_shared<Subgraph>(graph_of(*message.mutable_g()));
      default:
        return Datum{
            Unusable{fmt::format("the attribute '{}' is of a kind that weft lacks", message.name())}};
    }
  }

  Operation operation_of(proto::NodeProto& node) {
    Operation operation{node.name().empty() && !node.output().empty() ? node.output(0) : node.name(),
                        domain_of(node.domain()),
                        qualified(node.domain(), node.op_type()),
                        overload_of(node, node_overload),
                        list_of<std::string>(node.input()),
                        list_of<std::string>(node.output())};
    for (proto::AttributeProto& attribute : *node.mutable_attribute())
      operation.attributes[attribute.name()] = attribute_of(attribute);
    return operation;
  }

  Subgraph graph_of(proto::GraphProto& message) {
    Subgraph graph;
    std::set<std::string> initialized;
    const auto add_initializer = [&](auto& tensor) {
      const std::string name = elements_of(tensor).name();
      if (!initialized.insert(name).second) fail("there are two initializers named '{}'", name);
      graph.initializers.emplace_back(name, datum_of(tensor, name));
    };
    std::ranges::for_each(*message.mutable_initializer(), add_initializer);
    std::ranges::for_each(*message.mutable_sparse_initializer(), add_initializer);
    // An initializer that is listed among the inputs is a default.
    for (const auto& info : message.input())
      if (!initialized.contains(info.name())) graph.inputs.push_back(info.name());
    for (const auto& info : message.output()) graph.outputs.push_back(info.name());
    for (proto::NodeProto& node : *message.mutable_node()) graph.operations.push_back(operation_of(node));
    sort_operations(graph);
    return graph;
  }

  void add(proto::FunctionProto& message) {
    Function function{{list_of<std::string>(message.input()), list_of<std::string>(message.output())},
                      opsets_of(message)};
    function.opsets.insert(result_.opsets.begin(), result_.opsets.end());
    for (proto::NodeProto& node : *message.mutable_node())
      function.body.operations.push_back(operation_of(node));
    sort_operations(function.body);
    for (const std::string& bytes : newer_field(message, function_defaults)) {
      proto::AttributeProto attribute;
      if (!attribute.ParseFromString(bytes))
        fail("an attribute of the function '{}' is damaged", message.name());
      function.defaults[attribute.name()] = attribute_of(attribute);
    }
    result_
        .functions[{qualified(message.domain(), message.name()), overload_of(message, function_overload)}] =
        std::move(function);
  }

  Definition result_;
};

template <class Message, class Convert>
auto read_file(const std::filesystem::path& path, std::string_view what, const Convert& convert) {
  Message message;
  read_message(path, what, message);
  try {
    return convert(message);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

}  // namespace

Definition read_definition(const std::filesystem::path& path) {
  return read_file<proto::ModelProto>(path, "an ONNX model",
                                      [&](auto& model) { return Reader(path).read(model); });
}

Tensor load_tensor(const std::filesystem::path& path) {
  return read_file<proto::TensorProto>(path, "an ONNX tensor",
                                       [&](auto& tensor) { return read_tensor(tensor, path); });
}

StoredTensor load_stored_tensor(const std::filesystem::path& path) {
  return read_file<proto::TensorProto>(path, "an ONNX tensor", [&](auto& tensor) -> StoredTensor {
    if (tensor.data_type() != string_type) return {tensor.name(), read_tensor(tensor, path)};
    const Datum text = text_of(tensor);
    return {tensor.name(), *text.known(), text.text->categories};
  });
}

}  // namespace weft::onnx
