#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft {

/// A value in a JSON file, whose errors say where it is: "config.json: n_head: expected an integer".
class Json {
 public:
  /// The text must hold an object. `name` is the file's.
  static Json parse(std::string_view text, std::string name);
  static Json read(const std::filesystem::path& path);
  /// An empty object if there is no such file.
  static Json read_optional(const std::filesystem::path& path);
  /// For what a file of another format says.
  static Json of(nlohmann::json root, std::string name);

  /// The value itself, to copy or to print. It is nested at most 64 deep.
  const nlohmann::json& value() const { return *value_; }
  const std::string& file_name() const;

  /// A member of an object. One that is missing is null, as are all members of null.
  Json operator[](const std::string& key) const;
  /// Whether it is anything but null.
  explicit operator bool() const;
  bool is_array() const;
  bool is_object() const;
  bool is_text() const;
  /// Whether an object has this member, even as null.
  bool contains(const std::string& key) const;

  // Each throws for another type. Those with an argument return it for null.
  const std::string& text() const;
  std::string text(const std::string& otherwise) const { return *this ? text() : otherwise; }
  bool flag(bool otherwise) const;
  /// An integer from 0 to 2^24, such as a token.
  int64_t index() const;
  /// An integer from 1 to 2^24.
  int64_t size() const;
  int64_t size(int64_t otherwise) const { return *this ? size() : otherwise; }
  int64_t index(int64_t otherwise) const { return *this ? index() : otherwise; }
  double number() const;
  double number(double otherwise) const { return *this ? number() : otherwise; }
  /// A number above 0.
  double positive() const;
  double positive(double otherwise) const { return *this ? positive() : otherwise; }
  std::vector<Json> items() const;
  std::vector<std::pair<std::string, Json>> members() const;

  [[noreturn]] void fail(std::string_view message) const;
  /// Fails because this text names something other than what is `supported`.
  [[noreturn]] void refuse(std::string_view supported) const;

 private:
  struct File;
  Json(std::shared_ptr<const File> file, const nlohmann::json& value, std::string path);
  void expect(bool is_met, std::string_view expected) const;
  int64_t integer(int64_t least) const;

  std::shared_ptr<const File> file_;
  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace weft
