#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "weft/data.h"
#include "weft/runtime/fail.h"

namespace weft::data {
namespace {

/// Fisher-Yates. The standard fixes the engine's output, but not what `std::shuffle` does with it. The
/// remainder's bias, size / 2^64, is too small to observe.
void shuffle(std::vector<int64_t>& order, std::mt19937_64& random) {
  for (size_t count = order.size(); count > 1; --count) std::swap(order[count - 1], order[random() % count]);
}

Tensor gather_rows(const Tensor& source, std::span<const int64_t> rows) {
  TensorType type = source.type();
  const size_t row_bytes = source.bytes() / type.shape[0];
  type.shape[0] = std::ssize(rows);
  Tensor result = Tensor::uninitialized(std::move(type));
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

DataLoader::DataLoader(Dataset dataset, DataLoaderOptions options)
    : dataset_(std::move(dataset)), options_(options), random_(options.seed) {
  if (options.batch_size < 1)
    fail("DataLoader: expected a batch_size of 1 or more, found {}", options.batch_size);
  const int64_t examples = dataset_.size();
  batches_ = examples / options.batch_size + (!options.drop_last && examples % options.batch_size != 0);
}

DataLoader::Iterator DataLoader::begin() {
  auto order = std::make_shared<std::vector<int64_t>>(dataset_.size());
  std::iota(order->begin(), order->end(), int64_t{0});
  if (options_.shuffle) shuffle(*order, random_);
  Iterator first;
  first.loader_ = this;
  first.order_ = std::move(order);
  return first;
}

Dataset DataLoader::Iterator::operator*() const {
  const size_t batch_size = loader_->options_.batch_size;
  const auto rest = std::span(*order_).subspan(batch_ * batch_size);
  const auto rows = rest.first(std::min(batch_size, rest.size()));
  return {gather_rows(loader_->dataset_.inputs, rows), gather_rows(loader_->dataset_.targets, rows)};
}

}  // namespace weft::data
