#pragma once

#include "cpu/dot.h"
#include "cpu/task_grid.h"
#include "weft/ir/index.h"

namespace weft::codegen::cpu {

/// How the micro-kernel gets at an operand.
enum class Feed : uint8_t {
  direct,        ///< where it lies
  along_depth,   ///< from a copy in scratch, made with vectors along the contraction
  across_depth,  ///< from a copy in scratch, made with vectors across it
};

/// The sizes of a matmul's loops. A *tile* of the result fits in registers. A *strip* is a row of tiles. A
/// task takes a *block* of strips and tiles, and goes through the depth in *slabs*, such that the right
/// operand's part of a slab stays in the level 2 cache and one strip of the left's in level 1. Within a *run*
/// of the depth, such as the channels of one tap of a filter, the left operand's elements are evenly spaced
/// in memory. A step of the depth is a word of the `dot`.
struct Tiling : TaskGrid {
  /// With only the sizes of the matmul.
  explicit Tiling(const KernelView& view);
  static Tiling choose(const KernelView& view, const Target& target);
  static std::vector<Tiling> vary(const KernelView& view, const Target& target, const Tiling& chosen);
  void members(ScheduleFields& field);

  int64_t strips() const { return llvm::divideCeil(rows, tile_rows); }
  int64_t tiles() const { return llvm::divideCeil(columns, tile_columns()); }
  int64_t slabs() const { return llvm::divideCeil(depth, slab); }
  int tile_columns() const { return tile_vectors * lanes; }
  int64_t block_strips() const { return llvm::divideCeil(strips(), row_blocks); }
  int64_t block_tiles() const { return llvm::divideCeil(tiles(), column_blocks); }

  /// A transposed left operand is copied several strips at a time, so that whole cache lines of it are used.
  int64_t group_strips() const { return lhs == Feed::across_depth ? 8 : 1; }
  /// How many elements of the left operand are copied at once along the depth.
  int left_lanes() const { return run == depth ? lanes : 4 * lanes; }

  /// How many steps the inner loop takes at a time: those that share a quad of the right operand.
  int unroll() const { return has_quads ? 4 / dot.group() : 1; }

  /// The position in each operand of an element, by its place along the depth.
  ir::Index left_position(const ir::Index& batch, const ir::Index& row, const ir::Index& term) const {
    return (batch * rows + row) * terms_ + term;
  }
  ir::Index right_position(const ir::Index& batch, const ir::Index& term, const ir::Index& column) const {
    return (batch * terms_ + term) * columns + column;
  }

  Dot dot;
  int64_t rows, columns, depth;
  int lanes = 1, tile_rows = 1, tile_vectors = 1;
  int copy_vectors = 1;  ///< how many of the right operand are copied at once across the depth
  int64_t run = 1, slab = 1;
  int64_t chain = 1;  ///< how many steps of a slab are added up in a register before they join the sum
  bool is_left_along_depth = true;  ///< in memory
  /// Whether the right operand is signed bytes in *quads*: four steps of the depth for each column in turn.
  bool has_quads = false;
  bool may_join = false;  ///< two words at a time, as saturation.h describes
  bool prefetches = true;
  bool finishes_in_registers = false;  ///< whether the epilogue takes a tile's sums without storing them
  Feed lhs = Feed::direct, rhs = Feed::direct;

 private:
  /// Departures from the rules, for the tuner.
  struct Leaning {
    int tile_vectors = 0;         ///< or 0 for the usual number
    double depth = 1, width = 1;  ///< of a block, relative to the usual
    bool copies_left = false, copies_right = false, reads_left = false, prefetches = true,
         stores_sums = false;
    size_t cuts = 0;  ///< that are made whatever the threads
    std::optional<Cut> first_cut;
  };
  static Tiling with(const Leaning& leaning, const KernelView& view, const Target& target);

  /// For one step of the depth, of all tiles.
  double cycles_per_step() const;
  void choose_tile(const Target& target);
  void choose_left_feed(ir::MatmulOp op);
  void choose_right_feed(ir::MatmulOp op);
  void choose_words(ir::MatmulOp op);

  void choose_blocks(DType dtype, const Target& target);
  void choose_chain();
  void choose_tasks(int64_t element_bytes);

  Leaning leaning_;
  double first_cut_cost_ = 0;    ///< as a share of the work
  bool has_padding_;             ///< whether a run may have far fewer rows
  bool reads_far_rows_ = false;  ///< of the right operand, again for each of several strips
  int64_t terms_;                ///< the depth in elements
};

}  // namespace weft::codegen::cpu
