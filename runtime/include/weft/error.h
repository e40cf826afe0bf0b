#pragma once

#include <stdexcept>

namespace weft {

/// A mistake in what weft was given. The message says what was expected, what was found and where.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace weft
