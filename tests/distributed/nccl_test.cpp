// Exchanges among GPUs, on the stand-in for CUDA and NCCL.

#include <cmath>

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

using C = CudaCounters;

int rank() { return Communicator::world()->rank(); }
int ranks() { return Communicator::world()->size(); }

JitOptions on(const std::string& target, const GpuOptions& gpu = {}) {
  return {
      .compile = {.target = target, .gpu = gpu, .data_parallel = true, .averaging = {.bucket_bytes = 200}},
      .threads = 1};
}

void check_weights(const nn::Sequential& model, const nn::Sequential& alone) {
  const TensorMap expected = alone.state().read();
  for (const auto& [name, tensor] : model.state().read()) {
    INFO(name);
    CHECK(identical(Communicator::world()->broadcast(tensor), tensor));
    check_values(tensor, expected.at(name), 1e-5);
  }
}

/// Two passes of batches of 7, and a last one of 6, for which only one rank needs another context.
void check_training(const JitOptions& options) {
  const auto train = [](uint64_t seed, data::Sharding sharding, const JitOptions& how) {
    const nn::Sequential model = small_mlp(seed, f32);
    const optim::SGD sgd(model.parameters(), {.lr = 0.2, .momentum = 0.9}, {.clip_norm = 0.5});
    const auto step = training_step(model, sgd, how);
    const data::DataLoader loader(examples({27, 5}, f32), {.batch_size = 7, .sharding = sharding});
    while (loader.epoch() < 2)
      for (const auto& [x, y] : loader) step(x, y);
    return model;
  };
  check_weights(train(rank(), data::Sharding::uneven, options),
                train(0, data::Sharding::none, {.threads = 1}));
}

Tensor sum_of_halves(const JitOptions& options, DType dtype) {
  return jit([](Value x) { return all_reduce(x); }, options)(Tensor::full({dtype, {3}}, rank() + 1));
}

}  // namespace

TEST_SUITE_BEGIN("nccl");

TEST_CASE("ranks train through NCCL to the weights of one process") {
  if (lacks_stand_in()) return;
  for (const GpuOptions& gpu : {GpuOptions{}, {.capture_libraries = true}, {.graph_capture = false}}) {
    const Warnings warnings;
    const Spending spent;
    check_training(on("cuda", gpu));
    CHECK(warnings.text == "");
    CHECK(spent(&C::collectives) > 0);
    CHECK((spent(&C::captures) > 0) == gpu.capture_libraries);
    CHECK((spent(&C::replays) > 0) == gpu.graph_capture);
  }
}

TEST_CASE(
    "buckets stay on the device beside the backward pass, and a failed check stops all before a write") {
  if (lacks_stand_in()) return;
  for (const bool captures : {false, true}) {
    INFO(captures);
    const nn::Sequential model = small_mlp(rank(), f32), alone = small_mlp(0, f32);
    const auto step = training_step(model, optim::SGD(model.parameters(), {.lr = 0.2}),
                                    on("cuda", {.capture_libraries = captures}));
    const auto [x, y] = examples({4, 5}, f32);
    for (int i = 0; i < 2; ++i) step(x, y);

    const Spending spent;
    step(x, y);
    CHECK(spent(&C::bytes_up) == x.bytes() + y.bytes());
    CHECK(spent(&C::bytes_down) == 12);  // the loss, and the status word before and after the vote
    CHECK(spent(&C::kernels_beside_collectives) > 0);
    if (captures)
      CHECK((spent(&C::replays) == 2 && spent(&C::launches) == 0 && spent(&C::collectives) == 0));
    else
      CHECK(spent(&C::bytes_exchanged) >= 4 * (5 * 24 + 24 + 24 * 3 + 3));

    const TensorMap before = model.state().read();
    check_error("on rank 1: ", [&] { step(x, rank() == 1 ? Tensor::full(y.type(), 3) : y); });
    for (const auto& [name, tensor] : model.state().read()) CHECK(identical(tensor, before.at(name)));
    step(x, y);
    const auto step_alone = training_step(alone, optim::SGD(alone.parameters(), {.lr = 0.2}), {.threads = 1});
    for (int i = 0; i < 4; ++i) step_alone(x, y);
    check_weights(model, alone);
  }
}

TEST_CASE("no rank replays a capture that another lacks") {
  if (lacks_stand_in()) return;
  check_training(on("cuda", {.capture_libraries = rank() != 1}));
  const Warnings warnings;
  const Refusal refusal(rank() == 1 ? "capture" : "");
  check_training(on("cuda", {.capture_libraries = true}));
  check_parts(warnings.text, {"its library calls are launched one by one"});
}

TEST_CASE("gradients of f16 and bf16 travel in their own type") {
  if (lacks_stand_in()) return;
  for (const DType dtype : {f16, bf16}) {
    check_values(sum_of_halves(on("cuda"), dtype), Tensor::full({dtype, {3}}, ranks() * (ranks() + 1) / 2),
                 0);
    const Variable w("w", Tensor::full({dtype, {512}}, 1));
    JitOptions options = on("cuda");
    options.compile.averaging.loss_is_sum = true;
    const Spending spent;
    const Tensor gradient =
        jit([&](Value x) { return grad(sum(x * w), w); }, options)(Tensor::full(w.type(), 2));
    check_values(gradient, Tensor::full(w.type(), 2 * ranks()), 0);
    CHECK(spent(&C::bytes_exchanged) == 1024);
  }
}

TEST_CASE("each collective gives through NCCL what it gives on the CPU") {
  if (lacks_stand_in()) return;
  const auto all = [](Value x) {
    std::vector<Value> results{all_gather(x), broadcast_from(x, 1), all_gather(this_rank())};
    for (const DType dtype : {i32, u32, i64, u64, f32, f64})
      for (const Combine combine : {Combine::sum, Combine::prod, Combine::max, Combine::min})
        if (!is_float(dtype) || combine < Combine::max)
          results.push_back(all_reduce(cast(x, dtype), combine));
    return results;
  };
  const Tensor x = Tensor::from<int32_t>({rank() - 1, 3, 5 - 3 * rank()});
  const std::vector<Tensor> expected = jit(all, {.threads = 1})(x);
  const Warnings warnings;
  const auto on_gpu = jit(all, on("cuda"));
  for (int run = 0; run < 2; ++run) {
    const std::vector<Tensor> found = on_gpu(x);
    for (size_t i = 0; i < found.size(); ++i) CHECK(identical(found[i], expected[i]));
  }
  CHECK(warnings.text == "");

  const auto largest =
      jit([](Value v) { return all_reduce(all_reduce(v), Combine::max) + all_reduce(v, Combine::min); },
          on("cuda"));
  const auto extreme = jit([](Value v) { return all_reduce(v, Combine::max); }, on("cuda"));
  for (int run = 0; run < 2; ++run) CHECK(largest(2.0F).item<float>() == 2 * ranks() + 2);
  CHECK(std::isnan(extreme(rank() == 1 ? NAN : 1.0F).item<float>()));
  check_parts(warnings.text, {"this maximum of floats goes through the host"});
}

// The path is chosen once for a set of GPUs, so each case has another.
TEST_CASE("where NCCL cannot be used, all ranks go through the host and say why") {
  if (lacks_stand_in()) return;
  const struct {
    const char *refused, *first_device, *second_device, *reason;
  } cases[] = {{"own-gpu", "cuda:0", "cuda:0", "ranks 0 and 1 share a GPU"},
               {"nccl-version", "cuda:0", "cuda:1", "on rank 1: cannot load NCCL"},
               {"nccl-start", "cuda:0", "cuda:2", "on rank 1: NCCL cannot start"},
               {"nccl-connect", "cuda:1", "cuda:1", "on rank 1: NCCL's first exchange has failed"}};
  for (const auto& [refused, first_device, second_device, reason] : cases) {
    const Refusal refusal(rank() == 1 || refused == cases[0].refused ? refused : "");
    const JitOptions options = on(rank() == 1 ? second_device : first_device);
    const Warnings warnings;
    sum_of_halves(options, bf16);  // which may try NCCL
    const Spending spent;
    check_values(sum_of_halves(options, bf16), Tensor::full({bf16, {3}}, ranks() * (ranks() + 1) / 2), 0);
    if (refused == cases[0].refused) check_training(options);
    check_parts(warnings.text, {"exchanges go through the host, and not NCCL", reason});
    CHECK(count_in(warnings.text, "\n") == 1);
    CHECK(spent(&C::collectives) == 0);
  }
  const Warnings warnings;
  check_training(on(rank() == 1 ? "cpu" : "cuda"));
  if (rank() != 1) check_parts(warnings.text, {"rank 1 does not run on CUDA"});
}

TEST_SUITE_END();
