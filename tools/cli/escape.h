#pragma once

// Keeps a model's names text, wherever they are written.

#include <string>
#include <string_view>

#include "weft/printable.h"

namespace weft::cli {

/// `printable`, but with its line breaks.
std::string printable_lines(std::string_view text);

/// Printable text as the contents or an attribute of an HTML or SVG element.
std::string markup(std::string_view text);
/// The same with its line breaks.
std::string markup_lines(std::string_view text);

/// About how many columns printable text takes.
size_t columns_of(std::string_view text);

enum class Keep : uint8_t { start, end };

/// Text made printable, and cut with an ellipsis to at most so many columns.
std::string fitted(std::string_view text, size_t columns, Keep keep = Keep::start);

}  // namespace weft::cli
