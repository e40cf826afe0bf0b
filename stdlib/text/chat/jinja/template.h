#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "values.h"

namespace weft::text::jinja {

enum class Flow : uint8_t { on, breaks, continues };
using Statement = std::function<Flow(Scope&, std::string& output)>;

/// The part of Jinja that chat templates use, with the settings of `transformers`. It can reach nothing but
/// its variables and the date, and its work is bounded. What it lacks is refused by name, with the line.
class Template {
 public:
  explicit Template(std::string_view source);
  std::string render(const Data& variables) const;

 private:
  Statement body_;
};

}  // namespace weft::text::jinja
