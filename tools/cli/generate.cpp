#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <iostream>

#include "commands.h"
#include "weft/io.h"
#include "weft/models.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"
#include "weft/runtime/gguf.h"
#include "weft/runtime/json.h"
#include "weft/text.h"

namespace weft::cli {
namespace {

using Clock = std::chrono::steady_clock;

DType float_type(const std::string& name, std::string_view flag) {
  const DType dtype = name.empty() ? f32 : parse_dtype(name).value_or(boolean);
  if (dtype != f32 && dtype != f16 && dtype != bf16)
    fail("{} is '{}', but must be f32, f16 or bf16", flag, name);
  return dtype;
}

std::string text_of(const std::filesystem::path& path) {
  std::string text = files::read(path);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.empty()) fail("{}: the file is empty", path.string());
  return text;
}

/// Calls `use` with a file's text, and names the file in its errors.
auto with_text(const std::filesystem::path& path, const auto& use) {
  const std::string text = text_of(path);
  try {
    return use(text);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

std::vector<int64_t> encode_file(const text::Tokenizer& tokenizer, const std::filesystem::path& path) {
  return with_text(path, [&](const std::string& text) { return tokenizer.encode(text).ids; });
}

Executable compile_model(const GenerateOptions& request) {
  models::ServingOptions serving{.context = request.context,
                                 .cache = float_type(request.cache, "--cache"),
                                 .sequences = std::max<int64_t>(request.sequences, 1),
                                 .cache_tokens = request.cache_tokens,
                                 .generates = request.perplexity.empty() || !request.save.empty()};
  if (request.chunk > 0) serving.chunk = request.chunk;
  CompileOptions options;
  if (const DType factors = float_type(request.precision, "--precision"); factors != f32)
    options.mixed_precision = factors;
  if (!request.place.device.empty()) options.target = request.place.device;
  models::LoadOptions how{.task = models::Task::causal_lm, .copy = false};
  if (request.weights == "f32") {
    how.dtype = f32;
  } else if (!request.weights.empty()) {
    const std::optional<WeightType> type = parse_weight_type(request.weights);
    if (!type)
      fail("--weights is '{}', but must be f32, f16, bf16, fp8, fp8-e5m2, int8 or int4", request.weights);
    options.weights = *type;
  }
  if (is_directory(request.model) && Json::read(request.model / "config.json")["model_type"].text() == "t5")
    how.task = models::Task::seq2seq_lm;

  const models::Model model = models::load(request.model, how);
  // What is refused should be so before the wait for the compiler.
  const text::Tokenizer& tokenizer = model.tokenizer();
  if (request.chat) tokenizer.chat_text({{"user", ""}});
  if (!request.calibration.empty()) {
    encode_file(tokenizer, request.calibration);
    serving.calibration_text = text_of(request.calibration);
  }
  return models::compile(model, serving, options);
}

Executable load_artifact(const GenerateOptions& request) {
  if (!request.precision.empty() || !request.weights.empty() || !request.cache.empty() ||
      !request.calibration.empty() ||
      request.context + request.chunk + request.sequences + request.cache_tokens > 0)
    fail(
        "options such as --weights and --context are for a folder or a GGUF file, but {} is compiled already",
        request.model.string());
  return Executable::load(request.model);
}

void show(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail("cannot write to the standard output");
}

/// Prints the continuation as it comes, and then the speed.
std::string continue_prompt(const GenerateOptions& request, text::Engine& engine,
                            const std::vector<int64_t>& prompt) {
  const int64_t capacity = engine.facts().capacity, shared = engine.shared_tokens();
  if (std::ssize(prompt) > capacity && !engine.facts().has_encoder)
    fail("the prompt has {} tokens, but the context holds {}; see --context", prompt.size(), capacity);
  const Clock::time_point start = Clock::now();
  Clock::time_point prefilled;
  int64_t steps = -1;
  const text::Completion completion =
      engine.generate(prompt, request.generation, [&](const text::Update& update) {
        if (++steps == 0) prefilled = Clock::now();
        const auto [token, log_probability] = update.chosen;
        if (request.print == "log-probabilities")
          show(fmt::format("{}{} {:.6f}", steps > 0 ? "\n" : "", token, log_probability));
        else
          show(request.print == "ids" ? fmt::format("{}{}", steps > 0 ? " " : "", token) : update.text);
      });
  show("\n");
  if (completion.finish == text::Finish::full)
    fail("the context of {} tokens is full; see --context", capacity);

  const std::chrono::duration<double> prefill = prefilled - start, decode = Clock::now() - prefilled;
  const int64_t read = std::max<int64_t>(std::ssize(prompt), 1) - (engine.shared_tokens() - shared);
  fmt::print(stderr, "{} tokens of prompt at {:.0f} a second; {} steps of decoding at {:.1f} a second\n",
             read, static_cast<double>(read) / prefill.count(), steps,
             static_cast<double>(steps) / decode.count());
  return completion.text;
}

/// Answers the prompt, or else each line of the standard input.
void converse(const GenerateOptions& request, text::Engine& engine) {
  std::vector<text::Message> messages;
  if (!request.system.empty()) messages.push_back({"system", request.system});
  const auto answer = [&](const std::string& turn) {
    messages.push_back({"user", turn});
    messages.push_back(
        {"assistant", continue_prompt(request, engine, engine.tokenizer().encode_chat(messages))});
  };
  if (!request.prompt_file.empty()) return answer(text_of(request.prompt_file));
  if (!request.prompt.empty()) return answer(request.prompt);
  for (std::string line;;) {
    if (isatty(STDIN_FILENO) != 0) fmt::print(stderr, "> ");
    if (!std::getline(std::cin, line)) return;
    if (messages.size() < 2 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty()) answer(line);
  }
}

/// The files that a request reads.
std::vector<std::filesystem::path> inputs_of(const GenerateOptions& request) {
  std::vector inputs{request.model, request.prompt_file, request.perplexity, request.calibration};
  const bool is_folder = is_directory(request.model);
  if (!is_folder && !gguf::is_gguf(request.model)) return inputs;
  for (const std::filesystem::path& file :
       std::filesystem::directory_iterator(is_folder ? request.model : absolute(request.model).parent_path()))
    for (const char* extension : {".json", ".safetensors", ".txt", ".jinja", ".gguf"})
      if (file.extension() == extension && (is_folder || file.extension() == ".gguf")) inputs.push_back(file);
  return inputs;
}

void expect_consistent(const GenerateOptions& request) {
  if (request.print != "text" && request.print != "ids" && request.print != "log-probabilities")
    fail("--print is '{}', but must be text, ids or log-probabilities", request.print);
  if (!request.prompt.empty() + !request.prompt_file.empty() + !request.perplexity.empty() > 1)
    fail("give only one of --prompt, --prompt-file and --perplexity");
  if (request.chat && !request.perplexity.empty()) fail("give only one of --chat and --perplexity");
  if (!request.chat && !request.system.empty()) fail("--system needs --chat");
  const text::SamplingOptions& sampling = request.generation.sampling;
  for (const auto& [flag, is_given] : {std::pair{"--top-k", sampling.top_k > 0},
                                       {"--top-p", sampling.top_p < 1},
                                       {"--min-p", sampling.min_p > 0}})
    if (is_given && sampling.temperature == 0) fail("{} needs a --temperature", flag);
  const text::Sampler refuses_the_rest(sampling);
}

}  // namespace

void generate_command(GenerateOptions request) {
  if (request.print == "log-probabilities") request.generation.log_probabilities = 0;
  expect_consistent(request);
  if (!exists(request.model))
    fail("{}: there is no such folder or file; weft downloads nothing", request.model.string());
  if (!request.save.empty()) expect_not_an_input(request.save, inputs_of(request));
  const bool is_compiled = !is_directory(request.model) && !gguf::is_gguf(request.model);
  const Executable executable = is_compiled ? load_artifact(request) : compile_model(request);
  if (!request.save.empty()) {
    executable.save(request.save);
    if (request.prompt.empty() && request.prompt_file.empty() && request.perplexity.empty() && !request.chat)
      return;
  }

  if (!request.perplexity.empty()) {
    text::Decoder decoder(executable, request.place);
    const auto tokenizer =
        text::Tokenizer::parse(decoder.facts().tokenizer, request.model.string() + ": tokenizer");
    const std::vector<int64_t> tokens = encode_file(tokenizer, request.perplexity);
    return show(fmt::format("perplexity {:.4f} on {} tokens\n", decoder.perplexity(tokens), tokens.size()));
  }
  text::Engine engine(executable, request.place);
  if (request.chat) return converse(request, engine);
  continue_prompt(request, engine,
                  request.prompt_file.empty() ? engine.tokenizer().encode(request.prompt).ids
                                              : encode_file(engine.tokenizer(), request.prompt_file));
}

}  // namespace weft::cli
