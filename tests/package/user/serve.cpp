// usage: serve MODEL.weft
//
// Eight contexts train and predict at once, and each must get what it gets alone.

#include <cstdio>
#include <future>

#include "samples.h"

using namespace weft;

namespace {

std::vector<float> session(const Executable& model, unsigned seed, int threads) {
  Context context(model, {.threads = threads});
  std::vector<float> answers;
  for (unsigned step = 0; step < 20; ++step) {
    context.run("train", samples(32, 100 * seed + step));
    const Tensor y = context.run("predict", {samples(1 + step, seed)[0]})[0];
    for (const float each : y.span<float>()) answers.push_back(each);
  }
  return answers;
}

}  // namespace

int main(int, char** argv) try {
  const Executable model = Executable::load(argv[1]);
  std::vector<std::future<std::vector<float>>> sessions(8);
  for (unsigned i = 0; i < 8; ++i) sessions[i] = std::async(std::launch::async, session, model, i, 1 + i % 3);
  int right = 0;
  for (unsigned i = 0; i < 8; ++i) right += sessions[i].get() == session(model, i, 1);
  std::printf("%d of 8 contexts are right\n", right);
  return right == 8 ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
