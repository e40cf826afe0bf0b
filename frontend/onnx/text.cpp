#include "text.h"

#include <charconv>
#include <unordered_map>

#include "ops/common.h"

namespace weft::onnx {
namespace {

/// Gathers categories, each once.
class Categories {
 public:
  int64_t add(const std::string& name) {
    const auto [place, is_new] = positions_.emplace(name, names_.size());
    if (is_new) names_.push_back(name);
    return place->second;
  }
  const Texts& names() const { return names_; }

 private:
  Texts names_;
  std::unordered_map<std::string, int64_t> positions_;
};

/// The inputs whose elements an op only moves, from the first to the last.
std::optional<std::pair<size_t, size_t>> moved_inputs(const Invocation& invocation) {
  static const std::set<std::string_view> of_first{"ai.onnx.ml.ArrayFeatureExtractor",
                                                   "Compress",
                                                   "Expand",
                                                   "Flatten",
                                                   "Gather",
                                                   "GatherElements",
                                                   "GatherND",
                                                   "Reshape",
                                                   "Slice",
                                                   "Split",
                                                   "Squeeze",
                                                   "Tile",
                                                   "Transpose",
                                                   "Unsqueeze"};
  const std::string& op = invocation.operation.op;
  if (of_first.contains(op)) return std::pair{0, 0};
  if (op == "Where") return std::pair{1, 2};
  if (op == "Concat" || op == "Equal") return std::pair{0, invocation.inputs.size() - 1};
  return std::nullopt;
}

bool has_text(const Invocation& invocation) {
  return std::ranges::any_of(invocation.inputs, [](const Datum& input) { return input.text != nullptr; });
}

bool is_open(const Datum& datum) { return datum.text && datum.text->is_open; }

/// The result of a function of one input of a node, which is folded if that is known.
Datum mapped(const Invocation& invocation, const Datum& input, const std::function<Value()>& function) {
  const Invocation alone{invocation.importer, invocation.frame, invocation.operation, {input}};
  return invocation.importer.lower([&](const Node&) { return function(); }, alone).at(0);
}

// An input's categories hold the constants that it is compared with, and all other texts are alike.
void expect_comparable(const Invocation& invocation) {
  for (const size_t side : {0, 1}) {
    const Datum& other = invocation.input(1 - side);
    const std::optional<Invocation> maker = invocation.producer(1 - side);
    if (is_open(invocation.input(side)) &&
        (other.known() == nullptr || (maker && maker->operation.op != "Constant")))
      fail("weft compares the text of an input only with a constant");
  }
}

/// Runs the op on positions among the categories of all its operands.
Data moved(const Invocation& invocation, size_t first, size_t last) {
  Categories all;
  bool is_any_open = false;
  for (size_t i = 0; i < invocation.inputs.size() || i <= last; ++i) {
    const bool is_moved = i >= first && i <= last;
    if (is_moved != (i < invocation.inputs.size() && invocation.inputs[i].text))
      fail("its input {} must be {}", i, is_moved ? "text, as another is" : "numbers, but is text");
    if (!is_moved) continue;
    for (const std::string& name : invocation.inputs[i].text->categories) all.add(name);
    is_any_open |= is_open(invocation.inputs[i]);
  }
  const bool compares = invocation.operation.op == "Equal";
  if (compares) expect_comparable(invocation);
  Invocation plain = invocation;
  for (size_t i = first; i <= last; ++i) {
    const Datum& input = invocation.inputs[i];
    plain.inputs[i] = input.text->categories == all.names()
                          ? without_text(input)
                          : mapped(invocation, input, [&] { return positions_among(input, all.names()); });
  }
  Data results = invocation.importer.run_own(*find_op(invocation.operation.op), plain);
  const auto text = compares ? nullptr : std::make_shared<const Text>(Text{all.names(), is_any_open});
  for (Datum& result : results) result.text = text;
  return results;
}

template <class Number>
Tensor parsed(const Texts& texts) {
  std::vector<Number> numbers;
  for (const std::string& text : texts) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), numbers.emplace_back());
    if (error != std::errc() || end != text.data() + text.size())
      fail("'{}' is no number of that type", text);
  }
  return Tensor::from(numbers);
}

/// To text or from it.
Datum cast_text(const Invocation& invocation, bool to_text) {
  const Datum& input = invocation.input(0);
  if (to_text && input.text) return input;
  if (to_text) {
    if (input.known() == nullptr || !is_integer(input.type().dtype))
      fail("weft makes text only of integers that are known at import");
    Texts texts;
    for (int64_t i = 0; i < input.known()->size(); ++i)
      texts.push_back(weft::to_string(input.known()->get(i)));
    return known_text(texts, input.type().shape);
  }
  if (is_open(input)) fail("weft reads no numbers from the text of an input; export that column as numbers");
  const DType dtype = dtype_attribute(invocation.node(), "to");
  const Texts& names = input.text->categories;
  const Tensor numbers = (is_float(dtype) ? parsed<double>(names) : parsed<int64_t>(names)).to(dtype);
  return mapped(invocation, input, [&] { return index_select(numbers, 0, without_text(input).value()); });
}

}  // namespace

Datum known_text(const Texts& elements, const Shape& shape) {
  if (element_count(shape) != std::ssize(elements))
    fail("expected {} strings, found {}", element_count(shape), elements.size());
  Categories categories;
  const Tensor positions(i64, shape);
  for (int64_t i = 0; const std::string& element : elements) positions.set(i++, categories.add(element));
  return {.content = positions, .text = std::make_shared<const Text>(Text{categories.names()})};
}

Texts elements_of_text(const Datum& known) {
  Texts elements;
  for (const int64_t position : known.known()->to_vector<int64_t>())
    elements.push_back(known.text->categories[position]);
  return elements;
}

Datum without_text(Datum datum) {
  datum.text = nullptr;
  return datum;
}

Value positions_among(const Datum& text, const Texts& names) {
  if (!text.text) fail("expected text, found {}", weft::to_string(text.type()));
  std::unordered_map<std::string_view, int64_t> places;
  for (int64_t i = 0; const std::string& name : names) places[name] = i++;
  Shape table{unseen_category};
  for (const std::string& name : text.text->categories)
    table.push_back(places.contains(name) ? places[name] : unseen_category);
  return index_select(Tensor::from(table), 0, without_text(text).value() + 1);
}

// Each column has a part of one table: for a missing text, for an unseen one, and for each of its categories.
Datum text_of_input(const Declaration& input, const Value& elements) {
  Categories all;
  Shape table, starts, counts;
  for (const auto& [name, categories] : input.columns) {
    auto missing = std::ranges::find(categories, "");
    if (missing == categories.end()) missing = std::ranges::find(categories, "nan");
    table.push_back(missing != categories.end() ? all.add(*missing) : unseen_category);
    table.push_back(unseen_category);
    starts.push_back(std::ssize(table));
    counts.push_back(std::ssize(categories));
    for (const std::string& category : categories) table.push_back(all.add(category));
  }
  const Value is_missing = isnan(elements), is_position = (elements >= unseen_category) &
                                                          (elements == floor(elements)) &
                                                          (elements < Tensor::from(counts).to(f32));
  check(is_missing | is_position,
        fmt::format("an element of '{}' is not a position among its column's categories", input.name));
  const Value places = cast(where(is_position, elements, unseen_category - 1), i64) + Tensor::from(starts);
  return {.content = index_select(Tensor::from(table), 0, places),
          .sources = {input.name},
          .text = std::make_shared<const Text>(Text{all.names(), true})};
}

void expect_text_suits(const Invocation& invocation) {
  static const std::set<std::string_view> readers{"ai.onnx.ml.CategoryMapper",
                                                  "ai.onnx.ml.LabelEncoder",
                                                  "ai.onnx.ml.OneHotEncoder",
                                                  "Cast",
                                                  "Identity",
                                                  "Shape",
                                                  "Size"};
  if (!has_text(invocation)) return;
  if (!readers.contains(invocation.operation.op) && !moved_inputs(invocation))
    fail("weft only moves, compares and encodes text");
  // The categories of an input are those that the main graph asks for.
  if (invocation.frame.depth > 0 && std::ranges::any_of(invocation.inputs, is_open))
    fail("weft takes the text of an input only outside functions, loops and branches");
}

std::optional<Data> run_on_text(const Invocation& invocation) {
  if (invocation.operation.op == "Cast") {
    const bool to_text = invocation.node().integer("to") == string_type;
    if (to_text || has_text(invocation)) return Data{cast_text(invocation, to_text)};
  }
  const auto inputs = has_text(invocation) ? moved_inputs(invocation) : std::nullopt;
  return inputs ? std::optional(moved(invocation, inputs->first, inputs->second)) : std::nullopt;
}

}  // namespace weft::onnx
