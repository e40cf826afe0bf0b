// Each warp multiplies its own rows on tensor cores. Those rows, the scores and the sums never leave its
// registers. The streamed rows pass through two buffers of shared memory, and one is filled while the other
// is read.
//
// Of 8 scores, thread t of a row's four has the columns t and t + 4, where an instruction gives it 2t and
// 2t + 1, so the streamed rows are read in that order.

#include <bit>

#include "emit/conversion.h"
#include "emit/schedule.h"
#include "gpu/intrinsics.h"
#include "gpu/mma/async_copy.h"
#include "gpu/schedules/attention/fragments.h"

namespace weft::codegen::gpu {

using namespace ir;

namespace {

constexpr int warp = 32, most_warps = 4, stages = 2, widest_row = 128;
// Of a thread's 255 registers, its tiles should take no more than this. The smallest tiles may go further.
constexpr int roomy_words = 168, most_words = 208;

/// How the instructions for a type divide a matrix.
struct Format {
  explicit Format(const MmaShape& mma)
      : mma(mma), dtype(mma.factors), step(mma.rows), lanes(16 / size_of(dtype)) {}

  int64_t padded(mlir::Value matrix) const { return llvm::alignTo(shape_of(matrix).back(), step); }
  /// Eight rows of 16 bytes then lie in different banks, and in f64 four rows of 32 bytes.
  int64_t pitch(mlir::Value matrix) const { return padded(matrix) + (dtype == f64 ? 4 : 8); }

  const MmaShape& mma;
  DType dtype;
  int step;   ///< the rows or columns that a warp takes at once
  int lanes;  ///< in 16 bytes
};

/// The row of the streamed rows that is column `n` of an instruction's 8.
Index interleaved(const Index& n) { return n % 2 * quad + n / 2; }

class TensorCores : public FragmentProducts {
 public:
  explicit TensorCores(const BlockContext& context)
      : FragmentProducts(context), format_(mma_named(tiling.instruction, head.op)) {
    note_schedule(kernel_, "{} heads of {} queries and {} keys; tiles of {}x{} scores, on tensor cores in {}",
                  head.heads, head.queries, head.keys, tiling.scores.rows(), tile_, name_of(format_.dtype));
    for (const mlir::Value matrix : operands.streamed)
      buffers_.push_back(block.shared("streamed", storage_type(format_.dtype),
                                      int64_t{stages} * tile_ * format_.pitch(matrix)));
    for (const mlir::Value matrix : operands.resident) held_.push_back(hold(matrix));
  }

  void for_tiles(const Sweep& sweep, Block::Body body) override {
    const Number begin = sweep.begin / tile_, end = (sweep.end + (tile_ - 1)) / tile_;
    if (sweep.statistics) make_room_for_statistics(block);
    const auto request = [&](Number step) {
      when(step < end, [&] {
        for (size_t position = 0; position < buffers_.size(); ++position) fetch(position, step, sweep.limit);
        if (sweep.statistics) load_statistics(sweep, step);
      });
    };
    const auto deliver = [&](Number step) {
      if (sweep.statistics) when(step < end, [&] { publish_statistics(half_of(step)); });
    };
    request(begin);
    deliver(begin);
    for_range(begin, end, [&](Number step) {
      // This tile is there for all, and nobody reads the one before it any more.
      cp_async_wait(kernel_);
      block.barrier();
      request(step + 1);
      stage_ = stage_of(step);
      read_statistics_from(half_of(step));
      body(first_of(step));
      deliver(step + 1);
    });
  }

  void dots(const Fragment& tile, int position) override {
    const Buffer& held = held_[position];
    const int64_t each = held.size / rows_;
    tile.clear();
    block.unrolled(each / 2, [&](const Index& k) {
      block.unrolled(tile_ / format_.step, [&](const Index& n) {
        const Numbers right = format_.dtype == f64
                                  ? pair_at(position, n * 8 + interleaved(lane() / quad), k * 8)
                                  : matrices_at(position, n * 16, k * 16, /*by_columns=*/false);
        multiply(tile, n, right,
                 [&](const Index& i, int half) { return kernel_.load(held, i * each + k * 2 + half, 1); });
      });
    });
  }

  void add_weighted(const Fragment& sums, const Fragment& weights, int position,
                    const Index& /*chunk*/) override {
    const Buffer left = format_.dtype == f64 ? weights.sums : rounded(weights);
    const int64_t each = left.size / rows_;
    block.unrolled(each / 2, [&](const Index& k) {
      block.unrolled(format_.padded(operands.streamed[position]) / format_.step, [&](const Index& n) {
        const auto element = [&](int half) {
          return kernel_.load(
              buffers_[position],
              place_of(position, stage_, k * 8 + half * quad + lane() % quad, n * 8 + lane() / quad), 1);
        };
        const Numbers right = format_.dtype == f64
                                  ? Numbers{element(0), element(1)}
                                  : matrices_at(position, k * 16, n * 16, /*by_columns=*/true);
        multiply(sums, n, right,
                 [&](const Index& i, int half) { return kernel_.load(left, i * each + k * 2 + half, 1); });
      });
    });
  }

 private:
  Index lane() const { return block.thread % warp; }
  Index stage_of(Number step) const { return kernel_.bind(step & (stages - 1), stages); }

  // In f64 the rows r and r + 4 are read together, so every other group of four is turned by two.
  Index place_of(size_t position, const Index& stage, const Index& row, const Index& column) const {
    const Index slot = format_.dtype == f64 ? row / quad * quad + (row + row / quad * 2) % quad : row;
    return (stage * tile_ + slot) * format_.pitch(operands.streamed[position]) + column;
  }

  /// The position of a vector of a matrix, or of another if it lies outside.
  Index confined(mlir::Value matrix, const Index& row, const Index& vector, int lanes) const {
    const Extents shape = shape_of(matrix).take_back(2);
    return head.position(matrix, row.clamped(shape[0]),
                         vector.clamped(shape[1] / lanes) * lanes + Index::lane(lanes));
  }

  /// The thread's part of the block's own rows: of every 8 columns two, which are one word unless they are
  /// f64.
  Buffer hold(mlir::Value matrix) const {
    const int64_t groups = format_.padded(matrix) / 8;
    const int words = dtype_ == f64 ? 2 : 1;
    const Buffer held = block.registers("resident", dtype_ == f64 ? f64 : u32, rows_ * groups * words);
    block.unrolled(rows_, [&](const Index& i) {
      block.unrolled(groups, [&](const Index& group) {
        const Index vector = group * quad + block.thread % quad;
        Number pair =
            Elements(kernel_, 2).bits(matrix, confined(matrix, first_row + scores.row(i), vector, 2));
        if (words == 1) pair = convert(pair.lane(0), u32) | (convert(pair.lane(1), u32) << 16);
        if (const Number is_inside = block.is_below(vector, shape_of(matrix).back() / 2))
          pair = select(is_inside, pair, 0);
        kernel_.store(held, (i * groups + group) * words + Index::lane(words), words, pair);
      });
    });
    return held;
  }

  /// Starts to bring a tile of the streamed rows into its buffer, with zeros around it.
  void fetch(size_t position, Number step, Number limit) const {
    const mlir::Value matrix = operands.streamed[position];
    const int lanes = format_.lanes;
    const int64_t per_row = format_.padded(matrix) / lanes, vectors = tile_ * per_row;
    const Index first = first_of(step), stage = stage_of(step);
    block.unrolled(llvm::divideCeil(vectors, block.grid.threads), [&](const Index& turn) {
      block.within(turn * block.grid.threads + block.thread, vectors, [&](const Index& number) {
        const Index row = first + number / per_row, vector = number % per_row;
        const Number is_inside =
            both(limit ? kernel_.evaluate(row) < limit : block.is_below(row, operands.streamed_rows()),
                 block.is_below(vector, shape_of(matrix).back() / lanes));
        const Index from = confined(matrix, row, vector, lanes),
                    to = place_of(position, stage, number / per_row, vector * lanes);
        Elements elements(kernel_, lanes);
        if (try_cp_async(kernel_, elements, {matrix, from}, {buffers_[position], to}, is_inside)) return;
        const Number bits = elements.bits(matrix, from);
        kernel_.store(buffers_[position], to + Index::lane(lanes), lanes,
                      is_inside ? select(is_inside, bits, 0) : bits);
      });
    });
  }

  /// The thread's two of 8 columns of f64.
  Numbers pair_at(int position, const Index& row, const Index& column) const {
    const Number pair = kernel_.load(
        buffers_[position], place_of(position, stage_, row, column + lane() % quad * 2 + Index::lane(2)), 2);
    return {pair.lane(0), pair.lane(1)};
  }

  /// 16x16 of the streamed rows as the right factors of two instructions.
  Numbers matrices_at(int position, const Index& row, const Index& column, bool by_columns) const {
    const Index deeper = lane() / 8 % 2 * 8, further = lane() / 16 * 8;
    const Index own_row = row + (by_columns ? deeper : further) + interleaved(lane() % 8);
    return ldmatrix(
        kernel_,
        {buffers_[position], place_of(position, stage_, own_row, column + (by_columns ? further : deeper))},
        by_columns);
  }

  /// Adds a step of the depth to the `n`th step of columns, in all of the warp's rows. The depth comes in two
  /// halves, of which `left` gives a row's.
  void multiply(const Fragment& tile, const Index& n, const Numbers& right,
                llvm::function_ref<Number(const Index& i, int half)> left) const {
    const auto add = [&](const Numbers& a, const Numbers& b, const Index& i, const Index& eighth) {
      const auto place = [&](int c) { return (i + c / 2) * tile.tiling.columns_each + eighth * 2 + c % 2; };
      Numbers sums;
      for (int c = 0; c < format_.step / 4; ++c) sums.push_back(kernel_.load(tile.sums, place(c), 1));
      for (auto [c, sum] : llvm::enumerate(mma(kernel_, format_.mma, a, b, sums)))
        kernel_.store(tile.sums, place(c), 1, sum);
    };
    for (int turn = 0; turn < 2; ++turn)
      block.unrolled(rows_ * 8 / format_.step, [&](const Index& strip) {
        if (format_.dtype == f64) return add({left(strip, turn)}, {right[turn]}, strip, n);
        const Index i = strip * 2;
        add({left(i, 0), left(i + 1, 0), left(i, 1), left(i + 1, 1)}, {right[turn * 2], right[turn * 2 + 1]},
            i, n * 2 + turn);
      });
  }

  const Format format_;
  llvm::SmallVector<Buffer, 2> held_, buffers_;
  Index stage_;
};

}  // namespace

std::optional<AttentionTiling> tiling_for_tensor_cores(const AttentionSizes& head,
                                                       const AttentionOperands& operands,
                                                       const Target& target) {
  // Any architecture will do: the source makes up for an instruction that it lacks.
  const DType dtype = dtype_of(operands.resident[0]);
  const MmaShape* mma = MmaShape::of(dtype);
  if (mma == nullptr || !(dtype == f64 ? target.has_f64_attention : target.has_tensor_cores) ||
      !head.operands.fits_tensor_cores(target) || std::max(head.depth, head.width) > widest_row)
    return std::nullopt;
  const Format format(*mma);
  const int64_t factor_bytes = size_of(dtype), sum_bytes = size_of(head.dtype);

  const auto words = [&](int rows_each, int tile) {
    int64_t bytes = 0;
    for (const mlir::Value matrix : operands.resident)
      bytes += format.padded(matrix) * factor_bytes + tile * sum_bytes;
    for (const int position : operands.summed)
      bytes += format.padded(operands.streamed[position]) * sum_bytes;
    return rows_each * bytes / quad / 4;
  };
  const auto shared_bytes = [&](int tile) {
    int64_t per_row = statistic_lanes * sum_bytes;
    for (const mlir::Value matrix : operands.streamed) per_row += format.pitch(matrix) * factor_bytes;
    return per_row * stages * tile + int64_t{most_warps} * warp * 4 + int64_t{4} * cache_line;
  };
  const auto tiling = [&](int rows_each, int tile) {
    const int warps = std::min<int64_t>(
        {most_warps, target.block_threads / warp,
         static_cast<int64_t>(std::bit_ceil(llvm::divideCeil(operands.resident_rows(), 8 * rows_each)))});
    const int columns = llvm::alignTo(operands.width(), format.step);
    return AttentionTiling{{8 * warps, quad, rows_each, tile / quad},
                           {8 * warps, quad, rows_each, columns / quad},
                           2,
                           0,
                           mma->name()};
  };

  // Twice the rows halve the reads of shared memory, which pays while every multiprocessor has a block.
  const int least_rows = format.step / 8;
  for (const int rows_each : {2 * least_rows, least_rows})
    for (int tile = 64; tile >= rows_each * 8; tile /= 2) {
      const int64_t rows = tiling(rows_each, tile).scores.rows();
      const bool is_smallest = rows_each == least_rows && tile == format.step,
                 is_busy = operands.resident_rows() > rows / 2 &&
                           head.heads * llvm::divideCeilSigned(operands.resident_rows(), rows) >=
                               target.multiprocessors;
      if (words(rows_each, tile) <= (is_smallest ? most_words : roomy_words) &&
          shared_bytes(tile) <= target.shared_bytes && (is_smallest || tile < 2 * operands.streamed_rows()) &&
          (rows_each == least_rows || is_busy))
        return tiling(rows_each, tile);
    }
  return std::nullopt;
}

std::unique_ptr<Products> products_on_tensor_cores(const BlockContext& context) {
  return std::make_unique<TensorCores>(context);
}

}  // namespace weft::codegen::gpu
