#pragma once

// The two kinds of product in attention and its gradient. A tile of queries or of keys is resident in a
// block, and the rows of the opposite kind are streamed past it, a tile at a time. The block takes dot
// products of the resident rows with the streamed ones, and adds up the streamed ones with weights.

#include <memory>

#include "emit/attention_head.h"
#include "gpu/schedules/product.h"

namespace weft::codegen::gpu {

/// The matrices of one kernel.
struct AttentionOperands {
  /// The one at each position of `resident` has dot products with that of `streamed`.
  llvm::SmallVector<mlir::Value, 2> resident, streamed;
  /// The positions of those streamed matrices that are added up.
  llvm::SmallVector<int, 2> summed;
  /// What the matrices stand for is they times these.
  std::array<double, 2> resident_scales, streamed_scales;

  /// What the products of the matrices at a position lack.
  double dots_factor(int position) const { return resident_scales[position] * streamed_scales[position]; }
  double sums_factor(int position) const { return streamed_scales[position]; }

  int64_t resident_rows() const { return ir::shape_of(resident[0]).end()[-2]; }
  int64_t streamed_rows() const { return ir::shape_of(streamed[0]).end()[-2]; }
  /// Of the widest sums.
  int64_t width() const;
  /// The times that a block goes through its sweep, each for some columns of the sums.
  int64_t chunks(const Tiling& sums) const { return llvm::divideCeil(width(), sums.columns()); }
};

struct AttentionTiling {
  /// On tensor cores, if the target, the types and the sizes allow.
  static AttentionTiling choose(const AttentionSizes& head, const AttentionOperands& operands,
                                const Target& target);
  /// The others that are worth timing.
  static std::vector<AttentionTiling> vary(const AttentionSizes& head, const AttentionOperands& operands,
                                           const Target& target);
  void members(ScheduleFields& field);
  /// Of the block, with its producer if it has one.
  int threads() const { return scores.threads() + (is_persistent ? 128 : 0); }

  Tiling scores, sums;
  int sum_lanes = 4;  ///< at most
  int slab = 0;  ///< how deep the slabs in shared memory are, unless each warp multiplies on tensor cores
  std::string instruction = "fma";

  // Only for wgmma.
  bool by_warpgroups = false;
  int stages = 2;           ///< of the streamed rows
  int resident_blocks = 1;  ///< that share a multiprocessor
  /// Whether the block takes task after task, and has a warpgroup that only loads.
  bool is_persistent = false;

  // Only for a persistent block.
  int resident_stages = 1;
  bool overlaps = false;  ///< whether a tile's weighted sums are added during the softmax of the next

  bool mirrors =
      false;  ///< whether it takes a head's tasks in pairs from both ends, which evens out a causal mask
};

/// The streamed rows that a block goes through.
struct Sweep {
  Number begin, end;  ///< rows, as i32
  /// An i32 from which on rows count as zeros, if they may hold anything.
  Number limit;
  /// An i32 that the kernel wants to know beside those, if any.
  Number mark;
  /// Up to four numbers that belong to one of those rows, which may be past the last.
  std::function<Numbers(const Index& row)> statistics;
};

inline Number scaled(Number x, double factor) { return factor == 1 ? x : x * factor; }

class Products {
 public:
  virtual ~Products() = default;

  /// Some threads of the block find its sweep together.
  using Survey = llvm::function_ref<Sweep(Block& team)>;
  /// Runs `body` for each task of the block, on the threads that multiply. It goes through the sweep once for
  /// each chunk of the sums.
  virtual void work(Block& block, Survey survey, llvm::function_ref<void(const Sweep&)> body) {
    body(survey(block));
  }

  /// Runs `body` for the first row of each tile. The calls below are for that body, and of that tile.
  virtual void for_tiles(const Sweep& sweep, Block::Body body) = 0;
  /// Sets a tile to the dot products of the matrices at a position, short of `dots_factor`. The positions
  /// come in order, and the tiles may be read after the last.
  virtual void dots(const Fragment& tile, int position) = 0;
  /// Adds to the sums `weights` times a chunk of the streamed rows at a position, short of `sums_factor`.
  virtual void add_weighted(const Fragment& sums, const Fragment& weights, int position,
                            const Index& chunk) = 0;
  /// Must come before the body reads or changes the sums.
  virtual void await_sums() {}
  /// A barrier for all memory, among at least the threads that share a row.
  virtual void row_barrier(const Block& block) const { block.barrier(Memory::all); }
  /// The sweep's for a row of the tile.
  virtual Numbers statistics(const Index& row) const = 0;

  /// `exp(x * factor)`, as closely as the weights need.
  virtual Number exp(Number x, double factor) const;
  /// `exp(x * factor + y)`, likewise, for the `exponent_of` y.
  virtual Number exp_plus(Number x, double factor, Number exponent) const {
    return exp(scaled(x, factor) + exponent, 1);
  }
  /// Of `y * factor`.
  virtual Number exponent_of(Number y, double factor) const { return scaled(y, factor); }
  /// Up to this magnitude of `y`, what that loses where the two terms cancel is far below the rounding of the
  /// weights. The largest score then need not be taken from the others beforehand. It is 0 if they are not
  /// rounded.
  virtual double cancellable() const { return 0; }
};

/// What the products of a block start from. `first_row` is the first that it owns.
struct BlockContext {
  const AttentionHead& head;
  const AttentionOperands& operands;
  const AttentionTiling& tiling;
  const Block& whole;
  const Block& block;  ///< the threads of that which multiply
  const Fragment& scores;
  Index first_row;
};

/// On any GPU, with both factors in shared memory. Rows too wide for the registers are done in chunks, each
/// from the start.
AttentionTiling tiling_for_slabs(const AttentionSizes& head, const AttentionOperands& operands,
                                 const Target& target);
std::unique_ptr<Products> products_of_slabs(const BlockContext& context);

/// On tensor cores, if the target, the types and the sizes allow.
std::optional<AttentionTiling> tiling_for_tensor_cores(const AttentionSizes& head,
                                                       const AttentionOperands& operands,
                                                       const Target& target);
std::unique_ptr<Products> products_on_tensor_cores(const BlockContext& context);

/// The same by wgmma, with the one that should be fastest first.
std::vector<AttentionTiling> tilings_for_warpgroups(const AttentionSizes& head,
                                                    const AttentionOperands& operands, const Target& target);
std::unique_ptr<Products> products_of_warpgroups(const BlockContext& context);
std::unique_ptr<Products> persistent_products(const BlockContext& context);

}  // namespace weft::codegen::gpu
