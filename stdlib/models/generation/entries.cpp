// A language model as entries over one set of weights and caches. docs/generation.md lists them.

#include <numeric>

#include "caches.h"
#include "models/pretrained.h"
#include "picking.h"
#include "settings.h"
#include "weft/calibrate.h"
#include "weft/compile.h"
#include "weft/nn/losses.h"
#include "weft/runtime/fail.h"

namespace weft::models {
namespace {

const Generative& generative_of(const Pretrained& model) {
  const auto* backbone = dynamic_cast<const Generative*>(model.parts.backbone.get());
  if (backbone == nullptr || (model.task != Task::causal_lm && model.task != Task::seq2seq_lm))
    fail("{}: {} does not generate text", model.source.path.string(), model.parts.architecture);
  return *backbone;
}

void add_encode(Graph& graph, Caches& caches, TensorType source, const ServingOptions& options) {
  graph.add_entry("encode");
  const bool is_text = source.dtype == i64;
  if (is_text) source.shape[0] = std::max(source.shape[0], options.context);
  caches.store_source(graph.input("source", source.dtype, source.shape, {.axes = {is_text ? "tokens" : ""}}));
}

Value add_pages(Graph& graph, const Caches& caches, int64_t sequences) {
  if (caches.pages() == 0) return {};
  return graph.input("pages", i64, {sequences, caches.table_size()},
                     {.axes = {sequences > 1 ? "sequences" : "", ""}});
}

/// Returns the states, [sequences, width].
Value add_decode(Graph& graph, const Caches& caches, int64_t sequences) {
  graph.add_entry("decode");
  const bool is_paged = caches.pages() > 0;
  const PortOptions each = is_paged ? PortOptions{.axes = {"sequences"}} : PortOptions();
  const Value ids = graph.input("id", i64, {sequences}, each);
  const Value positions = graph.input("position", i64, is_paged ? Shape{sequences} : Shape(), each);
  return squeeze(caches.append(unsqueeze(ids, 1), flatten(positions), add_pages(graph, caches, sequences)),
                 1);
}

void add_describe(Graph& graph, const Pretrained& model, const Caches& caches) {
  const GenerationSettings settings(model.generation_settings(), model.source.config);
  if (model.source.has_tokenizer && !model.tokenizer) throw Error(model.tokenizer_fault);
  const std::string tokenizer = model.tokenizer ? model.tokenizer->to_json() : "";
  graph.add_entry("describe");
  graph.output("capacity", scalar(caches.capacity()));
  graph.output("start_tokens", Tensor::from(settings.start_tokens));
  graph.output("end_tokens", Tensor::from(settings.end_tokens));
  graph.output("tokenizer", Tensor::from(std::vector<uint8_t>(tokenizer.begin(), tokenizer.end())));
  graph.output("repetition_penalty", Tensor::scalar(static_cast<float>(settings.repetition_penalty)));
  if (caches.pages() == 0) return;
  graph.output("pages", scalar(caches.pages()));
  graph.output("page_size", scalar(Caches::page_size));
}

/// Calls of `prefill` that read the start of a text.
std::vector<std::vector<Tensor>> prefill_calls(const Signature& prefill, const std::vector<int64_t>& tokens,
                                               int64_t capacity) {
  // More text than this makes no steady difference.
  constexpr int64_t most_tokens = 4096;
  const int64_t chunk = prefill.inputs[0].type.size(), count = std::min(std::ssize(tokens), most_tokens);
  std::vector<std::vector<Tensor>> calls;
  for (int64_t start = 0, position = 0; start < count; start += chunk, position += chunk) {
    if (position + chunk > capacity) position = 0;
    const auto first = tokens.begin() + start;
    auto& call = calls.emplace_back(std::vector{
        Tensor::from(std::vector(first, first + std::min(chunk, count - start))), Tensor::scalar(position)});
    if (prefill.inputs.size() < 3) continue;
    const std::span<int64_t> pages = call.emplace_back(Tensor::zeros(prefill.inputs[2].type)).span<int64_t>();
    std::iota(pages.begin(), pages.end(), 0);
  }
  return calls;
}

TensorMap importance_on(const std::string& text, const Graph& graph, const Model& model,
                        const ServingOptions& options) {
  const Generative& backbone = generative_of(Pretrained::of(model));
  if (backbone.source) fail("a model with an encoder is not calibrated on a text");
  const std::vector<int64_t> tokens = model.tokenizer().encode(text).ids;
  const std::vector<Signature> entries = graph.entries();
  const TensorMap importance =
      measure_importance(graph,
                         prefill_calls(*std::ranges::find(entries, "prefill", &Signature::name), tokens,
                                       Caches(backbone, options).capacity()),
                         "prefill");
  // The text is not to be saved with the model.
  for (const Variable& variable : graph.variables())
    if (variable.name().starts_with("cache.")) variable.set(Tensor::zeros(variable.type()));
  return importance;
}

}  // namespace

Graph generation_graph(const Model& model, const ServingOptions& serving) {
  const Pretrained& parts = Pretrained::of(model);
  const Generative& backbone = generative_of(parts);
  if (serving.chunk < 1) fail("a chunk must have a token or more, not {}", serving.chunk);
  if (serving.generates)
    expect_plain_decoding(parts.generation_settings(), parts.source.config["model_type"].text() == "whisper");
  const auto logits_of = [&](const Value& states) { return cast(parts.parts.head(states), f32); };
  Caches caches(backbone, serving);

  Graph graph;
  if (backbone.source) add_encode(graph, caches, *backbone.source, serving);
  const Value state = add_decode(graph, caches, serving.sequences);
  const DType dtype = state.dtype();
  graph.output("logits", logits_of(state));

  const int64_t chunk = std::min(serving.chunk, caches.capacity());
  const PortOptions row{.axes = {"tokens"}}, rows{.axes = {"tokens", ""}};
  graph.add_entry("prefill");
  const Value ids = unsqueeze(graph.input("ids", i64, {chunk}, row), 0),
              position = flatten(graph.input("position", i64, {}));
  graph.output("states", squeeze(caches.append(ids, position, add_pages(graph, caches, 1)), 0), rows);

  graph.add_entry("head");
  graph.output("logits", logits_of(graph.input("state", dtype, {1, backbone.width})));

  graph.add_entry("score");
  const Value logits = logits_of(graph.input("states", dtype, {chunk, backbone.width}, rows));
  const Value next = graph.input("next", i64, {chunk}, row);
  graph.output("log_probabilities", -nn::cross_entropy(logits, next, {.reduction = nn::Reduction::none}),
               row);

  add_describe(graph, parts, caches);
  return graph;
}

Executable compile(const Model& model, const ServingOptions& serving, CompileOptions options) {
  const bool is_packed = Pretrained::of(model).is_packed();
  if (is_packed && options.weights != WeightType::unchanged)
    fail("{}: the weights are quantised already, and cannot be stored as {}",
         Pretrained::of(model).source.path.string(), name_of(options.weights));
  if (is_packed) options.quantize_activations = options.quantize_activations.value_or(true);
  if (!serving.calibration_text.empty() && options.weights != WeightType::int4)
    fail("only int4 weights are calibrated on a text");

  Graph graph = generation_graph(model, serving);
  if (options.target != "cpu" && serving.generates && serving.sequences == 1) {
    const std::vector<Signature> entries = graph.entries();
    add_picking_entries(graph, std::ranges::find(entries, "head", &Signature::name)->outputs[0].type.size());
  }
  if (!serving.calibration_text.empty())
    options.importance = importance_on(serving.calibration_text, graph, model, serving);
  for (const nn::Module& part : generative_of(Pretrained::of(model)).sensitive_parts())
    for (const Variable& weight : part.parameters()) options.sensitive_weights.push_back(weight.name());
  return weft::compile(graph, options);
}

}  // namespace weft::models
