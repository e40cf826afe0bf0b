// Choosing tokens on a GPU, against choosing them on the host.

#include "models/generation/picking.h"

#include "fixtures.h"
#include "gpu/devices.h"
#include "runtime/expect.h"
#include "weft/data/random.h"
#include "weft/models.h"
#include "weft/text.h"

using namespace weft;
using namespace weft::testing;
using namespace weft::text;

TEST_CASE("a GPU picks the tokens that the host does, with every setting") {
  constexpr int64_t vocabulary = 2500;
  Graph graph("unused");
  graph.output("y", graph.input("x", f32, {}));
  models::add_picking_entries(graph, vocabulary);
  for (const Device& device : gpus()) {
    if (device.name != "cuda" && device.name != "opencl") continue;
    Context context(compile(graph, device.options));
    for (const SamplingOptions& options :
         std::vector<SamplingOptions>{{},
                                      {.repetition_penalty = 1.5},
                                      {.temperature = 0.7, .seed = 3},
                                      {.temperature = 2, .top_k = 5, .repetition_penalty = 1.2},
                                      {.temperature = 1, .top_k = 9999},
                                      {.temperature = 9, .top_k = 256},
                                      {.temperature = 9, .top_k = 257},
                                      {.temperature = 2, .top_p = 0.5, .repetition_penalty = 1.2},
                                      {.temperature = 1e-300, .top_k = 1}}) {
      INFO(device.name, ": temperature ", options.temperature, ", top ", options.top_k);
      Sampler on_host(options), on_gpu(options);
      data::Random random(1);
      std::vector<float> logits(vocabulary);
      for (float& logit : logits) logit = static_cast<float>(3 * random.normal());
      logits[40] = logits[2100] = 12;
      const Tensor uploaded = Tensor::from(logits).reshape({1, vocabulary}).to(device.options.target);
      for (int step = 0; step < 6; ++step) {
        if (step == 3) on_host.note(2100), on_gpu.note(2100);
        CHECK(on_gpu(context, uploaded) == on_host(logits));
      }
      Tensor broken = uploaded.to("cpu");
      broken.set(7, NAN);
      check_error("not finite", [&] { on_gpu(context, broken); });
    }
  }
}

TEST_CASE("an engine on a GPU continues a prompt as one on the CPU does") {
  const std::optional<Device> cuda = cuda_device();
  if (!cuda) return;
  const auto continuation = [](const CompileOptions& options, int64_t sequences) {
    Engine engine(
        models::compile(models::load(fixture("llama")), {.chunk = 2, .sequences = sequences}, options));
    std::vector<int64_t> tokens;
    for (const Choice& each :
         engine.generate(std::vector<int64_t>{5, 9, 2}, {8, {.repetition_penalty = 1.3}}).tokens)
      tokens.push_back(each.token);
    return tokens;
  };
  const std::vector<int64_t> on_cpu = continuation({}, 1);
  for (const int64_t sequences : {1, 2}) CHECK(continuation(cuda->options, sequences) == on_cpu);
}
