// Continues a prompt with a GPT-2 or Llama-style model from a Hugging Face folder, or from its saved
// artifact.

#include <fmt/format.h>
#include <weft/compile.h>
#include <weft/runtime/fail.h>
#include <weft/runtime/files.h>
#include <weft/text.h>

#include <chrono>

#include "common/command.h"
#include "generate/decoder.h"
#include "generate/models/entries.h"
#include "generate/sampler.h"

using namespace weft;
using namespace example;

namespace {

constexpr std::string_view weight_types = "f32, f16, bf16, fp8, fp8-e5m2, int8 or int4";

struct Request {
  std::string model, prompt, prompt_file, perplexity, save, print = "text", device;
  uint64_t tokens = 128, threads = 0;
  SamplerOptions sampling;
  double repetition_penalty = 0;  // the model's
  // These shape the compiled code. They are empty or 0 unless given.
  std::string weights, precision, cache;
  uint64_t context = 0, chunk = 0;

  bool has_prompt() const { return !prompt.empty() || !prompt_file.empty(); }
};

int64_t bounded(uint64_t value, std::string_view flag, uint64_t most) {
  if (value > most) fail("{} is {}, but may be at most {}", flag, value, most);
  return static_cast<int64_t>(value);
}

DType float_type(const std::string& name, std::string_view flag) {
  const DType dtype = name.empty() ? f32 : parse_dtype(name).value_or(boolean);
  if (dtype != f32 && dtype != f16 && dtype != bf16)
    fail("{} is '{}', but must be f32, f16 or bf16", flag, name);
  return dtype;
}

Executable compile_folder(const Request& request) {
  ModelOptions model{.context = bounded(request.context, "--context", 1 << 24),
                     .generates = request.perplexity.empty() || !request.save.empty()};
  if (request.chunk > 0) model.chunk = bounded(request.chunk, "--chunk", 1 << 24);
  model.cache = float_type(request.cache, "--cache");
  CompileOptions options;
  if (const DType factors = float_type(request.precision, "--precision"); factors != f32)
    options.mixed_precision = factors;
  if (!request.device.empty()) options.target = request.device;
  model.picks_tokens = model.generates && options.target != "cpu";
  if (!request.weights.empty() && request.weights != "f32") {
    const std::optional<WeightType> type = parse_weight_type(request.weights);
    if (!type) fail("--weights is '{}', but must be {}", request.weights, weight_types);
    options.weights = *type;
  }
  return compile(language_model_graph(request.model, model), options);
}

Executable load_artifact(const Request& request) {
  if (!request.precision.empty() || !request.weights.empty() || !request.cache.empty() ||
      request.context > 0 || request.chunk > 0)
    fail(
        "--precision, --weights, --cache, --context and --chunk are for a folder, but {} is compiled already",
        request.model);
  return Executable::load(request.model);
}

void show(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail("cannot write to the standard output");
}

using text::TextStream;
using text::Tokenizer;

std::vector<int64_t> encode_file(const Tokenizer& tokenizer, const std::string& path) {
  return files::parse(path, [&](const files::Reader& file) {
    std::string text = file.read(0, file.size());
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    if (text.empty()) fail("the file is empty");
    return tokenizer.encode(text).ids;
  });
}

Sampler sampler_for(const Request& request, const ModelFacts& facts) {
  SamplerOptions options = request.sampling;
  options.repetition_penalty =
      request.repetition_penalty != 0 ? request.repetition_penalty : facts.repetition_penalty;
  return Sampler(options);
}

void continue_prompt(const Request& request, Decoder& decoder, const Tokenizer& tokenizer) {
  const ModelFacts& facts = decoder.facts();
  Sampler sample = sampler_for(request, facts);
  std::vector<int64_t> prompt = request.prompt_file.empty() ? tokenizer.encode(request.prompt).ids
                                                            : encode_file(tokenizer, request.prompt_file);
  if (prompt.empty()) prompt = facts.start_tokens;
  if (prompt.empty()) fail("the model has no token to start with, so it needs a prompt");
  if (std::ssize(prompt) > facts.capacity)
    fail("the prompt has {} tokens, but the context holds {}; see --context", prompt.size(), facts.capacity);
  TextStream stream(tokenizer);
  for (const int64_t token : prompt) {
    stream.push(token);
    sample.note(token);
  }

  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  int64_t token = decoder.append(prompt, sample);
  const auto prefilled = Clock::now();
  bool is_full = false;
  for (uint64_t count = 1;; ++count) {
    const bool is_end = std::ranges::count(facts.end_tokens, token) > 0;
    if (request.print == "ids")
      show(fmt::format("{}{}", count > 1 ? " " : "", token));
    else if (!is_end)
      show(stream.push(token));
    if (is_end || count == request.tokens) break;
    is_full = decoder.position() == facts.capacity;
    if (is_full) break;
    token = decoder.append({&token, 1}, sample);
  }
  show(stream.finish() + "\n");
  if (is_full) fail("the context of {} tokens is full; see --context", facts.capacity);

  const std::chrono::duration<double> prefill = prefilled - start, decode = Clock::now() - prefilled;
  const int64_t steps = decoder.position() - std::ssize(prompt);
  fmt::print(stderr, "{} tokens of prompt at {:.0f} a second; {} steps of decoding at {:.1f} a second\n",
             prompt.size(), std::ssize(prompt) / prefill.count(), steps, steps / decode.count());
}

/// The files that a request reads.
std::vector<std::filesystem::path> inputs_of(const Request& request) {
  std::vector<std::filesystem::path> inputs{request.model, request.prompt_file, request.perplexity};
  if (is_directory(inputs[0]))
    for (const std::filesystem::path& file : std::filesystem::recursive_directory_iterator(request.model))
      if (file.extension() == ".json" || file.extension() == ".safetensors") inputs.push_back(file);
  return inputs;
}

void serve(const Request& request) {
  if (request.print != "text" && request.print != "ids")
    fail("--print is '{}', but must be text or ids", request.print);
  if (!request.prompt.empty() + !request.prompt_file.empty() + !request.perplexity.empty() > 1)
    fail("give only one of --prompt, --prompt-file and --perplexity");
  if (request.sampling.top_k > 0 && request.sampling.temperature == 0) fail("--top-k needs a --temperature");
  sampler_for(request, {});  // refuses wrong options at once
  const ContextOptions place{.threads = static_cast<int>(bounded(request.threads, "--threads", 1024)),
                             .device = request.device};

  // A tokenizer that is refused should be so before the wait for the compiler.
  const std::filesystem::path model = request.model;
  if (!exists(model)) fail("{}: there is no such folder or file; generate downloads nothing", request.model);
  if (!request.save.empty()) files::expect_not_an_input(request.save, inputs_of(request));
  std::optional<Tokenizer> tokenizer;
  if (is_directory(model)) tokenizer = Tokenizer::load(model);
  const Executable executable = tokenizer ? compile_folder(request) : load_artifact(request);
  if (!request.save.empty()) {
    executable.save(request.save);
    if (!request.has_prompt() && request.perplexity.empty()) return;
  }

  Decoder decoder(executable, place);
  if (!tokenizer) tokenizer = Tokenizer::parse(decoder.facts().tokenizer, request.model + ": tokenizer");
  if (request.perplexity.empty()) return continue_prompt(request, decoder, *tokenizer);
  const std::vector<int64_t> text = encode_file(*tokenizer, request.perplexity);
  show(fmt::format("perplexity {:.4f} on {} tokens\n", perplexity(decoder, text), text.size()));
}

}  // namespace

int main(int argc, char** argv) {
  Request request;
  const std::vector<Flag> flags{
      {"model", &request.model, "A Hugging Face folder, or an artifact that --save wrote"},
      {"--prompt", &request.prompt, "The text to continue"},
      {"--prompt-file", &request.prompt_file, "A file with that text"},
      {"--tokens", &request.tokens, "The most tokens to generate; 0 is no limit"},
      {"--temperature", &request.sampling.temperature, "0 is greedy"},
      {"--top-k", &request.sampling.top_k, "Draw from so many of the likeliest tokens; 0 is all"},
      {"--repetition-penalty", &request.repetition_penalty,
       "For tokens that came before: 1 is none, 0 the model's"},
      {"--seed", &request.sampling.seed, "For the draws"},
      {"--print", &request.print, "text or ids"},
      {"--perplexity", &request.perplexity, "Score this file instead of generating"},
      {"--device", &request.device, "cpu, cuda or opencl"},
      {"--threads", &request.threads, "0 is all"},
      {"--weights", &request.weights, fmt::format("How matrices are stored: {}", weight_types)},
      {"--precision", &request.precision, "What the factors of matmuls are rounded to: f32, f16 or bf16"},
      {"--cache", &request.cache, "How keys and values are stored: f32, f16 or bf16"},
      {"--context", &request.context, "The most tokens in all; 0 is the model's limit, up to 2048"},
      {"--chunk", &request.chunk, "The most tokens of a prompt in one run; 0 is 128"},
      {"--save", &request.save, "Write the artifact here, and stop unless there is a prompt"}};
  return run(argc, argv, "Generates text with a language model.", flags, [&] { serve(request); });
}
