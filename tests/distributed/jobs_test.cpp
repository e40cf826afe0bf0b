#include <cmath>

#include "cuda/stand_in.h"
#include "support/shell.h"
#include "weft/io.h"

using namespace weft;
using namespace weft::testing;

namespace {

constexpr int timed_out = 124;

Outcome launch(const TemporaryFolder& folder, int ranks, std::string_view program,
               std::string_view arguments) {
  return run_in(folder, fmt::format("WEFT_CACHE_DIR=$PWD/cache timeout 280 '{}' {} '{}' {}", WEFT_MPIRUN,
                                    ranks, program, arguments));
}

void check_failure(const Outcome& outcome, std::string_view message) {
  INFO(outcome.out, outcome.err);
  CHECK(outcome.status != 0);
  CHECK(outcome.status != timed_out);
  CHECK(outcome.err.find(message) != std::string::npos);
}

/// An idx file of bytes.
std::string idx(const std::vector<int>& extents, int period) {
  std::string file{0, 0, 8, static_cast<char>(extents.size())};
  int size = 1;
  for (const int extent : extents) {
    file += {0, 0, 0, static_cast<char>(extent)};
    size *= extent;
  }
  for (int i = 0; i < size; ++i) file += static_cast<char>(i * 7 % period);
  return file;
}

}  // namespace

TEST_CASE("a killed rank ends the job, whose checkpoint resumes at another number of ranks") {
  const TemporaryFolder folder;
  CHECK(output_of(folder, WEFT_JOB " alone.safetensors none") == "6 steps\n");
  check_failure(launch(folder, 3, WEFT_JOB, "run.safetensors killed"), "signal 9");
  const Outcome resumed = launch(folder, 4, WEFT_JOB, "run.safetensors none");
  INFO(resumed.err);
  CHECK(resumed.status == 0);
  CHECK(resumed.out == "3 steps\n");

  const TensorMap found = load_safetensors(folder / "run.safetensors");
  for (const auto& [name, expected] : load_safetensors(folder / "alone.safetensors")) {
    double error = 0;
    for (int64_t i = 0; i < expected.size(); ++i)
      error += std::abs(found.at(name).get(i).as<double>() - expected.get(i).as<double>());
    INFO(name);
    CHECK(error <= 1e-12 * expected.size());
  }
}

TEST_CASE("any other fault of one rank ends the job with an error") {
  const TemporaryFolder folder;
  const std::pair<const char*, const char*> faults[] = {
      {"throws", "the disk is on fire"},
      {"returns", "rank 0 runs the data-parallel entry 'main', but rank 1 has left the job"},
      {"stalls", "has waited 5 s for the other ranks"},
      {"no-job", "mpirun started 2, but this process has not joined them"},
  };
  for (const auto& [fault, message] : faults)
    check_failure(launch(folder, 2, WEFT_JOB, fmt::format("{0}.safetensors {0}", fault)), message);
}

TEST_CASE("an exchange among GPUs that stalls or fails ends the job, and changes no weight") {
  if (cuda_stand_in_folder().empty()) return static_cast<void>(std::puts("skipped: no GPU stand-in"));
  const TemporaryFolder folder;
  const std::pair<const char*, const char*> faults[] = {
      {"gpu-network", "rank 1 has lost the other ranks' GPUs: NCCL reports a network error"},
      {"gpu-stalls", "has waited 5 s for the other ranks' GPUs"},
  };
  for (const auto& [fault, message] : faults) {
    const Outcome outcome = launch(folder, 2, WEFT_JOB, fmt::format("{0}.safetensors {0}", fault));
    check_failure(outcome, message);
    check_failure(outcome, "the weights are as they were");
    CHECK(outcome.err.find("the weights have changed") == std::string::npos);
  }
}

TEST_CASE("a job whose GPUs cannot reach each other trains through the host") {
  if (cuda_stand_in_folder().empty()) return static_cast<void>(std::puts("skipped: no GPU stand-in"));
  const TemporaryFolder folder;
  const Outcome outcome = launch(folder, 2, WEFT_JOB, "run.safetensors gpu-trial-stalls");
  CHECK(outcome.out == "6 steps\n");
  CHECK(outcome.err.find("NCCL's first exchange has not ended in 2.5 s") != std::string::npos);
}

TEST_CASE("processes that srun starts without a way to join each other do not train") {
  const TemporaryFolder folder;
  const auto start = [&](std::string_view variables, std::string_view fault) {
    return run_in(folder, fmt::format("{} '{}' run.safetensors {}", variables, WEFT_JOB, fault));
  };
  const char* step = "SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=1";
  check_failure(start(step, "none"), "srun started 4 processes, but gave MPI no way to join them");
  check_failure(start(step, "no-job"), "srun started 4, but this process has not joined them");
  CHECK(!std::filesystem::exists(folder / "run.safetensors"));
  // A batch script is one process, however many tasks it has asked for.
  CHECK(start("SLURM_NTASKS=4 SLURM_PROCID=0", "none").out == "6 steps\n");
}

TEST_CASE("only the threads that MPI allows may exchange") {
  const TemporaryFolder folder;
  check_failure(launch(folder, 2, WEFT_JOB, "a.safetensors funneled-worker"),
                "less than MPI_THREAD_SERIALIZED");
  CHECK(launch(folder, 2, WEFT_JOB, "b.safetensors worker").out == "6 steps\n");
}

TEST_CASE("the ResNet example trains under mpirun") {
  const TemporaryFolder folder;
  for (const std::string split : {"train", "t10k"}) {
    folder.write(split + "-images-idx3-ubyte", idx({8, 28, 28}, 251));
    folder.write(split + "-labels-idx1-ubyte", idx({8}, 10));
  }
  const Outcome outcome =
      launch(folder, 2, WEFT_RESNET, "--data . --epochs 6 --batch 8 --batch-norm synchronized");
  INFO(outcome.out, outcome.err);
  REQUIRE(outcome.status == 0);
  std::vector<double> losses;
  for (size_t at = 0; (at = outcome.out.find("loss ", at)) != std::string::npos; ++at)
    losses.push_back(std::stod(outcome.out.substr(at + 5)));
  REQUIRE(losses.size() == 6);  // only rank 0 prints
  CHECK(losses.back() < losses.front() / 2);
}
