#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace weft::detail {

/// The labels of a tensor's axes, each an ASCII character.
using LabelSet = std::bitset<128>;

/// The pairs to contract, in order, for few multiplications. Operands are numbered by their position, and
/// each result gets the next number. Of equally good orders it prefers the one from left to right.
std::vector<std::pair<size_t, size_t>> contraction_order(const std::vector<LabelSet>& operands,
                                                         const LabelSet& output,
                                                         const std::map<char, int64_t>& extents);

}  // namespace weft::detail
