#pragma once

#include "cpu/winograd/range.h"
#include "emit/elements.h"
#include "weft/ir/winograd.h"

namespace weft::codegen::cpu {

using ir::channel_line;

/// A loop over `[0, count)`.
void repeat(KernelBuilder& kernel, int64_t count, llvm::function_ref<void(const Index&)> body);

/// How many rows and how many columns of a tile's results exist.
std::pair<Number, Number> results_in(KernelBuilder& kernel, const ir::WinogradSizes& sizes,
                                     const Index& tile);

/// A part of the scratch with a square of `span` x `span` points in each slot, as [points, slots, channels].
class Points {
 public:
  Points(KernelBuilder& kernel, const ir::WinogradSizes& sizes, int64_t span, int64_t slots,
         int64_t channels);

  Index point(const Index& y, const Index& x) const { return y * span_ + x; }
  /// A vector, or a scalar if `channel` is the same in all lanes.
  Number load(const Index& point, const Index& slot, const Index& channel) const;
  void store(const Index& point, const Index& slot, const Index& channel, Number value) const;
  /// Visits the channels, a vector at a time.
  void for_vectors(llvm::function_ref<void(const Index& channel)> body) const;

  /// Fills a slot with `matrix` applied along both axes of a tile of `image`, from `first_channel` on. Pixels
  /// past the image's end are zeros.
  Magnitudes take(const ir::ToomCook::Matrix& matrix, mlir::Value image, const Index& tile,
                  const Index& first_channel, const Index& slot) const;
  /// Puts `size` x `size` of those pixels into the slot as they are.
  void copy(int64_t size, mlir::Value image, const Index& tile, const Index& first_channel,
            const Index& slot) const;
  /// Applies `matrix` along both axes of a slot's square.
  void transform(const ir::ToomCook::Matrix& matrix, const Index& slot) const;
  /// Whether the sum of the first `size` x `size` points of a slot is finite in every channel.
  Number is_finite(int64_t size, const Index& slot) const;

 private:
  using Read = llvm::function_ref<Number(const Index& y, const Index& x, const Index& channel)>;
  Number pixel(mlir::Value image, const Index& tile, const Index& y, const Index& x,
               const Index& channel) const;
  void fill(const ir::ToomCook::Matrix& matrix, Read read, const Index& slot, bool measures) const;
  Index column_of_magnitudes(const Index& x, int lanes) const { return x * lanes + Index::lane(lanes); }

  KernelBuilder& kernel_;
  ir::WinogradSizes s_;
  int lanes_;
  int64_t span_, channels_, pitch_;
  Buffer buffer_, magnitudes_;
};

}  // namespace weft::codegen::cpu
