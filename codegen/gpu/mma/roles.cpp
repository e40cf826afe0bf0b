#include "gpu/mma/roles.h"

#include "gpu/mma/wgmma.h"
#include "gpu/ops/ops.h"

namespace weft::codegen::gpu {
namespace {

Number warpgroup_of(const Block& block) {
  return uniform(block.kernel.evaluate(block.thread / warpgroup_threads));
}

// ptxas heeds setmaxnreg only where no way leads from one role to another.
void branch(Number group, int at_launch, llvm::ArrayRef<Role> roles) {
  auto& b = group.builder();
  const Role& role = roles.front();
  const auto play = [&] {
    if (role.registers != at_launch) ops::SetmaxnregOp::create(b, role.registers, role.registers > at_launch);
    role.work();
  };
  if (roles.size() == 1) return play();
  const Number is_own = bitcast(group - role.part.first_thread / warpgroup_threads, u32) <
                        role.part.grid.threads / warpgroup_threads;
  either(is_own, play, [&] { branch(group, at_launch, roles.drop_front()); });
}

}  // namespace

int registers_at_launch(int warpgroups) {
  return multiprocessor_registers / (warpgroups * warpgroup_threads) / 8 * 8;
}

int register_pool(int warpgroups) { return warpgroups * registers_at_launch(warpgroups); }

void specialize(const Block& whole, llvm::ArrayRef<Role> roles) {
  branch(warpgroup_of(whole), registers_at_launch(whole.grid.threads / warpgroup_threads), roles);
}

void for_tasks(const Block& block, llvm::function_ref<void()> body, int run,
               llvm::function_ref<Number(Number)> task_at) {
  KernelBuilder& kernel = block.kernel;
  auto& b = kernel.builder();
  const int64_t tasks = block.grid.blocks;
  const Number first = convert(kernel.task(), i32),
               blocks(b, ops::GridBlocksOp::create(b, b.getI32Type()), i32);
  const Number turns = (blocks - first + (llvm::divideCeilSigned(tasks, run) - 1)) / blocks;
  block.rolled_range(block.word(0), turns * run, [&](Number turn) {
    const Number place = run == 1 ? first + turn * blocks : (first + turn / run * blocks) * run + turn % run;
    const auto perform = [&] {
      kernel.rebind(block.number, task_at ? task_at(place) : place);
      body();
    };
    tasks % run == 0 ? perform() : when(place < tasks, perform);
  });
}

void warp_barrier(KernelBuilder& kernel) { ops::WarpBarrierOp::create(kernel.builder()); }

Turns::Turns(const Block& part, int first_barrier)
    : first_barrier_(first_barrier), group_(warpgroup_of(part)) {
  when(equal(group_, 1), [&] { pass(); });
}

void Turns::meet(Number group, bool waits) const {
  const Number barrier = group + first_barrier_, threads = group.like(2 * warpgroup_threads);
  ops::NamedBarrierOp::create(group.builder(), barrier.value(), threads.value(), waits);
}

}  // namespace weft::codegen::gpu
