// A job of one rank, which is all that one card allows. tests/distributed has several on the stand-in.

#include "cuda/watch.h"
#include "distributed/models.h"
#include "frontend/expect.h"
#include "gpu/devices.h"
#include "support/parts.h"
#include "weft/collectives.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// A job, although its transport is never called.
struct OneRank : Communicator {
  OneRank() : Communicator(0, 1) {}
  Request start(const Transfer&) override { return 0; }
  void poll() override {}
  void wait(Request) override {}
};

/// Returns the log.
std::string check_one_rank(const std::shared_ptr<Communicator>& job) {
  std::string log;
  const Warnings restores_the_callback;
  set_log_callback([&](LogLevel, std::string_view message) { log.append(message).append("\n"); });
  const auto train = [&](const CompileOptions& options) {
    const nn::Sequential model = small_mlp(0, f32);
    const auto step = training_step(model, optim::SGD(model.parameters(), {.lr = 0.2}),
                                    {.compile = options, .communicator = job});
    const auto [x, y] = examples({8, 5}, f32);
    for (int i = 0; i < 4; ++i) step(x, y);
    return model.state().read();
  };
  const TensorMap expected = train({});
  for (const bool captures : {false, true}) {
    const CompileOptions options{.target = "cuda",
                                 .gpu = {.capture_libraries = captures},
                                 .data_parallel = true,
                                 .averaging = {.bucket_bytes = 200}};
    for (const auto& [name, tensor] : train(options)) check_values(tensor, expected.at(name), 1e-5);
    const auto all = jit([](Value x) { return all_gather(broadcast_from(all_reduce(x), 0)); },
                         {.compile = options, .communicator = job});
    for (int run = 0; run < 3; ++run) {
      const Tensor x = noise({1000}, run, bf16);
      CHECK(identical(all(x), x.reshape({1, 1000})));
    }
  }
  return log;
}

void check_nccl() {
  check_parts(check_one_rank(std::make_shared<OneRank>()),
              {"exchanges go through NCCL", "!through the host", "!one by one"});
}

}  // namespace

TEST_CASE("a process that has joined no job needs neither NCCL nor the host") {
  if (cuda_device()) check_parts(check_one_rank(nullptr), {"!NCCL", "!one by one"});
}

TEST_CASE("one rank trains through the stand-in's NCCL") {
  if (!lacks_stand_in()) check_nccl();
}

TEST_CASE("on a card: one rank trains through the real NCCL") {
  if (is_on_stand_in()) return static_cast<void>(std::puts("skipped: no GPU for the real NCCL"));
  if (!cuda_device()) return;
  // It would listen on the machine's network.
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  setenv("NCCL_IB_DISABLE", "1", 1);
  check_nccl();
}
