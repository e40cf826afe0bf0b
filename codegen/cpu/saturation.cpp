#include "cpu/saturation.h"

#include "cpu/lanes.h"

namespace weft::codegen::cpu {
namespace {

constexpr int largest_pair = 2 * 255;
// Large pairs are rare, so one branch serves this many vectors.
constexpr int searched_vectors = 4;

/// The sum of each pair of bytes.
Number pair_sums(Number words) {
  const Number pairs = reinterpret(words, u16);
  return bitcast((pairs & 0xff) + (pairs >> 8), i16);
}

}  // namespace

Excess::Excess(KernelBuilder& kernel, const Buffer& strip, int64_t pitch)
    : kernel_(&kernel),
      strip_(strip),
      places_(kernel.allocate(i32, strip.size + 1)),
      halves_(kernel.allocate(i32, strip.size)),
      pitch_(pitch) {}

Number Excess::limit_for(Number magnitudes) {
  return INT16_MAX / greater(convert(reduce_lanes(ir::Reduction::max, magnitudes), i16), 1);
}

Number Excess::halve(Number first, Number end, Number limit, Number count) const {
  KernelBuilder& kernel = *kernel_;
  const int lanes = kernel.target().lanes(i32);
  const Index at = kernel.bind(first, strip_.size - lanes + 1) + Index::lane(lanes);
  const Number words = kernel.load(strip_, at, lanes), is_large = pair_sums(words) > limit;
  return replace_when(any(is_large), {count}, [&] {
    const Number halves = reinterpret(select(is_large, (reinterpret(words, u16) >> 1) & 0x7f7f, 0), i32);
    kernel.store(strip_, at, lanes, words - halves);
    kernel.store(halves_, at, lanes, halves);
    // Without a branch: each place is written down, but only kept if it has a half.
    for (int lane = 0; lane < lanes; ++lane) {
      kernel.store(places_, kernel.bind(count, places_.size), 1, convert(first + lane, i32));
      const Number half = kernel.load(halves_, kernel.bind(first + lane, halves_.size), 1);
      count = count + convert(unequal(half, 0) & (first + lane < end), i64);
    }
    return Numbers{count};
  })[0];
}

void Excess::set_aside(Number rows, int64_t slab, Number words, Number limit) {
  KernelBuilder& kernel = *kernel_;
  const int lanes = kernel.target().lanes(i32);
  // Vectors may reach past a row's last word, whatever lies there, but not into the next row.
  int vectors = std::min<int64_t>(searched_vectors, llvm::divideCeil(slab, lanes));
  while (std::cmp_greater(llvm::alignTo(slab, vectors * lanes), pitch_)) --vectors;
  const int span = vectors * lanes;
  const auto search = [&](Number row, const Numbers& before) {
    return fold_range(0, (words + (span - 1)) / span, before, [&](Number turn, const Numbers& count) {
      const Number first = row * pitch_ + turn * span;
      const Index at = kernel.bind(first, strip_.size - span + 1) + Index::lane(lanes);
      Number most = pair_sums(kernel.load(strip_, at, lanes));
      for (int i = 1; i < vectors; ++i)
        most = greater(most, pair_sums(kernel.load(strip_, at + int64_t{i} * lanes, lanes)));
      return replace_when(any(most > limit), count, [&] {
        return fold_range(0, kernel.integer(vectors), count, [&](Number i, const Numbers& now) {
          return Numbers{halve(first + i * lanes, row * pitch_ + words, limit, now[0])};
        });
      });
    });
  };
  count_ = fold_range(0, select(limit < largest_pair, rows, 0), {kernel.integer(0)}, search)[0];
}

void Excess::for_each(llvm::function_ref<void(Number, Number, Number)> visit) const {
  for_range(0, count_, [&](Number number) {
    const Number place =
        convert(bitcast(kernel_->load(places_, kernel_->bind(number, places_.size), 1), u32), i64);
    visit(place / pitch_, place % pitch_, kernel_->load(halves_, kernel_->bind(place, halves_.size), 1));
  });
}

}  // namespace weft::codegen::cpu
