#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "weft/column_info.h"
#include "weft/tensor.h"

namespace weft::ml {

/// Writes named members to tensors, or reads them back, so that one function serves both ways:
///
///     void members(Archive& a) override { a("alpha", options_.alpha)("coef", coef_); }
///
/// A member is a number, an enum, a string, a `Tensor`, a type with a function `archive(Archive&)`, or an
/// optional or a vector of any of those. Reading throws if one is missing or has another type. An enum is
/// stored as its number, so new enumerators go at its end.
class Archive {
 public:
  /// Adds to `tensors`, or reads from them, with `prefix` before each name. They must outlive the archive.
  Archive(TensorMap& tensors, bool is_loading, std::string prefix = {})
      : tensors_(tensors), is_loading_(is_loading), prefix_(std::move(prefix)) {}

  /// Whether it reads the members, or else writes them.
  bool is_loading() const { return is_loading_; }
  /// Whether a number, a tensor or a vector of numbers is stored under this name.
  bool contains(std::string_view name) const { return tensors_.contains(prefix_ + std::string(name)); }
  /// The part whose names start with "name.".
  Archive within(std::string_view name) const;

  /// Writes or reads one member. A tensor is shared, not copied. Writing a name twice throws.
  Archive& operator()(std::string_view name, Tensor& tensor);
  Archive& operator()(std::string_view name, std::string& text);
  Archive& operator()(std::string_view name, std::vector<std::string>& texts);
  Archive& operator()(std::string_view name, ColumnInfo& column);

  template <Element T>
  Archive& operator()(std::string_view name, T& number) {
    number = exchange(name, Tensor::scalar(number)).template item<T>();
    return *this;
  }
  template <class T>
    requires std::is_enum_v<T>
  Archive& operator()(std::string_view name, T& choice) {
    auto number = static_cast<int64_t>(choice);
    (*this)(name, number);
    choice = static_cast<T>(number);
    return *this;
  }
  template <class T>
    requires requires(T& object, Archive& archive) { object.archive(archive); }
  Archive& operator()(std::string_view name, T& object) {
    Archive part = within(name);
    object.archive(part);
    return *this;
  }
  template <class T>
  Archive& operator()(std::string_view name, std::optional<T>& optional) {
    bool is_set = optional.has_value();
    within(name)("is_set", is_set);
    if (!is_set) optional.reset();
    if (is_set) within(name)("value", optional ? *optional : optional.emplace());
    return *this;
  }
  template <class T>
  Archive& operator()(std::string_view name, std::vector<T>& list) {
    if constexpr (Element<T>) {
      const Tensor elements = exchange(name, Tensor::from(list));
      if (is_loading_) list.assign(elements.data<T>(), elements.data<T>() + elements.size());
    } else {
      Archive part = within(name);
      list.resize(part.count(list.size()));
      for (size_t i = 0; i < list.size(); ++i) part(std::to_string(i), list[i]);
    }
    return *this;
  }

 private:
  /// Writes a tensor, or reads one of the same element type and rank.
  Tensor exchange(std::string_view name, Tensor tensor);
  size_t count(size_t size);

  TensorMap& tensors_;
  bool is_loading_;
  std::string prefix_;
};

}  // namespace weft::ml
