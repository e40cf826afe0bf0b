// usage: test-job CHECKPOINT FAULT
//
// Trains for six steps, with a checkpoint after each. A fault strikes in the fourth. One whose name
// begins with "gpu-" does so on the stand-in for CUDA, in a captured graph.

#include <fmt/core.h>
#include <mpi.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <future>

#include "cuda/stand_in.h"
#include "distributed/models.h"
#include "weft/checkpoint.h"
#include "weft/log.h"
#include "weft/mpi.h"
#include "weft/optim.h"

using namespace weft;
using namespace weft::testing;

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const std::string_view fault = argv[2];
  if (int granted = 0; fault == "funneled-worker")
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &granted);
  const bool is_on_gpu = fault.starts_with("gpu-") && use_cuda_stand_in();
  if (is_on_gpu)
    set_log_callback([](LogLevel, std::string_view message) { fmt::print(stderr, "{}\n", message); });
  std::optional<mpi::Job> job;
  if (fault != "no-job")
    job.emplace(mpi::JobOptions{.timeout_seconds = fault.ends_with("stalls") ? 5.0 : 300});
  const int rank = Communicator::world()->rank();
  Communicator::world()->barrier();
  if (fault.ends_with("worker"))
    std::async(std::launch::async, [] { Communicator::world()->barrier(); }).get();

  const nn::Sequential model = small_mlp(rank, f64);
  const optim::Adam adam(model.parameters(), {.lr = 0.05});
  const optim::ExponentialLR schedule(adam, 0.9);
  const data::DataLoader loader(examples({24, 5}, f64),
                                {.batch_size = 12, .shuffle = true, .sharding = data::Sharding::even});
  const Checkpoint checkpoint(
      argv[1], {{"model", model}, {"optimizer", adam}, {"schedule", schedule}, {"loader", loader}});
  checkpoint.resume();
  const CompileOptions options{
      .target = is_on_gpu ? "cuda" : "cpu", .gpu = {.capture_libraries = true}, .data_parallel = true};
  const auto step = training_step(model, adam, {.compile = options, .threads = 1});
  if (fault == "gpu-trial-stalls" && rank == 1) setenv("WEFT_STAND_IN_REFUSES", "progress", 1);
  int steps = 0;
  while (loader.epoch() < 3) {
    for (const auto& [x, y] : loader) {
      if (++steps == 4 && rank == 1) {
        if (fault == "killed") std::raise(SIGKILL);
        if (fault == "throws") throw Error("the disk is on fire");
        if (fault == "returns") return 0;
        if (fault == "stalls") pause();
        if (fault == "gpu-stalls") setenv("WEFT_STAND_IN_REFUSES", "progress", 1);
        if (fault == "gpu-network") setenv("WEFT_STAND_IN_REFUSES", "network", 1);
      }
      const Tensor before = model.parameters()[0].value();
      try {
        step(x, y);
      } catch (const Error&) {
        const bool is_kept =
            std::ranges::equal(before.raw_span(), model.parameters()[0].storage().raw_span());
        std::fputs(is_kept ? "the weights are as they were\n" : "the weights have changed\n", stderr);
        throw;
      }
      schedule.step();
      checkpoint.save();
      Communicator::world()->barrier();  // so that the test knows which checkpoint is the last
    }
  }
  if (rank == 0) fmt::print("{} steps\n", steps);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
