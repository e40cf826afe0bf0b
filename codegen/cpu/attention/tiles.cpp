#include "cpu/attention/tiles.h"

#include <limits>

#include "cpu/lanes.h"
#include "cpu/micro_kernel.h"
#include "cpu/sweep.h"
#include "emit/schedule.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// A block is a multiple of every tile's rows and every vector's lanes. Its scores fill about half of a level
// 1 cache.
constexpr int64_t block_unit = 48, max_block = 96;
// With this many queries for each copy of a block, copying takes about 1% of the time.
constexpr int64_t max_group_queries = 256;

int most_vectors(const Target& target) { return target.vector_registers / 8; }

}  // namespace

TileSchedule TileSchedule::choose(const AttentionSizes& head, const Target& target, int64_t wanted_groups) {
  const int lanes = target.lanes(head.dtype);
  // Where the queries may be few, less of a narrower tile is padding.
  const int vectors =
      head.view.limits.unneeded.empty() ? most_vectors(target) : std::min(most_vectors(target), 2);
  // The last tile is filled up, so they are all as narrow as their number allows.
  const int64_t needed = llvm::divideCeil(head.queries, lanes);
  const int tile = lanes * static_cast<int>(llvm::divideCeil(needed, llvm::divideCeil(needed, vectors)));
  const int64_t tiles = llvm::divideCeil(head.queries, tile);
  const int64_t groups = std::max<int64_t>(wanted_groups, llvm::divideCeil(tiles, max_group_queries / tile));
  return {tile, llvm::divideCeilSigned(tiles, groups),
          std::min<int64_t>(max_block, llvm::alignTo(head.keys, block_unit))};
}

void TileSchedule::members(ScheduleFields& field) {
  field("tile_queries", tile);
  field("group_tiles", group);
  field("block_keys", block);
}

Tiles::Tiles(const Head& head, const TileSchedule& schedule)
    : Head(head), tile_(schedule.tile), group_(schedule.group), block_(schedule.block) {
  note_schedule(kernel,
                "{} heads of {} queries and {} keys; tiles of {} queries, {} to a group; blocks of {} keys",
                heads, queries, keys, tile_, group_, block_);
  keys_ = allocate(block_, depth);
  values_ = allocate(block_, width);
  scores_ = allocate(block_, tile_);
  rows_ = allocate(tile_, std::max({depth, width, block_}));
  queries_ = allocate(group_ * depth, tile_);
  limits_ = kernel.allocate(dtype == f32 && keys <= INT32_MAX ? i32 : i64, group_ * tile_);
  bounds_ = kernel.allocate(i64, 2 * group_);
  for (mlir::Value operand : {operands.mask, operands.bias, operands.keep})
    if (varies_along(operand, std::ssize(shape_of(operand)) - 2)) copies_[operand] = allocate(block_, tile_);
}

void Tiles::begin_group(Number group) {
  first_query_ = kernel.bind(group, groups()) * (group_ * tile_);
  tile_count_ = lesser(live_queries_ ? (live_queries_ + (tile_ - 1)) / tile_ - group * group_
                                     : llvm::divideCeil(queries, tile_) - group * group_,
                       group_);
  group_limit_ =
      fold_range(0, tile_count_, {kernel.integer(0)}, [&](Number tile_number, const Numbers& greatest) {
        const Index tile = kernel.bind(tile_number, group_);
        const Numbers bounds =
            fold_range(0, kernel.integer(tile_), {kernel.integer(keys), kernel.integer(0)},
                       [&](Number i, const Numbers& now) {
                         const Index place = kernel.bind(i, tile_);
                         const Number query = kernel.evaluate(first_query_ + tile * tile_ + place);
                         const Number exists = live_queries_ ? query < live_queries_ : query < queries;
                         const Number seen = select(exists, limit(query_at(tile, place)), 0);
                         kernel.store(limits_, tile * tile_ + place, 1, convert(seen, limits_.dtype));
                         return Numbers{lesser(now[0], seen), greater(now[1], seen)};
                       });
        for (int i : {0, 1}) kernel.store(bounds_, tile * 2 + i, 1, bounds[i]);
        copy_rows(operands.query, tile, rows_);
        transpose(rows_, tile_, depth, queries_.from(tile * depth));
        return Numbers{greater(greatest[0], bounds[1])};
      })[0];
}

void Tiles::for_tiles(llvm::function_ref<void(const Index&)> body) {
  for_range(0, tile_count_, [&](Number tile) { body(kernel.bind(tile, group_)); });
}

void Tiles::for_queries(const Index& tile, llvm::function_ref<void(const Index&, const Index&)> body) {
  const Number first = kernel.evaluate(first_query_ + tile * tile_);
  for_range(0, lesser(live_queries_ ? live_queries_ - first : queries - first, tile_),
            [&](Number i) { body(kernel.bind(first + i, queries), kernel.bind(i, tile_)); });
}

Index Tiles::query_at(const Index& tile, const Index& place) {
  return (first_query_ + tile * tile_ + place).clamped(queries);
}

void Tiles::for_keys(Number count, llvm::function_ref<void(const Index&)> body) {
  for_range(0, count, [&](Number key) { body(kernel.bind(key, block_)); });
}

void Tiles::for_blocks(Step step) {
  for_range(0, (group_limit_ + (block_ - 1)) / block_, [&](Number block) {
    first_key_ = block * block_;
    copy_block(operands.key, lesser(group_limit_ - first_key_, block_), keys_);
    copy_block(operands.value, lesser(group_limit_ - first_key_, block_), values_);
    for_tiles([&](const Index& tile) {
      const Number count = lesser(kernel.load(bounds_, tile * 2 + 1, 1) - first_key_, block_);
      when(count > 0, [&] { step(tile, count); });
    });
  });
}

void Tiles::copy_block(mlir::Value operand, Number count, const Matrix& to) {
  for_range(0, count, [&](Number i) {
    for_all_pieces(kernel, shape_of(operand).back(), lanes, [&](const Index& column, int size) {
      store(to, kernel.bind(i, block_), column, size,
            element(operand, kernel.bind(first_key_ + i, keys), column, size));
    });
  });
}

void Tiles::copy_rows(mlir::Value operand, const Index& tile, const Matrix& to) {
  for_range(0, kernel.integer(tile_), [&](Number i) {
    const Index place = kernel.bind(i, tile_);
    for_all_pieces(kernel, shape_of(operand).back(), lanes, [&](const Index& column, int size) {
      store(to, place, column, lanes,
            pad_lanes(element(operand, query_at(tile, place), column, size), size, lanes, 0));
    });
  });
}

void Tiles::transpose(const Matrix& from, int64_t rows, int64_t columns, const Matrix& to) {
  for_all_pieces(kernel, llvm::alignTo(rows, lanes), lanes, [&](const Index& row, int) {
    for_all_pieces(kernel, columns, lanes, [&](const Index& column, int count) {
      Numbers square;
      for (int i = 0; i < lanes; ++i) square.push_back(load(from, row + i, column, lanes));
      square = transpose_lanes(square);
      for (int i = 0; i < count; ++i) store(to, column + i, row, lanes, square[i]);
    });
  });
}

void Tiles::multiply(const Matrix& left, const Matrix& right, const Matrix& result, int64_t rows,
                     Number wanted_rows, int64_t columns, Number steps, int64_t max_steps, Update update) {
  const Target& target = kernel.target();
  for_all_pieces(
      kernel, llvm::alignTo(columns, lanes), most_vectors(target) * lanes,
      [&](const Index& column, int count) {
        const int vectors = count / lanes, room = (target.vector_registers - 1) / vectors - 1;
        const int strip_rows = room >= 12 ? 12 : room >= 8 ? 8 : 6;
        const Number strips = (wanted_rows + (strip_rows - 1)) / strip_rows;
        for_pieces(kernel, rows, strip_rows, kernel.integer(0), strips, [&](const Index& strip, int size) {
          const Numbers sums =
              micro_kernel(Numbers(size * vectors, constant(0).splat(lanes)), 0, steps, [&](Number step) {
                const Index k = kernel.bind(step, max_steps);
                Factors factors{{}, [&, k](int i) { return load(left, strip * strip_rows + i, k, 1); }};
                for (int j = 0; j < vectors; ++j)
                  factors.right.push_back(load(right, k, column + j * lanes, lanes));
                return factors;
              });
          for (auto [which, sum] : llvm::enumerate(sums)) {
            const Index row = strip * strip_rows + which / vectors, first = column + which % vectors * lanes;
            store(result, row, first, lanes,
                  update ? update(load(result, row, first, lanes), sum, first) : sum);
          }
        });
      });
}

void Tiles::copy_per_score(mlir::Value operand, const Index& tile, Number count, const Matrix& to) {
  const Number first = first_key_ / lanes, end = first + (count + (lanes - 1)) / lanes;
  for_range(0, kernel.integer(tile_), [&](Number i) {
    const Index place = kernel.bind(i, tile_);
    for_pieces(kernel, keys, lanes, first, end, [&](const Index& piece, int size) {
      const Number values = convert(element(operand, query_at(tile, place), piece * lanes, size), dtype);
      store(rows_, place, kernel.bind(kernel.evaluate(piece) - first, block_ / lanes) * lanes, size, values);
    });
  });
  transpose(rows_, tile_, std::min(block_, keys), to);
}

Number Tiles::per_score(mlir::Value operand, const Index& tile, const Index& key) {
  if (copies_.contains(operand)) return load(copies_.at(operand), key, 0, tile_);
  return element(operand, query_at(tile, 0), kernel.bind(first_key_ + kernel.evaluate(key), keys), 1);
}

void Tiles::compute_scores(const Index& tile, Number count) {
  multiply(keys_, queries_.from(tile * depth), scores_, block_, count, tile_, kernel.integer(depth), depth);
  for (mlir::Value operand : {operands.mask, operands.bias, operands.keep})
    if (copies_.contains(operand)) copy_per_score(operand, tile, count, copies_.at(operand));

  const bool is_biased = matters(operands.mask) || matters(operands.bias);
  const Number unchanged =
      is_biased ? kernel.integer(0) : greater(kernel.load(bounds_, tile * 2, 1) - first_key_, 0);
  const Number limits = kernel.load(limits_, tile * tile_ + Index::lane(tile_), tile_);
  for_range(unchanged, count, [&](Number i) {
    const Index key = kernel.bind(i, block_);
    const Number scores = biased(load(scores_, key, 0, tile_),
                                 [&](mlir::Value operand) { return per_score(operand, tile, key); });
    store(scores_, key, 0, tile_,
          select(convert(first_key_ + i, limits.dtype()) < limits, scores,
                 -std::numeric_limits<double>::infinity()));
  });
}

}  // namespace weft::codegen::cpu
