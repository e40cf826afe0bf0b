// The gradient of attention computes each block of probabilities again from the saved log-sum-exp. A task is
// one head, so that it alone adds to the cotangents of that head's keys and values.

#include "cpu/attention/tiles.h"
#include "cpu/schedules.h"
#include "cpu/sweep.h"
#include "math/functions.h"

namespace weft::codegen::cpu {
namespace {

class Backward : Tiles {
 public:
  Backward(const Head& head, const TileSchedule& schedule)
      : Tiles(head, schedule),
        gradient_(llvm::cast<ir::AttentionGradientOp>(op)),
        padded_depth_(llvm::alignTo(depth, lanes)),
        padded_keys_(llvm::alignTo(keys, block_)),
        query_rows_(allocate(group_ * tile_, depth)),
        cotangent_rows_(allocate(group_ * tile_, width)),
        cotangents_(allocate(group_ * width, tile_)),
        saved_(allocate(group_ * 3, tile_)),
        of_scores_(allocate(block_, tile_)),
        of_query_(allocate(group_ * padded_depth_, tile_)),
        of_key_(allocate(padded_keys_, depth)),
        of_value_(allocate(padded_keys_, width)) {
    if (result_for(gradient_.getOfBias())) of_bias_ = allocate(block_, tile_);
  }

  int64_t emit() {
    number = kernel.bind(kernel.task(), heads);
    clear(of_key_, padded_keys_);
    clear(of_value_, padded_keys_);
    for_range(0, kernel.integer(groups()), [&](Number group) {
      begin_group(group);
      for_tiles([&](const Index& tile) { begin_tile(tile); });
      for_blocks([&](const Index& tile, Number count) { step(tile, count); });
      if (!result_for(gradient_.getOfQuery())) return;
      for_tiles([&](const Index& tile) {
        transpose(of_query_.from(tile * padded_depth_), depth, tile_, rows_);
        for_queries(tile, [&](const Index& query, const Index& place) {
          write_row(gradient_.getOfQuery(), query, rows_, place);
        });
      });
    });
    for_range(0, kernel.integer(keys), [&](Number i) {
      const Index key = kernel.bind(i, keys);
      write_row(gradient_.getOfKey(), key, of_key_, key);
      write_row(gradient_.getOfValue(), key, of_value_, key);
    });
    return heads;
  }

 private:
  void write(mlir::Value result, const Index& row, const Index& column, int count, Number values) {
    kernel.store(*result_for(result), position(result, row, column + Index::lane(count)), count, values);
  }

  void write_row(mlir::Value result, const Index& row, const Matrix& from, const Index& place) {
    if (!result_for(result)) return;
    for_all_pieces(kernel, ir::shape_of(result).back(), lanes, [&](const Index& column, int count) {
      write(result, row, column, count, load(from, place, column, count));
    });
  }

  void clear(const Matrix& matrix, int64_t rows) {
    for_all_pieces(kernel, rows * matrix.row_pitch, lanes,
                   [&](const Index& first, int) { store(matrix, 0, first, lanes, constant(0)); });
  }

  void begin_tile(const Index& tile) {
    copy_rows(operands.query, tile, query_rows_.from(tile * tile_));
    copy_rows(gradient_.getCotangent(), tile, cotangent_rows_.from(tile * tile_));
    transpose(cotangent_rows_.from(tile * tile_), tile_, width, cotangents_.from(tile * width));
    for_range(0, kernel.integer(tile_), [&](Number i) {
      const Index place = kernel.bind(i, tile_);
      const mlir::Value saved[] = {gradient_.getMaximum(), gradient_.getLogTotal(), gradient_.getAgreement()};
      for (auto [row, operand] : llvm::enumerate(saved))
        store(saved_, tile * 3 + row, place, 1, element(operand, query_at(tile, place), 0, 1));
    });
    clear(of_query_.from(tile * padded_depth_), padded_depth_);
    if (!result_for(gradient_.getOfBias())) return;
    for_queries(tile, [&](const Index& query, const Index&) {  // for the blocks that are skipped
      for_all_pieces(kernel, keys, lanes, [&](const Index& key, int count) {
        write(gradient_.getOfBias(), query, key, count, constant(0));
      });
    });
  }

  void step(const Index& tile, Number count) {
    compute_scores(tile, count);
    multiply(values_, cotangents_.from(tile * width), of_scores_, block_, count, tile_, kernel.integer(width),
             width);
    const bool wants_bias = result_for(gradient_.getOfBias()) != nullptr;
    for_keys(count, [&](const Index& key) {
      const auto saved = [&](int row) { return load(saved_, tile * 3 + row, 0, tile_); };
      const auto kept = [&](Number x) {
        return matters(operands.keep) ? x * per_score(operands.keep, tile, key) : x;
      };
      const Number shifted = load(scores_, key, 0, tile_) - saved(0);
      const Number probabilities = math::exp_nonpositive(shifted - saved(1)),
                   of_probabilities = kept(load(of_scores_, key, 0, tile_));
      Number of_scores = probabilities * (of_probabilities - saved(2));
      if (wants_bias) store(of_bias_, key, 0, tile_, of_scores);
      if (matters(operands.mask))
        of_scores = select(convert(per_score(operands.mask, tile, key), boolean), of_scores, 0);
      store(of_scores_, key, 0, tile_, of_scores);
      store(scores_, key, 0, tile_, kept(probabilities));
    });
    // The products below take whole strips of keys.
    for_range(count, kernel.integer(block_), [&](Number key) {
      for (const Matrix* matrix : {&scores_, &of_scores_, wants_bias ? &of_bias_ : nullptr})
        if (matrix != nullptr) store(*matrix, kernel.bind(key, block_), 0, tile_, constant(0));
    });

    const auto add = [](Number old, Number sum, const Index&) { return old + sum; };
    const Index first = kernel.bind(first_key_ / block_, padded_keys_ / block_) * block_;
    if (result_for(gradient_.getOfValue()))
      multiply(scores_, cotangent_rows_.from(tile * tile_), of_value_.from(first), block_, count, width,
               kernel.integer(tile_), tile_, add);
    if (result_for(gradient_.getOfKey()))
      multiply(of_scores_, query_rows_.from(tile * tile_), of_key_.from(first), block_, count, depth,
               kernel.integer(tile_), tile_, add);
    if (result_for(gradient_.getOfQuery()))
      multiply(keys_.transposed(), of_scores_, of_query_.from(tile * padded_depth_), depth,
               kernel.integer(depth), tile_, count, block_, add);
    if (wants_bias) write_bias(tile);
  }

  void write_bias(const Index& tile) {
    transpose(of_bias_, block_, tile_, rows_);
    const Number first = first_key_ / lanes;
    for_queries(tile, [&](const Index& query, const Index& place) {
      for_pieces(kernel, keys, lanes, first, lesser(first + block_ / lanes, llvm::divideCeil(keys, lanes)),
                 [&](const Index& piece, int count) {
                   const Index column = kernel.bind(kernel.evaluate(piece) - first, block_ / lanes) * lanes;
                   write(gradient_.getOfBias(), query, piece * lanes, count,
                         load(rows_, place, column, count));
                 });
    });
  }

  ir::AttentionGradientOp gradient_;
  int64_t padded_depth_, padded_keys_;
  Matrix query_rows_, cotangent_rows_;
  Matrix cotangents_;  // [width, tile] for each tile
  Matrix saved_;       // the maximum, the logarithm of the total and the agreement, for each tile
  Matrix of_scores_, of_bias_, of_query_, of_key_, of_value_;
};

TileSchedule choose(const KernelView& view, const Target& target) {
  return TileSchedule::choose(AttentionSizes(view), target, 1);
}

int64_t emit(const KernelView& view, KernelBuilder& kernel, const TileSchedule& schedule) {
  return Backward(Head(view, kernel), schedule).emit();
}

}  // namespace

const Algorithm attention_gradient = Algorithm::of<TileSchedule, choose, emit>("attention_gradient");

}  // namespace weft::codegen::cpu
