#include "cpu/saturation.h"

#include "cpu/lanes.h"

namespace weft::codegen::cpu {
namespace {

constexpr int largest_pair = 2 * 255;
// Large pairs are rare, so one branch serves this many vectors.
constexpr int searched_vectors = 4;
// Joining pays while no more than one word in so many is set aside. After a strip with more, the next few do
// not try.
constexpr int words_for_each_excess = 40, paused_strips = 6;

/// The sum of each pair of bytes.
Number pair_sums(Number words) {
  const Number pairs = reinterpret(words, u16);
  return bitcast((pairs & 0xff) + (pairs >> 8), i16);
}

/// The same, where each even word's include those of the next, as far as `mask` lets them.
Number joined_sums(Number words, Number mask) {
  const Number sums = pair_sums(words);
  return sums + reinterpret((reinterpret(sums, u64) >> 32) & mask, i16);
}

}  // namespace

Excess::Excess(KernelBuilder& kernel, const Buffer& strip, int64_t pitch, int64_t slab, bool may_join)
    : kernel_(&kernel),
      strip_(strip),
      places_(kernel.allocate(i32, 2 * strip.size)),
      words_(kernel.allocate(i32, 2 * strip.size)),
      vector_(kernel.allocate(i32, kernel.target().lanes(i32))),
      pause_(kernel.allocate(i64, 1)),
      pitch_(pitch),
      slab_(slab),
      may_join_(may_join) {
  kernel.store(pause_, 0, 1, kernel.integer(0));
}

Number Excess::limit_for(Number magnitudes) {
  return INT16_MAX / greater(convert(reduce_lanes(ir::Reduction::max, magnitudes), i16), 1);
}

Number Excess::load(Number first) const {
  const int lanes = vector_.size;
  return kernel_->load(strip_, kernel_->bind(first, strip_.size - lanes + 1) + Index::lane(lanes), lanes);
}

Number Excess::take(Number first, Number end, Number is_large, Number part, Number count) const {
  KernelBuilder& kernel = *kernel_;
  const int lanes = vector_.size;
  return replace_when(any(is_large), {count}, [&] {
    const Number taken = reinterpret(select(is_large, reinterpret(part, u16), 0), i32);
    kernel.store(strip_, kernel.bind(first, strip_.size - lanes + 1) + Index::lane(lanes), lanes,
                 load(first) - taken);
    kernel.store(vector_, Index::lane(lanes), lanes, taken);
    // Without a branch: each word is written down, but only kept if it is not zero.
    return fold_range(first, lesser(first + lanes, end), {count}, [&](Number place, const Numbers& now) {
      const Index next = kernel.bind(now[0], places_.size);
      const Number word = kernel.load(vector_, kernel.bind(place - first, lanes), 1);
      kernel.store(places_, next, 1, convert(place, i32));
      kernel.store(words_, next, 1, word);
      return Numbers{now[0] + convert(unequal(word, 0), i64)};
    });
  })[0];
}

// Words are joined while the count is at most `most`.
Number Excess::search(Number row, Number words, Number limit, Number count, Number most) const {
  const int lanes = vector_.size;
  // Vectors may reach past a row's last word, whatever lies there, but not into the next row.
  int64_t vectors = std::min<int64_t>(searched_vectors, llvm::divideCeil(slab_, lanes));
  while (std::cmp_greater(llvm::alignTo(slab_, vectors * lanes), pitch_)) --vectors;
  const int64_t span = vectors * lanes;
  const Number start = row * pitch_, end = start + words;
  return fold_range(0, (words + (span - 1)) / span, {count}, [&](Number turn, const Numbers& before) {
    const Number first = start + turn * span, mask = -convert(before[0] <= most, u64);
    Number largest;
    for (int64_t i = 0; i < vectors; ++i) {
      const Number own = load(first + i * lanes), sums = may_join_ ? joined_sums(own, mask) : pair_sums(own);
      largest = largest ? greater(largest, sums) : sums;
    }
    return replace_when(any(largest > limit), before, [&] {
      return fold_range(0, kernel_->integer(vectors), before, [&](Number i, const Numbers& now) {
        const Number at = first + i * lanes, whole = load(at);
        const Number halved = take(at, end, pair_sums(whole) > limit, (whole >> 1) & 0x7f7f7f7f, now[0]);
        if (!may_join_) return Numbers{halved};
        const Number rest = load(at);
        return Numbers{take(at, end, joined_sums(rest, mask) > limit, rest, halved)};
      });
    });
  })[0];
}

void Excess::set_aside(Number rows, Number words, Number limit) {
  KernelBuilder& kernel = *kernel_;
  const Number pause = kernel.load(pause_, 0, 1),
               most = select(pause > 0, -1, rows * words / words_for_each_excess);
  count_ = fold_range(0, select(limit < largest_pair, rows, 0), {kernel.integer(0)},
                      [&](Number row, const Numbers& count) {
                        return Numbers{search(row, words, limit, count[0], most)};
                      })[0];
  if (!may_join_) return;
  joins_ = count_ <= most;
  kernel.store(pause_, 0, 1, select(pause > 0, pause - 1, convert(~joins_, i64) * paused_strips));
}

void Excess::for_each(llvm::function_ref<void(Number, Number, Number)> visit) const {
  for_range(0, count_, [&](Number number) {
    const Index at = kernel_->bind(number, places_.size);
    const Number place = convert(bitcast(kernel_->load(places_, at, 1), u32), i64);
    visit(place / pitch_, place % pitch_, kernel_->load(words_, at, 1));
  });
}

}  // namespace weft::codegen::cpu
