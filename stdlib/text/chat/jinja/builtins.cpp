// Jinja's filters, tests and functions, and Python's methods.

#include <algorithm>
#include <array>
#include <ctime>
#include <sstream>

#include "text/tokenizer/unicode.h"
#include "values.h"
#include "weft/printable.h"
#include "weft/runtime/fail.h"

namespace weft::text::jinja {
namespace {

constexpr int64_t most_indent = 16;

/// Refuses the arguments that would be ignored.
void expect_known(const std::string& name, const Arguments& arguments) {
  struct Known {
    size_t positional;
    std::string_view named;
  };
  static const std::map<std::string, Known> known{{"default", {2, "boolean"}},
                                                  {"endswith", {1}},
                                                  {"get", {2}},
                                                  {"join", {1, "d"}},
                                                  {"lstrip", {1}},
                                                  {"map", {0, "attribute"}},
                                                  {"reject", {2}},
                                                  {"rejectattr", {3}},
                                                  {"replace", {3, "count"}},
                                                  {"rstrip", {1}},
                                                  {"select", {2}},
                                                  {"selectattr", {3}},
                                                  {"split", {2, "maxsplit"}},
                                                  {"startswith", {1}},
                                                  {"strip", {1}},
                                                  {"trim", {1}}};
  const auto [positional, named] = known.contains(name) ? known.at(name) : Known{};
  if (arguments.positional.size() > positional ||
      arguments.named.size() > arguments.named.count(std::string(named)))
    fail("'{}' is not supported with these arguments", name);
}

/// By a path such as "function.name".
Value attribute_of(Value value, const Value& path, Scope& scope) {
  std::istringstream names(string_in(path));
  for (std::string name; std::getline(names, name, '.');) value = item_of(value, name, scope);
  return value;
}

/// Jinja's filters give generators, which are true even if they are empty. Binary data stands for such a one.
Value generator_of(Data list, Scope& scope) {
  return scope.make(list.empty() ? Data::binary({}) : std::move(list));
}

/// As `json.dumps` writes it on one line.
std::string json_line(const Data& data) {
  if (!data.is_structured()) return data.dump();
  std::string text;
  for (auto item = data.begin(); item != data.end(); ++item)
    text += (item == data.begin() ? "" : ", ") + (data.is_object() ? Data(item.key()).dump() + ": " : "") +
            json_line(*item);
  return data.is_object() ? "{" + text + "}" : "[" + text + "]";
}

std::string json_of(const Data& data, const Arguments& arguments) {
  Data others = arguments.named;
  others.erase("indent");
  if (others.value("ensure_ascii", Data()) == false) others.erase("ensure_ascii");
  if (!others.empty() || !arguments.positional.empty())
    fail("'tojson' is supported with no argument but 'indent'");
  const Value indent = arguments.get(0, "indent");
  return indent && !indent->is_null()
             ? data.dump(static_cast<int>(std::clamp<int64_t>(integer_in(indent), 0, most_indent)))
             : json_line(data);
}

/// `characters` is undefined for white space, in which Python also counts four separators.
std::string_view stripped_of(std::string_view text, bool left, bool right, const Value& characters) {
  return stripped(text, left, right, [&](int32_t code) {
    return characters && !characters->is_null()
               ? string_in(characters).find(utf8_of(code)) != std::string::npos
               : is_space(code) || (code >= 0x1C && code <= 0x1F);
  });
}

Data split(std::string_view text, const std::string& separator, int64_t most, Scope& scope) {
  if (separator.empty()) fail("the separator is empty");
  Data parts = Data::array();
  for (size_t at = 0; most-- != 0 && (at = text.find(separator)) != std::string_view::npos;
       text.remove_prefix(at + separator.size()))
    parts.push_back(*scope.make(text.substr(0, at)));
  parts.push_back(text);
  return parts;
}

Value joined(const std::vector<Value>& items, const std::string& separator, Scope& scope) {
  scope.spend(items.size() * separator.size());
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text += (i == 0 ? "" : separator) + text_of(items[i]);
  return scope.make(text);
}

/// `select`, `reject`, `selectattr` and `rejectattr`.
Value selected(const std::string& name, const Value& value, const Arguments& arguments, Scope& scope) {
  const size_t test = name.ends_with("attr") ? 1 : 0;
  const Arguments rest{{arguments.get(test + 1)}};
  Data list = Data::array();
  for (const Value& item : items_of(value, scope)) {
    const Value subject = test == 1 ? attribute_of(item, arguments.get(0), scope) : item;
    const bool holds = arguments.get(test) ? apply_test(string_in(arguments.get(test)), subject, rest, scope)
                                           : is_true(subject);
    if (holds == name.starts_with("select")) list.push_back(*item);
  }
  return generator_of(std::move(list), scope);
}

std::string in_case(const std::string& name, std::string text) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (static_cast<uint8_t>(text[i]) > 0x7F) fail("'{}' is supported only for ASCII", name);
    const bool is_upper = name == "upper" || (name == "capitalize" && i == 0);
    if (is_upper ? text[i] >= 'a' && text[i] <= 'z' : text[i] >= 'A' && text[i] <= 'Z') text[i] ^= 'a' ^ 'A';
  }
  return text;
}

std::string formatted_now(const std::string& format) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::array<char, 256> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format.c_str(), &local)};
}

}  // namespace

Value apply_filter(const std::string& name, const Value& value, const Arguments& arguments, Scope& scope) {
  if (name != "tojson") expect_known(name, arguments);
  if (value && value->is_string()) scope.read(value);
  if (name == "default")
    return (is_true(arguments.get(1, "boolean")) ? is_true(value) : value != nullptr) ? value
                                                                                      : arguments.get(0);
  if (name == "length" || name == "count")
    return scope.make(value && value->is_array()    ? static_cast<int64_t>(value->size())
                      : value && value->is_string() ? count_characters(string_in(value))
                                                    : std::ssize(items_of(value, scope)));
  if (name == "first" || name == "last") {
    const std::vector<Value> items = items_of(value, scope);
    return items.empty() ? nullptr : name == "first" ? items.front() : items.back();
  }
  if (name == "safe") return value;
  if (value) scope.read(value);
  if (name == "string") return scope.make(text_of(value));
  if (name == "tojson") return scope.make(json_of(defined(value), arguments));
  if (name == "trim") return scope.make(stripped_of(text_of(value), true, true, arguments.get(0)));
  if (name == "join") return joined(items_of(value, scope), text_of(arguments.get(0, "d")), scope);
  if (name == "reverse") return slice_of(value, nullptr, nullptr, scope.make(-1), scope);
  if (name == "select" || name == "reject" || name == "selectattr" || name == "rejectattr")
    return selected(name, value, arguments, scope);
  if (name == "items" || name == "replace" || name == "upper" || name == "lower" || name == "capitalize")
    return call_method(name, value, arguments, scope);
  if (name != "list" && (name != "map" || !arguments.named.contains("attribute")))
    fail("the filter '{}' is not supported", name);
  Data list = Data::array();
  for (const Value& item : items_of(value, scope))
    list.push_back(defined(name == "map" ? attribute_of(item, arguments.get(0, "attribute"), scope) : item));
  return name == "map" ? generator_of(std::move(list), scope) : scope.make(std::move(list));
}

bool apply_test(const std::string& name, const Value& value, const Arguments& arguments, Scope& scope) {
  if (name == "defined" || name == "undefined") return (value != nullptr) == (name == "defined");
  if (name == "none") return value && value->is_null();
  if (name == "true" || name == "false")
    return value && value->is_boolean() && is_true(value) == (name == "true");
  if (name == "boolean") return value && value->is_boolean();
  if (name == "integer") return value && value->is_number_integer();
  if (name == "number") return value && (value->is_number() || value->is_boolean());
  if (name == "string") return value && value->is_string();
  if (name == "mapping") return value && value->is_object();
  if (name == "iterable" || name == "sequence") return !value || value->is_structured() || value->is_string();
  if (name == "odd" || name == "even") return (integer_in(value) % 2 != 0) == (name == "odd");
  const std::string symbol = name == "equalto" || name == "eq" ? "==" : name == "ne" ? "!=" : name;
  if (symbol != "==" && symbol != "!=" && symbol != "in")
    fail("the test '{}' is not supported", printable(name));
  return is_true(apply_operator(symbol, value, arguments.get(0), scope));
}

Value call_method(const std::string& name, const Value& value, const Arguments& arguments, Scope& scope) {
  expect_known(name, arguments);
  const Value first = arguments.get(0), second = arguments.get(1);
  if (scope.read(value).is_object()) {
    if (name == "get") {
      const Value found = item_of(value, defined(first), scope);
      return found ? found : second ? second : scope.make(nullptr);
    }
    if (name != "items" && name != "keys" && name != "values")
      fail("a dictionary's method '{}' is not supported", name);
    Data list = Data::array();
    for (const auto& item : value->items())
      list.push_back(name == "keys"     ? Data(item.key())
                     : name == "values" ? item.value()
                                        : Data::array({item.key(), item.value()}));
    return scope.make(std::move(list));
  }
  if (!value->is_string()) fail("the method '{}' is not supported for {}", name, value->type_name());
  const std::string& text = string_in(value);
  if (name == "startswith") return scope.make(text.starts_with(string_in(first)));
  if (name == "endswith") return scope.make(text.ends_with(string_in(first)));
  if (name == "strip" || name == "lstrip" || name == "rstrip")
    return scope.make(stripped_of(text, name[0] != 'r', name[0] != 'l', first));
  if (name == "upper" || name == "lower" || name == "capitalize") return scope.make(in_case(name, text));
  if (name == "join") return joined(items_of(first, scope), text, scope);
  if ((name != "split" && name != "replace") || !first)
    fail("a string's method '{}' is not supported with these arguments", name);
  const Value most = name == "split" ? arguments.get(1, "maxsplit") : arguments.get(2, "count");
  const Value parts =
      scope.make(split(text, string_in(first), most ? std::max<int64_t>(integer_in(most), -1) : -1, scope));
  return name == "split" ? parts : joined(items_of(parts, scope), string_in(second), scope);
}

Value call_function(const std::string& name, const Arguments& arguments, Scope& scope) {
  if (const auto macro = scope.macros.find(name); macro != scope.macros.end())
    return macro->second(arguments, scope);
  if (name == "raise_exception") fail("{}", printable(text_of(arguments.get(0))));
  if ((name == "namespace" || name == "dict") && arguments.positional.empty())
    return scope.make(arguments.named);
  if (name == "strftime_now") return scope.make(formatted_now(string_in(arguments.get(0))));
  if (name != "range")
    fail("the function '{}' is not supported{}", name,
         name == "dict" || name == "namespace" ? " with these arguments" : "");
  const bool has_start = arguments.positional.size() > 1;
  const int64_t stop = integer_in(arguments.get(has_start ? 1 : 0));
  const Value step = arguments.get(2) ? arguments.get(2) : scope.make(1);
  Data list = Data::array();
  for (Value i = has_start ? arguments.get(0) : scope.make(0);
       integer_in(step) > 0 ? integer_in(i) < stop : integer_in(i) > stop;
       i = apply_operator("+", i, step, scope))
    list.push_back(*i);
  return scope.make(std::move(list));
}

}  // namespace weft::text::jinja
