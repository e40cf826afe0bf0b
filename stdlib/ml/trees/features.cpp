#include "trees/features.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "core/host.h"
#include "trees/sort.h"
#include "weft/runtime/fail.h"

namespace weft::ml::trees {
namespace {

// The columns that a task takes from each row: a cache line.
constexpr int64_t block_columns = 16;

/// Ranks a column of few distinct values through a hash table, without sorting its rows. Returns false if
/// there are too many.
bool rank_few(std::span<const uint32_t> keys, Feature& feature) {
  constexpr int slot_bits = 12;
  constexpr size_t slots = 1 << slot_bits, most = 256;
  if (keys.size() < slots) return false;
  std::vector<uint32_t> table(slots), distinct;
  std::vector<uint8_t> numbers(slots), codes(keys.size());
  for (size_t row = 0; row < keys.size(); ++row) {
    const uint32_t key = keys[row];
    size_t slot = key * 0x9E3779B1U >> (32 - slot_bits);
    while (table[slot] != key && table[slot] != 0) slot = (slot + 1) % slots;
    if (table[slot] == 0) {
      if (distinct.size() == most) return false;
      table[slot] = key;
      numbers[slot] = distinct.size();
      distinct.push_back(key);
    }
    codes[row] = numbers[slot];
  }
  std::vector<uint32_t> sorted = distinct;
  std::ranges::sort(sorted);
  std::array<uint8_t, most> ranks{};
  for (size_t i = 0; i < distinct.size(); ++i)
    ranks[i] = std::ranges::lower_bound(sorted, distinct[i]) - sorted.begin();
  for (uint8_t& code : codes) code = ranks[code];
  for (const uint32_t key : sorted)
    if (key != missing_key) feature.levels.push_back(value_of(key));
  feature.codes = std::move(codes);
  return true;
}

void rank_any(std::span<const uint32_t> keys, Feature& feature, std::vector<Keyed>& buffer) {
  const size_t rows = keys.size();
  buffer.resize(2 * rows);
  for (size_t row = 0; row < rows; ++row) buffer[row] = keyed(keys[row], row);
  const auto sorted = sort_by_key(std::span(buffer).first(rows), std::span(buffer).last(rows), missing_key);
  std::vector<uint32_t> codes(rows);
  size_t distinct = 1;
  for (size_t i = 1; i < rows; ++i) distinct += key_of(sorted[i]) != key_of(sorted[i - 1]) ? 1 : 0;
  feature.levels.reserve(distinct);
  uint32_t previous = 0, count = 0;
  for (const Keyed item : sorted) {
    if (key_of(item) != previous) {
      previous = key_of(item);
      ++count;
      if (previous != missing_key) feature.levels.push_back(value_of(previous));
    }
    codes[position_of(item)] = count - 1;
  }
  if (count > 1 << 16)
    feature.codes = std::move(codes);
  else
    feature.codes = std::vector<uint16_t>(codes.begin(), codes.end());
}

}  // namespace

void Feature::gather(std::span<const int32_t> rows, uint32_t* out) const {
  std::visit(
      [&](const auto& all) {
        std::ranges::transform(rows, out, [first = all.data()](int32_t row) { return first[row]; });
      },
      codes);
}

Tensor as_features(const Tensor& x) {
  // A tree has up to twice as many nodes.
  if (x.shape()[0] > INT32_MAX / 2) fail("{} rows are too many for a tree", x.shape()[0]);
  if (x.dtype() == f32) return x;
  Tensor narrow = as_type(x, f32);
  const std::span<const float> elements = narrow.span<float>();
  const int64_t at =
      std::ranges::find_if(elements, [](float each) { return std::isinf(each); }) - elements.begin();
  if (at < x.size())
    fail("x has {} in row {}, column {}, which is too large for the f32 in which trees compare",
         x.get(at).as<double>(), at / x.shape()[1], at % x.shape()[1]);
  return narrow;
}

std::vector<Feature> rank_features(const Tensor& x, const Team& team) {
  const int64_t rows = x.shape()[0], columns = x.shape()[1];
  const int64_t block = std::clamp<int64_t>(columns / team.threads / 2, 1, block_columns);
  std::vector<Feature> features(columns);
  std::vector<std::vector<uint32_t>> keys(team.threads);
  std::vector<std::vector<Keyed>> buffers(team.threads);
  team.run((columns + block - 1) / block, [&](int64_t task, int thread) {
    const int64_t first = task * block, count = std::min(block, columns - first);
    keys[thread].resize(rows * block);
    uint32_t* const transposed = keys[thread].data();
    const float* const elements = x.data<float>() + first;
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t i = 0; i < count; ++i) transposed[i * rows + row] = order_key(elements[row * columns + i]);
    for (int64_t i = 0; i < count; ++i) {
      const std::span<const uint32_t> column(transposed + i * rows, rows);
      if (!rank_few(column, features[first + i])) rank_any(column, features[first + i], buffers[thread]);
    }
  });
  return features;
}

}  // namespace weft::ml::trees
