#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/text/decoder.h"
#include "weft/text/sampler.h"
#include "weft/text/tokenizer.h"

namespace weft::text {

/// How a prompt is continued.
struct GenerationOptions {
  int64_t max_tokens = 128;  ///< The most tokens to generate; 0 for as many as the context holds.
  SamplingOptions sampling;  ///< By default each token is the likeliest.
  /// The text ends before the first of these.
  std::vector<std::string> stop;
  /// Asks for the log-probability of each token, and for those of so many of the likeliest ones.
  std::optional<int64_t> log_probabilities;
};

/// Why a sequence has ended.
enum class Finish : uint8_t {
  end_token,    ///< the model gave one of its end tokens
  stop_string,  ///< its text reached one of `stop`
  max_tokens,   ///< it has as many tokens as were asked for
  full,         ///< the context holds no more
  failed        ///< the model's logits were not finite; there is no token
};

/// A token, and how likely the model finds it, before any setting for sampling.
struct Choice {
  int64_t token = -1;          ///< its number in the vocabulary
  double log_probability = 0;  ///< if those were asked for
};

/// What a step adds to a sequence.
struct Update {
  int64_t sequence = 0;           ///< as `Engine::add` returned it
  Choice chosen;                  ///< its next token
  std::vector<Choice> likeliest;  ///< the first is the most likely
  /// UTF-8. It lags behind the tokens where those end in part of a character or of a stop string.
  std::string text;
  std::optional<Finish> finish;  ///< for its last update
};

/// A whole continuation.
struct Completion {
  std::string text;                   ///< without the prompt, an end token or a stop string
  std::vector<Choice> tokens;         ///< all that were generated
  Finish finish = Finish::end_token;  ///< why there are no more
};

/// Generates text for any number of prompts, which join and leave a running batch. Prompts that start alike
/// share that part of the cache. A sequence's tokens do not depend on the others.
///
/// It takes what `models::compile` makes, and needs only the runtime. Use it from one thread at a time.
/// Each engine has a cache of its own, and those of one executable share the weights.
///
///     text::Engine engine(Executable::load("smollm2.weft"));
///     const std::string story = engine.generate("Once upon a time").text;
class Engine {
 public:
  /// Is shown each update of one sequence as it comes. It may `add` and `cancel` sequences, but not `step`.
  /// The updates of those that it adds wait for the next `step`.
  using Listener = std::function<void(const Update&)>;

  /// Throws unless the executable is a language model.
  explicit Engine(const Executable& executable, const ContextOptions& options = {});
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  /// Of its model.
  const ModelFacts& facts() const;
  /// Throws if the model has none. Its updates then have no text.
  const Tokenizer& tokenizer() const;

  /// Continues one text, or for a model with an encoder answers it. Throws if other sequences are under way.
  Completion generate(std::string_view prompt, const GenerationOptions& options = {},
                      const Listener& listener = {});
  /// The same for tokens. Without any, it starts from the model's start token.
  Completion generate(std::vector<int64_t> prompt, const GenerationOptions& options = {},
                      const Listener& listener = {});
  /// The assistant's next turn.
  Completion chat(const std::vector<Message>& messages, const GenerationOptions& options = {},
                  const Listener& listener = {});

  /// Queues a sequence, and returns its number. It starts once there is room. Throws if the prompt does not
  /// fit.
  int64_t add(std::vector<int64_t> prompt, const GenerationOptions& options = {});
  /// Drops a sequence, if it has not ended.
  void cancel(int64_t sequence);
  /// Whether all sequences have ended.
  bool is_idle() const;
  /// Decodes a token for each running sequence, and reads up to a chunk of the waiting prompts.
  std::vector<Update> step();

  /// How many tokens of all prompts so far were found in the cache, and so were not read again.
  int64_t shared_tokens() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::text
