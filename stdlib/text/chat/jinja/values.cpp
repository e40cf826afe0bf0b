#include "values.h"

#include <algorithm>
#include <cstring>

#include "text/tokenizer/unicode.h"
#include "weft/runtime/fail.h"

namespace weft::text::jinja {
namespace {

// A fraction of a second, and as much memory at most.
constexpr size_t least_budget = size_t{1} << 27;
// For each unit of the variables. Templates go through the conversation a few times.
constexpr size_t passes = 256;
constexpr size_t cost_of_value = 64;
constexpr int max_depth = 64;
constexpr size_t max_calls = 16;
constexpr int64_t largest_operand = int64_t{1} << 31;

size_t weight_of(const Data& data, int depth = 0) {
  if (depth > max_depth) fail("a value is nested too deeply");
  size_t weight = cost_of_value + (data.is_string() ? data.get_ref<const std::string&>().size() : 0);
  if (data.is_structured())
    for (auto item = data.begin(); item != data.end(); ++item)
      weight += (data.is_object() ? item.key().size() : 0) + weight_of(*item, depth + 1);
  return weight;
}

/// The order of a dictionary's keys does not count, and true is 1.
bool are_equal(const Data& a, const Data& b) {
  if (a.is_boolean() != b.is_boolean())
    return a.is_boolean() ? b == (a.get<bool>() ? 1 : 0) : are_equal(b, a);
  return a.is_structured() ? nlohmann::json(a) == nlohmann::json(b) : a == b;
}

/// In linear time, unlike `find`.
bool contains(const std::string& text, const std::string& part) {
  return memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
}

Data arithmetic(const std::string& symbol, int64_t a, int64_t b) {
  if (std::max(a, b) > largest_operand || std::min(a, b) < -largest_operand) fail("a number is too large");
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol != "%" && symbol != "//") fail("the operator '{}' is not supported", symbol);
  if (b == 0) fail("division by zero");
  const int64_t rest = (a % b + b) % b;
  return symbol == "%" ? rest : (a - rest) / b;
}

}  // namespace

Scope::Scope(const Data& variables) : frames(1), budget_(least_budget + passes * weight_of(variables)) {
  for (const auto& item : variables.items()) frames[0][item.key()] = make(item.value());
}

void Scope::spend(size_t units) {
  if (units > budget_) fail("it takes too long");
  budget_ -= units;
}

Value Scope::make(Data data) {
  spend(weight_of(data));
  return std::make_shared<const Data>(std::move(data));
}

const Data& Scope::read(const Value& value) {
  spend(weight_of(defined(value)));
  return *value;
}

Value* Scope::find(const std::string& name) {
  for (size_t depth = frames.size(); depth-- > 0;) {
    if (!calls_.empty() && depth < calls_.back()) depth = 0;
    if (const auto found = frames[depth].find(name); found != frames[depth].end()) return &found->second;
  }
  return nullptr;
}

void Scope::call(const std::function<void()>& body) {
  if (calls_.size() == max_calls) fail("macros call each other more than {} deep", max_calls);
  calls_.push_back(frames.size());
  frames.emplace_back();
  body();
  frames.pop_back();
  calls_.pop_back();
}

Value Arguments::get(size_t position, const std::string& name) const {
  if (position < positional.size()) return positional[position];
  return named.contains(name) ? std::make_shared<const Data>(named[name]) : nullptr;
}

const Data& defined(const Value& value) {
  if (!value) fail("a value is undefined");
  return *value;
}

const std::string& string_in(const Value& value) {
  if (!defined(value).is_string()) fail("expected a string, found {}", value->type_name());
  return value->get_ref<const std::string&>();
}

int64_t integer_in(const Value& value) {
  if (!defined(value).is_number_integer()) fail("expected an integer, found {}", value->type_name());
  return value->get<int64_t>();
}

bool is_true(const Value& value) {
  if (!value) return false;
  if (value->is_boolean()) return value->get<bool>();
  if (value->is_number()) return *value != 0;
  return value->is_string() ? !string_in(value).empty() : !value->empty();
}

std::string text_of(const Value& value) {
  if (!value) return "";
  if (value->is_structured() || value->is_binary())
    fail("printing a list or a dictionary without 'tojson' is not supported");
  if (value->is_null()) return "None";
  if (value->is_boolean()) return is_true(value) ? "True" : "False";
  return value->is_string() ? string_in(value) : value->dump();
}

std::vector<Value> items_of(const Value& value, Scope& scope) {
  std::vector<Value> items;
  if (!value || value->is_binary()) return items;
  if (value->is_string()) {
    for (std::string_view rest = string_in(value); !rest.empty();
         rest.remove_prefix(first_character(rest).size()))
      items.push_back(scope.make(first_character(rest)));
    return items;
  }
  if (!value->is_structured()) fail("cannot iterate over {}", value->type_name());
  scope.spend(value->size());
  for (auto item = value->begin(); item != value->end(); ++item)
    items.push_back(value->is_object() ? scope.make(item.key()) : Value(value, &*item));
  return items;
}

Value item_of(const Value& value, const Data& key, Scope& scope) {
  if (defined(value).is_object()) {
    scope.spend(value->size());
    const auto found = key.is_string() ? value->find(key.get<std::string>()) : value->end();
    return found == value->end() ? nullptr : Value(value, &*found);
  }
  if (!key.is_number_integer() || !(value->is_array() || value->is_string())) return nullptr;
  const std::vector<Value> characters = items_of(value->is_string() ? value : nullptr, scope);
  const auto size = static_cast<int64_t>(value->is_string() ? characters.size() : value->size());
  const auto given = key.get<int64_t>(), index = given < 0 ? given + size : given;
  if (index < 0 || index >= size) return nullptr;
  return value->is_string() ? characters[index] : Value(value, &(*value)[index]);
}

Value slice_of(const Value& value, const Value& start, const Value& stop, const Value& step, Scope& scope) {
  if (!defined(value).is_array() && !value->is_string()) fail("cannot slice {}", value->type_name());
  const std::vector<Value> items = items_of(value, scope);
  const auto is_given = [](const Value& bound) { return bound && !bound->is_null(); };
  const int64_t size = std::ssize(items),
                stride = is_given(step) ? std::clamp(integer_in(step), -size - 1, size + 1) : 1;
  if (stride == 0) fail("the step of a slice is 0");
  const int64_t least = stride > 0 ? 0 : -1, most = least + size;
  const auto place = [&](const Value& bound, int64_t otherwise) {
    return is_given(bound) ? std::clamp(integer_in(bound) + (integer_in(bound) < 0 ? size : 0), least, most)
                           : otherwise;
  };
  const int64_t end = place(stop, stride > 0 ? most : least);
  Data list = Data::array();
  std::string text;
  for (int64_t i = place(start, stride > 0 ? least : most); stride > 0 ? i < end : i > end; i += stride)
    if (value->is_string())
      text += string_in(items[i]);
    else
      list.push_back(*items[i]);
  return scope.make(value->is_string() ? Data(text) : std::move(list));
}

Value apply_operator(const std::string& symbol, const Value& a, const Value& b, Scope& scope) {
  if (symbol == "~") return scope.make(text_of(a) + text_of(b));
  if (symbol == "==" || symbol == "!=")
    return scope.make((a && b ? are_equal(scope.read(a), scope.read(b)) : a == b) == (symbol == "=="));
  if (symbol == "in") {
    if (b && b->is_string())
      return scope.make(contains(scope.read(b).get_ref<const std::string&>(), string_in(a)));
    return scope.make(std::ranges::any_of(
        items_of(b, scope), [&](const Value& item) { return a && are_equal(scope.read(a), *item); }));
  }
  const Data &x = scope.read(a), &y = scope.read(b);
  if (symbol[0] == '<' || symbol[0] == '>') {
    if (!(x.is_number() && y.is_number()) && !(x.is_string() && y.is_string()))
      fail("cannot compare {} with {}", x.type_name(), y.type_name());
    return scope.make(x == y ? symbol.size() == 2 : (x < y) == (symbol[0] == '<'));
  }
  if (symbol == "+" && x.is_string()) return scope.make(string_in(a) + string_in(b));
  if (symbol == "+" && x.is_array() && y.is_array()) {
    Data both = x;
    both.insert(both.end(), y.begin(), y.end());
    return scope.make(std::move(both));
  }
  if (!x.is_number() || !y.is_number())
    fail("the operator '{}' is not supported for {} and {}", symbol, x.type_name(), y.type_name());
  return scope.make(arithmetic(symbol, integer_in(a), integer_in(b)));
}

}  // namespace weft::text::jinja
