#pragma once

// What attention and its gradient share. Each lane of a vector is a query, so scores are [keys, queries] and
// a softmax never combines lanes. A *tile* is as many queries as the micro-kernel has columns, a *group* is
// the tiles that stay in the cache together, and the keys come by in *blocks*, each copied once for a group.

#include "cpu/attention/operands.h"
#include "emit/schedule.h"

namespace weft::codegen::cpu {

struct TileSchedule {
  static TileSchedule choose(const AttentionSizes& head, const Target& target, int64_t wanted_groups);
  void members(ScheduleFields& field);

  int tile;
  int64_t group, block;
};

class Tiles : public Head {
 protected:
  Tiles(const Head& head, const TileSchedule& schedule);

  /// Gets the tile's number in its group and how many keys of the block any of its queries sees.
  using Step = llvm::function_ref<void(const Index& tile, Number count)>;
  /// Maps what stands in a vector of a product's result, and the sum of products for it, to what will stand
  /// there.
  using Update = llvm::function_ref<Number(Number old, Number sum, const Index& column)>;

  int64_t groups() const { return llvm::divideCeil(queries, group_ * tile_); }
  /// Starts on a group of the head.
  void begin_group(Number group);
  void for_tiles(llvm::function_ref<void(const Index& tile)> body);
  /// Visits a tile's queries that exist, with their position in it.
  void for_queries(const Index& tile, llvm::function_ref<void(const Index& query, const Index& place)> body);
  /// The query at a place in a tile. Places past the last query repeat it, but see no keys.
  Index query_at(const Index& tile, const Index& place);
  /// Copies each block of keys and values that the group sees, and takes a step for each tile that sees it.
  void for_blocks(Step step);
  void for_keys(Number count, llvm::function_ref<void(const Index& key)> body);

  /// Copies a tile's rows of an operand.
  void copy_rows(mlir::Value operand, const Index& tile, const Matrix& to);
  /// Copies the first columns of some whole vectors' worth of rows.
  void transpose(const Matrix& from, int64_t rows, int64_t columns, const Matrix& to);
  /// `result` from the product of `left` and `right`. Of its `rows`, at least the first `wanted_rows` are
  /// computed.
  void multiply(const Matrix& left, const Matrix& right, const Matrix& result, int64_t rows,
                Number wanted_rows, int64_t columns, Number steps, int64_t max_steps,
                Update update = nullptr);

  /// Leaves in `scores_` those of the block's first keys, with minus infinity past each query's limit.
  void compute_scores(const Index& tile, Number count);
  /// After that, one key's elements of the mask, the bias or `keep`.
  Number per_score(mlir::Value operand, const Index& tile, const Index& key);

  int tile_;
  int64_t group_, block_;
  Matrix keys_, values_, scores_;
  Matrix rows_;     ///< room for a tile's rows of any operand
  Matrix queries_;  ///< [depth, tile] for each tile
  Number first_key_;
  Number live_queries_;  ///< of the head, where the others are padding that is not needed

 private:
  void copy_block(mlir::Value operand, Number count, const Matrix& to);
  void copy_per_score(mlir::Value operand, const Index& tile, Number count, const Matrix& to);

  Index first_query_;
  Number tile_count_, group_limit_;
  Buffer limits_, bounds_;                           // of each query; the least and the greatest of each tile
  llvm::SmallDenseMap<mlir::Value, Matrix> copies_;  // of the operands that differ from query to query
};

}  // namespace weft::codegen::cpu
