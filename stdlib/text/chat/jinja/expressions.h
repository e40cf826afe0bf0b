#pragma once

#include <functional>

#include "lexer.h"
#include "values.h"

namespace weft::text::jinja {

using Expression = std::function<Value(Scope&)>;

/// Without `a if b else c` unless it `may_choose`: in a loop's head, `if` starts a filter. Its errors name
/// its line.
Expression parse_expression(Tokens& tokens, bool may_choose = true);

}  // namespace weft::text::jinja
