// usage: write-client-files FOLDER

#include <weft/media.h>
#include <weft/tensorboard.h>

#include <cmath>
#include <cstdio>

using namespace weft;

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: write-client-files FOLDER");
  const std::filesystem::path folder = argv[1];
  // A run that got to step 9, and was resumed from a checkpoint before step 5.
  const SummaryWriter first(folder / "run");
  for (int step = 0; step < 10; ++step) first.add_scalar("Verlust/größe", step, step);
  const SummaryWriter second(folder / "run", {.purge_step = 5});
  for (int step = 5; step < 8; ++step) second.add_scalar("Verlust/größe", -step, step);
  second.add_scalar("diverged", NAN, int64_t{1} << 40);
  second.add_histogram("weights", Tensor::from<float>({-1, 0, 0, 2}), 7);
  second.add_histogram("constant", Tensor(f32, {3}), 7);

  const TensorMap arrays{{"größe", Tensor::from<int16_t>({1, 2, 3, 4, 5, 6}, {2, 3})},
                         {"empty", Tensor()},
                         {"flag", Tensor::scalar(true)}};
  media::save_npz(folder / "stored.npz", arrays);
  media::save_npz(folder / "compressed.npz", arrays, {.compress = true});
  media::save_npz(folder / "none.npz", {});
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
