#include "execute/engine.h"

#include <algorithm>
#include <set>
#include <utility>

#include "cpu/thread_pool.h"
#include "execute/executable_state.h"
#include "weft/runtime/fail.h"

namespace weft {

uint32_t Engine::run_on_device(size_t /*entry*/, const DeviceCall& /*call*/, const Observer& /*observer*/) {
  fail("the CPU takes no tensor that is on a GPU");
}

std::unique_ptr<Engine> make_engine(ExecutableState& executable, const artifact::Bindings& variables,
                                    ContextOptions options) {
  if (options.threads < 0 || options.threads > thread_pool::max_threads)
    fail("threads: expected 0 (one for each processor) to {}, found {}", thread_pool::max_threads,
         options.threads);
  const bool is_gpu = is_for_gpu(executable.artifact);
  const std::string kind = is_gpu ? executable.artifact.code[0].level : "cpu";
  std::string device = options.device.empty() ? executable.source.device : options.device;
  if (device.empty()) device = kind;
  if (gpu::kind_of(device) != kind)
    fail("the executable is compiled for {}, so it cannot run on '{}': compile it for that device", kind,
         device);
  if (!is_gpu) {
    if (device != kind) fail("the device '{}' is unknown: the CPU has no number", device);
    if (options.stream) fail("stream is an option for a GPU, and not for the CPU");
    return make_cpu_engine(executable, variables, std::move(options));
  }
  if (options.flush_subnormals) fail("flush_subnormals is an option for the CPU, and not for {}", device);
  return make_gpu_engine(executable, variables, device, options.stream);
}

const Variable& bound(const artifact::Bindings& variables, size_t index) {
  const std::optional<Variable>& variable = variables[index];
  if (!variable) fail("variable {} is prepared, and has no handle", index);
  return *variable;
}

uint64_t largest_arena(const artifact::Artifact& artifact) {
  uint64_t bytes = 0;
  for (const auto* programs : {&artifact.entries, &artifact.prepares})
    for (const artifact::Program& program : *programs) bytes = std::max(bytes, program.arena_bytes);
  return bytes;
}

std::vector<uint32_t> used_variables(const artifact::Program& program) {
  std::set<uint32_t> used(program.reads.begin(), program.reads.end());
  used.insert(program.writes.begin(), program.writes.end());
  return {used.begin(), used.end()};
}

size_t cancellable_steps(const artifact::Program& program) {
  return program.writes.empty() ? program.steps.size()
                                : std::min<size_t>(program.first_write, program.steps.size());
}

}  // namespace weft
