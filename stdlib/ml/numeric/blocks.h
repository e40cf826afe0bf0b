#pragma once

#include <functional>
#include <optional>

#include "weft/jit.h"

namespace weft::ml {

using Values = std::vector<Value>;

/// A pass over the rows of a data set: one graph, compiled once, and run on each block of rows. Memory for
/// intermediate values does not grow with the data, and sums over the blocks are taken in f64 and in order,
/// so they do not depend on the threads.
///
/// On a CPU each thread runs whole blocks, which stay in its cache from kernel to kernel. On a GPU the data
/// stays on the device from pass to pass.
class BlockPass {
 public:
  struct Block {
    Values data;
    /// A factor for each row's term in every sum, in the type of `data[0]`. The last block overlaps the one
    /// before, and has zeros there.
    Value weights;
    Values parameters;
  };
  template <class T>
  struct Results {
    std::vector<T> sums;  ///< f64 once they are added up
    std::vector<T> rows;  ///< with a row for each row of the data
  };
  using Function = std::function<Results<Value>(const Block&)>;

  /// `weights` is empty or a vector. A block has about `block_rows`.
  BlockPass(std::vector<Tensor> data, const Tensor& weights, int64_t block_rows, Function function,
            JitOptions options);

  /// The parameters have the same types in each call.
  Results<Tensor> run(const std::vector<Tensor>& parameters = {});
  /// Call it after writing into one of the tensors of `data`.
  void touch(size_t position) const;

  /// So many rows of this many elements fit in a core's cache.
  static int64_t rows_in_cache(int64_t elements, DType dtype);

 private:
  void compile_for(const std::vector<Tensor>& parameters);
  void run_block(int64_t block, int thread, const std::vector<Tensor>& parameters,
                 std::span<const Tensor> sums, const std::vector<Tensor>& rows);

  std::vector<Tensor> data_;
  Tensor weights_;  // a row for each block
  Function function_;
  JitOptions options_;
  int64_t rows_, block_rows_, blocks_;
  std::vector<Variable> on_device_;

  std::optional<Executable> executable_;
  std::vector<std::optional<Context>> contexts_;  // by thread
  Results<TensorType> types_;
  std::vector<std::vector<Tensor>> partial_sums_;  // of each block in a wave
  std::vector<Tensor> last_rows_;
};

}  // namespace weft::ml
