#include "gpu/megakernel.h"

#include <fmt/core.h>

#include <map>

#include "gpu/block.h"

namespace weft::codegen::gpu {
namespace {

using artifact::Launch;
using artifact::Operand;
using artifact::Steps;

// A multiprocessor holds up to 2,048 threads, which is this many times those that keep it busy. A kernel with
// more has work enough to hide its launch.
constexpr int64_t waves = 8;
// Each part is inlined, so these bound the time to compile, and the parameters to half of CUDA's 4 KiB.
constexpr size_t most_parts = 32, most_operands = 256;

/// The memory that launches read and write.
class Footprint {
 public:
  Footprint() = default;
  Footprint(const Launch& launch, mlir::func::FuncOp function) {
    for (auto [position, operand] : llvm::enumerate(launch.operands))
      (function.getArgAttr(position, input_marker) ? reads_ : writes_).push_back(operand);
    for (mlir::Operation* user : function.getArguments().back().getUsers())
      (llvm::isa<mlir::memref::LoadOp>(user) ? reads_status_ : reports_) = true;
  }

  /// Whether the order of the two matters. That of two reports does not.
  bool conflicts_with(const Footprint& other) const {
    return overlap(writes_, other.reads_) || overlap(reads_, other.writes_) ||
           overlap(writes_, other.writes_) || (reports_ && other.reads_status_) ||
           (reads_status_ && other.reports_);
  }

  void add(const Footprint& other) {
    llvm::append_range(reads_, other.reads_);
    llvm::append_range(writes_, other.writes_);
    reads_status_ |= other.reads_status_;
    reports_ |= other.reports_;
  }

 private:
  static bool overlap(llvm::ArrayRef<Operand> some, llvm::ArrayRef<Operand> others) {
    return llvm::any_of(some, [&](const Operand& a) {
      return llvm::any_of(others, [&](const Operand& b) {
        return a.space == b.space && a.index == b.index && a.offset < b.offset + b.bytes &&
               b.offset < a.offset + a.bytes;
      });
    });
  }

  std::vector<Operand> reads_, writes_;
  bool reads_status_ = false, reports_ = false;
};

/// The position of an operand with the same address, which is added if there is none.
uint32_t place_among(std::vector<Operand>& operands, const Operand& operand) {
  for (auto [position, other] : llvm::enumerate(operands)) {
    if (other.space != operand.space || other.index != operand.index || other.offset != operand.offset)
      continue;
    other.bytes = std::max(other.bytes, operand.bytes);
    return position;
  }
  operands.push_back(operand);
  return operands.size() - 1;
}

class Merger {
 public:
  Merger(Kernels& kernels, const Target& target)
      : kernels_(kernels),
        target_(target),
        functions_(llvm::to_vector(kernels.functions->getOps<mlir::func::FuncOp>())) {}

  /// Returns the new position of the step at `marked`.
  size_t merge(Steps& steps, size_t marked = SIZE_MAX) {
    Steps merged;
    size_t moved = marked;
    for (size_t first = 0; first < steps.size();) {
      const llvm::ArrayRef<artifact::Step> rest = llvm::ArrayRef(steps).drop_front(first);
      const size_t count = std::max<size_t>(length_of_run(rest), 1);
      if (marked >= first && marked - first < count) moved = merged.size();
      if (count > 1) {
        merged.push_back({launch_of(rest.take_front(count))});
      } else {
        merge_within(steps[first]);
        merged.push_back(std::move(steps[first]));
      }
      first += count;
    }
    steps = std::move(merged);
    return moved;
  }

 private:
  void merge_within(artifact::Step& step) {
    if (auto* loop = std::get_if<artifact::Loop>(&step.action)) merge(loop->body);
    if (auto* branch = std::get_if<artifact::Branch>(&step.action)) {
      merge(branch->if_true);
      merge(branch->if_false);
    }
  }

  // A barrier for some of a block's threads counts whole warps.
  bool is_small(const artifact::Kernel& kernel) const {
    return kernel.tasks > 0 && kernel.phases == 1 && kernel.custom.empty() && !kernel.has_dynamic_scratch &&
           kernel.threads % target_.warp_threads == 0 &&
           int64_t{kernel.tasks} * kernel.threads <= waves * target_.resident_threads();
  }

  size_t length_of_run(llvm::ArrayRef<artifact::Step> steps) const {
    std::vector<Operand> operands;
    for (auto [count, step] : llvm::enumerate(steps)) {
      const auto* launch = std::get_if<Launch>(&step.action);
      if (launch == nullptr || !is_small(kernels_.table[launch->kernel])) return count;
      for (const Operand& operand : launch->operands) place_among(operands, operand);
      if (count == most_parts || operands.size() > most_operands) return count;
    }
    return steps.size();
  }

  Launch launch_of(llvm::ArrayRef<artifact::Step> run) {
    Launch whole{.source =
                     fmt::format("{}, and {} more", std::get<Launch>(run[0].action).source, run.size() - 1)};
    Megakernel megakernel;
    artifact::Kernel grid{.symbol = fmt::format("megakernel_{}", kernels_.table.size()),
                          .is_cooperative = true};
    Footprint unordered;  // of the parts since the blocks last met
    uint32_t tasks = 0;   // of the same
    for (const artifact::Step& step : run) {
      const auto& launch = std::get<Launch>(step.action);
      const artifact::Kernel& kernel = kernels_.table[launch.kernel];
      const Footprint own(launch, functions_[launch.kernel]);
      const bool waits = unordered.conflicts_with(own);
      if (waits) unordered = {}, tasks = 0;
      unordered.add(own);
      Megakernel::Part& part =
          megakernel.parts.emplace_back(Megakernel::Part{launch.kernel, {}, waits, tasks});
      for (const Operand& operand : launch.operands)
        part.operands.push_back(place_among(whole.operands, operand));
      tasks += kernel.tasks;
      grid.tasks = std::max(grid.tasks, tasks);
      grid.threads = std::max(grid.threads, kernel.threads);
      grid.scratch_bytes = std::max(grid.scratch_bytes, kernel.scratch_bytes);
      whole.flops += launch.flops;
      whole.bytes += launch.bytes;
    }
    megakernel.operands = whole.operands.size();
    const auto [entry, is_new] = numbers_.try_emplace(megakernel, kernels_.table.size());
    if (is_new) {
      kernels_.table.push_back(std::move(grid));
      kernels_.megakernels.push_back(std::move(megakernel));
    }
    whole.kernel = entry->second;
    return whole;
  }

  Kernels& kernels_;
  const Target& target_;
  const llvm::SmallVector<mlir::func::FuncOp> functions_;
  std::map<Megakernel, uint32_t> numbers_;
};

}  // namespace

// Not in prepare programs, which the host may have to run.
void merge_small_launches(artifact::Artifact& artifact, Kernels& kernels, const Target& target) {
  Merger merger(kernels, target);
  for (artifact::Program& entry : artifact.entries)
    entry.first_write = merger.merge(entry.steps, entry.first_write);
}

}  // namespace weft::codegen::gpu
