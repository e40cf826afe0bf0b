#include "gpu/schedules/product.h"

#include "gpu/schedules/coalescing.h"

namespace weft::codegen::gpu {
namespace {

int lanes_for(DType dtype) { return size_of(dtype) == 8 ? 2 : 4; }

}  // namespace

Fragment::Fragment(const Block& block, llvm::StringRef name, DType dtype, const Tiling& tiling, int lanes)
    : block(block),
      tiling(tiling),
      lanes(std::min({lanes, tiling.columns_each, lanes_for(dtype)})),
      row_lanes(std::min(tiling.rows_each, lanes_for(dtype))),
      sums(block.registers(name, dtype, tiling.rows_each * tiling.columns_each)) {}

Index Fragment::row(const Index& i) const {
  if (tiling.is_by_pairs) return block.thread / 32 * 16 + i * 8 + block.thread % 32 / 4;
  return (i / row_lanes * tiling.threads_down + block.thread / tiling.threads_across) * row_lanes +
         i % row_lanes;
}

Index Fragment::vector(const Index& j) const {
  if (tiling.is_by_pairs && lanes == 1) return j / 2 * 8 + block.thread % 4 * 2 + j % 2;
  return j * tiling.threads_across + block.thread % tiling.threads_across;
}

Number Fragment::get(const Index& i, const Index& j) const {
  return block.kernel.load(sums, i * tiling.columns_each + j * lanes + Index::lane(lanes), lanes);
}

void Fragment::set(const Index& i, const Index& j, Number value) const {
  block.kernel.store(sums, i * tiling.columns_each + j * lanes + Index::lane(lanes), lanes, value);
}

void Fragment::for_each(llvm::function_ref<void(const Index&, const Index&)> body) const {
  block.unrolled(tiling.rows_each,
                 [&](const Index& i) { block.unrolled(vectors(), [&](const Index& j) { body(i, j); }); });
}

void Fragment::clear() const {
  block.unrolled(sums.size, [&](const Index& i) {
    block.kernel.store(sums, i, 1, block.kernel.constant(sums.dtype, 0));
  });
}

/// Brings a factor's slabs into a panel, by way of registers. Threads lie along whichever axis is contiguous
/// in memory.
class Multiplier::Feed {
 public:
  Feed(const Block& block, const Factor& factor, const Panel& panel, int slab, int tile)
      : block_(block), factor_(factor), panel_(panel), slab_(slab) {
    const Plane plane{factor.extent, factor.depth, [&](const Index& x, const Index& k) {
                        return std::vector<ir::Access>{{factor.value, factor.position(k, x)}};
                      }};
    is_along_depth_ = plane.is_by_rows();
    const int run = is_along_depth_ ? slab : tile;
    // Narrow factors are held widened, so more than 8 would take too many registers.
    const int most =
        std::min({run, plane.lanes_in_memory(panel.buffer.dtype), 2 * lanes_for(panel.buffer.dtype)});
    lanes_ = (is_along_depth_ ? plane : plane.transposed()).lanes(most);
    per_run_ = run / lanes_;
    vectors_ = slab * tile / lanes_;
    held_ =
        block.registers("next", panel.buffer.dtype, llvm::divideCeil(vectors_, block.grid.threads) * lanes_);
  }

  // What lies past the extent is a repeat, and reaches only sums that are not used.
  void load(const Index& step) const {
    KernelBuilder& kernel = block_.kernel;
    for_vectors([&](const Index& slot, const Index& k_in_slab, const Index& x_in_tile) {
      const auto confined = [&](const Index& index, int64_t extent, bool has_lanes) {
        return has_lanes ? (index / lanes_).clamped(extent / lanes_) * lanes_ + Index::lane(lanes_)
                         : index.clamped(extent);
      };
      const Index k = factor_.first_k + step * slab_ + k_in_slab;
      const Number elements =
          Elements(kernel, lanes_)
              .get(factor_.value,
                   factor_.position(confined(k, factor_.depth, is_along_depth_),
                                    confined(factor_.first_x + x_in_tile, factor_.extent, !is_along_depth_)));
      const Number values = convert(elements, held_.dtype);
      const Number counts =
          factor_.limit ? kernel.evaluate(is_along_depth_ ? k + Index::lane(lanes_) : k) < factor_.limit
                        : block_.is_below(k, factor_.depth);
      kernel.store(held_, slot + Index::lane(lanes_), lanes_, counts ? select(counts, values, 0) : values);
    });
  }

  void publish() const {
    KernelBuilder& kernel = block_.kernel;
    for_vectors([&](const Index& slot, const Index& k, const Index& x) {
      if (!is_along_depth_) {
        const int together = std::min(lanes_, lanes_for(held_.dtype));
        return block_.unrolled(lanes_ / together, [&](const Index& group) {
          const Index lanes = group * together + Index::lane(together);
          kernel.store(panel_.buffer, k * panel_.pitch + x + lanes, together,
                       kernel.load(held_, slot + lanes, together));
        });
      }
      block_.unrolled(lanes_, [&](const Index& lane) {
        kernel.store(panel_.buffer, (k + lane) * panel_.pitch + x, 1, kernel.load(held_, slot + lane, 1));
      });
    });
  }

 private:
  /// Visits the first element of each of the thread's vectors.
  void for_vectors(llvm::function_ref<void(const Index& slot, const Index& k, const Index& x)> body) const {
    block_.unrolled(held_.size / lanes_, [&](const Index& turn) {
      block_.within(turn * block_.grid.threads + block_.thread, vectors_, [&](const Index& vector) {
        const Index along = vector % per_run_ * lanes_, across = vector / per_run_;
        is_along_depth_ ? body(turn * lanes_, along, across) : body(turn * lanes_, across, along);
      });
    });
  }

  const Block& block_;
  const Factor& factor_;
  const Panel& panel_;
  int slab_, lanes_, per_run_, vectors_;
  bool is_along_depth_;
  Buffer held_;
};

Multiplier::Multiplier(const Block& block, DType dtype, int slab, int rows, int columns)
    : block_(block),
      slab_(slab),
      left_(block, "left", dtype, slab, rows),
      right_(block, "right", dtype, slab, columns) {}

int64_t Multiplier::shared_bytes(DType dtype, int slab, int rows, int columns) {
  return slab * (Panel::pitch_for(rows) + Panel::pitch_for(columns)) * size_of(dtype) + 2 * cache_line;
}

void Multiplier::add(const Fragment& sums, const Factor& left, const Factor& right, int64_t depth,
                     Number slabs) const {
  run(sums,
      {{block_, left, left_, slab_, sums.tiling.rows()},
       {block_, right, right_, slab_, sums.tiling.columns()}},
      nullptr, depth, slabs);
}

void Multiplier::add(const Fragment& sums, const Panel& left, const Factor& right, int64_t depth) const {
  run(sums, Feed(block_, right, right_, slab_, sums.tiling.columns()), &left, depth);
}

void Multiplier::run(const Fragment& sums, llvm::ArrayRef<Feed> feeds, const Panel* whole_left, int64_t depth,
                     Number slabs) const {
  const int64_t steps = llvm::divideCeil(depth, slab_);
  const auto load = [&](const Index& step) {
    for (const Feed& feed : feeds) feed.load(step);
  };
  load(0);
  const auto take = [&](const Index& step) {
    block_.barrier();
    for (const Feed& feed : feeds) feed.publish();
    block_.barrier();
    if (steps > 1) block_.within(step + 1, steps, load);
    multiply(sums, whole_left ? *whole_left : left_, whole_left ? step * slab_ : 0);
  };
  if (!slabs || steps == 1) return block_.repeat(steps, take);
  for_range(0, convert(slabs, i32), [&](Number step) { take(block_.kernel.bind(step, steps)); });
}

void Multiplier::multiply(const Fragment& sums, const Panel& left, const Index& first_left_row) const {
  KernelBuilder& kernel = block_.kernel;
  const int rows = sums.tiling.rows_each, together = sums.row_lanes;
  const Buffer factors = block_.registers("factors", sums.sums.dtype, rows);
  block_.repeat(slab_, [&](const Index& k) {
    block_.unrolled(rows / together, [&](const Index& group) {
      const Index from =
          (first_left_row + k) * left.pitch + sums.row(group * together) + Index::lane(together);
      kernel.store(factors, group * together + Index::lane(together), together,
                   kernel.load(left.buffer, from, together));
    });
    block_.unrolled(sums.vectors(), [&](const Index& j) {
      const Number right =
          kernel.load(right_.buffer, k * right_.pitch + sums.vector(j) * sums.lanes + Index::lane(sums.lanes),
                      sums.lanes);
      block_.unrolled(rows, [&](const Index& i) {
        sums.set(i, j, fma(kernel.load(factors, i, 1), right, sums.get(i, j)));
      });
    });
  });
}

}  // namespace weft::codegen::gpu
