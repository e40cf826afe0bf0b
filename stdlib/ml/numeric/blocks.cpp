#include "numeric/blocks.h"

#include <cstring>

#include "core/host.h"
#include "weft/compile.h"
#include "weft/ops.h"
#include "weft/runtime/parallel.h"

namespace weft::ml {
namespace {

constexpr int64_t cached_bytes = 384 << 10, min_block_rows = 64, max_block_rows = 4096, row_multiple = 16;
// A GPU needs much more work in each launch.
constexpr int64_t gpu_block_factor = 16;
// Blocks run in waves, whose partial sums take about this much memory, or those of one block for each thread.
constexpr size_t wave_bytes = 4 << 20;
constexpr int64_t sums_per_task = 1 << 12;

int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace

int64_t BlockPass::rows_in_cache(int64_t elements, DType dtype) {
  return std::clamp<int64_t>(cached_bytes / (elements * size_of(dtype)), min_block_rows, max_block_rows);
}

BlockPass::BlockPass(std::vector<Tensor> data, const Tensor& weights, int64_t block_rows, Function function,
                     JitOptions options)
    : data_(std::move(data)),
      function_(std::move(function)),
      options_(std::move(options)),
      rows_(data_[0].shape()[0]) {
  options_.compile.prepare_weights = false;
  if (options_.compile.target != "cpu") {
    block_rows *= gpu_block_factor;
    for (const Tensor& tensor : data_)
      on_device_.push_back(Variable::adopt("data", tensor, {.trainable = false}));
  }
  block_rows_ =
      std::min(rows_, divide_up(divide_up(rows_, divide_up(rows_, block_rows)), row_multiple) * row_multiple);
  blocks_ = divide_up(rows_, block_rows_);

  weights_ = Tensor(data_[0].dtype(), {blocks_, block_rows_});
  const int64_t overlap = weights_.size() - rows_, last = (blocks_ - 1) * block_rows_;
  const std::vector<double> given = to_doubles(weights);
  with_floats(weights_, [&](auto elements) {
    for (int64_t i = 0; i < rows_; ++i) elements[i < last ? i : i + overlap] = given.empty() ? 1 : given[i];
  });
}

void BlockPass::touch(size_t position) const {
  if (!on_device_.empty()) on_device_[position].touch();
}

void BlockPass::compile_for(const std::vector<Tensor>& parameters) {
  Graph graph;
  int ports = 0;
  const auto input = [&](DType dtype, const Shape& shape) {
    return graph.input(std::to_string(ports++), dtype, shape);
  };
  Block block;
  if (on_device_.empty()) {
    for (const Tensor& tensor : data_)
      block.data.push_back(input(tensor.dtype(), tensor.rows(0, block_rows_).shape()));
  } else {
    const Value start = input(i64, {});
    for (const Variable& variable : on_device_)
      block.data.push_back(dynamic_slice(variable, 0, start, block_rows_));
  }
  block.weights = input(weights_.dtype(), {block_rows_});
  for (const Tensor& parameter : parameters)
    block.parameters.push_back(input(parameter.dtype(), parameter.shape()));

  const Results<Value> results = function_(block);
  size_t sum_bytes = 1;
  for (const Value& sum : results.sums) {
    graph.output(std::to_string(ports++), sum);
    sum_bytes += types_.sums.emplace_back(sum.type()).bytes();
  }
  for (const Value& rows : results.rows) {
    graph.output(std::to_string(ports++), rows);
    last_rows_.push_back(Tensor::uninitialized(types_.rows.emplace_back(rows.type())));
  }
  executable_ = compile(graph, options_.compile);

  contexts_.resize(on_device_.empty() ? thread_count(options_.threads) : 1);
  const int64_t threads = std::ssize(contexts_);
  partial_sums_.resize(std::min(blocks_, threads * std::max<int64_t>(wave_bytes / sum_bytes / threads, 1)));
  for (std::vector<Tensor>& sums : partial_sums_)
    for (const TensorType& type : types_.sums) sums.push_back(Tensor::uninitialized(type));
}

void BlockPass::run_block(int64_t block, int thread, const std::vector<Tensor>& parameters,
                          std::span<const Tensor> sums, const std::vector<Tensor>& rows) {
  const int64_t start = std::min(block * block_rows_, rows_ - block_rows_),
                overlap = block * block_rows_ - start;
  std::vector<Tensor> inputs, outputs(sums.begin(), sums.end());
  if (on_device_.empty())
    for (const Tensor& tensor : data_) inputs.push_back(tensor.rows(start, start + block_rows_));
  else
    inputs.push_back(Tensor::scalar(start));
  inputs.push_back(weights_.rows(block, block + 1).reshape({block_rows_}));
  inputs.insert(inputs.end(), parameters.begin(), parameters.end());
  for (size_t i = 0; i < rows.size(); ++i)
    outputs.push_back(overlap > 0 ? last_rows_[i] : rows[i].rows(start, start + block_rows_));

  std::optional<Context>& context = contexts_[thread];
  if (!context && executable_)
    context.emplace(*executable_, blocks_ == 1 ? ContextOptions{options_.threads, options_.flush_subnormals,
                                                                options_.parallel_for}
                                               : ContextOptions{1, options_.flush_subnormals});
  if (context) context->run_into(inputs, outputs);
  for (size_t i = 0; i < rows.size() && overlap > 0; ++i)
    std::ranges::copy(last_rows_[i].rows(overlap, block_rows_).raw_span(),
                      rows[i].rows(start + overlap, rows_).raw());
}

BlockPass::Results<Tensor> BlockPass::run(const std::vector<Tensor>& parameters) {
  if (!executable_) compile_for(parameters);
  Results<Tensor> results;
  for (const TensorType& type : types_.sums) results.sums.emplace_back(f64, type.shape);
  for (TensorType type : types_.rows) {
    type.shape[0] = rows_;
    results.rows.push_back(Tensor::uninitialized(type));
  }
  const int threads = static_cast<int>(contexts_.size());
  for (int64_t first = 0; first < blocks_; first += std::ssize(partial_sums_)) {
    const int64_t wave = std::min(std::ssize(partial_sums_), blocks_ - first);
    run_in_parallel(wave, threads, options_.parallel_for, [&](int64_t i, int thread) {
      run_block(first + i, thread, parameters, partial_sums_[i], results.rows);
    });
    for (size_t which = 0; which < results.sums.size(); ++which) {
      const std::span<double> totals = results.sums[which].span<double>();
      const auto add_up = [&](int64_t task, int) {
        const int64_t begin = task * sums_per_task, end = std::min(begin + sums_per_task, std::ssize(totals));
        for (int64_t i = 0; i < wave; ++i)
          with_floats(partial_sums_[i][which], [&](auto terms) {
            for (int64_t j = begin; j < end; ++j) totals[j] += terms[j];
          });
      };
      run_in_parallel(divide_up(std::ssize(totals), sums_per_task), threads, options_.parallel_for, add_up);
    }
  }
  return results;
}

}  // namespace weft::ml
