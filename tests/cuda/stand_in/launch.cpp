#include "cuda/stand_in/launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "cuda/stand_in/block.h"
#include "cuda/stand_in/memory.h"

namespace stand_in {
namespace {

constexpr size_t max_parameter_bytes = 4096;
// What a multiprocessor holds at once. It is less than on any GPU, so that small grids meet the limit.
constexpr int multiprocessor_blocks = 4, multiprocessor_warps = 32, multiprocessor_shared_bytes = 64 << 10;

struct Launch {
  Function* function;
  Index blocks, threads;
  std::vector<uint64_t> values;  // of the parameters, with the host's addresses
  uint64_t seed;
  bool is_cooperative;
  unsigned dynamic_shared_bytes;

  void run_blocks() {
    std::vector<void*> arguments(values.size());
    std::ranges::transform(values, arguments.begin(), [](uint64_t& value) { return &value; });
    host().blocks = blocks;
    host().threads = threads;
    host().warp_threads = function->image->context.warp_threads;
    const FaultCatcher catcher;
    auto begin = std::chrono::steady_clock::now();
    if (is_cooperative) {
      run_blocks_together(*function->entry, arguments.data(), seed);
      return function->image->charge(std::chrono::steady_clock::now() - begin);
    }
    for (unsigned i = 0; i < blocks.x; ++i) {
      host().block.x = seed % 2 == 0 ? i : blocks.x - 1 - i;
      Entry entry = *function->entry;
      if (entry.is_shared_dynamic) entry.shared_end = entry.shared_begin + dynamic_shared_bytes;
      run_block(entry, arguments.data(), (seed << 32) + i);
      function->image->charge(std::chrono::steady_clock::now() - begin);
      begin = std::chrono::steady_clock::now();
    }
  }

  void operator()() try {
    counters().kernels_beside_collectives += counters().collectives_under_way > 0;
    run_blocks();
    for (size_t i = 0; i < values.size(); ++i)
      if (function->entry->parameters[i] == pointer_parameter)
        check_guards(std::bit_cast<std::byte*>(values[i]));
  } catch (const Failure& failure) {
    throw Failure(failure.code, fmt::format("kernel '{}': {}", function->name, failure.what()));
  }
};

}  // namespace

int resident_blocks(const Function& function, int threads) {
  const Entry& entry = *function.entry;
  const int warps = (threads + warp_size - 1) / warp_size,
            shared_bytes = entry.shared_end - entry.shared_begin;
  if (threads < 1 || threads > entry.most_threads || shared_bytes > max_shared_bytes) return 0;
  return std::min({multiprocessor_blocks, multiprocessor_warps / warps,
                   multiprocessor_shared_bytes / std::max(shared_bytes, 1)});
}

std::function<void()> prepare_launch(Function& function, Index blocks, Index threads,
                                     unsigned dynamic_shared_bytes, void* const* parameters,
                                     bool is_cooperative) {
  const Entry& entry = *function.entry;
  require(&function.image->context == &current_context(), invalid_handle, "the kernel is of another context");
  require(blocks.y == 1 && blocks.z == 1 && threads.y == 1 && threads.z == 1, invalid_value,
          "the stand-in runs only grids and blocks of one axis");
  require(blocks.x >= 1 && blocks.x <= INT32_MAX, invalid_value, "the grid is empty or too large");
  require(threads.x >= 1 && std::cmp_less_equal(threads.x, std::min(entry.most_threads, max_block_threads)),
          invalid_value, "the block is empty, or beyond the kernel's launch bounds");
  require(entry.is_shared_dynamic
              ? std::cmp_less_equal(dynamic_shared_bytes, function.most_dynamic_shared_bytes)
              : entry.shared_end - entry.shared_begin <= max_shared_bytes,
          invalid_value, "too much shared memory");
  require(entry.is_shared_dynamic == (dynamic_shared_bytes > 0), invalid_value,
          "the kernel and its launch disagree about dynamic shared memory");
  require(!is_cooperative ||
              std::cmp_less_equal(blocks.x, multiprocessors * resident_blocks(function, threads.x)),
          cooperative_launch_too_large, "the cooperative grid does not fit on the device");

  Launch launch{
      &function,           blocks, threads, {}, static_cast<uint64_t>(counters().launches), is_cooperative,
      dynamic_shared_bytes};
  size_t total = 0;
  for (size_t i = 0; entry.parameters[i] != 0; ++i) {
    const bool is_pointer = entry.parameters[i] == pointer_parameter;
    const size_t bytes = is_pointer ? sizeof(Pointer) : entry.parameters[i];
    require(parameters[i] != nullptr, invalid_value, "the kernel takes more parameters than it was given");
    require(bytes <= sizeof(uint64_t), invalid_value,
            "the stand-in passes no parameter of more than 8 bytes");
    uint64_t& value = launch.values.emplace_back();
    std::memcpy(&value, parameters[i], bytes);
    if (is_pointer) value = std::bit_cast<uint64_t>(resolve(value, 0));
    total += bytes;
  }
  require(total <= max_parameter_bytes, invalid_value, "the parameters are too large");
  ++counters().launches;
  return launch;
}

}  // namespace stand_in
