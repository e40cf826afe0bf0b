#pragma once

#include "ops/common.h"

namespace weft::onnx {

/// A sequence in the state of a Loop that cannot be unrolled. It starts empty, each step adds an item at its
/// end, and one ConcatFromSequence reads it. The loop then carries the joined items and their length in its
/// place.
class Collection {
 public:
  /// Throws if the sequence at this position of the state is not of that kind.
  Collection(const Invocation& loop, size_t position);

  size_t position() const { return position_; }
  /// Room for items like the one that a step has added to this sequence.
  Dims room_for(const Datum& sequence) const;
  /// The items and their length, with the one that a step has added.
  std::pair<Value, Value> add(const Value& items, const Value& count, const Datum& sequence) const;
  Datum result(const Datum& items, const Value& count) const;

 private:
  Value item_in(const Datum& sequence) const;

  size_t position_;
  int64_t axis_ = 0;
  bool is_new_axis_ = false;
};

}  // namespace weft::onnx
