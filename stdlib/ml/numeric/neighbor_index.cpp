#include "numeric/neighbor_index.h"

#include <bit>
#include <cmath>

#include "core/host.h"
#include "numeric/matrix.h"
#include "weft/control_flow.h"
#include "weft/ops.h"

namespace weft::ml {
namespace {

constexpr int64_t tile_rows = 512, max_group = 16;
// Up to so many rows, or so many for each neighbour, sorting them all costs no more than choosing groups.
constexpr int64_t few_rows = 128, few_rows_per_neighbor = 8;
constexpr double infinity = std::numeric_limits<double>::infinity();

bool is_few(int64_t rows, int64_t k) { return rows <= std::max(few_rows, few_rows_per_neighbor * k); }

/// Balances the sort of the groups against that of the members of the best `k`.
int64_t group_size(int64_t rows, int64_t k, int64_t most) {
  return std::min<int64_t>(most, std::bit_floor(static_cast<uint64_t>(std::sqrt(rows / k))));
}

/// A block of at most `most` that, if one of a fair size does, divides the rows. Only then can the compiler
/// prove that a batch of several blocks may be split.
int64_t block_for(int64_t rows, int64_t most) {
  for (int64_t block = most; rows > most && block >= most / 4; --block)
    if (rows % block == 0) return block;
  return most;
}

/// The rows in the groups at `groups`, which has a row for each query.
Value members_of(const Value& groups, int64_t size) {
  return flatten(unsqueeze(groups, 2) * size + arange(size), 1);
}

/// For each column, as a row, the positions of its `k` least elements. `most` divides the number of rows.
Value least_positions(const Value& values, int64_t k, int64_t most) {
  const auto least = [&](const Value& rows) { return slice(argsort(rows), 1, 0, k); };
  if (is_few(values.shape(0), k)) return least(transpose(values));
  const int64_t size = group_size(values.shape(0), k, most);
  const Value members =
      members_of(least(transpose(min(reshape(values, {-1, size, values.shape(1)}), 1))), size);
  return gather(members, 1, least(gather(transpose(values), 1, members)));
}

Tensor padded_copy(const Tensor& x) {
  const int64_t rows = x.shape()[0];
  Tensor padded = Tensor::uninitialized(
      {x.dtype(), {rows <= few_rows ? rows : (rows + tile_rows - 1) / tile_rows * tile_rows, x.shape()[1]}});
  std::fill(std::ranges::copy(x.raw_span(), padded.raw()).out, padded.raw() + padded.bytes(), std::byte{});
  return padded;
}

Tensor offsets_of(const Tensor& x, int64_t padded_rows, const Geometry& geometry) {
  const int64_t width = x.shape()[1];
  Vector offsets(padded_rows, infinity), center = to_doubles(geometry.center);
  center.resize(width);
  with_floats(x, [&](auto elements) {
    for (int64_t i = 0; i < x.shape()[0]; ++i)
      offsets[i] =
          geometry.is_direct ? 0 : squared_difference(&elements[i * width], center.data(), width) / 2;
  });
  return tensor_of(offsets, x.dtype());
}

}  // namespace

NeighborIndex::NeighborIndex(const Tensor& x, double p)
    : count_(x.shape()[0]),
      p_(p),
      geometry_(p == 2 ? Geometry(x) : Geometry()),
      padded_(Variable::adopt("neighbors.rows", padded_copy(x), {.trainable = false})),
      offsets_(Variable::adopt("neighbors.offsets", offsets_of(x, padded_.shape()[0], geometry_),
                               {.trainable = false})) {}

// The minima of all groups stay within about 64 MB.
int64_t NeighborIndex::block_rows() const {
  return std::clamp<int64_t>(std::bit_floor<uint64_t>((int64_t{1} << 28) / count_), 32, 512);
}

Value NeighborIndex::group_minima(const Value& queries, int64_t group, bool is_direct) const {
  const auto step = [&](const Value& columns, const std::tuple<Value, Value>& tile) {
    const auto& [rows, offsets] = tile;
    // The offsets of a matmul only mark the padding for the differences.
    const Value padding = geometry_.is_direct ? offsets : where(isinf(offsets), offsets, 0);
    const Value ranking = is_direct ? padding + power_sum(unsqueeze(rows, 2) - columns, 1, p_)
                                    : offsets - matmul(geometry_.shift(rows), columns);
    return std::pair{columns, min(reshape(ranking, {-1, group, queries.shape(0)}), 1)};
  };
  const Value columns = transpose(is_direct ? queries : geometry_.shift(queries));
  const std::tuple tiles{reshape(padded_, {-1, tile_rows, queries.shape(1)}),
                         reshape(offsets_, {-1, tile_rows, 1})};
  return flatten(scan(step, columns, tiles).second, 0, 1);
}

Ranked NeighborIndex::nearest_in_groups(const Value& queries, const Value& groups, int64_t group,
                                        int64_t k) const {
  const Value candidates = members_of(groups, group);
  const Value sums = power_sum(index_select(padded_, 0, candidates) - unsqueeze(queries, 1), 2, p_);
  // NaN sorts last, even after a distance that overflows.
  const Ranked best = topk(where(candidates < count_, sums, std::numeric_limits<double>::quiet_NaN()), k, 1,
                           /*largest=*/false);
  return {best.values, gather(candidates, 1, best.indices)};
}

Ranked NeighborIndex::search(const Value& queries, int64_t k) const {
  if (is_few(count_, k))
    return topk(power_sum(unsqueeze(queries, 1) - slice(padded_, 0, 0, count_), 2, p_), k, 1,
                /*largest=*/false);
  // One group more than is needed covers a near tie in the ranking.
  const int64_t group = group_size(count_, k, max_group), kept = k + 1;
  // Both ways choose with the same kernels, which are compiled once.
  const auto choose = [&](const Value& minima) {
    const Value groups = least_positions(minima, kept + 1, tile_rows / group);
    return std::pair{nearest_in_groups(queries, slice(groups, 1, 0, kept), group, k),
                     slice(groups, 1, kept, kept + 1)};
  };
  const auto from_differences = [&] {
    return choose(group_minima(queries, group, /*is_direct=*/true)).first;
  };
  if (geometry_.is_direct) return from_differences();
  const Value minima = group_minima(queries, group, /*is_direct=*/false);
  const auto [best, next_group] = choose(minima);

  // No row outside the kept groups ranks before the next group. A row that is nearer than the last neighbour
  // is at most `reach` from the center, which bounds the rounding of its ranking: the errors of a sum of d
  // terms add up as sqrt(d). A gain within the rounding of the distance itself is a tie.
  const auto width = static_cast<double>(queries.shape(1));
  const double epsilon = epsilon_of(queries.dtype());
  const Value norms = unsqueeze(power_sum(geometry_.shift(queries), 1), 1),
              last = slice(best.values, 1, k - 1, k);
  const Value reach = sqrt(norms) + sqrt(last);
  const Value rounding = (norms + square(reach)) * (epsilon * (std::sqrt(width) + 4));
  const Value outside = 2 * transpose(gather(minima, 0, transpose(next_group))) + norms - rounding;
  // A query that is certain keeps its result either way, so that it does not depend on the others.
  const Value is_certain = last * (1 - epsilon * width) <= maximum(outside, 0);
  std::tuple ranked{best.values, best.indices};
  const auto corrected = [&] {
    const Ranked direct = from_differences();
    return std::tuple{where(is_certain, std::get<0>(ranked), direct.values),
                      where(is_certain, std::get<1>(ranked), direct.indices)};
  };
  const auto [sums, positions] = cond(all(is_certain), [&] { return ranked; }, corrected);
  return {sums, positions};
}

Ranked NeighborIndex::nearest(const Value& queries, int64_t k) const {
  const int64_t rows = queries.shape(0), block = block_for(rows, block_rows());
  const auto in_blocks = [&]() -> Ranked {
    const auto step = [&](const std::tuple<>& nothing, const Value& some) {
      const Ranked best = search(some, k);
      return std::pair{nothing, std::tuple{best.values, best.indices}};
    };
    const Value whole =
        rows % block == 0 ? queries : concat({queries, slice(queries, 0, 0, block - rows % block)}, 0);
    const auto [sums, positions] =
        scan(step, std::tuple<>(), reshape(whole, {-1, block, queries.shape(1)})).second;
    return {slice(flatten(sums, 0, 1), 0, 0, rows), slice(flatten(positions, 0, 1), 0, 0, rows)};
  };
  Ranked best = rows <= block ? search(queries, k) : in_blocks();
  if (p_ != 1 && !std::isinf(p_)) best.values = p_ == 2 ? sqrt(best.values) : pow(best.values, 1 / p_);
  return best;
}

}  // namespace weft::ml
