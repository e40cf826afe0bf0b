#include "weft/text.h"

#include "generate/fixtures.h"
#include "text/tokenizer/regex.h"

using namespace weft;
using namespace weft::testing;
using namespace weft::text;

namespace {

Tokenizer patched(const std::string& changes = "{}") {
  const FolderCopy folder("gpt2");
  folder.patch("tokenizer.json", changes);
  return Tokenizer::load(folder / "tokenizer.json");
}

}  // namespace

TEST_CASE("tokens and their text are those of the tokenizers package") {
  const nlohmann::json all = read_json(fixture("tokenizers.json"));
  REQUIRE(all["cases"].size() == 4);
  for (const auto& each : all["cases"].items()) {
    const auto tokenizer = Tokenizer::parse(each.value()["tokenizer"].dump(), each.key());
    for (size_t i = 0; i < all["texts"].size(); ++i) {
      const auto text = all["texts"][i].get<std::string>();
      const auto tokens = each.value()["tokens"][i].get<std::vector<int64_t>>();
      INFO(each.key(), ": ", text);
      CHECK(tokenizer.encode(text).ids == tokens);
      CHECK(tokenizer.decode(tokens) == each.value()["decoded"][i].get<std::string>());
    }
  }
}

TEST_CASE("patterns split a text as in the tokenizers package") {
  const nlohmann::json all = read_json(fixture("folders.json"))["patterns"];
  const auto text = all["text"].get<std::string>();
  REQUIRE(all["pieces"].size() == 6);
  for (const auto& each : all["pieces"].items()) {
    INFO(each.key());
    std::vector<std::string> pieces;
    for (const Regex::Stretch& stretch : Regex(each.key()).split(text))
      if (!stretch.text.empty()) pieces.emplace_back(stretch.text);
    CHECK(pieces == each.value().get<std::vector<std::string>>());
  }
}

TEST_CASE("the files beside tokenizer.json change its tokens as in transformers") {
  const nlohmann::json all = read_json(fixture("folders.json"))["tokenizers"],
                       known = read_json(fixture("tokenizers.json"))["cases"];
  REQUIRE(all["cases"].size() == 8);
  for (const nlohmann::json& each : all["cases"]) {
    INFO(each["files"].dump());
    const FolderCopy folder("gpt2");
    if (const auto kind = each["tokenizer"].get<std::string>(); known.contains(kind))
      folder.write("tokenizer.json", known[kind]["tokenizer"].dump());
    for (const auto& file : each["files"].items()) folder.write(file.key(), file.value().dump());
    const auto tokenizer = Tokenizer::load(folder.path());
    const auto tokens = each["tokens"].get<std::vector<int64_t>>();
    CHECK(tokenizer.encode(all["text"].get<std::string>()).ids == tokens);
    CHECK(tokenizer.decode(tokens) == each["decoded"].get<std::string>());
  }
}

TEST_CASE("a setting of tokenizer_config.json that cannot be kept is named") {
  for (const auto& [config, message] : std::vector<std::pair<std::string, std::string>>{
           {R"({"split_special_tokens": "yes"})", "tokenizer_config.json: split_special_tokens: "},
           {R"({"added_tokens_decoder": {"7": {"content": "<new>"}}})",
            "'<new>' has the id 7 here, but with tokenizer.json it gets 302"},
           {R"({"added_tokens_decoder": {"x": {"content": "<new>"}}})",
            "added_tokens_decoder.x: expected an id"},
           {R"({"eos_token": 5})", "eos_token: expected an object"}}) {
    const FolderCopy folder("gpt2");
    folder.write("tokenizer_config.json", config);
    check_error(message, [&] { Tokenizer::load(folder.path()); });
  }
}

TEST_CASE("an empty match is replaced too, and the search moves on") {
  const auto replaced = [](const char* pattern) {
    const Tokenizer tokenizer = patched(nlohmann::json{
        {"normalizer", {{"type", "Replace"}, {"pattern", {{"Regex", pattern}}}, {"content", "_"}}}}
                                            .dump());
    return tokenizer.decode(tokenizer.encode("a12").ids);
  };
  CHECK(replaced(R"((?<=\d)(?=\d))") == "a1_2");
  CHECK(replaced("$") == "a12_");
  CHECK(replaced("1*") == "_a_2_");
  CHECK(replaced(R"((?<=\Ka))") == "_12");
}

TEST_CASE("a dropout of 0 drops no merge") {
  CHECK(patched(R"({"model": {"dropout": 0.0}})").encode("the loom").ids == patched().encode("the loom").ids);
  check_error("model.dropout: ", [] { patched(R"({"model": {"dropout": 0.1}})"); });
}

TEST_CASE("a stream holds back a character until it is whole") {
  const Tokenizer tokenizer = patched();
  const std::vector<int64_t> bytes = tokenizer.encode("🧵").ids;
  REQUIRE(bytes.size() > 2);
  TextStream stream(tokenizer);
  for (const int64_t token : std::span(bytes).first(bytes.size() - 1)) CHECK(stream.push(token).empty());
  CHECK(stream.push(bytes.back()) == "🧵");
  CHECK(stream.push(bytes[0]).empty());
  CHECK(stream.push(tokenizer.encode("x").ids[0]) == "\uFFFDx");
  CHECK(stream.push(bytes[0]).empty());
  CHECK(stream.finish() == "\uFFFD");
}

TEST_CASE("text that cannot be encoded is refused") {
  check_error("not UTF-8: line 2 has the byte 0xE9", [] { patched().encode("one\ncaf\xE9"); });
  check_error("no token for '~'", [] { patched(R"({"model": {"vocab": {"~": null}}})").encode("a~"); });
}

TEST_CASE("a part of tokenizer.json that is wrong or not supported is named") {
  for (const auto& [changes, message] : std::vector<std::pair<std::string, std::string>>{
           {R"({"model": {"type": "WordLevel"}})",
            "tokenizer.json: model.type: 'WordLevel' is not supported"},
           {R"({"model": {"merges": ["a zz"]}})", "model.merges[0]: 'zz' is not in the vocabulary"},
           {R"({"model": {"merges": [["a"]]}})", "model.merges[0]: expected two tokens"},
           {R"({"model": {"vocab": {"a": -1}}})", "model.vocab.a: expected an integer"},
           {R"({"normalizer": {"type": "ByteLevel"}})", "normalizer.type: 'ByteLevel' is not supported"},
           {R"({"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "("}, "behavior": "Isolated"}})",
            "pre_tokenizer.pattern: cannot read the pattern"},
           {R"({"decoder": {"type": "CTC"}})", "decoder.type: 'CTC' is not supported"}})
    check_error(message, [&text = changes] { patched(text); });
}
