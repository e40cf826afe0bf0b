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
  Number exp_plus(Number x, double factor, Number exponent) const override;
  Number exponent_of(Number y, double factor) const override;
  double cancellable() const override;

 protected:
  Index first_of(Number step) const;
  /// Two weights to a word.
  Buffer rounded(const Fragment& weights) const;
  void round_into(const Buffer& pairs, const Fragment& weights) const;

  // A sweep's statistics pass through shared memory, in stages. The threads of a team load those of a step
  // and later publish them. They are read after a barrier.
  void make_room_for_statistics(const Block& team, int stages = 2);
  void load_statistics(const Sweep& sweep, Number step);
  void publish_statistics(const Index& stage) const;
  void read_statistics_from(const Index& stage) { statistics_stage_ = stage; }
  /// One of two stages.
  Index half_of(Number step) const { return kernel_.bind(step & 1, 2); }

  KernelBuilder& kernel_;
  const DType dtype_;      // of the factors
  const int tile_, rows_;  // of the streamed rows, and of a thread

 private:
  Index pair_at(const Index& stage, int pair, const Index& row) const;
  void for_statistics(llvm::function_ref<void(const Index& slot, const Index& row)> body) const;

  Buffer statistics_, next_statistics_;
  llvm::SmallVector<DType> statistic_types_;
  Index statistics_stage_;
  const Block* team_ = nullptr;
};

}  // namespace weft::codegen::gpu
