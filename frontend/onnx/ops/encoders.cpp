// The ops that look categories up, which may be numbers or text.

#include "ops/scores.h"
#include "text.h"

namespace weft::onnx {
namespace {

Datum listed_text(const Texts& texts) { return known_text(texts, {std::ssize(texts)}); }

/// The position of each element of the node's input among the keys, or `unseen_category`. Of equal keys the
/// last counts, and NaN is a key like any other.
Value place_among(const Node& node, const Datum& keys) {
  if (keys.text) return positions_among(Invocation::of(node).input(0), elements_of_text(keys));
  const Value x = unsqueeze(node[0], -1), all = keys.value();
  return max(where((x == all) | (isnan(x) & isnan(all)), arange(all.size()), unseen_category), -1);
}

/// Replaces each key by its value, and anything else by the one element of `fallback`.
Data translated(const Node& node, const Datum& keys, const Datum& values, const Datum& fallback) {
  const Tensor known_values = without_text(values).constant("its values");
  if (const int64_t count = without_text(keys).constant("its keys").size(); count != known_values.size())
    fail("it has {} keys and {} values", count, known_values.size());
  if ((values.text == nullptr) != (fallback.text == nullptr) || without_text(fallback).type().size() != 1)
    fail("its default must be one element of the type of its values");
  // The default comes last, so that a label's position is that of its value.
  Datum table;
  if (values.text) {
    Texts texts = elements_of_text(values);
    texts.push_back(elements_of_text(fallback)[0]);
    table = listed_text(texts);
  } else {
    const Tensor numbers(known_values.dtype(), {known_values.size() + 1});
    for (int64_t i = 0; i < known_values.size(); ++i) numbers.set(i, known_values.get(i));
    numbers.set(known_values.size(), fallback.constant("its default").get(0));
    table = {numbers};
  }
  const auto look_up = [&](const Node&) {
    const Value place = place_among(node, keys);
    return index_select(*table.known(), 0, where(place < 0, known_values.size(), place));
  };
  Data results = Invocation::of(node).importer.lower(look_up, Invocation::of(node));
  for (Datum& result : results) result.text = table.text;
  return results;
}

Datum default_for(const Node& node, const Datum& values) {
  if (const auto* given = std::get_if<Datum>(Invocation::of(node).attribute("default_tensor"))) return *given;
  if (values.text) return listed_text({node.text("default_string", "_Unused")});
  return {is_float(values.type().dtype) ? Tensor::scalar(node.number("default_float", -0.0))
                                        : Tensor::scalar(node.integer("default_int64", -1))};
}

/// From text to integers or back, whichever the input is.
Data paired(const Node& node, const Texts& texts, const Shape& integers) {
  Datum keys = listed_text(texts), values{Tensor::from(integers)};
  if (!Invocation::of(node).input(0).text) std::swap(keys, values);
  return translated(node, keys, values, default_for(node, values));
}

Data label_encoded(const Node& node) {
  if (node.has("classes_strings")) {
    const Texts classes = node.texts("classes_strings");
    return paired(node, classes, count_up(0, std::ssize(classes)));
  }
  const auto list = [&](const std::string& stem) -> Datum {
    if (const auto* given = std::get_if<Datum>(Invocation::of(node).attribute(stem + "_tensor")))
      return *given;
    if (node.has(stem + "_floats")) return {Tensor::from(node.numbers(stem + "_floats")).to(f32)};
    if (node.has(stem + "_int64s")) return {Tensor::from(node.integers(stem + "_int64s"))};
    if (!node.has(stem + "_strings")) fail("it has no {}", stem);
    return listed_text(node.texts(stem + "_strings"));
  };
  const Datum values = list("values");
  return translated(node, list("keys"), values, default_for(node, values));
}

Value one_hot_encoded(const Node& node) {
  const Texts names = node.texts("cats_strings");
  const Value matches =
      names.empty()
          ? unsqueeze(as(node[0], i64), -1) == Tensor::from(node.integers("cats_int64s"))
          : unsqueeze(positions_among(Invocation::of(node).input(0), names), -1) == arange(std::ssize(names));
  if (node.integer("zeros", 1) == 0) check(any(matches, -1), "a category is unknown");
  return cast(matches, f32);
}

}  // namespace

Ops encoder_ops() {
  return {
      {"ai.onnx.ml.OneHotEncoder", "cats_int64s cats_strings zeros", one_hot_encoded},
      {"ai.onnx.ml.LabelEncoder",
       "classes_strings default_float default_int64 default_string default_tensor keys_floats keys_int64s "
       "keys_strings keys_tensor values_floats values_int64s values_strings values_tensor",
       {},
       label_encoded},
      {"ai.onnx.ml.CategoryMapper",
       "cats_int64s cats_strings default_int64 default_string",
       {},
       [](const Node& node) {
         return paired(node, node.texts("cats_strings"), node.integers("cats_int64s"));
       }},
  };
}

}  // namespace weft::onnx
