// Choosing tokens on a GPU, against choosing them on the host.

#include "generate/models/picking.h"

#include "fixtures.h"
#include "generate/decoder.h"
#include "generate/models/entries.h"
#include "gpu/devices.h"
#include "runtime/expect.h"

using namespace weft;
using namespace weft::testing;
using namespace example;

TEST_CASE("a GPU picks the tokens that the host does, with every setting") {
  constexpr int64_t vocabulary = 2500;
  Graph graph("unused");
  graph.output("y", graph.input("x", f32, {}));
  add_picking_entries(graph, vocabulary);
  for (const Device& device : gpus()) {
    if (device.name != "cuda" && device.name != "opencl") continue;
    Context context(compile(graph, device.options));
    for (const SamplerOptions& options :
         std::vector<SamplerOptions>{{},
                                     {.repetition_penalty = 1.5},
                                     {.temperature = 0.7, .seed = 3},
                                     {.temperature = 2, .top_k = 5, .repetition_penalty = 1.2},
                                     {.temperature = 1, .top_k = 9999},
                                     {.temperature = 9, .top_k = 256},
                                     {.temperature = 9, .top_k = 257},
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

TEST_CASE("a decoder on a GPU continues a prompt as one on the CPU does") {
  const std::optional<Device> cuda = cuda_device();
  if (!cuda) return;
  const auto continuation = [](const CompileOptions& options) {
    Decoder decoder(
        compile(language_model_graph(fixture("llama"), {.chunk = 1, .picks_tokens = options.target != "cpu"}),
                options));
    Sampler sample({.repetition_penalty = 1.3});
    std::vector<int64_t> tokens{decoder.append(std::vector<int64_t>{5, 9, 2}, sample)};
    while (tokens.size() < 8) tokens.push_back(decoder.append(std::span(tokens).last(1), sample));
    return tokens;
  };
  CHECK(continuation(cuda->options) == continuation({}));
}
