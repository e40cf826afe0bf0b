#include "weft/checkpoint.h"

#include <sys/resource.h>

#include <csignal>

#include "frontend/expect.h"
#include "support/temporary.h"
#include "weft/data.h"
#include "weft/nn.h"
#include "weft/optim.h"
#include "weft/runtime/files.h"

using namespace weft;
using namespace weft::testing;

namespace {

/// A training with every kind of state: statistics, dropout, accumulation, two schedules and a random
/// transform.
struct Run {
  Run(const std::filesystem::path& path, uint64_t seed, int64_t examples = 22)
      : model((manual_seed(seed), nn::Sequential(nn::Conv2d(1, 2, 3), nn::BatchNorm2d(2), nn::Dropout(),
                                                 nn::Flatten(), nn::Linear(8, 3)))),
        loader({noise({examples, 1, 4, 4}, 1), Tensor(i64, {examples})},
               {.batch_size = 4,
                .shuffle = true,
                .drop_last = true,
                .seed = seed,
                .transform = data::random_crop(4, 4, 1),
                .prefetch = 2}),
        checkpoint(path, {{"model", model},
                          {"optimizer", adam},
                          {"cycle", cycle},
                          {"plateau", plateau},
                          {"loader", loader}}) {}

  /// Trains for three epochs, or until so many steps have been made. Then it saves.
  void train(int64_t last_step = -1) const {
    const auto step = jit([&](Value x, Value y) { adam.minimize(nn::cross_entropy(model(x), y)); });
    while (loader.epoch() < 3) {
      for (const auto& [x, y] : loader) {
        step(x, y);
        cycle.step();
        if (cycle.last_epoch() == last_step) return checkpoint.save();
      }
      plateau.step(1);
    }
    checkpoint.save();
  }

  nn::Sequential model;
  optim::NAdam adam{model.parameters(), {}, {.accumulate = 2}};
  optim::OneCycleLR cycle{adam, 0.1, 15};
  optim::ReduceLROnPlateau plateau{adam, {.patience = 0}};
  data::DataLoader loader;
  Checkpoint checkpoint;
};

}  // namespace

TEST_CASE("training that is stopped and resumed gives the same bits") {
  const TemporaryFolder folder;
  Run(folder / "straight", 1).train();
  {
    const Run first(folder / "broken", 1);
    CHECK_FALSE(first.checkpoint.resume());
    first.train(3);
  }
  for (const int64_t last_step : {10, -1}) {  // on the last batch of an epoch, and the end
    const Run next(folder / "broken", 99);
    CHECK(next.checkpoint.resume());
    next.train(last_step);
  }
  CHECK((files::read(folder / "broken") == files::read(folder / "straight")));
}

TEST_CASE("a checkpoint that does not fit changes nothing") {
  const TemporaryFolder folder;
  Run(folder / "saved", 1).train(3);
  const Run other(folder / "saved", 2, 30);
  const State state{{"model", other.model},
                    {"optimizer", other.adam},
                    {"cycle", other.cycle},
                    {"random", state_of(Generator::global())}};
  state.save_file(folder / "before");
  check_error(
      "saved: the state does not match, so nothing was loaded:\n  refused: loader.examples: it was saved for "
      "22 examples, but there are 30",
      [&] { other.checkpoint.resume(); });
  state.save_file(folder / "after");
  CHECK((files::read(folder / "before") == files::read(folder / "after")));

  check_error("this is not a checkpoint", [&] { Checkpoint(folder / "before", {}).resume(); });
  check_error("cut", [&] {
    Checkpoint(folder.write("cut", files::read(folder / "saved").substr(0, 999)), {}).resume();
  });
  save_safetensors(folder / "newer", {}, {.metadata = {{"weft_checkpoint", "2"}}});
  check_error("has format 2, but this weft reads format 1", [&] { Checkpoint(folder / "newer", {}).load(); });
}

TEST_CASE("a process that is killed while it saves leaves the last checkpoint whole") {
  const TemporaryFolder folder;
  const Variable weights("weights", Tensor(i32, {1 << 20}));
  State state;
  state.add("weights", weights);
  const Checkpoint checkpoint(folder / "checkpoint", state);
  checkpoint.save();
  const std::string whole = files::read(folder / "checkpoint");

  // The kernel kills the child with SIGXFSZ once it has written so many bytes.
  for (const rlim_t bytes : {rlim_t{0}, rlim_t{100}, rlim_t{whole.size() / 2}, rlim_t{whole.size() - 1}}) {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit limit{bytes, bytes}, no_core{0, 0};
      setrlimit(RLIMIT_CORE, &no_core);
      setrlimit(RLIMIT_FSIZE, &limit);
      std::signal(SIGXFSZ, SIG_DFL);
      weights.set(Tensor::full(weights.type(), 7));
      checkpoint.save();
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ));
    CHECK((files::read(folder / "checkpoint") == whole));
  }
  CHECK(checkpoint.resume());
}
