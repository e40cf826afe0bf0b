#pragma once

// Hopper's tensor memory accelerator, which copies a whole box of a matrix to shared memory when one thread
// asks for it.

#include "gpu/intrinsics.h"
#include "gpu/mma/matrix.h"

namespace weft::codegen::gpu {

class TmaMatrix {
 public:
  /// For boxes of 64 columns. There is none unless an operand holds the matrix, in aligned rows that lie
  /// evenly apart.
  static std::optional<TmaMatrix> of(KernelBuilder& kernel, const Matrix& matrix, int box_rows);

  void load(KernelBuilder& kernel, const Corner& corner, const Place& to, const Place& mbarrier) const;

 private:
  mlir::Value map_;
  Index origin_;
};

/// An `mbarrier` for each stage of a ring, which tells when its boxes have arrived.
class Arrivals {
 public:
  Arrivals(const Block& block, int stages);

  /// For the one thread that then asks for the boxes.
  Place expect(const Index& stage, int bytes) const;
  /// `lap` is an i32 that counts how often the stage has been filled before.
  void wait(const Index& stage, Number lap) const;

 private:
  KernelBuilder& kernel_;
  Buffer mbarriers_;
};

}  // namespace weft::codegen::gpu
