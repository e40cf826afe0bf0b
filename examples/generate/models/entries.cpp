#include "generate/models/entries.h"

#include <weft/nn/losses.h>
#include <weft/runtime/fail.h>

#include <set>

#include "generate/models/generation.h"
#include "generate/models/language_model.h"
#include "generate/models/picking.h"
#include "weft/text.h"

namespace example {
using namespace weft;

namespace {

std::unique_ptr<LanguageModel> load(const std::filesystem::path& folder, const Json& config,
                                    const ModelOptions& options) {
  if (const Json quantization = config["quantization_config"])
    quantization.fail(
        "quantised checkpoints are not read; give the original, and let weft store its weights");
  if (!config["is_causal"].flag(true)) config["is_causal"].fail("attention to later tokens is not supported");
  for (const char* key : {"per_layer_config", "kv_sharing_modes", "attention_chunk_size"})
    if (config[key]) config[key].fail("this setting is not supported");
  const std::string family = config["model_type"].text();
  if (family == "gpt2") return load_gpt2(folder, config, options);
  if (family == "llama" || family == "mistral" || family == "qwen2" || family == "qwen3")
    return load_llama(folder, config, options);
  config["model_type"].refuse("gpt2, llama, mistral, qwen2 or qwen3");
}

Tensor tokenizer_bytes(const std::filesystem::path& folder) {
  const std::string text = exists(folder / "tokenizer.json") || exists(folder / "vocab.json")
                               ? weft::text::Tokenizer::load(folder).to_json()
                               : "";
  return Tensor::from(std::vector<uint8_t>(text.begin(), text.end()));
}

}  // namespace

Graph language_model_graph(const std::filesystem::path& folder, const ModelOptions& options) {
  if (options.chunk < 1) fail("a chunk must have a token or more, not {}", options.chunk);
  const Json config = Json::read(folder / "config.json");
  const Generation generation = read_generation(folder, config, options.generates);
  const std::unique_ptr<LanguageModel> model = load(folder, config, options);

  Graph graph("decode");
  const Value id = graph.input("id", i64, {1});
  const Value state = model->states(id, graph.input("position", i64, {}));
  const int64_t width = state.shape(1);
  const Value next_logits = model->logits(state);
  graph.output("logits", next_logits);
  if (options.picks_tokens) add_picking_entries(graph, next_logits.shape(1));

  // The runtime pads a call to the next size. The middle one keeps short prompts cheap, and single tokens
  // fill the end of the cache, where padding has no room.
  const int64_t chunk = std::min(options.chunk, model->capacity);
  const PortOptions row{.axes = {"tokens"}}, rows{.axes = {"tokens", ""}};
  for (const int64_t tokens : std::set<int64_t>{1, (chunk + 7) / 8, chunk}) {
    graph.add_entry("prefill");
    const Value ids = graph.input("ids", i64, {tokens}, row);
    graph.output("states", model->states(ids, graph.input("position", i64, {})), rows);
  }

  graph.add_entry("head");
  graph.output("logits", model->logits(graph.input("state", f32, {1, width})));

  graph.add_entry("score");
  const Value logits = model->logits(graph.input("states", f32, {chunk, width}, rows));
  const Value next = graph.input("next", i64, {chunk}, row);
  graph.output("log_probabilities", -nn::cross_entropy(logits, next, {.reduction = nn::Reduction::none}),
               row);

  graph.add_entry("describe");
  graph.output("capacity", scalar(model->capacity));
  graph.output("start_tokens", Tensor::from(generation.start_tokens));
  graph.output("end_tokens", Tensor::from(generation.end_tokens));
  graph.output("tokenizer", tokenizer_bytes(folder));
  graph.output("repetition_penalty", Tensor::scalar(static_cast<float>(generation.repetition_penalty)));
  return graph;
}

}  // namespace example
