// A matmul with its prologues and its epilogue. tiling.h names the loops:
//
//     for slab:                      copy the right operand's part, unless it is read directly
//       for group of strips:         copy the left operand's part, unless it is read directly
//         for strip:
//           for tile: micro-kernel   adds the slab's products to the sums in scratch
//           after the last slab:     the epilogue, while the strip's sums are in the level 1 cache
//
// After a short depth, a light epilogue takes each tile's sums from the registers instead.

#include "cpu/lanes.h"
#include "cpu/look_ahead.h"
#include "cpu/micro_kernel.h"
#include "cpu/saturation.h"
#include "cpu/schedules.h"

#include "cpu/sweep.h"
#include "cpu/tiling.h"
#include "emit/live_rows.h"
#include "emit/schedule.h"
#include "weft/ir/small_factor.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

constexpr int64_t max_straight_runs = 9;

class Contraction {
 public:
  Contraction(const KernelView& view, KernelBuilder& kernel, const Tiling& tiling)
      : view_(view), kernel_(kernel), op_(llvm::cast<MatmulOp>(view.dominant.front())), t_(tiling) {
    const DType dtype = dtype_of(op_);
    // An extra cache line keeps panels and rows from falling into the same cache sets.
    const int64_t line = cache_line / size_of(dtype);
    panel_pitch_ = t_.slab * t_.tile_columns() + line;
    left_pitch_ = llvm::alignTo(t_.slab, line) + line;
    sum_pitch_ = t_.block_tiles() * t_.tile_columns() + line;
    if (t_.rhs != Feed::direct) right_ = kernel.allocate(dtype, t_.block_tiles() * panel_pitch_);
    if (t_.lhs != Feed::direct)
      left_ = kernel.allocate(dtype, t_.group_strips() * t_.tile_rows * left_pitch_);
    sums_ = kernel.allocate(dtype, sum_strips() * t_.tile_rows * sum_pitch_);
    if (t_.dot.may_saturate()) excess_ = Excess(kernel, left_, left_pitch_, t_.slab, t_.may_join);
  }

  int64_t emit() {
    note_choices();
    const LiveRows live(kernel_, view_.limits.unneeded, t_.batches * t_.rows, t_.rows, t_.tile_rows);
    const auto [batch, strips, tiles] = t_.share(
        kernel_, t_.strips(), t_.tiles(), live.ends_early() && t_.batches == 1 ? live.count() : Number());
    at_.batch = batch;
    if (live.ends_early() && t_.batches == 1)
      live_rows_ = LiveRows(kernel_, view_.limits.unneeded, t_.rows, t_.rows, 1).count();
    std::tie(at_.first_strip, at_.end_strip) = strips;
    std::tie(at_.first_tile, at_.end_tile) = tiles;

    const Number base = kernel_.evaluate(batch) * t_.strips(), first = base + at_.first_strip;
    if (live.skips()) at_.end_strip = live.end_of(first, base + at_.end_strip) - base;
    const Number slabs = kernel_.integer(t_.slabs());
    for_range(0, live.skips() ? select(at_.end_strip > at_.first_strip, slabs, 0) : slabs, [&](Number slab) {
      begin_slab(slab);
      if (t_.rhs != Feed::direct) t_.rhs == Feed::along_depth ? transpose_right() : copy_right();
      if (t_.dot.may_saturate()) pair_limit_ = pair_limit();
      if (!live.skips()) return multiply_groups(at_.first_strip, at_.end_strip);
      live.for_each(first, base + at_.end_strip,
                    [&](Number begin, Number end) { multiply_groups(begin - base, end - base); });
    });
    return t_.tasks();
  }

 private:
  void note_choices() {
    const auto fed = [](Feed feed) { return feed == Feed::direct ? "read in place" : "copied"; };
    note_schedule(
        kernel_,
        "[{0},{1},{2}] x [{0},{2},{3}]; register tiles of {4}x{5}; blocks of {6}x{7}, {8} deep; left "
        "operand {9}, right {10}{11}{12}",
        t_.batches, t_.rows, t_.depth * t_.dot.group(), t_.columns, t_.tile_rows, t_.tile_columns(),
        t_.block_strips() * t_.tile_rows, t_.block_tiles() * t_.tile_columns(), t_.slab * t_.dot.group(),
        fed(t_.lhs), fed(t_.rhs), t_.dot.group() > 1 ? "; products by " : "", t_.dot.name());
  }

  using Visit = llvm::function_ref<void(const Index& piece, int size)>;

  /// A slab ends early where both factors are only zeros from there on.
  void begin_slab(Number slab) {
    at_.first_k = slab * t_.slab;
    at_.end_k = slab_end_ =
        t_.depth % t_.slab == 0 ? at_.first_k + t_.slab : lesser(at_.first_k + t_.slab, t_.depth);
    if (t_.dot.group() > 1 || t_.has_quads || t_.run != t_.depth) return;
    // Copies and prefetches go by whole pieces.
    const int64_t least = std::lcm(t_.lanes, std::max(ahead_.chunk(), 1)),
                  piece = t_.slab % least == 0 ? least : t_.slab;
    if (const LiveRows live(kernel_, view_.limits.zero_depth, t_.depth, t_.depth, piece); live.skips())
      at_.end_k =
          lesser(live.end_of(at_.first_k / piece, (slab_end_ + (piece - 1)) / piece) * piece, slab_end_);
  }

  void multiply_groups(Number begin, Number end) {
    if (t_.lhs == Feed::direct) return multiply_strips(begin, end);
    const int64_t group_strips = t_.group_strips();
    for_range(0, (end - begin + (group_strips - 1)) / group_strips, [&](Number group) {
      at_.group_start = begin + group * group_strips;
      const Number group_end = lesser(at_.group_start + group_strips, end);
      copy_left(at_.group_start, group_end);
      if (t_.dot.may_saturate())
        excess_.set_aside(lesser(t_.rows - at_.group_start * t_.tile_rows, t_.tile_rows),
                          at_.end_k - at_.first_k, pair_limit_);
      multiply_strips(at_.group_start, group_end);
    });
  }

  int64_t sum_strips() const { return t_.slabs() > 1 ? t_.block_strips() : 1; }
  /// A position within the current block or slab, as a variable of its own so that its range is known.
  Index local(const Index& position, Number first, int64_t extent) {
    return kernel_.bind(kernel_.evaluate(position) - first, extent);
  }
  Index local_k(const Index& k, int count = 1) { return local(k, at_.first_k, t_.slab - count + 1); }

  /// The words at step `k` of an operand, whose elements `position` finds by their place along the depth.
  Number words(mlir::Value operand, const Index& k, int lanes,
               llvm::function_ref<Index(const Index&)> position) {
    const int group = t_.dot.group(), terms = lanes * group;
    if (group > 1 && k.varies())
      return t_.dot.words(Elements(kernel_, terms)
                              .get(operand, position(k.first_lane() * group + Index::lane(terms)))
                              .splat(terms));
    Elements elements(kernel_, lanes);
    return t_.dot.word(llvm::map_to_vector<4>(llvm::seq(group), [&](int i) {
      return convert(elements.get(operand, position(k * group + i)), dtype_of(op_));
    }));
  }
  Number left_element(const Index& row, const Index& k, int lanes) {
    return words(op_.getLhs(), k, lanes,
                 [&](const Index& term) { return t_.left_position(at_.batch, row, term); });
  }
  Number right_element(const Index& k, const Index& column, int lanes) {
    if (!t_.has_quads)
      return words(op_.getRhs(), k, lanes,
                   [&](const Index& term) { return t_.right_position(at_.batch, term, column); });
    const Index lane = Index::lane(4 * lanes);
    const Index position =
        t_.right_position(at_.batch, k / t_.unroll() * 4 + lane % 4, column.first_lane() + lane / 4);
    return t_.dot.word_of_quads(Elements(kernel_, 4 * lanes).get(op_.getRhs(), position).splat(4 * lanes),
                                (k % t_.unroll()).constant());
  }

  /// The whole vectors of a tile's columns at one step.
  Numbers right_row(const Index& k, const Index& tile, int columns) {
    Numbers row;
    for (int first = 0; first < columns; first += t_.lanes) {
      const int count = std::min(t_.lanes, columns - first);
      row.push_back(pad_lanes(right_element(k, tile * t_.tile_columns() + first + Index::lane(count), count),
                              count, t_.lanes, 0));
    }
    return row;
  }

  void for_tiles(Visit visit) {
    for_pieces(kernel_, t_.columns, t_.tile_columns(), at_.first_tile, at_.end_tile, visit);
  }
  /// Visits the block's columns in vectors of `lanes`, which divides a tile's columns.
  void for_column_vectors(int lanes, Visit visit) {
    const int per_tile = t_.tile_columns() / lanes;
    for_pieces(kernel_, t_.columns, lanes, at_.first_tile * per_tile, at_.end_tile * per_tile, visit);
  }
  /// Visits the part of each run of the depth in `[first, end)`, as the run's first k and a range within it.
  Numbers fold_runs(Number first, Number end, const Numbers& state,
                    llvm::function_ref<Numbers(const Index&, Number, Number, const Numbers&)> body) {
    if (t_.run == t_.depth) return body(0, first, end, state);
    return fold_range(first / t_.run, end / t_.run, state, [&](Number run, const Numbers& now) {
      return body(kernel_.bind(run, t_.depth / t_.run) * t_.run, kernel_.integer(0), kernel_.integer(t_.run),
                  now);
    });
  }
  /// Visits the slab in vectors of `lanes` that lie within one run, by their first k.
  void for_depth_vectors(int lanes, Visit visit) {
    const auto visit_run = [&](const Index& start, Number begin, Number end, const Numbers&) {
      for_pieces(kernel_, t_.run, lanes, begin / lanes, (end + (lanes - 1)) / lanes,
                 [&](const Index& piece, int count) { visit(start + piece * lanes, count); });
      return Numbers{};
    };
    // Finding the place of a short run, such as a tap of few channels, takes longer than copying it, unless
    // it is a constant.
    if (lanes > t_.lanes && t_.slabs() == 1 && t_.depth / t_.run <= max_straight_runs)
      for (int64_t k = 0; k < t_.depth; k += t_.run)
        visit_run(k, kernel_.integer(0), kernel_.integer(t_.run), {});
    else
      fold_runs(at_.first_k, at_.end_k, {}, visit_run);
  }
  /// Visits the steps `[begin, end)` of `extent`, several in each turn of the loop.
  Numbers fold_steps(Number begin, Number end, int64_t extent, const Numbers& state,
                     llvm::function_ref<Numbers(const Index&, const Numbers&)> body) {
    const int unroll = t_.unroll();
    if (unroll > 1) std::tie(begin, end) = std::pair(begin / unroll, end / unroll);
    return fold_range(begin, end, state, [&](Number turn, Numbers now) {
      const Index first = kernel_.bind(turn, extent / unroll) * unroll;
      for (int i = 0; i < unroll; ++i) now = body(first + i, now);
      return now;
    });
  }
  /// Visits the slab in chains, of which there is one even if the slab ends at once.
  void for_chains(llvm::function_ref<void(Number first, Number end)> visit) {
    if (t_.chain >= t_.slab) return visit(at_.first_k, at_.end_k);
    for_range(0, greater((at_.end_k - at_.first_k + (t_.chain - 1)) / t_.chain, 1), [&](Number number) {
      const Number first = at_.first_k + number * t_.chain;
      visit(first, lesser(first + t_.chain, at_.end_k));
    });
  }
  void for_each_k(llvm::function_ref<void(const Index&)> body) {
    fold_steps(at_.first_k, at_.end_k, t_.depth, {}, [&](const Index& k, const Numbers& none) {
      body(k);
      return none;
    });
  }

  /// Where a vector of the right operand goes: each tile has a panel, in which each k has a row.
  Index panel_position(const Index& vector, const Index& k_in_slab, int lanes) {
    const Index tile = local(vector / t_.tile_vectors, at_.first_tile, t_.block_tiles());
    return tile * panel_pitch_ + k_in_slab * t_.tile_columns() + vector % t_.tile_vectors * t_.lanes +
           Index::lane(lanes);
  }

  void copy_right() {
    if (t_.has_quads) return widen_right();
    const int lanes = t_.copy_vectors * t_.lanes;
    for_each_k([&](const Index& k) {
      for_column_vectors(lanes, [&](const Index& piece, int count) {
        const int padded = llvm::alignTo(count, t_.lanes);
        const Number values = right_element(k, piece * lanes + Index::lane(count), count);
        kernel_.store(right_, panel_position(piece * t_.copy_vectors, local_k(k), padded), padded,
                      pad_lanes(values, count, padded, 0));
      });
    });
  }

  // Quads lie in panels already, so this order reads and writes straight through.
  void widen_right() {
    for_tiles([&](const Index& tile, int columns) {
      for_each_k([&](const Index& k) {
        for (auto [j, words] : llvm::enumerate(right_row(k, tile, columns)))
          kernel_.store(right_, panel_position(tile * t_.tile_vectors + j, local_k(k), t_.lanes), t_.lanes,
                        words);
      });
    });
  }

  void transpose_right() {
    for_column_vectors(t_.lanes, [&](const Index& vector, int columns) {
      for_depth_vectors(t_.lanes, [&](const Index& k, int count) {
        Numbers square(t_.lanes, kernel_.constant(dtype_of(op_), 0).splat(t_.lanes));
        for (int i = 0; i < columns; ++i)
          square[i] = pad_lanes(right_element(k + Index::lane(count), vector * t_.lanes + i, count), count,
                                t_.lanes, 0);
        square = transpose_lanes(square);
        const Index corner = panel_position(vector, local_k(k, count), t_.lanes);
        for (int i = 0; i < count; ++i)
          kernel_.store(right_, corner + i * t_.tile_columns(), t_.lanes, square[i]);
      });
    });
  }

  /// Where an element of the left operand goes: its vectors stay whole.
  Index left_position(const Index& strip_in_group, const Index& row_in_strip, const Index& k_in_slab) const {
    const Index start = strip_in_group * (t_.tile_rows * left_pitch_);
    return t_.lhs == Feed::along_depth ? start + row_in_strip * left_pitch_ + k_in_slab
                                       : start + k_in_slab * t_.tile_rows + row_in_strip;
  }

  void copy_left(Number begin, Number end) {
    if (t_.lhs == Feed::across_depth) {
      return for_each_k([&](const Index& k) {
        for_pieces(kernel_, t_.rows, t_.tile_rows, begin, end, [&](const Index& strip, int count) {
          const Index position =
              left_position(local(strip, begin, t_.group_strips()), Index::lane(count), local_k(k));
          kernel_.store(left_, position, count,
                        left_element(strip * t_.tile_rows + Index::lane(count), k, count));
        });
      });
    }
    for_range(begin * t_.tile_rows, lesser(end * t_.tile_rows, t_.rows), [&](Number row) {
      const Index row_in_group = kernel_.bind(row - begin * t_.tile_rows, t_.tile_rows);
      for_depth_vectors(t_.left_lanes(), [&](const Index& k, int count) {
        const Number values = left_element(kernel_.bind(row, t_.rows), k + Index::lane(count), count);
        kernel_.store(left_, left_position(0, row_in_group, local_k(k, count) + Index::lane(count)), count,
                      values);
      });
    });
  }

  void multiply_strips(Number begin, Number end) {
    for_range(begin, end, [&](Number number) {
      const Index sums = kernel_.bind(number - at_.first_strip, sum_strips()) * (t_.tile_rows * sum_pitch_);
      for_pieces(kernel_, t_.rows, t_.tile_rows, number, number + 1, [&](const Index& strip, int rows) {
        const auto multiply = [&](int count, bool joins = false) {
          for_tiles([&](const Index& tile, int columns) {
            multiply_tile(strip, count, tile, columns, sums, joins);
          });
        };
        if (t_.may_join && rows == t_.tile_rows) {
          when(excess_.joins(), [&] { multiply(rows, true); });
          return when(~excess_.joins(), [&] { multiply(rows); });
        }
        // Fewer rows than these have too few sums in flight to be faster.
        const int few = rows * 2 / 3;
        if (!live_rows_ || rows < t_.tile_rows || few < 4) return multiply(rows);
        const Number rest = live_rows_ - number * t_.tile_rows;
        when(rest > few, [&] { multiply(rows); });
        when(rest <= few, [&] { multiply(few); });
      });
      if (t_.dot.may_saturate()) add_excess(sums);
      if (!t_.finishes_in_registers) when(equal(slab_end_, t_.depth), [&] { epilogue(number, sums); });
    });
  }

  void multiply_tile(const Index& strip, int rows, const Index& tile, int columns, const Index& strip_sums,
                     bool joins) {
    const int lanes = t_.lanes, vectors = llvm::divideCeil(columns, lanes);
    const Index tile_in_block = local(tile, at_.first_tile, t_.block_tiles());
    const Index strip_in_group =
        t_.lhs == Feed::direct ? 0 : local(strip, at_.group_start, t_.group_strips());

    const auto factors = [&](const Index& k) -> Factors {
      const Index k_in_slab = local_k(k);
      const Index packed = tile_in_block * panel_pitch_ + k_in_slab * t_.tile_columns() + Index::lane(lanes);
      const Numbers right = t_.rhs == Feed::direct
                                ? right_row(k, tile, columns)
                                : llvm::map_to_vector<4>(llvm::seq<int64_t>(vectors), [&](int64_t j) {
                                    return kernel_.load(right_, packed + j * lanes, lanes);
                                  });
      return {right, [&, k, k_in_slab](int i) {
                return t_.lhs == Feed::direct
                           ? left_element(strip * t_.tile_rows + i, k, 1)
                           : kernel_.load(left_, left_position(strip_in_group, i, k_in_slab), 1);
              }};
    };

    const auto add_run = [&](const Index& start, int64_t length, Number begin, Number end,
                             const Numbers& state) {
      const auto add_steps = [&](Number from, Number to, const Numbers& before) {
        if (!joins)
          return fold_steps(from, to, length, before, [&](const Index& k, const Numbers& now) {
            return add_products(now, factors(start + k), t_.dot);
          });
        return fold_range(from / 2, to / 2, before, [&](Number turn, const Numbers& now) {
          const Index k = start + kernel_.bind(turn, length / 2) * 2;
          const Factors first = factors(k);
          return add_joined_products(now, first, factors(k + 1));
        });
      };
      const int chunk = ahead_.chunk();
      if (chunk == 0) return add_steps(begin, end, state);
      return fold_range(
          0, (end - begin + (chunk - 1)) / chunk, state, [&](Number number, const Numbers& now) {
            const Number first = begin + number * chunk;
            ahead_.operands(kernel_.evaluate(strip), kernel_.evaluate(tile), kernel_.evaluate(start) + first);
            ahead_.epilogue(strip, rows, tile, columns, kernel_.evaluate(start) + first);
            return add_steps(first, length % chunk == 0 ? first + chunk : lesser(first + chunk, end), now);
          });
    };
    const auto place = [&](int which) {
      return strip_sums + tile_in_block * t_.tile_columns() + which / vectors * sum_pitch_ +
             which % vectors * lanes + Index::lane(lanes);
    };

    ahead_.epilogue(strip, rows, tile, columns);
    for_chains([&](Number first_k, Number end_k) {
      Numbers sums(rows * vectors, kernel_.constant(dtype_of(op_), 0).splat(lanes));
      if (t_.lhs != Feed::direct) {
        sums = add_run(0, t_.depth, first_k, end_k, sums);
      } else {
        sums = fold_runs(first_k, end_k, sums,
                         [&](const Index& start, Number begin, Number end, const Numbers& state) {
                           return add_run(start, t_.run, begin, end, state);
                         });
      }
      if (t_.finishes_in_registers) return finish_tile(strip, tile, columns, sums);
      if (t_.chain < t_.depth) {
        sums = replace_when(first_k > 0, sums, [&] {
          Numbers totals;
          for (auto [which, sum] : llvm::enumerate(sums))
            totals.push_back(sum + kernel_.load(sums_, place(which), lanes));
          return totals;
        });
      }
      for (auto [which, sum] : llvm::enumerate(sums)) kernel_.store(sums_, place(which), lanes, sum);
    });
  }

  /// For the block's part of the slab. Only weights that are likely to be small are worth looking at.
  Number pair_limit() {
    if (small_factor_of(op_) != 1) return kernel_.constant(i16, Excess::least_limit);
    const Buffer largest = kernel_.allocate(i32, t_.lanes);
    const Index whole = Index::lane(t_.lanes);
    kernel_.store(largest, whole, t_.lanes, kernel_.constant(i32, 0));
    for_tiles([&](const Index& tile, int columns) {
      const Numbers before{reinterpret(kernel_.load(largest, whole, t_.lanes), u8)};
      const Numbers after =
          fold_steps(at_.first_k, at_.end_k, t_.depth, before, [&](const Index& k, Numbers most) {
            for (const Number& words : right_row(k, tile, columns))
              most[0] = greater(most[0], bitcast(abs(reinterpret(words, i8)), u8));
            return most;
          });
      kernel_.store(largest, whole, t_.lanes, reinterpret(after[0], i32));
    });
    return Excess::limit_for(reinterpret(kernel_.load(largest, whole, t_.lanes), u8));
  }

  void add_excess(const Index& strip_sums) {
    const int lanes = t_.lanes, width = t_.tile_columns();
    excess_.for_each([&](Number row, Number place, Number half) {
      const Index k = kernel_.bind(at_.first_k + place, t_.depth),
                  row_sums = strip_sums + kernel_.bind(row, t_.tile_rows) * sum_pitch_;
      for_tiles([&](const Index& tile, int columns) {
        const Index first =
            row_sums + local(tile, at_.first_tile, t_.block_tiles()) * width + Index::lane(lanes);
        for (auto [j, right] : llvm::enumerate(right_row(k, tile, columns))) {
          const Index at = first + j * lanes;
          kernel_.store(sums_, at, lanes,
                        t_.dot.add(half.splat(lanes), right, kernel_.load(sums_, at, lanes)));
        }
      });
    });
  }

  void finish_tile(const Index& strip, const Index& tile, int columns, const Numbers& sums) {
    const int vectors = llvm::divideCeil(columns, t_.lanes);
    for (auto [which, sum] : llvm::enumerate(sums)) {
      const int first = which % vectors * t_.lanes, count = std::min(t_.lanes, columns - first);
      Elements elements(kernel_, count);
      elements.provide(op_, count == t_.lanes
                                ? sum
                                : codegen::shuffle(sum, sum, llvm::to_vector(llvm::seq<int64_t>(count))));
      const Index row = at_.batch * t_.rows + strip * t_.tile_rows + which / vectors;
      view_.emit_outputs(kernel_, elements,
                         row * t_.columns + tile * t_.tile_columns() + first + Index::lane(count), 0, count);
    }
  }

  // With a heavy epilogue, a rolled loop over the stored sums runs as fast as one unrolled over the
  // registers, and compiles far sooner.
  void epilogue(Number strip, const Index& strip_sums) {
    const int width = t_.tile_vectors % 2 == 0 ? 2 * t_.lanes : t_.lanes;
    const Number first_row = strip * t_.tile_rows;
    const Term rows = live_rows_ ? Term(live_rows_) : Term(t_.rows);
    for_range(first_row, lesser(first_row + t_.tile_rows, rows), [&](Number number) {
      const Index row = kernel_.bind(number, t_.rows),
                  row_sums = strip_sums + local(row, first_row, t_.tile_rows) * sum_pitch_;
      for_column_vectors(width, [&](const Index& vector, int count) {
        const int per_tile = t_.tile_columns() / width;
        const Index within = local(vector, at_.first_tile * per_tile, t_.block_tiles() * per_tile);
        Elements elements(kernel_, count);
        elements.provide(op_, kernel_.load(sums_, row_sums + within * width + Index::lane(count), count));
        view_.emit_outputs(kernel_, elements,
                           (at_.batch * t_.rows + row) * t_.columns + vector * width + Index::lane(count), 0,
                           count);
      });
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  MatmulOp op_;
  const Tiling& t_;
  Buffer left_{}, right_{}, sums_{};
  int64_t left_pitch_, panel_pitch_, sum_pitch_;

  Excess excess_;
  Number pair_limit_;

  Cursor at_;
  Number slab_end_;
  Number live_rows_;  // if a run may end before the last
  const LookAhead ahead_{view_, kernel_, t_, at_};
};

int64_t emit(const KernelView& view, KernelBuilder& kernel, const Tiling& schedule) {
  return Contraction(view, kernel, schedule).emit();
}

}  // namespace

const Algorithm blocked_matmul = Algorithm::of<Tiling, Tiling::choose, emit, Tiling::vary>("blocked_matmul");

}  // namespace weft::codegen::cpu
