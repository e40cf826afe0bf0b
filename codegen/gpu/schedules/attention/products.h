#pragma once

// The two kinds of product in attention and its gradient. A block owns a tile's rows, which are queries or
// keys, and goes through the others a tile at a time. It takes dot products of its rows with theirs, and adds
// up their rows with weights.

#include <memory>

#include "emit/attention_head.h"
#include "gpu/schedules/product.h"

namespace weft::codegen::gpu {

/// The matrices of one kernel.
struct Sides {
  /// The one at each position of `owned` has dot products with that of `others`.
  llvm::SmallVector<mlir::Value, 2> owned, others;
  /// The positions of those others that are added up.
  llvm::SmallVector<int, 2> summed;
  /// What the matrices stand for is they times these.
  std::array<double, 2> owned_scales, other_scales;

  /// What the products of the matrices at a position lack.
  double dots_factor(int position) const { return owned_scales[position] * other_scales[position]; }
  double sums_factor(int position) const { return other_scales[position]; }

  int64_t owned_rows() const { return ir::shape_of(owned[0]).end()[-2]; }
  int64_t other_rows() const { return ir::shape_of(others[0]).end()[-2]; }
  /// Of the widest sums.
  int64_t width() const;
};

struct AttentionTiling {
  /// On tensor cores, if the target, the types and the sizes allow.
  static AttentionTiling choose(const AttentionSizes& head, const Sides& sides, const Target& target);
  void members(ScheduleFields& field);

  Tiling scores, sums;
  int sum_lanes = 4;  ///< at most
  int slab = 0;  ///< how deep the slabs in shared memory are, unless each warp multiplies on tensor cores
  std::string instruction = "fma";
};

/// The others that a block goes through.
struct Sweep {
  Number begin, end;  ///< rows, as i32
  /// An i32 from which on rows count as zeros, if they may hold anything.
  Number limit;
  /// Up to four numbers that belong to one of those rows, which may be past the last.
  std::function<Numbers(const Index& row)> notes;
};

class Products {
 public:
  virtual ~Products() = default;

  /// Runs `body` for the first row of each tile. The calls below are for that body, and of that tile.
  virtual void for_tiles(const Sweep& sweep, Block::Body body) = 0;
  /// Sets a tile to the dot products of the matrices at a position, short of `dots_factor`.
  virtual void dots(const Fragment& tile, int position) const = 0;
  /// Adds to the sums `weights` times a chunk of the others at a position, short of `sums_factor`.
  virtual void add_weighted(const Fragment& sums, const Fragment& weights, int position,
                            const Index& chunk) const = 0;
  /// The sweep's for a row of the tile.
  virtual Numbers notes(const Index& row) const = 0;

  /// `exp(x * factor)`, as closely as the weights need.
  virtual Number exp(Number x, double factor) const;
  /// `exp(x - offset)`, likewise.
  virtual Number exp_less(Number x, Number offset) const { return exp(x - offset, 1); }
};

/// What the products of a block start from. `first_row` is the first that it owns.
struct Setting {
  const AttentionHead& head;
  const Sides& sides;
  const AttentionTiling& tiling;
  const Block& block;
  const Fragment& scores;
  Index first_row;
};

/// On any GPU, with both factors in shared memory. Rows too wide for the registers are done in chunks, each
/// from the start.
AttentionTiling tiling_for_slabs(const AttentionSizes& head, const Sides& sides, const Target& target);
std::unique_ptr<Products> products_of_slabs(const Setting& setting);

/// On tensor cores, if the target, the types and the sizes allow.
std::optional<AttentionTiling> tiling_for_tensor_cores(const AttentionSizes& head, const Sides& sides,
                                                       const Target& target);
std::unique_ptr<Products> products_on_tensor_cores(const Setting& setting);

inline Number scaled(Number x, double factor) { return factor == 1 ? x : x * factor; }

}  // namespace weft::codegen::gpu
