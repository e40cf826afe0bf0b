#pragma once

// Warp specialisation. The warpgroups of a persistent block have different jobs, and each goes through the
// block's tasks at its own pace. So the producer loads for the next task while the others finish this one.

#include "gpu/block.h"

namespace weft::codegen::gpu {

inline constexpr int multiprocessor_registers = 64 << 10;

struct Role {
  const Block& part;
  int registers;  ///< for each thread: a multiple of 8, from 24 on
  llvm::function_ref<void()> work;
};

/// What each thread starts with. ptxas wants every instruction to fit them, whatever its role gets later.
int registers_at_launch(int warpgroups);
/// The registers that a block's warpgroups can share out, counted for one thread of each.
int register_pool(int warpgroups);

/// Every thread has one of the roles. Their code is written in this order.
void specialize(const Block& whole, llvm::ArrayRef<Role> roles);

/// Runs `body` for each task of a persistent block, with `block.number` standing for it. The blocks take
/// turns at a queue, `run` places at a time, and `task_at` gives the task for a place in it, both as i32.
void for_tasks(const Block& block, llvm::function_ref<void()> body, int run = 1,
               llvm::function_ref<Number(Number)> task_at = nullptr);

void warp_barrier(KernelBuilder& kernel);

/// Lets the two warpgroups of a part start their products in turn. While the tensor
/// cores work for one, the other then does its arithmetic. Both must take as many turns.
class Turns {
 public:
  /// For all threads of the part, before any turn. It uses a named barrier for each warpgroup, from
  /// `first_barrier` on.
  Turns(const Block& part, int first_barrier);

  void take() const { meet(group_, /*waits=*/true); }
  void pass() const { meet(group_ ^ 1, /*waits=*/false); }

 private:
  void meet(Number group, bool waits) const;

  int first_barrier_;
  Number group_;
};

}  // namespace weft::codegen::gpu
