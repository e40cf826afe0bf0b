#pragma once

// Hopper's tensor memory accelerator, which copies a whole box of a matrix to shared memory when one thread
// asks for it.

#include "gpu/intrinsics.h"
#include "gpu/mma/matrix.h"

namespace weft::codegen::gpu {

class TmaMatrix {
 public:
  /// For boxes whose rows have 128 bytes. There is none unless an operand holds the matrix, in aligned rows
  /// that lie evenly apart.
  static std::optional<TmaMatrix> of(KernelBuilder& kernel, const Matrix& matrix, int box_rows);
  /// Whether there would be one. The matrix's positions may have index variables from 2 on.
  static bool suits(const Matrix& matrix);

  void load(KernelBuilder& kernel, const Corner& corner, const Place& to, const Place& mbarrier) const;

 private:
  mlir::Value map_;
  Index origin_;
};

/// An `mbarrier` for each stage of a ring.
class Mbarriers {
 public:
  /// A phase ends after so many arrivals. `share_mbarriers` must follow.
  Mbarriers(const Block& block, llvm::StringRef name, int stages, int arrivals);

  /// Arrives, for the one thread that then asks for boxes of so many bytes.
  Place expect(const Index& stage, int bytes) const;

  void arrive(const Index& stage) const;
  /// Keeps the phase open until the thread's copies by cp.async are done.
  void await_copies(const Index& stage) const;
  /// `lap` is an i32 that counts the phases. That before the first has ended from the start.
  void wait(const Index& stage, Number lap) const;

 private:
  KernelBuilder& kernel_;
  Buffer mbarriers_;
};

/// Lets all threads of a block use the mbarriers that have been made.
void share_mbarriers(const Block& block);

}  // namespace weft::codegen::gpu
