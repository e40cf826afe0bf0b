#include "weft/data/dataset.h"

#include <cstring>

#include "weft/data/random.h"
#include "weft/runtime/fail.h"

namespace weft::data {
namespace {

void expect_position(int64_t position, int64_t size) {
  if (position < 0 || position >= size) fail("a data set of {} examples has none at {}", size, position);
}

Tensor row_of(const Tensor& source, int64_t position) {
  return source.rows(position, position + 1).reshape({source.shape().begin() + 1, source.shape().end()});
}

Tensor gather_rows(const Tensor& source, std::span<const int64_t> rows) {
  TensorType type = source.type();
  type.shape[0] = std::ssize(rows);
  Tensor result = Tensor::uninitialized(std::move(type));
  if (result.size() == 0) return result;
  const size_t row_bytes = result.bytes() / rows.size();
  for (size_t i = 0; i < rows.size(); ++i)
    std::memcpy(result.raw() + i * row_bytes, source.raw() + rows[i] * row_bytes, row_bytes);
  return result;
}

}  // namespace

int64_t Dataset::size() const {
  if (inputs.rank() == 0 || targets.rank() == 0 || inputs.shape()[0] != targets.shape()[0])
    fail("a data set needs one target for each input, found inputs {} and targets {}",
         to_string(inputs.type()), to_string(targets.type()));
  return inputs.shape()[0];
}

Example Dataset::get(int64_t position) const {
  expect_position(position, size());
  return {row_of(inputs, position), row_of(targets, position)};
}

Dataset Dataset::subset(std::span<const int64_t> positions) const {
  for (const int64_t count = size(); const int64_t position : positions) expect_position(position, count);
  return {gather_rows(inputs, positions), gather_rows(targets, positions)};
}

std::pair<Dataset, Dataset> random_split(const Dataset& dataset, double share, uint64_t seed) {
  const bool is_valid = share >= 0 && share <= 1;
  if (!is_valid) fail("random_split: the share is {}, but must be in [0, 1]", share);
  const std::vector<int64_t> order = Random(seed).permutation(dataset.size());
  const size_t count = std::llround(share * order.size());
  return {dataset.subset(std::span(order).first(count)), dataset.subset(std::span(order).subspan(count))};
}

}  // namespace weft::data
