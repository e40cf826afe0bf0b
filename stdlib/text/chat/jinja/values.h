#pragma once

// Values that behave as Python's do.

#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace weft::text::jinja {

using Data = nlohmann::ordered_json;
/// Null is undefined. A part of a value shares the whole.
using Value = std::shared_ptr<const Data>;

struct Arguments;

/// The variables of a rendering, and how much more it may do.
class Scope {
 public:
  explicit Scope(const Data& variables);

  /// Throws once the rendering has done too much. A unit is about a byte that is copied.
  void spend(size_t units);
  /// A new value, which costs its size.
  Value make(Data data);
  /// The same cost, for an operation that goes through a value.
  const Data& read(const Value& value);
  /// The innermost variable of this name, or null.
  Value* find(const std::string& name);

  /// Runs `body` in a frame of its own, from which only the outermost is seen.
  void call(const std::function<void()>& body);

  std::vector<std::map<std::string, Value>> frames;
  std::map<std::string, std::function<Value(const Arguments&, Scope&)>> macros;

 private:
  size_t budget_;
  std::vector<size_t> calls_;  // the first frame of each
};

struct Arguments {
  std::vector<Value> positional;
  Data named = Data::object();

  /// Undefined if it is not given.
  Value get(size_t position, const std::string& name = "") const;
};

/// Throws for an undefined value.
const Data& defined(const Value& value);
const std::string& string_in(const Value& value);
int64_t integer_in(const Value& value);
bool is_true(const Value& value);
/// As `str` gives it.
std::string text_of(const Value& value);
/// What a loop visits: elements, keys or characters.
std::vector<Value> items_of(const Value& value, Scope& scope);
/// `value[key]`, or undefined.
Value item_of(const Value& value, const Data& key, Scope& scope);
Value slice_of(const Value& value, const Value& start, const Value& stop, const Value& step, Scope& scope);
/// An operator of arithmetic or of comparison, `~` or `in`.
Value apply_operator(const std::string& symbol, const Value& a, const Value& b, Scope& scope);

// builtins.cpp

Value apply_filter(const std::string& name, const Value& value, const Arguments& arguments, Scope& scope);
bool apply_test(const std::string& name, const Value& value, const Arguments& arguments, Scope& scope);
Value call_method(const std::string& name, const Value& value, const Arguments& arguments, Scope& scope);
Value call_function(const std::string& name, const Arguments& arguments, Scope& scope);

}  // namespace weft::text::jinja
