#include "weft/runtime/json.h"

#include "weft/printable.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"

#include <nlohmann/json.hpp>

namespace weft {
namespace {

// Above any vocabulary or context, and low enough that the product of two stays far from overflowing.
constexpr int64_t largest_integer = 1 << 24;
// Copying and printing a value recurse, as do readers that follow its nesting.
constexpr int max_depth = 64;

bool is_deeper(const nlohmann::json& json, int levels) {
  return json.is_structured() && (levels == 0 || std::any_of(json.begin(), json.end(), [&](const auto& item) {
                                    return is_deeper(item, levels - 1);
                                  }));
}

}  // namespace

struct Json::File {
  std::string name;
  nlohmann::json root, null;
};

Json::Json(std::shared_ptr<const File> file, const nlohmann::json& value, std::string path)
    : file_(std::move(file)), value_(&value), path_(std::move(path)) {}

Json Json::of(nlohmann::json root, std::string name) {
  const auto file = std::make_shared<const File>(File{std::move(name), std::move(root)});
  Json json(file, file->root, "");
  json.expect(file->root.is_object(), "an object");
  if (is_deeper(file->root, max_depth)) json.fail("nested too deeply");
  return json;
}

Json Json::parse(std::string_view text, std::string name) {
  nlohmann::json root;
  try {
    root = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.parse_error.101] parse error at ..."
    weft::fail("{}: not JSON in UTF-8: {}", name, printable(message.substr(message.find(' ') + 1, 200)));
  }
  return of(std::move(root), std::move(name));
}

Json Json::read(const std::filesystem::path& path) { return parse(files::read(path), path); }

Json Json::read_optional(const std::filesystem::path& path) {
  return exists(path) ? read(path) : of(nlohmann::json::object(), path);
}

const std::string& Json::file_name() const { return file_->name; }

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

double Json::number() const {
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
  weft::fail("{}: {}{}{}", file_->name, printable(path_), path_.empty() ? "" : ": ", printable(message));
}

void Json::refuse(std::string_view supported) const {
  fail(fmt::format("'{}' is not supported; expected {}", text(), supported));
}

void Json::expect(bool is_met, std::string_view expected) const {
  if (is_met) return;
  const std::string found =
      value_->is_null() ? "nothing"
      : value_->is_structured()
          ? fmt::format("an {}", value_->type_name())
          : value_->dump(-1, ' ', false, nlohmann::json::error_handler_t::replace).substr(0, 60);
  fail(fmt::format("expected {}, found {}", expected, found));
}

}  // namespace weft
