// `weft generate`, as a user runs it.

#include <fmt/ranges.h>

#include "fixtures.h"
#include "support/shell.h"
#include "weft/context.h"
#include "weft/text.h"

using namespace weft;
using namespace weft::testing;

namespace {

constexpr std::string_view scored =
    "The ferry stopped running in the autumn, and the boat stayed where it was. Füße, 東京.";

Outcome generate(const TemporaryFolder& folder, const std::string& arguments) {
  return run_in(folder, "'" WEFT "' generate " + arguments);
}

/// Runs the artifact of the GPT-2 fixture, whose folder is gone.
Outcome run_saved(const std::string& flags) {
  static const TemporaryFolder folder;
  if (!exists(folder / "saved.weft")) {
    const FolderCopy model("gpt2");
    output_of(folder, fmt::format("'" WEFT "' generate '{}' --save saved.weft", model.path().string()));
    folder.write("windows.txt", "\xEF\xBB\xBFKöln is");
    folder.write("latin1.txt", "K\xF6ln is");
    folder.write("scored.txt", scored);
  }
  return generate(folder, "saved.weft " + flags);
}

std::string printed(const Outcome& outcome) {
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  return outcome.out;
}

double perplexity_in(const Outcome& outcome) {
  const std::string line = printed(outcome);
  REQUIRE(line.starts_with("perplexity "));
  return std::stod(line.substr(line.find(' ')));
}

void check_failure(const Outcome& outcome, std::string_view message) {
  INFO(outcome.err);
  CHECK(outcome.status == 1);
  CHECK(outcome.err.find(message) != std::string::npos);
}

std::string line_of(std::span<const int64_t> tokens) { return fmt::format("{}\n", fmt::join(tokens, " ")); }

}  // namespace

TEST_CASE("a saved artifact continues a prompt as transformers does") {
  const std::vector<int64_t> greedy = expected("greedy").to_vector<int64_t>();
  CHECK(printed(run_saved("--prompt 'Köln is' --tokens 12 --print ids")) == line_of(greedy));
  const auto tokenizer = text::Tokenizer::load(fixture("gpt2/tokenizer.json"));
  CHECK(printed(run_saved("--prompt-file windows.txt --tokens 12")) == tokenizer.decode(greedy) + "\n");
}

TEST_CASE("generating from a folder stops at any of its end tokens") {
  const std::vector<int64_t> greedy = expected("greedy").to_vector<int64_t>();
  const FolderCopy folder("gpt2");
  folder.patch("generation_config.json", fmt::format(R"({{"eos_token_id": [0, {}]}})", greedy[5]));
  CHECK(printed(generate(folder, ". --prompt 'Köln is' --print ids")) ==
        line_of({greedy.begin(), std::ranges::find(greedy, greedy[5]) + 1}));
}

TEST_CASE("an artifact keeps its folder's repetition penalty and added tokens") {
  const nlohmann::json penalty = read_json(fixture("folders.json"))["penalty"];
  const std::string penalized = line_of(penalty["tokens"].get<std::vector<int64_t>>()),
                    plain = line_of(expected("greedy").to_vector<int64_t>());
  REQUIRE(penalized != plain);
  const FolderCopy folder("gpt2");
  folder.patch("generation_config.json", nlohmann::json{{"repetition_penalty", penalty["value"]}}.dump());
  folder.write("tokenizer_config.json", R"({"pad_token": "<a token that would not fit into the context>"})");
  printed(generate(folder, ". --save model.bin"));
  const std::string command = "model.bin --prompt 'Köln is' --tokens 12 --print ids";
  CHECK(printed(generate(folder, command)) == penalized);
  CHECK(printed(generate(folder, command + " --repetition-penalty 1")) == plain);
  check_failure(generate(folder, command + " --repetition-penalty -1"), "the repetition penalty is -1");
  CHECK(generate(folder, "model.bin --tokens 1 --prompt '<a token that would not fit into the context>'")
            .err.starts_with("1 tokens of prompt"));
}

TEST_CASE("--save replaces no input") {
  const FolderCopy folder("gpt2");
  folder.write("prompt.txt", "Köln is");
  for (const std::string name : {"model.safetensors", "config.json", "prompt.txt"}) {
    const std::string before = files::read(folder / name);
    check_failure(generate(folder, ". --prompt-file prompt.txt --save " + name), "would replace this input");
    CHECK((files::read(folder / name) == before));
  }
  check_failure(run_saved("--save ./saved.weft"), "would replace this input");
}

TEST_CASE("draws depend on the seed, and not on the threads") {
  const std::string flags = "--tokens 12 --print ids --temperature 0.9 --top-k 40 ";
  const std::string first = printed(run_saved(flags + "--seed 1 --threads 1"));
  CHECK(printed(run_saved(flags + "--seed 1 --threads 2")) == first);
  CHECK(printed(run_saved(flags + "--seed 2")) != first);
}

TEST_CASE("the perplexity of a text of several windows is that of transformers") {
  CHECK(perplexity_in(run_saved("--perplexity scored.txt")) ==
        doctest::Approx(expected("perplexity").item<double>()).epsilon(1e-5));
}

TEST_CASE("weights in f16 change the perplexity, but little") {
  const FolderCopy folder("gpt2");
  folder.write("scored.txt", scored);
  const double narrow = perplexity_in(generate(folder, ". --weights f16 --perplexity scored.txt"));
  const double wide = perplexity_in(run_saved("--perplexity scored.txt"));
  CHECK(narrow != wide);
  CHECK(narrow == doctest::Approx(wide).epsilon(2e-3));
}

TEST_CASE("a full context is an error, after all that fits was printed") {
  const Outcome outcome = run_saved("--prompt 'Köln is' --print ids");
  check_failure(outcome, "the context of 24 tokens is full");
  CHECK(std::ranges::count(outcome.out, ' ') == 24 - 8);
}

TEST_CASE("a stop string ends the text, and log-probabilities go with the tokens") {
  const std::string flags = "--prompt 'Köln is' --tokens 12 ", whole = printed(run_saved(flags));
  const auto stop = std::find_if(whole.begin() + 1, whole.end(), [](char letter) {
    return letter >= 'A' && letter <= 'z' && letter != '\\';
  });
  REQUIRE(stop != whole.end());
  CHECK(printed(run_saved(flags + fmt::format("--stop never --stop '{}'", *stop))) ==
        whole.substr(0, whole.find(*stop)) + "\n");
  const std::string lines = printed(run_saved(flags + "--print log-probabilities"));
  CHECK(std::ranges::count(lines, '\n') == 12);
  CHECK(lines.starts_with(fmt::format("{} -", expected("greedy").span<int64_t>()[0])));
}

TEST_CASE("a chat answers each line, and reads only what is new") {
  const FolderCopy folder("gpt2");
  check_failure(generate(folder, ". --chat"), "template");
  folder.write("chat_template.jinja", "{% for m in messages %}{{ m.content }}|{% endfor %}");
  printed(generate(folder, ". --save chat.weft"));
  const std::string flags = "chat.weft --tokens 1 ";
  const std::string first = printed(generate(folder, flags + "--prompt 'S|a|'"));
  const std::string second = printed(generate(
      folder, flags + "--prompt-file " +
                  folder.write("turns.txt", "S|a|" + first.substr(0, first.size() - 1) + "|b|").string()));
  folder.write("lines.txt", "a\r\n\r\nb");
  const Outcome chat = generate(folder, flags + "--chat --system S < lines.txt");
  CHECK(printed(chat) == first + second);
  CHECK(printed(generate(folder, flags + "--chat --system S --prompt a")) == first);
  check_failure(generate(folder, flags + "--system S"), "--system needs --chat");
}

TEST_CASE("int4 weights are calibrated on a text, which is not saved") {
  const FolderCopy folder("gpt2");
  folder.write("scored.txt", scored);
  const std::string flags = ". --perplexity scored.txt --weights int4 ";
  const double calibrated = perplexity_in(generate(folder, flags + "--calibrate scored.txt"));
  CHECK(calibrated != perplexity_in(generate(folder, flags)));
  CHECK(calibrated == doctest::Approx(expected("perplexity").item<double>()).epsilon(0.1));
  printed(generate(folder, ". --weights int4 --calibrate scored.txt --sequences 2 --save model.weft"));
  const Tensor keys = Context(Executable::load(folder / "model.weft")).variable("cache.0.keys").value();
  CHECK(std::ranges::count(keys.span<float>(), 0) == keys.size());
  check_failure(generate(folder, ". --calibrate scored.txt"), "only int4 weights are calibrated");
}

TEST_CASE("wrong requests are refused") {
  check_failure(run_saved("--prompt-file scored.txt"), "but the context holds 24");
  check_failure(run_saved("--prompt-file latin1.txt"), "latin1.txt: the text is not UTF-8");
  check_failure(run_saved("--prompt-file /dev/null"), "the file is empty");
  check_failure(run_saved("--prompt a --perplexity scored.txt"), "give only one of");
  check_failure(run_saved("--top-k 5"), "--top-k needs a --temperature");
  check_failure(run_saved("--top-p 0.5"), "--top-p needs a --temperature");
  check_failure(run_saved("--temperature 1 --min-p 2"), "min-p is 2");
  check_failure(run_saved("--weights int8"), "saved.weft is compiled already");
  CHECK(run_saved("--tokens many").status == 2);

  const FolderCopy folder("gpt2");
  check_failure(generate(folder, "openai-community/gpt2"), "there is no such folder or file");
  check_failure(generate(folder, "model.safetensors"), "model.safetensors: ");
  check_failure(generate(folder, ". --weights int3"), "--weights is 'int3', but must be");
  check_failure(generate(folder, ". --precision f64"), "--precision is 'f64', but must be");
  check_failure(generate(folder, ". --cache i8"), "--cache is 'i8', but must be");
  std::filesystem::remove(folder / "tokenizer.json");
  check_failure(generate(folder, ". --save model.weft"), "tokenizer.json");
  CHECK_FALSE(exists(folder / "model.weft"));
}
