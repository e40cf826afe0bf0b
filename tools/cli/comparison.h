#pragma once

#include <string>

#include "weft/tensor.h"

namespace weft::cli {

/// How a compiled result compares with the interpreter's, within the tolerance of its type.
struct Comparison {
  Comparison(const Tensor& found, const Tensor& expected);

  bool agrees;
  std::string detail;  ///< the largest error, and the first element that differs
};

int64_t count_nans(const Tensor& tensor);

}  // namespace weft::cli
