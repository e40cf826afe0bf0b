#pragma once

// Where examples have lengths of their own, `Shape` can give only the length that they have in common. That
// serves to restore the axis, and to make positions and masks whose first part is right for each example. Any
// other use would count the padding, and is refused. An axis that is made from it is called *common* here.

#include "bounded/sizes.h"
#include "importer.h"

namespace weft::onnx {

class CommonLengths {
 public:
  explicit CommonLengths(const Data& inputs);

  /// Throws if the node's results would be wrong for a shorter example, and marks those that are such
  /// lengths.
  void follow(const Invocation& invocation, Data& results) const;

 private:
  bool is_mentioned_by(const detail::Size& size) const;
  bool is_common(const Datum& datum, int64_t axis) const;
  bool has_common_axis(const Datum& datum) const;
  bool keeps_first_parts(const Invocation& invocation) const;
  bool slices_first_parts(const Invocation& invocation) const;

  detail::Dims lengths_;
};

}  // namespace weft::onnx
