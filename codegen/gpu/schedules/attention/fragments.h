#pragma once

// What the products on tensor cores have in common. Four threads share each row. The scores and the sums
// never leave their registers, and the weights are the left factor of the next product as they stand.

#include "gpu/schedules/attention/products.h"

namespace weft::codegen::gpu {

inline constexpr int quad = 4, statistic_lanes = 4;

class FragmentProducts : public Products, protected BlockContext {
 public:
  explicit FragmentProducts(const BlockContext& context);

  Numbers statistics(const Index& row) const override;

  Number exp(Number x, double factor) const override;
  Number exp_less(Number x, Number offset) const override;

 protected:
  Index first_of(Number step) const;
  /// Two weights to a word.
  Buffer rounded(const Fragment& weights) const;

  // A sweep's statistics pass through two buffers of shared memory. Those of a step are loaded, later
  // published, and read after the next barrier.
  void make_room_for_statistics();
  void load_statistics(const Sweep& sweep, Number step);
  void publish_statistics(Number step) const;
  void read_statistics_of(Number step) { statistics_half_ = half_of(step); }

  KernelBuilder& kernel_;
  const DType dtype_;      // of the factors
  const int tile_, rows_;  // of the streamed rows, and of a thread

 private:
  Index half_of(Number step) const { return kernel_.bind(step & 1, 2); }
  void for_statistics(llvm::function_ref<void(const Index& slot, const Index& row)> body) const;

  Buffer statistics_, next_statistics_;
  llvm::SmallVector<DType> statistic_types_;
  Index statistics_half_;
};

}  // namespace weft::codegen::gpu
