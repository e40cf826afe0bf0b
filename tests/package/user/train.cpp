// usage: train MODEL.weft TRAINED.weft

#include <cmath>
#include <cstdio>

#include "samples.h"

using namespace weft;

namespace {

double mean_error(const char* path) {
  const std::vector<Tensor> test = samples(101, 0);
  const Tensor predicted = Context(Executable::load(path)).run("predict", {test[0]})[0];
  double total = 0;
  for (int64_t i = 0; i < predicted.size(); ++i)
    total += std::abs(predicted.span<float>()[i] - test[1].span<float>()[i]);
  return total / predicted.size();
}

}  // namespace

int main(int, char** argv) try {
  Context context(Executable::load(argv[1]));
  for (unsigned step = 1; step <= 60; ++step) context.run("train", samples(32, step));
  context.save(argv[2]);
  const double before = mean_error(argv[1]), after = mean_error(argv[2]);
  std::printf("mean error: %.3f before training, %.3f after\n", before, after);
  return after < before / 4 ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
