#include "cpu/saturation.h"

#include "cpu/lanes.h"

namespace weft::codegen::cpu {
namespace {

constexpr int largest_pair = 2 * 255;

/// The sums of the two pairs of each word, in its halves.
Number pair_sums(Number words) { return (words & 0x00ff00ff) + ((words >> 8) & 0x00ff00ff); }

}  // namespace

Excess::Excess(KernelBuilder& kernel, int64_t words)
    : kernel_(&kernel), places_(kernel.allocate(i32, words + 1)), halves_(kernel.allocate(i32, words + 1)) {}

Number Excess::limit_for(Number magnitudes) {
  return INT16_MAX / greater(convert(reduce_lanes(ir::Reduction::max, magnitudes), i32), 1);
}

void Excess::set_aside(const Buffer& strip, int64_t pitch, Number rows, Number words, Number limit) {
  KernelBuilder& kernel = *kernel_;
  const int lanes = kernel.target().lanes(i32);
  pitch_ = pitch;
  // Without a branch: a half is always written down, but only kept if it counts.
  const auto halve = [&](Number place, const Numbers& count) {
    const Index at = kernel.bind(place, strip.size), next = kernel.bind(count[0], places_.size);
    const Number word = kernel.load(strip, at, 1), sums = pair_sums(word), half = (word >> 1) & 0x7f7f7f7f;
    const Number is_large = greater(sums >> 16, sums & 0xffff) > limit;
    kernel.store(strip, at, 1, select(is_large, word - half, word));
    kernel.store(places_, next, 1, convert(place, i32));
    kernel.store(halves_, next, 1, half);
    return Numbers{count[0] + convert(is_large, i64)};
  };
  const auto search = [&](Number row, const Numbers& before) {
    // A row has room after its last word, whatever that holds.
    return fold_range(0, (words + (lanes - 1)) / lanes, before, [&](Number vector, const Numbers& count) {
      const Number first = row * pitch + vector * lanes;
      const Number pairs = reinterpret(
          kernel.load(strip, kernel.bind(first, strip.size - lanes + 1) + Index::lane(lanes), lanes), u16);
      const Number is_large = bitcast((pairs & 0xff) + (pairs >> 8), i16) > convert(limit, i16);
      return replace_when(any(is_large), count, [&] {
        return fold_range(first, lesser(first + lanes, row * pitch + words), count, halve);
      });
    });
  };
  count_ = fold_range(0, select(limit < largest_pair, rows, 0), {kernel.integer(0)}, search)[0];
}

void Excess::for_each(llvm::function_ref<void(Number, Number, Number)> visit) const {
  for_range(0, count_, [&](Number number) {
    const Index at = kernel_->bind(number, places_.size);
    const Number place = convert(bitcast(kernel_->load(places_, at, 1), u32), i64);
    visit(place / pitch_, place % pitch_, kernel_->load(halves_, at, 1));
  });
}

}  // namespace weft::codegen::cpu
