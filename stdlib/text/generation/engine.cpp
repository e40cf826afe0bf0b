#include "weft/text/engine.h"

#include <list>

#include "sequence.h"
#include "weft/runtime/fail.h"

namespace weft::text {

struct Engine::State {
  State(const Executable& executable, const ContextOptions& options)
      : entries(executable, options), pool(entries.pages(), entries.page_size(), !entries.is_paged()) {
    if (const std::string& json = entries.facts().tokenizer; !json.empty())
      tokenizer = Tokenizer::parse(json, "the artifact's tokenizer");
  }

  void decode() {
    std::vector<Sequence*> batch;
    std::vector<int64_t> tokens;
    std::vector<Place> places;
    for (Sequence& sequence : running) {
      if (sequence.is_reading()) continue;
      batch.push_back(&sequence);
      tokens.push_back(sequence.last_token());
      places.push_back(sequence.place());
    }
    if (batch.empty()) return;
    const Tensor logits = entries.decode(tokens, places, batch[0]->picks_on_gpu(entries));
    for (int64_t row = 0; row < std::ssize(batch); ++row) {
      ++batch[row]->stored;
      updates.push_back(batch[row]->advance(logits.rows(row, row + 1), entries));
    }
  }

  /// Starts the sequence that has waited longest, if there is room. Its pages are all set aside now, so that
  /// it never has to stop.
  bool admit() {
    if (waiting.empty() || std::ssize(running) == entries.facts().sequences) return false;
    Sequence& next = waiting.front();
    // The last token must run, since it gives the logits.
    const size_t may_share = next.source.empty() ? next.prompt.size() - 1 : 0;
    auto lease = pool.lease(std::span(next.prompt).first(may_share), next.length());
    if (!lease) return false;
    shared_tokens += lease->shared;
    next.stored = lease->shared;
    next.lease = std::move(*lease);
    running.splice(running.end(), waiting, waiting.begin());
    return true;
  }

  // Prompts are read one after another, so that each finds the pages of those before it. Only these pages are
  // shared: decoding rounds otherwise, so its pages would make a sequence's tokens depend on who wrote them.
  void read_prompts() {
    for (int64_t read = 0; read < entries.largest_chunk();) {
      if ((running.empty() || !running.back().is_reading()) && !admit()) return;
      Sequence& sequence = running.back();
      if (!sequence.source.empty() && sequence.stored == 0) entries.encode(Tensor::from(sequence.source));
      const std::span<const int64_t> prompt = sequence.prompt;
      const Tensor states = entries.prefill(prompt.subspan(sequence.stored), sequence.place());
      read += states.shape()[0];
      if (sequence.stored + states.shape()[0] == std::ssize(prompt)) {
        const Tensor logits = entries.head(states, sequence.picks_on_gpu(entries));
        sequence.stored = std::ssize(prompt);
        updates.push_back(sequence.advance(logits, entries));
      } else {
        sequence.stored += states.shape()[0];
      }
      pool.publish(sequence.lease, prompt.first(sequence.stored));
      drop_if(&Sequence::has_ended);
    }
  }

  void drop_if(const std::function<bool(const Sequence&)>& is_dropped) {
    for (const Sequence& sequence : running)
      if (is_dropped(sequence)) pool.give_back(sequence.lease);
    running.remove_if(is_dropped);
  }

  void step() {
    decode();
    drop_if(&Sequence::has_ended);
    read_prompts();
  }

  /// The next update of a sequence, or none if it has ended. Those of others stay in `updates`.
  std::optional<Update> next_update(int64_t sequence) {
    const auto holds_it = [&](const std::list<Sequence>& sequences) {
      return std::ranges::count(sequences, sequence, &Sequence::number) > 0;
    };
    for (;; step()) {
      if (const auto found = std::ranges::find(updates, sequence, &Update::sequence);
          found != updates.end()) {
        Update update = std::move(*found);
        updates.erase(found);
        return update;
      }
      if (!holds_it(waiting) && !holds_it(running)) return std::nullopt;
    }
  }

  Entries entries;
  PagePool pool;
  std::optional<Tokenizer> tokenizer;
  std::list<Sequence> waiting, running;
  /// Those of a step that throws, or that `generate` took for another sequence, wait here for the next.
  std::vector<Update> updates;
  int64_t added = 0, shared_tokens = 0;
  bool is_generating = false;
};

Engine::Engine(const Executable& executable, const ContextOptions& options)
    : state_(std::make_unique<State>(executable, options)) {}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

const ModelFacts& Engine::facts() const { return state_->entries.facts(); }

const Tokenizer& Engine::tokenizer() const {
  const std::optional<Tokenizer>& tokenizer = state_->tokenizer;
  if (!tokenizer) fail("the model was compiled without a tokenizer");
  return *tokenizer;
}

int64_t Engine::add(std::vector<int64_t> prompt, const GenerationOptions& options) {
  State& s = *state_;
  s.waiting.emplace_back(s.added, std::move(prompt), options, s.entries,
                         s.tokenizer ? &*s.tokenizer : nullptr);
  return s.added++;
}

void Engine::cancel(int64_t sequence) {
  const auto is_it = [&](const Sequence& each) { return each.number == sequence; };
  state_->waiting.remove_if(is_it);
  state_->drop_if(is_it);
  std::erase_if(state_->updates, [&](const Update& update) { return update.sequence == sequence; });
}

bool Engine::is_idle() const {
  return state_->waiting.empty() && state_->running.empty() && state_->updates.empty();
}

std::vector<Update> Engine::step() {
  if (state_->is_generating)
    fail("a listener cannot call step, which would take the updates that generate is waiting for");
  state_->step();
  return std::exchange(state_->updates, {});
}

int64_t Engine::shared_tokens() const { return state_->shared_tokens; }

Completion Engine::generate(std::vector<int64_t> prompt, const GenerationOptions& options,
                            const Listener& listener) {
  if (!is_idle())
    fail("generate would lose the updates of the sequences that are under way; use add and step");
  const int64_t sequence = add(std::move(prompt), options);
  Completion completion;
  state_->is_generating = true;
  try {
    while (const std::optional<Update> update = state_->next_update(sequence)) {
      if (update->finish == Finish::failed) throw NotFinite();
      completion.text += update->text;
      completion.tokens.push_back(update->chosen);
      completion.finish = update->finish.value_or(completion.finish);
      if (listener) listener(*update);
    }
  } catch (...) {
    state_->is_generating = false;
    cancel(sequence);
    throw;
  }
  state_->is_generating = false;
  return completion;
}

Completion Engine::generate(std::string_view prompt, const GenerationOptions& options,
                            const Listener& listener) {
  return generate(tokenizer().encode(prompt).ids, options, listener);
}

Completion Engine::chat(const std::vector<Message>& messages, const GenerationOptions& options,
                        const Listener& listener) {
  return generate(tokenizer().encode_chat(messages), options, listener);
}

}  // namespace weft::text
