#pragma once

// Lexical checks that come before MLIR's parser, which trusts its input: it recurses without a limit and
// sizes tables by numbers in the text.

#include <llvm/ADT/StringRef.h>

#include <string>

namespace weft::ir {

/// Throws, naming the file and the line, unless the text is safe to parse.
void screen(llvm::StringRef text, llvm::StringRef filename);

/// The text with each `loc(...)` blanked, so that an op's location is its own line.
std::string without_locations(llvm::StringRef text);

}  // namespace weft::ir
