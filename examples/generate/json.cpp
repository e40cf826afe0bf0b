#include "generate/json.h"

#include <weft/runtime/fail.h>
#include <weft/runtime/files.h>
#include <weft/runtime/printable.h>

#include <nlohmann/json.hpp>

namespace example {
namespace {

// Above any vocabulary or context, and low enough that the product of two stays far from overflowing.
constexpr int64_t largest_integer = 1 << 24;
// It bounds the recursion of a reader that follows the nesting.
constexpr size_t longest_path = 4096;

}  // namespace

struct Json::File {
  std::string name;
  nlohmann::json root, null;
};

Json::Json(std::shared_ptr<const File> file, const nlohmann::json& value, std::string path)
    : file_(std::move(file)), value_(&value), path_(std::move(path)) {
  if (value.is_structured() && path_.size() > longest_path) weft::fail("{}: nested too deeply", file_->name);
}

Json Json::parse(std::string_view text, std::string name) {
  const auto file = std::make_shared<File>();
  file->name = std::move(name);
  try {
    file->root = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.parse_error.101] parse error at ..."
    weft::fail("{}: not JSON in UTF-8: {}", file->name,
               weft::printable(message.substr(message.find(' ') + 1, 200)));
  }
  Json root(file, file->root, "");
  root.expect(file->root.is_object(), "an object");
  return root;
}

Json Json::read(const std::filesystem::path& path) { return parse(weft::files::read(path), path); }

Json Json::operator[](const std::string& key) const {
  expect(value_->is_object() || value_->is_null(), "an object");
  const auto found = value_->find(key);
  return {file_, found == value_->end() ? file_->null : *found, path_.empty() ? key : path_ + "." + key};
}

Json::operator bool() const { return !value_->is_null(); }
bool Json::is_array() const { return value_->is_array(); }
bool Json::is_object() const { return value_->is_object(); }
bool Json::is_text() const { return value_->is_string(); }
bool Json::contains(const std::string& key) const { return value_->contains(key); }

const std::string& Json::text() const {
  expect(value_->is_string(), "a string");
  return value_->get_ref<const std::string&>();
}

bool Json::flag(bool otherwise) const {
  if (!*this) return otherwise;
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

int64_t Json::integer(int64_t least) const {
  if (!value_->is_number_integer() || value_->get<int64_t>() < least ||
      value_->get<int64_t>() > largest_integer)
    expect(false, fmt::format("an integer from {} to {}", least, largest_integer));
  return value_->get<int64_t>();
}

int64_t Json::index() const { return integer(0); }
int64_t Json::size() const { return integer(1); }

double Json::number(double otherwise) const {
  if (!*this) return otherwise;
  expect(value_->is_number(), "a number");
  return value_->get<double>();
}

double Json::positive() const {
  expect(value_->is_number() && value_->get<double>() > 0, "a positive number");
  return value_->get<double>();
}

std::vector<Json> Json::items() const {
  expect(is_array(), "an array");
  std::vector<Json> all;
  all.reserve(value_->size());
  for (const nlohmann::json& item : *value_)
    all.push_back({file_, item, fmt::format("{}[{}]", path_, all.size())});
  return all;
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  expect(value_->is_object(), "an object");
  std::vector<std::pair<std::string, Json>> all;
  all.reserve(value_->size());
  for (const auto& [key, member] : value_->get_ref<const nlohmann::json::object_t&>())
    all.emplace_back(key, Json(file_, member, path_ + "." + key));
  return all;
}

void Json::fail(std::string_view message) const {
  weft::fail("{}: {}{}{}", file_->name, weft::printable(path_), path_.empty() ? "" : ": ",
             weft::printable(message));
}

void Json::refuse(std::string_view supported) const {
  fail(fmt::format("'{}' is not supported; expected {}", text(), supported));
}

void Json::expect(bool is_met, std::string_view expected) const {
  if (is_met) return;
  const std::string found = value_->is_null()         ? "nothing"
                            : value_->is_structured() ? fmt::format("an {}", value_->type_name())
                                                      : value_->dump().substr(0, 60);
  fail(fmt::format("expected {}, found {}", expected, found));
}

}  // namespace example
