#pragma once

// Which entry serves a call, and how the call's tensors are cut and padded to fit it. Nothing here allocates
// unless it throws.

#include <array>
#include <functional>
#include <span>

#include "weft/context.h"
#include "weft/runtime/artifact.h"
#include "weft/runtime/lengths.h"

namespace weft {

using Views = std::span<const TensorView>;

class Selection {
 public:
  /// Among the entries with the name of entry `first`. Throws, with the list of their shapes, if none
  /// takes the inputs.
  Selection(const Executable& executable, size_t first, Views inputs);

  /// The entry that fits best, whatever the batch.
  const Signature& entry() const { return entries_[chosen_]; }
  /// The call's size along an axis of one of that entry's ports, or the bound of one that depends on data.
  int64_t extent(const Port& port, size_t axis) const;
  TensorType type_of(const Port& port) const;
  /// Throws unless the outputs have the types that the call makes.
  void check_outputs(Views outputs) const;

  /// The call's size along each of the entry's given bounds.
  std::span<const int64_t> lengths() const { return std::span(lengths_).first(given_); }
  /// Whether the size of an output is known only after the run.
  bool depends_on_data() const { return artifact::count_of(entry(), Bound::Kind::data) > 0; }

  /// The size of the call's batch, or 1 if it has none.
  int64_t rows() const { return rows_; }
  /// The position of the entry for the next run, when so many rows are left.
  size_t next(int64_t rows_left) const;

 private:
  bool takes(const Signature& entry) const;
  [[noreturn]] void refuse(size_t first, std::string_view split_refusal) const;

  std::span<const artifact::Program> programs_;
  std::span<const Signature> entries_;
  Views inputs_;
  size_t chosen_;
  int64_t rows_ = 1;
  std::array<int64_t, artifact::max_given_bounds> lengths_{};
  size_t given_ = 0;
};

/// The size of an entry's batch, or 1 if it has none along which calls are split.
int64_t batch_of(const Signature& entry);

/// The part of a caller's tensor that one run works on.
class Piece {
 public:
  /// `rows` from `first_row` on, along the port's batch axis if the entry splits calls.
  Piece(const Signature& entry, const Port& port, const TensorView& whole, int64_t first_row, int64_t rows);

  /// Whether it lies in the caller's memory just as the entry expects it.
  bool is_in_place() const;
  /// In bytes, from the start of the caller's tensor.
  size_t offset() const { return offset_; }
  std::byte* data() const { return whole_data_ + offset_; }
  /// Puts it into a tensor of the port's type, and repeats its last row along the batch. The rest gets the
  /// port's pad value, unless the tensor `is_used` and the entry masks its padding itself.
  void pad_into(const Tensor& padded, bool is_used) const;
  /// Takes it from such a tensor.
  void trim_from(const Tensor& padded) const;

  // The parts of that work, for memory that is not the host's. No range is empty.

  using Ranges = std::function<void(size_t first, size_t second, size_t bytes)>;
  /// Whether the pad value is needed.
  bool has_gaps() const;
  /// Each stretch of it, by its offsets in the caller's tensor and in the padded one.
  void for_each_stretch(const Ranges& visit) const;
  /// The copies within the padded tensor, from the first offset to the second, that then fill the batch.
  void for_each_repeat(const Ranges& visit) const;

 private:
  void walk(size_t whole, size_t padded, size_t axis, const Ranges& visit) const;

  bool is_batch(size_t axis) const;

  const Signature& entry_;
  const Port& port_;
  std::span<const int64_t> whole_;
  std::array<int64_t, max_rank> extents_{};
  std::byte* whole_data_;
  size_t offset_ = 0;
};

}  // namespace weft
