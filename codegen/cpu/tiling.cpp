#include "cpu/tiling.h"

#include <bit>

#include "cpu/sweep.h"
#include "weft/ir/narrow.h"
#include "weft/ir/small_factor.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

/// How an operand's elements lie in memory along one direction.
struct Reading {
  std::optional<int64_t> stride = 0;  ///< the largest among its loads, unless one is irregular
  bool is_view = true;                ///< whether an element is a load and no more

  bool is_contiguous() const { return stride && *stride <= 1; }
};

Reading reading(MatmulOp op, mlir::Value operand, const Index& position) {
  AccessWalker walker;
  walker.walk({operand, position});
  // The start of a dynamic slice is found once.
  const auto is_element = [](const Access& access) {
    return size_of(access.value) > 1 || is_float(dtype_of(access.value));
  };
  Reading result{walker.has_split_lanes() ? std::nullopt : std::optional(0),
                 llvm::count_if(walker.leaves(), is_element) <= 1 && dtype_of(operand) == dtype_of(op)};
  for (const Access& access : llvm::make_filter_range(walker.computed(), is_element)) {
    mlir::Operation* step = access.value.getDefiningOp();
    result.is_view &= has<trait::Movement>(step) && !llvm::isa<ConcatOp>(step);
  }
  for (const Access& access : walker.leaves()) {
    const auto stride = access.position.lane_stride();
    result.stride =
        stride && result.stride ? std::optional(std::max(*result.stride, std::abs(*stride))) : std::nullopt;
  }
  return result;
}

Index any(int id, int64_t extent) { return Index::variable(id, extent); }

/// One vector of `extent`, somewhere along it.
Index vector_in(int64_t extent, int64_t width) {
  width = std::min(width, extent);
  return any(3, extent / width) * width + Index::lane(width);
}

/// The fewest blocks of at most `limit` items. Few blocks are rounded up to a power of two, to share out
/// evenly.
int64_t blocks_for(int64_t items, int64_t limit) {
  const uint64_t blocks = llvm::divideCeil(items, std::max<int64_t>(limit, 1));
  return std::min<int64_t>(blocks < 16 ? std::bit_ceil(blocks) : blocks, items);
}

}  // namespace

Tiling::Tiling(const KernelView& view) : has_padding_(!view.limits.unneeded.empty()) {
  auto op = llvm::cast<MatmulOp>(view.dominant.front());
  rows = shape_of(op).drop_back().back();
  columns = shape_of(op).back();
  terms_ = depth = shape_of(op.getLhs()).back();
  batches = size_of(op) / (rows * columns);
}

Tiling Tiling::choose(const KernelView& view, const Target& target) {
  Leaning leaning;
  Tiling best = with(leaning, view, target);
  if (best.dot.group() > 1 || best.has_quads || best.has_padding_ || best.rows < 12 || best.tiles() > 8)
    return best;
  // A narrower tile may leave no thin last one, or share out more evenly. It must gain more than the estimate
  // errs.
  double least = 0.97 * best.cycles_per_step();
  for (int vectors = best.tile_vectors - 1; vectors >= 2; --vectors) {
    leaning.tile_vectors = vectors;
    if (Tiling other = with(leaning, view, target); other.cycles_per_step() < least) {
      least = other.cycles_per_step();
      best = other;
    }
  }
  return best;
}

std::vector<Tiling> Tiling::vary(const KernelView& view, const Target& target, const Tiling& /*chosen*/) {
  const Leaning leanings[] = {{.tile_vectors = 1},
                              {.tile_vectors = 2},
                              {.tile_vectors = 3},
                              {.tile_vectors = 4},
                              {.depth = 0.25},
                              {.depth = 0.5},
                              {.depth = 2},
                              {.width = 0.25},
                              {.width = 0.5},
                              {.width = 2},
                              {.copies_left = true},
                              {.reads_left = true},
                              {.copies_right = true},
                              {.prefetches = false},
                              {.stores_sums = true},
                              {.cuts = 2},
                              {.first_cut = Cut::rows},
                              {.first_cut = Cut::columns}};
  std::vector<Tiling> others;
  for (const Leaning& leaning : leanings) others.push_back(with(leaning, view, target));
  return others;
}

Tiling Tiling::with(const Leaning& leaning, const KernelView& view, const Target& target) {
  auto op = llvm::cast<MatmulOp>(view.dominant.front());
  Tiling t(view);
  t.leaning_ = leaning;
  t.prefetches = leaning.prefetches;
  // For narrow integers: a transpose takes lanes * log(lanes) shuffles.
  t.lanes = std::min(target.lanes(dtype_of(op)), 16);
  t.dot = Dot(op, target);
  t.choose_tile(target);
  t.choose_left_feed(op);
  t.choose_right_feed(op);
  t.choose_words(op);
  t.choose_blocks(dtype_of(op), target);
  t.chain = t.slab;
  if (dtype_of(op) == f32) t.choose_chain();
  // A short depth does not repay the search for large bytes.
  t.may_join =
      t.dot.may_saturate() && small_factor_of(op) == 0 && t.slab >= 16 && t.slab % 2 == 0 && t.depth % 2 == 0;
  // A light epilogue then runs beside the next tile's products. A heavy one would be long code for no gain.
  constexpr int64_t max_shallow_depth = 256;
  constexpr double max_light_cost = 4.5;
  t.finishes_in_registers = !leaning.stores_sums && t.dot.group() == 1 && !t.has_quads && !t.has_padding_ &&
                            t.chain >= t.depth && t.depth <= max_shallow_depth && t.lanes > 1 &&
                            t.columns % t.lanes != 1 && epilogue_cost(view, t.columns) <= max_light_cost;
  t.choose_tasks(size_of(dtype_of(op)));
  for (size_t made = 0; made < leaning.cuts && !t.cuts.empty(); ++made) {
    (t.cuts.front() == Cut::rows ? t.row_blocks : t.column_blocks) *= 2;
    t.cuts.erase(t.cuts.begin());
  }
  return t;
}

// A cycle has two products or two loads, and a product takes four.
double Tiling::cycles_per_step() const {
  const int64_t vectors = llvm::divideCeil(columns, lanes);
  double cycles = 0;
  for (const auto [height, down] :
       {std::pair<int64_t, int64_t>(tile_rows, rows / tile_rows), {rows % tile_rows, 1}})
    for (const auto [width, across] :
         {std::pair<int64_t, int64_t>(tile_vectors, vectors / tile_vectors), {vectors % tile_vectors, 1}})
      if (height > 0 && width > 0)
        cycles += down * across * std::max<int64_t>({height * width, height + width, 8}) / 2.0;
  return cycles * (1 + first_cut_cost_);
}

void Tiling::members(ScheduleFields& field) {
  constexpr std::array<llvm::StringRef, 3> feeds{"direct", "along_depth", "across_depth"};
  grid_members(field);
  dot.members(field);
  depth = terms_ / dot.group();
  field("lanes", lanes);
  field("tile_rows", tile_rows);
  field("tile_vectors", tile_vectors);
  field("copy_vectors", copy_vectors);
  field("run", run);
  field("has_quads", has_quads);
  field("may_join", may_join);
  field("slab", slab);
  field("chain", chain);
  field("prefetches", prefetches);
  field("finishes_in_registers", finishes_in_registers);
  field("is_left_along_depth", is_left_along_depth);
  field("left_feed", lhs, feeds);
  field("right_feed", rhs, feeds);
  field.expect(
      lanes > 0 && tile_rows > 0 && tile_vectors > 0 && copy_vectors > 0 && run > 0 && slab > 0 && chain > 0,
      "sizes above 0");
  field.expect(!finishes_in_registers || chain >= depth, "one chain where the sums stay in registers");
}

// Six rows leave room for 2 vectors in 16 registers and for 4 in 32, beside one row of the right operand and
// one number of the left. Fewer rows take more vectors, and fewer columns more rows, to keep enough sums in
// flight.
void Tiling::choose_tile(const Target& target) {
  // `vpmaddubsw` takes more registers, for its sums of 16 bits and for two steps at once.
  const int registers = target.vector_registers - (dot.may_saturate() ? 6 : 2),
            usual_rows = std::min<int64_t>(rows, dot.may_saturate() ? 4 : 6);
  const int most_vectors =
      rows == 1 ? 8 : std::min<int>(std::bit_floor<unsigned>(registers / (usual_rows + 1)), 8);
  tile_vectors = std::min<int64_t>(
      leaning_.tile_vectors > 0 && !dot.may_saturate() ? leaning_.tile_vectors : most_vectors,
      llvm::divideCeil(columns, lanes));
  const int most_rows = tile_vectors > most_vectors
                            ? (registers + 1) / tile_vectors - 1
                            : std::clamp(registers / tile_vectors - 1, usual_rows, 12);
  tile_rows = llvm::divideCeil(rows, llvm::divideCeil(rows, most_rows));
}

void Tiling::choose_left_feed(MatmulOp op) {
  const auto left = [&](const Index& k) {
    return reading(op, op.getLhs(), left_position(any(0, batches), any(1, rows), k));
  };
  const auto is_fast = [&](int64_t length) {
    const Reading along = left(vector_in(depth, length));
    // A few bytes are still one load.
    const int64_t least = is_byte(dtype_of(op.getLhs())) ? 4 : lanes;
    return along.is_view ? along.stride.has_value()
                         : along.is_contiguous() && length >= std::min(least, depth);
  };
  const auto lengths = run_lengths(depth, op->getParentOfType<KernelOp>());
  const auto found = llvm::find_if(lengths, is_fast);
  run = found == lengths.end() ? depth : *found;

  // A copy pays only if it is read several times.
  const Reading along = left(vector_in(depth, run));
  is_left_along_depth = left(vector_in(depth, run == depth ? lanes : run)).is_contiguous();
  if (along.is_view && along.stride && !leaning_.copies_left &&
      (along.is_contiguous() || tiles() <= 2 || leaning_.reads_left))
    return;
  lhs = is_left_along_depth ? Feed::along_depth : Feed::across_depth;
  if (lhs == Feed::across_depth) run = depth;
}

void Tiling::choose_right_feed(MatmulOp op) {
  const auto right = [&](const Index& k, const Index& column) {
    return reading(op, op.getRhs(), right_position(any(0, batches), k, column));
  };
  const Reading right_across = right(any(1, depth), vector_in(columns, lanes));
  const Reading right_along = right(Index::lane(depth), any(2, columns));
  if (!right_across.is_contiguous()) {
    rhs = right(vector_in(depth, lanes), any(2, columns)).is_contiguous() ? Feed::along_depth
                                                                          : Feed::across_depth;
  } else if (strips() > 1) {
    // Rows at most four cache lines apart are as good as panels.
    const bool is_dense = right_along.stride && *right_along.stride * size_of(dtype_of(op)) <= 4 * cache_line;
    // Rows that are far apart may compete for the same cache sets, of which a wide tile has more.
    const bool is_wide =
        dtype_of(op) == f32 && dot.group() == 1 && tile_columns() * sizeof(float) >= 4 * cache_line;
    if (!right_across.is_view || (!is_dense && strips() > (is_wide ? 4 : 2)) || leaning_.copies_right)
      rhs = Feed::across_depth;
    reads_far_rows_ = !is_dense && strips() > 2;
  }
  for (copy_vectors = tile_vectors; copy_vectors > 1; --copy_vectors)
    if (tile_vectors % copy_vectors == 0 &&
        right(any(1, depth), vector_in(columns, copy_vectors * lanes)).is_contiguous())
      break;
}

void Tiling::choose_words(MatmulOp op) {
  if (dtype_of(op) == i32 && dtype_of(op.getRhs()) == i8 && depth % 4 == 0) {
    const int64_t width = std::min<int64_t>(lanes, columns);
    const Index lane = Index::lane(4 * width), column = any(3, columns / width) * width + lane / 4;
    has_quads =
        reading(op, op.getRhs(), right_position(any(0, batches), any(1, depth / 4) * 4 + lane % 4, column))
            .stride == 1;
  }
  if (dot.group() == 1 && !has_quads) return;
  if (run % (dot.group() * unroll()) != 0) run = depth;
  depth /= dot.group();
  run /= dot.group();
  if (lhs == Feed::direct || dot.may_saturate()) lhs = Feed::along_depth;
  if (rhs == Feed::direct) rhs = Feed::across_depth;
  if (!has_quads) return;
  // Widening the bytes in each strip costs a sixth of its products.
  rhs = dot.group() == 4 || strips() <= 2 ? Feed::direct : Feed::across_depth;
}

void Tiling::choose_blocks(DType dtype, const Target& target) {
  const int64_t element_bytes = size_of(dtype);
  const bool is_f32 = dtype == f32 && dot.group() == 1;
  // With one strip nothing is reused. Shorter slabs make wider blocks, for which the left operand is read
  // or copied less often, and the first one, which nothing has prefetched, arrives sooner. Sums of f32
  // leave their registers every 256 steps anyway.
  int64_t steps = (lhs == Feed::across_depth || is_f32 ? 1024 : 2048) / element_bytes;
  // What few strips read should still be in the level 1 cache for some of them.
  if (is_f32 && (rhs != Feed::direct || reads_far_rows_) && strips() <= 4) steps /= 2;
  const int64_t most_depth =
      strips() == 1 && rhs == Feed::direct ? 4096 : static_cast<int64_t>(leaning_.depth * steps);
  // A slab is whole runs, or whole vectors of the only one.
  if (run < depth && run > most_depth) {
    int64_t part = most_depth;
    while (part > 1 && (run % part != 0 || part % unroll() != 0)) --part;
    run = part >= lanes ? part : depth;
  }
  const int64_t slab_count = depth <= most_depth + most_depth / 4 ? 1 : llvm::divideCeil(depth, most_depth);
  slab = std::min<int64_t>(depth, llvm::alignTo(llvm::divideCeil(depth, slab_count),
                                                run < depth ? run : cache_line / element_bytes));
  const int64_t tile_bytes = tile_columns() * element_bytes;
  if (strips() > 1 || rhs != Feed::direct)
    column_blocks = blocks_for(
        tiles(), static_cast<int64_t>(leaning_.width * target.level2_bytes) / 2 / (slab * tile_bytes));
  // The block's sums wait in scratch between slabs.
  const int64_t strip_bytes = tile_rows * block_tiles() * tile_bytes;
  if (slabs() > 1) row_blocks = blocks_for(strips(), 2 * target.level2_bytes / strip_bytes);
}

// The rounding error of a sum grows with the root of its length. With chains of 256 it is that of ONNX
// Runtime and PyTorch, and joining them costs a transformer 2 to 3% of its time.
void Tiling::choose_chain() {
  constexpr int64_t most_steps = 256;
  const int64_t unit = lhs == Feed::direct && run < depth ? run : cache_line / size_of(f32);
  const int64_t even = llvm::divideCeil(slab, llvm::divideCeil(slab, most_steps));
  chain = std::min<int64_t>(slab, llvm::alignTo(even, unit));
}

// Cutting a block in two makes both halves fetch or copy the other operand. The first cut is always worth it,
// and further ones while each adds little. Those that add more are left to launches with threads to spare.
void Tiling::choose_tasks(int64_t element_bytes) {
  // Cycles for each element of an operand.
  const double left_cost = element_bytes * (lhs == Feed::direct ? 0.015 : 0.075);
  const double right_cost = element_bytes * (rhs == Feed::direct         ? 0.015
                                             : rhs == Feed::across_depth ? 0.06
                                                                         : 0.125);
  const double products_per_cycle = 2.0 * lanes;
  // Few rows run at the speed of their loads.
  const double cycles =
      static_cast<double>(batches) * std::max<int64_t>(rows, 4) * columns * depth / products_per_cycle;
  const int64_t wanted = task_count(cycles, batches * strips() * tiles());
  for (int64_t down = row_blocks, across = column_blocks; batches * down * across < wanted;) {
    const bool is_first = batches * down * across == 1;
    const auto cost_of_cut = [&](int64_t blocks, int64_t extent, int64_t unit, double element_cost) {
      const int64_t units = llvm::divideCeil(extent, unit);
      if (2 * blocks > units) return 1e9;
      const int64_t first_half = units / 2 * unit;
      const double imbalance = std::abs(2.0 * first_half / extent - 1);
      return element_cost * products_per_cycle * blocks / extent + (is_first ? imbalance : 0);
    };
    // A short run has too few rows to share out, so its first cut is of the columns.
    const bool keeps_rows = has_padding_ && batches == 1 && across == 1 && tiles() > 1;
    const auto is_barred = [&](Cut cut) { return is_first && leaning_.first_cut.value_or(cut) != cut; };
    const double by_rows = keeps_rows || is_barred(Cut::rows)
                               ? 1e9
                               : cost_of_cut(down, rows, tile_rows, right_cost),
                 by_columns =
                     is_barred(Cut::columns) ? 1e9 : cost_of_cut(across, columns, tile_columns(), left_cost);
    const double cost = std::min(by_rows, by_columns);
    if (cost > (is_first || keeps_rows ? 1.5 : 0.3)) break;
    if (is_first) first_cut_cost_ = cost;
    (by_rows <= by_columns ? down : across) *= 2;
    if (cuts.empty() && (is_first || cost <= 0.01))
      std::tie(row_blocks, column_blocks) = std::pair(down, across);
    else
      cuts.push_back(by_rows <= by_columns ? Cut::rows : Cut::columns);
  }
}

}  // namespace weft::codegen::cpu
