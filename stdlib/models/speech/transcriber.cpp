#include <cmath>
#include <limits>
#include <numeric>

#include "models/generation/settings.h"
#include "models/pretrained.h"
#include "weft/models/speech.h"
#include "weft/runtime/fail.h"
#include "weft/text/sampler.h"

namespace weft::models {
namespace {

/// The middle of the quietest fifth of a second in the last sixth of a window.
size_t quietest_moment(std::span<const float> window) {
  const size_t length = std::min<size_t>(speech_rate / 5, window.size() / 12);
  std::pair quietest(std::numeric_limits<double>::infinity(), window.size());
  for (size_t end = window.size(); end >= window.size() * 5 / 6 + length; end -= length / 4) {
    const auto part = window.subspan(end - length, length);
    const double energy = std::inner_product(part.begin(), part.end(), part.begin(), 0.0);
    if (energy < quietest.first) quietest = {energy, end - length / 2};
  }
  return quietest.second;
}

}  // namespace

struct Transcriber::Settings {
  explicit Settings(const Pretrained& model) : json(model.generation_settings()) {
    const Json family = model.source.config["model_type"];
    const auto* whisper = dynamic_cast<const Generative*>(model.parts.backbone.get());
    if (family.text() != "whisper" || whisper == nullptr || !whisper->source) family.refuse("whisper");
    window = whisper->source->size();
    no_timestamps = json["no_timestamps_token_id"].index();
    suppressed = models::tokens_of(json["suppress_tokens"]);
    suppressed_first = models::tokens_of(json["begin_suppress_tokens"]);
  }

  /// The language and the task, given the logits after the start token.
  std::vector<int64_t> directions(const TranscriptionOptions& options, std::span<const float> logits) const {
    if (!json["is_multilingual"].flag(true)) {
      if (options.translate || (!options.language.empty() && options.language != "en"))
        fail("the model knows only English");
      return {};
    }
    std::optional<int64_t> language;
    for (const auto& [name, id] : json["lang_to_id"].members()) {
      if (id.index() >= std::ssize(logits)) id.fail("the model has no such token");
      if (options.language.empty() ? !language || logits[id.index()] > logits[*language]
                                   : name == "<|" + options.language + "|>")
        language = id.index();
    }
    if (!language)
      fail("the model knows no language '{}'; expected a code such as en or de", options.language);
    return {*language, json["task_to_id"][options.translate ? "translate" : "transcribe"].index()};
  }

  Json json;
  size_t window = 0;
  int64_t no_timestamps = 0;
  std::vector<int64_t> suppressed, suppressed_first;
};

Transcriber::Transcriber(const Model& model, const CompileOptions& options, const ContextOptions& context)
    : settings_(std::make_shared<Settings>(Pretrained::of(model))),
      tokenizer_(model.tokenizer()),
      decoder_(compile(model, {.chunk = 4}, options), context) {}

std::vector<int64_t> Transcriber::tokens_of(std::span<const float> window, std::vector<int64_t>& prompt,
                                            const TranscriptionOptions& options) {
  const text::ModelFacts& facts = decoder_.facts();
  const Tensor samples(f32, {static_cast<int64_t>(settings_->window)});
  std::ranges::copy(window, samples.data<float>());
  decoder_.encode(samples);
  const std::span<const float> first = decoder_.append(facts.start_tokens);
  if (prompt.empty()) {
    prompt = settings_->directions(options, first);
    prompt.push_back(settings_->no_timestamps);
  }

  text::Sampler choose({.repetition_penalty = facts.repetition_penalty});
  std::vector<int64_t> tokens;
  for (std::span<const float> found = decoder_.append(prompt);;
       found = decoder_.append(std::span(tokens).last(1))) {
    std::vector logits(found.begin(), found.end());
    const auto suppress = [&](const std::vector<int64_t>& listed) {
      for (const int64_t token : listed)
        if (token < facts.vocabulary) logits[token] = -1e30F;
    };
    suppress(settings_->suppressed);
    if (tokens.empty()) suppress(settings_->suppressed_first);
    const int64_t token = choose(logits);
    if (std::ranges::count(facts.end_tokens, token) > 0) break;
    tokens.push_back(token);
    if (decoder_.position() + 1 >= facts.capacity) break;
  }
  std::erase_if(tokens, [&](int64_t token) { return token > settings_->no_timestamps; });  // those are times
  return tokens;
}

std::string Transcriber::operator()(std::span<const float> samples, const TranscriptionOptions& options) {
  if (!std::ranges::all_of(samples, [](float sample) { return std::isfinite(sample); }))
    fail("a sample of the sound is not finite");
  std::vector<int64_t> prompt;  // the first window decides the language
  std::string text;
  while (!samples.empty()) {
    const size_t most = settings_->window,
                 count = samples.size() <= most ? samples.size() : quietest_moment(samples.first(most));
    text += tokenizer_.decode(tokens_of(samples.first(count), prompt, options));
    samples = samples.subspan(count);
  }
  return text.substr(text.starts_with(' ') ? 1 : 0);
}

}  // namespace weft::models
