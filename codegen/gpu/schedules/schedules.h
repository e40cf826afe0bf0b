#pragma once

// One schedule for each kind of kernel. Each writes what one thread does, and returns the grid. None uses
// atomics on data, so results are the same on every run.

#include "gpu/block.h"

namespace weft::codegen::gpu {

Grid schedule_map(const KernelView& view, KernelBuilder& kernel);
Grid schedule_reduction(const KernelView& view, KernelBuilder& kernel);
Grid schedule_contraction(const KernelView& view, KernelBuilder& kernel);
/// The same on tensor cores, if the target and the factors allow. Otherwise it writes nothing.
std::optional<Grid> schedule_on_tensor_cores(const KernelView& view, KernelBuilder& kernel);
Grid schedule_attention(const KernelView& view, KernelBuilder& kernel);
Grid schedule_attention_gradient(const KernelView& view, KernelBuilder& kernel);
/// The result already holds the elements that the update starts from.
Grid schedule_update(const KernelView& view, KernelBuilder& kernel);
Grid schedule_recurrence(const KernelView& view, KernelBuilder& kernel);
Grid schedule_sort(const KernelView& view, KernelBuilder& kernel);
Grid schedule_trees(const KernelView& view, KernelBuilder& kernel);

}  // namespace weft::codegen::gpu
