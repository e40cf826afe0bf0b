// Sequences that join and leave a running batch.

#include "fixtures.h"
#include "frontend/expect.h"
#include "text/generation/stop_strings.h"
#include "weft/data/random.h"
#include "weft/models.h"
#include "weft/text.h"

using namespace weft;
using namespace weft::testing;
using namespace weft::text;

namespace {

using Tokens = std::vector<int64_t>;
/// Each token with its log-probability, which shows any change in the bits of the logits.
using Trace = std::vector<std::pair<int64_t, double>>;

/// The Llama fixture, with room for many pages and no end token.
models::Model long_llama() {
  const FolderCopy folder("llama");
  folder.patch("config.json", R"({"max_position_embeddings": 300, "eos_token_id": null})");
  std::filesystem::remove(folder / "generation_config.json");
  return models::load(folder.path());
}

struct Request {
  Tokens prompt;
  GenerationOptions options;
};

/// Prompts of many lengths, which start with parts of two texts.
std::vector<Request> requests(int count) {
  data::Random random(1);
  std::vector<Request> all;
  for (uint64_t i = 0; std::ssize(all) < count; ++i) {
    data::Random start(i % 2);
    Tokens prompt(1 + random.below(220));
    const int64_t shared = random.below(2 * std::ssize(prompt));
    for (int64_t at = 0; at < std::ssize(prompt); ++at) prompt[at] = (at < shared ? start : random).below(32);
    all.push_back({prompt, {1 + random.below(30), {.temperature = 1, .top_p = 0.9, .seed = i}, {}, 0}});
  }
  return all;
}

Trace trace_of(const Completion& completion) {
  Trace trace;
  for (const auto& [token, log_probability] : completion.tokens) trace.emplace_back(token, log_probability);
  return trace;
}

}  // namespace

TEST_CASE("a sequence's tokens and their probabilities do not depend on its neighbours or on the cache") {
  const models::Model model = long_llama();
  const std::vector<Request> all = requests(40);
  for (const auto& [serving, weights] : std::vector<std::pair<models::ServingOptions, WeightType>>{
           {{.chunk = 50, .sequences = 11, .cache_tokens = 1100}, WeightType::unchanged},
           {{.cache = f16, .sequences = 7}, WeightType::int4},
           {{.chunk = 50}, WeightType::unchanged}}) {
    INFO(serving.sequences, " sequences");
    const Executable executable = models::compile(model, serving, {.weights = weights});
    std::vector<Trace> alone, together(all.size());
    for (const auto& [prompt, options] : all)
      alone.push_back(trace_of(Engine(executable, {.threads = 1}).generate(prompt, options)));

    Engine engine(executable);
    size_t widest = 0;
    for (size_t added = 0; added < all.size() || !engine.is_idle();) {
      for (int i = 0; i < 2 && added < all.size(); ++i, ++added)
        engine.add(all[added].prompt, all[added].options);
      const std::vector<Update> updates = engine.step();
      widest = std::max(widest, updates.size());
      for (const Update& update : updates)
        together[update.sequence].emplace_back(update.chosen.token, update.chosen.log_probability);
    }
    CHECK(together == alone);
    CHECK((widest >= 5 || serving.sequences == 1));
    CHECK((engine.shared_tokens() > 1000 || serving.sequences == 1));
  }
}

TEST_CASE("a common prefix is read once, and a cancelled sequence gives its pages back") {
  const models::Model model = long_llama();
  Tokens prompt(100, 3);
  for (const auto& [sequences, shared] : {std::pair{1, 99}, {2, 96}}) {
    Engine engine(models::compile(model, {.sequences = sequences, .cache_tokens = sequences > 1 ? 300 : 0}));
    const int64_t first = engine.add(prompt, {.max_tokens = 0});
    prompt.back() += 1;
    const int64_t second = engine.add(prompt, {.max_tokens = 2});
    for (int step = 0; step < 5; ++step)
      for (const Update& update : engine.step()) CHECK(update.sequence == first);
    check_error("under way", [&] { engine.generate(prompt); });
    engine.cancel(first);
    CHECK(engine.step().at(0).sequence == second);
    CHECK(engine.step().at(0).finish == Finish::max_tokens);
    CHECK(engine.is_idle());
    CHECK(engine.shared_tokens() == shared);
    CHECK(engine.generate(Tokens(299, 3), {.max_tokens = 0}).finish == Finish::full);
  }
}

TEST_CASE("log-probabilities are the model's own, whatever the sampling") {
  Engine engine(models::compile(models::load(fixture("llama"))));
  const Tensor wanted = evaluate([] { return log_softmax(select(expected("llama/logits"), 0, 9), 0); });
  const GenerationOptions options{1, {.temperature = 3, .repetition_penalty = 2}, {}, 99};
  engine.generate(
      expected("llama/tokens").rows(0, 10).to_vector<int64_t>(), options, [&](const Update& update) {
        REQUIRE(update.likeliest.size() == 32);
        CHECK(std::ranges::is_sorted(update.likeliest, std::greater(), &Choice::log_probability));
        for (const Choice& each : {update.chosen, update.likeliest[0], update.likeliest[31]})
          CHECK(each.log_probability == doctest::Approx(wanted.span<float>()[each.token]).epsilon(1e-5));
      });
}

TEST_CASE("a sequence whose logits are not finite fails alone, and wrong requests change nothing") {
  const models::Model model = models::load(fixture("qwen2"));
  const Variable table = model.parameters()[0];
  table.storage().set(31 * 16, NAN);
  table.touch();
  Engine engine(models::compile(model, {.sequences = 2}));
  const Trace before = trace_of(engine.generate(Tokens{4, 5}, {.max_tokens = 3}));
  engine.add(Tokens(20, 31));
  engine.add({4, 5}, {.max_tokens = 3});
  Trace after;
  while (!engine.is_idle())
    for (const Update& update : engine.step()) {
      if (update.sequence == 1) CHECK(update.finish == Finish::failed);
      if (update.sequence == 2) after.emplace_back(update.chosen.token, 0);
    }
  CHECK(after == before);
  check_error("not finite", [&] { engine.generate(Tokens{31}); });
  check_error("25 tokens do not fit", [&] { engine.add(Tokens(25, 1)); });
  check_error("token 32 is not among", [&] { engine.add({32}); });
  check_error("stop strings need a tokenizer", [&] { engine.add({1}, {.stop = {"."}}); });
  CHECK_THROWS_AS(engine.generate(Tokens{1}, {}, [](const Update&) { throw std::bad_cast(); }),
                  std::bad_cast);
  CHECK(engine.is_idle());
}

TEST_CASE("text is held back only while it may start a stop string") {
  StopStrings stops({"abac", "\n\n"});
  CHECK(stops.push("xa") == "x");
  CHECK(stops.push("b").empty());
  CHECK(stops.push("ab") == "ab");
  CHECK(stops.push("\n") == "ab");
  CHECK_FALSE(stops.has_stopped());
  CHECK(stops.push("yabacz\n\n") == "\ny");
  CHECK(stops.has_stopped());
  CHECK(stops.finish().empty());
}

TEST_CASE("the engines and decoders of one compiled executable each have a cache") {
  const models::Model model = long_llama();
  const Tokens first(40, 3), second(40, 7);
  const GenerationOptions options{.max_tokens = 6, .log_probabilities = 0};
  for (const int64_t sequences : {1, 3}) {
    const Executable executable = models::compile(model, {.sequences = sequences});
    const Trace alone = trace_of(Engine(executable).generate(first, options));
    Engine engine(executable), other(executable);
    Decoder decoder(executable);
    const auto disturb = [&](const Update&) {
      other.generate(second, options);
      decoder.rewind();
      decoder.append(second);
    };
    CHECK(trace_of(engine.generate(first, options, disturb)) == alone);
    CHECK(trace_of(engine.generate(first, options)) == alone);
    CHECK(engine.shared_tokens() > 0);
    // Nor is anyone's text saved with the executable.
    const Tensor keys = Context(executable).variable("cache.0.keys").value();
    CHECK(std::ranges::count(keys.raw_span(), std::byte{0}) == keys.bytes());
  }
}

TEST_CASE("the updates of a sequence that a listener adds wait for step") {
  const GenerationOptions options{.max_tokens = 5, .log_probabilities = 0};
  const Tokens first{1, 2, 3}, second{9, 8};
  for (const int64_t sequences : {1, 3}) {
    Engine engine(models::compile(long_llama(), {.sequences = sequences}));
    const Trace own = trace_of(engine.generate(first, options)),
                added = trace_of(engine.generate(second, options));
    int heard = 0;
    const auto add = [&](const Update&) {
      if (heard++ == 0) engine.add(second, options);
    };
    CHECK(trace_of(engine.generate(first, options, add)) == own);
    CHECK(heard == 5);
    Completion later;
    while (!engine.is_idle())
      for (const Update& update : engine.step()) later.tokens.push_back(update.chosen);
    CHECK(trace_of(later) == added);

    check_error("a listener cannot call step",
                [&] { engine.generate(first, options, [&](const Update&) { engine.step(); }); });
    CHECK(engine.step().empty());
  }
}
