#pragma once

// Where an op finds the elements that it reads, as arithmetic on positions.

#include <llvm/ADT/STLFunctionalExtras.h>

#include <functional>
#include <map>
#include <vector>

#include "weft/ir/index.h"
#include "weft/ir/ops.h"

namespace weft::ir {

/// An element of a value.
struct Access {
  mlir::Value value;
  Index position;

  bool operator<(const Access& other) const {
    if (value != other.value) return value.getAsOpaquePointer() < other.value.getAsOpaquePointer();
    return position < other.position;
  }
};

/// The condition `0 <= coordinate < extent`.
struct Guard {
  Index coordinate;
  int64_t extent;

  auto operator<=>(const Guard&) const = default;
};

/// An element that a movement op passes on: always, or where its guard holds.
struct Source : Access {
  std::optional<Guard> guard;
};

/// Turns an element of an i64 value into an index variable, clamped to `[0, extent)`.
using IndexReader = llvm::function_ref<Index(const Access&, int64_t extent)>;

/// Where a movement op's element at `position` comes from. Only concat may have several sources.
llvm::SmallVector<Source, 1> sources_of(mlir::Operation* movement, const Index& position, IndexReader read);

/// Where an update op puts the element of its updates at `position`.
Index destination_of(mlir::Operation* update, const Index& position, IndexReader read);

/// The loops of a kernel: independent rows, and within each the columns that a reduction combines.
class Domain {
 public:
  /// Each of `size` elements is a row.
  explicit Domain(int64_t size = 1) : shape_{size} {}
  Domain(Extents shape, Extents reduced_axes) : shape_(shape), axes_(reduced_axes) {}

  /// That of the kernel around this op.
  static Domain of(mlir::Operation* root);

  int64_t rows() const { return element_count(reduced_shape(shape_, axes_)); }
  int64_t columns() const { return reduced_size(shape_, axes_); }
  int64_t size() const { return element_count(shape_); }

  /// The position at which a value of `size` elements is computed. One has an element for each row, or for
  /// each row and column.
  Index position(int64_t size, const Index& row, const Index& column) const;
  /// The same for every row and column at once: the position in terms of two variables.
  Index position(int64_t size) const {
    return position(size, Index::variable(0, rows()), Index::variable(1, columns()));
  }
  bool holds(int64_t size) const { return size == rows() || size == this->size(); }

  /// Whether both visit the same elements in the same rows, however their shapes are spelled.
  bool matches(const Domain& other) const;

 private:
  Shape shape_, axes_;
};

/// Follows elements through inlinable ops to those that they are computed from.
class AccessWalker {
 public:
  /// The walk also stops at the values that `is_leaf` accepts.
  explicit AccessWalker(std::function<bool(mlir::Value)> is_leaf = nullptr) : is_leaf_(std::move(is_leaf)) {}

  /// Returns whether the element may differ from lane to lane.
  bool walk(const Access& access);
  /// Walks what an inlinable op reads for one element of its result.
  void walk_operands(mlir::Operation* op, const Index& position);
  /// An `IndexReader`: walks the element and returns a variable that stands for it.
  Index read_index(const Access& access, int64_t extent);

  /// The distinct elements at which the walks stopped.
  const std::vector<Access>& leaves() const { return leaves_; }
  /// The distinct elements that were computed on the way.
  const std::vector<Access>& computed() const { return computed_; }
  /// Whether lanes may come from different parts of a concat.
  bool has_split_lanes() const { return has_split_lanes_; }

 private:
  bool visit_operands(mlir::Operation* op, const Index& position);

  std::function<bool(mlir::Value)> is_leaf_;
  std::map<Access, bool> varies_;  // from lane to lane
  std::vector<Access> leaves_, computed_;
  int next_id_ = 1 << 20;
  bool has_split_lanes_ = false;
};

/// Whether a value's elements may differ along an axis. Those that are only repeated do not.
bool varies_along(mlir::Value value, int64_t axis);

}  // namespace weft::ir
