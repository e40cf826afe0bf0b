#pragma once

// weft has no type for strings. A tensor of text is one of i64 positions among categories that are known at
// import, so moving text is moving integers, and an encoder is a table.

#include "definition.h"

namespace weft::onnx {

using Texts = std::vector<std::string>;

/// Text that is known at import. Its categories are in the order in which they first appear.
Datum known_text(const Texts& elements, const Shape& shape);
/// The elements of such text.
Texts elements_of_text(const Datum& known);

/// The positions of text among its own categories. Any other datum stays as it is.
Datum without_text(Datum datum);
/// The position of each text among `names`, or `unseen_category`. Of equal names the last counts.
Value positions_among(const Datum& text, const Texts& names);

/// The text that a port's elements stand for. A missing one is "" or else "nan", as pandas leaves it.
Datum text_of_input(const Declaration& input, const Value& elements);

/// Throws unless weft's own op can take the text among a node's inputs, if there is any.
void expect_text_suits(const Invocation& invocation);
/// The results of a node that moves, compares or casts text. Nothing if it does not.
std::optional<Data> run_on_text(const Invocation& invocation);

}  // namespace weft::onnx
