// A matmul with its prologues and its epilogue. tiling.h names the loops:
//
//     for slab:                      copy the right operand's part, unless it is read directly
//       for group of strips:         copy the left operand's part, unless it is read directly
//         for strip:
//           for tile: micro-kernel   adds the slab's products to the sums in scratch
//           after the last slab:     the epilogue, while the strip's sums are in the level 1 cache

#include "cpu/lanes.h"
#include "cpu/schedules.h"
#include "cpu/sweep.h"
#include "cpu/tiling.h"

namespace weft::codegen::cpu {

using namespace ir;

namespace {

// A transposed left operand is copied this many strips at a time, so that whole cache lines of it are used.
constexpr int64_t group_strips = 8;

class Contraction {
 public:
  Contraction(const KernelView& view, KernelBuilder& kernel)
      : view_(view),
        kernel_(kernel),
        op_(llvm::cast<MatmulOp>(view.dominant.front())),
        t_(op_, kernel.target()) {
    const DType dtype = dtype_of(op_);
    // An extra cache line keeps panels and rows from falling into the same cache sets.
    const int64_t line = cache_line / size_of(dtype);
    panel_pitch_ = t_.slab * t_.tile_columns() + line;
    left_pitch_ = llvm::alignTo(t_.slab, line) + line;
    sum_pitch_ = t_.block_tiles() * t_.tile_columns() + line;
    if (t_.rhs != Feed::direct) right_ = kernel.allocate(dtype, t_.block_tiles() * panel_pitch_);
    if (t_.lhs != Feed::direct) left_ = kernel.allocate(dtype, group_strips * t_.tile_rows * left_pitch_);
    sums_ = kernel.allocate(dtype, sum_strips() * t_.tile_rows * sum_pitch_);
  }

  int64_t emit() {
    const Number task = kernel_.task();
    batch_ = kernel_.bind(task / (t_.row_blocks * t_.column_blocks), t_.batches);
    std::tie(first_strip_, end_strip_) =
        share_of(t_.strips(), task / t_.column_blocks % t_.row_blocks, t_.row_blocks);
    std::tie(first_tile_, end_tile_) = share_of(t_.tiles(), task % t_.column_blocks, t_.column_blocks);

    for_range(0, kernel_.integer(t_.slabs()), [&](Number slab) {
      slab_ = slab;
      first_k_ = slab * t_.slab;
      end_k_ = t_.depth % t_.slab == 0 ? first_k_ + t_.slab : lesser(first_k_ + t_.slab, t_.depth);
      if (t_.rhs != Feed::direct) t_.rhs == Feed::along_depth ? transpose_right() : copy_right();
      if (t_.lhs == Feed::direct) return multiply_strips(first_strip_, end_strip_);
      for_range(0, (end_strip_ - first_strip_ + (group_strips - 1)) / group_strips, [&](Number group) {
        group_start_ = first_strip_ + group * group_strips;
        const Number end = lesser(group_start_ + group_strips, end_strip_);
        copy_left(group_start_, end);
        multiply_strips(group_start_, end);
      });
    });
    return t_.tasks();
  }

 private:
  using Visit = llvm::function_ref<void(const Index& piece, int size)>;

  int64_t sum_strips() const { return t_.slabs() > 1 ? t_.block_strips() : 1; }
  /// A position within the current block or slab, as a variable of its own so that its range is known.
  Index local(const Index& position, Number first, int64_t extent) {
    return kernel_.bind(kernel_.evaluate(position) - first, extent);
  }
  Index local_k(const Index& k, int count = 1) { return local(k, first_k_, t_.slab - count + 1); }

  Number left_element(const Index& row, const Index& k, int lanes) {
    return Elements(kernel_, lanes).get(op_.getLhs(), (batch_ * t_.rows + row) * t_.depth + k);
  }
  Number right_element(const Index& k, const Index& column, int lanes) {
    return Elements(kernel_, lanes).get(op_.getRhs(), (batch_ * t_.depth + k) * t_.columns + column);
  }

  /// Visits the block's columns in vectors of `lanes`, which divides a tile's columns.
  void for_column_vectors(int lanes, Visit visit) {
    const int per_tile = t_.tile_columns() / lanes;
    for_pieces(kernel_, t_.columns, lanes, first_tile_ * per_tile, end_tile_ * per_tile, visit);
  }
  void for_depth_vectors(Visit visit) {
    for_pieces(kernel_, t_.depth, t_.lanes, first_k_ / t_.lanes, (end_k_ + (t_.lanes - 1)) / t_.lanes, visit);
  }
  void for_each_k(llvm::function_ref<void(const Index&)> body) {
    for_range(first_k_, end_k_, [&](Number k) { body(kernel_.bind(k, t_.depth)); });
  }

  /// Where a vector of the right operand goes: each tile has a panel, in which each k has a row.
  Index panel_position(const Index& vector, const Index& k_in_slab) {
    const Index within = local(vector, first_tile_ * t_.tile_vectors, t_.block_tiles() * t_.tile_vectors);
    return within / t_.tile_vectors * panel_pitch_ + k_in_slab * t_.tile_columns() +
           within % t_.tile_vectors * t_.lanes + Index::lane(t_.lanes);
  }

  void copy_right() {
    for_each_k([&](const Index& k) {
      for_column_vectors(t_.lanes, [&](const Index& vector, int count) {
        const Number values = right_element(k, vector * t_.lanes + Index::lane(count), count);
        kernel_.store(right_, panel_position(vector, local_k(k)), t_.lanes,
                      pad_lanes(values, count, t_.lanes, 0));
      });
    });
  }

  void transpose_right() {
    for_column_vectors(t_.lanes, [&](const Index& vector, int columns) {
      for_depth_vectors([&](const Index& piece, int count) {
        Numbers square(t_.lanes, kernel_.constant(dtype_of(op_), 0).splat(t_.lanes));
        for (int i = 0; i < columns; ++i)
          square[i] =
              pad_lanes(right_element(piece * t_.lanes + Index::lane(count), vector * t_.lanes + i, count),
                        count, t_.lanes, 0);
        square = transpose_lanes(square);
        const Index corner = panel_position(vector, local_k(piece * t_.lanes, count));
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
              left_position(local(strip, begin, group_strips), Index::lane(count), local_k(k));
          kernel_.store(left_, position, count,
                        left_element(strip * t_.tile_rows + Index::lane(count), k, count));
        });
      });
    }
    for_range(begin * t_.tile_rows, lesser(end * t_.tile_rows, t_.rows), [&](Number row) {
      const Index row_in_group = kernel_.bind(row - begin * t_.tile_rows, group_strips * t_.tile_rows);
      for_depth_vectors([&](const Index& piece, int count) {
        const Number values =
            left_element(kernel_.bind(row, t_.rows), piece * t_.lanes + Index::lane(count), count);
        kernel_.store(left_,
                      left_position(0, row_in_group, local_k(piece * t_.lanes, count) + Index::lane(count)),
                      count, values);
      });
    });
  }

  void multiply_strips(Number begin, Number end) {
    for_range(begin, end, [&](Number number) {
      const Index sums = kernel_.bind(number - first_strip_, sum_strips()) * (t_.tile_rows * sum_pitch_);
      for_pieces(kernel_, t_.rows, t_.tile_rows, number, number + 1, [&](const Index& strip, int rows) {
        for_pieces(kernel_, t_.columns, t_.tile_columns(), first_tile_, end_tile_,
                   [&](const Index& tile, int columns) { micro_kernel(strip, rows, tile, columns, sums); });
      });
      when(equal(slab_, t_.slabs() - 1), [&] { epilogue(number, sums); });
    });
  }

  void micro_kernel(const Index& strip, int rows, const Index& tile, int columns, const Index& strip_sums) {
    const int lanes = t_.lanes, vectors = llvm::divideCeil(columns, lanes);
    const Index tile_in_block = local(tile, first_tile_, t_.block_tiles());
    const Index strip_in_group = t_.lhs == Feed::direct ? 0 : local(strip, group_start_, group_strips);

    Numbers sums(rows * vectors, kernel_.constant(dtype_of(op_), 0).splat(lanes));
    sums = fold_range(first_k_, end_k_, sums, [&](Number counter, Numbers state) {
      const Index k = kernel_.bind(counter, t_.depth), k_in_slab = local_k(k);
      Numbers right;
      for (int j = 0; j < vectors; ++j) {
        const int count = std::min(lanes, columns - j * lanes);
        const Index column = tile * t_.tile_columns() + j * lanes + Index::lane(count);
        const Index packed =
            tile_in_block * panel_pitch_ + k_in_slab * t_.tile_columns() + j * lanes + Index::lane(lanes);
        right.push_back(t_.rhs == Feed::direct ? pad_lanes(right_element(k, column, count), count, lanes, 0)
                                               : kernel_.load(right_, packed, lanes));
      }
      for (int i = 0; i < rows; ++i) {
        const Number left = t_.lhs == Feed::direct
                                ? left_element(strip * t_.tile_rows + i, k, 1)
                                : kernel_.load(left_, left_position(strip_in_group, i, k_in_slab), 1);
        const Number repeated = left.splat(lanes);
        for (int j = 0; j < vectors; ++j)
          state[i * vectors + j] = fma(repeated, right[j], state[i * vectors + j]);
      }
      return state;
    });

    const auto place = [&](int which) {
      return strip_sums + tile_in_block * t_.tile_columns() + which / vectors * sum_pitch_ +
             which % vectors * lanes + Index::lane(lanes);
    };
    if (t_.slabs() > 1) {
      sums = replace_when(slab_ > 0, sums, [&] {
        Numbers totals;
        for (auto [which, sum] : llvm::enumerate(sums))
          totals.push_back(sum + kernel_.load(sums_, place(which), lanes));
        return totals;
      });
    }
    for (auto [which, sum] : llvm::enumerate(sums)) kernel_.store(sums_, place(which), lanes, sum);
  }

  // A rolled loop over the stored sums runs faster than one unrolled over the registers, and compiles far
  // sooner.
  void epilogue(Number strip, const Index& strip_sums) {
    const int width = t_.tile_vectors % 2 == 0 ? 2 * t_.lanes : t_.lanes;
    const Number first_row = strip * t_.tile_rows;
    for_range(first_row, lesser(first_row + t_.tile_rows, t_.rows), [&](Number number) {
      const Index row = kernel_.bind(number, t_.rows),
                  row_sums = strip_sums + local(row, first_row, t_.tile_rows) * sum_pitch_;
      for_column_vectors(width, [&](const Index& vector, int count) {
        const int per_tile = t_.tile_columns() / width;
        const Index within = local(vector, first_tile_ * per_tile, t_.block_tiles() * per_tile);
        Elements elements(kernel_, count);
        elements.provide(op_, kernel_.load(sums_, row_sums + within * width + Index::lane(count), count));
        view_.emit_outputs(kernel_, elements,
                           (batch_ * t_.rows + row) * t_.columns + vector * width + Index::lane(count), 0,
                           count);
      });
    });
  }

  const KernelView& view_;
  KernelBuilder& kernel_;
  MatmulOp op_;
  const Tiling t_;
  Buffer left_{}, right_{}, sums_{};
  int64_t left_pitch_, panel_pitch_, sum_pitch_;

  // Where the loops stand.
  Index batch_;
  Number first_strip_, end_strip_, first_tile_, end_tile_, slab_, first_k_, end_k_, group_start_;
};

}  // namespace

int64_t schedule_contraction(const KernelView& view, KernelBuilder& kernel) {
  return Contraction(view, kernel).emit();
}

}  // namespace weft::codegen::cpu
