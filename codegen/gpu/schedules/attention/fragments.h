#pragma once

// What the products on tensor cores have in common. Four threads share each row. The scores and the sums
// never leave their registers, and the weights are the left factor of the next product as they stand.

#include "gpu/schedules/attention/products.h"

namespace weft::codegen::gpu {

inline constexpr int quad = 4, note_lanes = 4;

class FragmentProducts : public Products, protected Setting {
 public:
  explicit FragmentProducts(const Setting& setting);

  Numbers notes(const Index& row) const override;

  Number exp(Number x, double factor) const override;
  Number exp_less(Number x, Number offset) const override;

 protected:
  Index first_of(Number step) const;
  /// Two weights to a word.
  Buffer rounded(const Fragment& weights) const;

  // A sweep's notes pass through two buffers of shared memory. Those of a step are loaded, later published,
  // and read after the next barrier.
  void make_room_for_notes();
  void load_notes(const Sweep& sweep, Number step);
  void publish_notes(Number step) const;
  void read_notes_of(Number step) { notes_half_ = half_of(step); }

  KernelBuilder& kernel_;
  const DType dtype_;      // of the factors
  const int tile_, rows_;  // of the others, and of a thread

 private:
  Index half_of(Number step) const { return kernel_.bind(step & 1, 2); }
  void for_notes(llvm::function_ref<void(const Index& slot, const Index& row)> body) const;

  Buffer notes_, next_notes_;
  llvm::SmallVector<DType> note_types_;
  Index notes_half_;
};

}  // namespace weft::codegen::gpu
