#include "generate/fixtures.h"
#include "weft/text.h"

using namespace weft;
using namespace weft::testing;
using namespace weft::text;

namespace {

using Ids = std::vector<int64_t>;

nlohmann::json line_of(const Tokenizer& tokenizer, const Encoding& encoding) {
  nlohmann::json offsets = nlohmann::json::array();
  for (const Offsets& each : encoding.offsets) offsets.push_back({each.begin, each.end});
  return {{"tokens", encoding.ids},
          {"text", tokenizer.decode(encoding.ids)},
          {"types", encoding.type_ids},
          {"offsets", offsets}};
}

/// BERT's tokenizer as old folders have it.
struct WordPieces : TemporaryFolder {
  explicit WordPieces(const std::string& config = "{}", const std::string& start = "",
                      const std::string& end = "\n") {
    std::string lines = start;
    for (const char* token :
         {"[UNK]", "[CLS]", "[SEP]", "[PAD]", "a", "loom", "##s", "Loom", "[", "]", "sep"})
      lines += token + end;
    write("vocab.txt", lines);
    write("tokenizer_config.json", config);
  }
  Tokenizer load() const { return Tokenizer::load(path()); }
};

}  // namespace

TEST_CASE("each kind of tokenizer gives the package's tokens, types and offsets, alone and in a pair") {
  const nlohmann::json all = read_json(TEXT_FIXTURES "/encodings.json");
  REQUIRE(all["cases"].size() == 3);
  for (const auto& each : all["cases"].items()) {
    const auto tokenizer = Tokenizer::parse(each.value()["tokenizer"].dump());
    for (size_t i = 0; i < all["texts"].size(); ++i) {
      const auto text = all["texts"][i].get<std::string>();
      INFO(each.key(), ": ", text);
      CHECK(line_of(tokenizer, tokenizer.encode(text)) == each.value()["single"][i]);
      const Encoding pair =
          tokenizer.encode_pair(text, all["pair"].get<std::string>(), {all["most"].get<int64_t>()});
      CHECK(line_of(tokenizer, pair) == each.value()["pairs"][i]);
    }
  }
}

TEST_CASE("a folder may have only its vocabulary, as any editor saves it") {
  const Ids lower{1, 4, 5, 6, 0, 2};
  CHECK(WordPieces().load().encode("A Looms x").ids == lower);
  CHECK(WordPieces("{}", "\uFEFF", "\r\n").load().encode("A Looms x").ids == lower);
  CHECK(WordPieces(R"({"do_lower_case": false})").load().encode("a Looms").ids == Ids{1, 4, 7, 6, 2});
  check_error("vocab.txt: ", [] { WordPieces("{}", "caf\xE9\n").load(); });
  check_error("there is no tokenizer.json",
              [] { WordPieces(R"({"tokenizer_class": "T5Tokenizer"})").load(); });

  check_error("cls_token: this setting is not supported", [] { WordPieces(R"({"cls_token": "a"})").load(); });
  check_error("add_bos_token: this setting is not supported",
              [] { WordPieces(R"({"add_bos_token": true})").load(); });

  const FolderCopy folder("gpt2");
  const Encoding whole = Tokenizer::load(folder.path()).encode("the loom<|endoftext|>");
  const nlohmann::json model = read_json(folder / "tokenizer.json")["model"];
  std::string merges = "#version: 0.2\n";
  for (const nlohmann::json& merge : model["merges"])
    merges += merge[0].get<std::string>() + " " + merge[1].get<std::string>() + "\n";
  folder.write("merges.txt", merges);
  folder.write("vocab.json", model["vocab"].dump());
  std::filesystem::remove(folder / "tokenizer.json");
  CHECK(Tokenizer::load(folder.path()).encode("the loom<|endoftext|>").ids == whole.ids);
}

TEST_CASE("a batch is padded to its longest text") {
  const Tokenizer tokenizer = WordPieces().load();
  const Batch batch = tokenizer.pad({tokenizer.encode("a"), tokenizer.encode_pair("a", "loom")});
  CHECK(batch.input_ids.shape() == Shape{2, 5});
  CHECK(batch.input_ids.to_vector<int64_t>() == Ids{1, 4, 2, 3, 3, 1, 4, 2, 5, 2});
  CHECK(batch.attention_mask.to_vector<int64_t>() == Ids{1, 1, 1, 0, 0, 1, 1, 1, 1, 1});
  CHECK(batch.token_type_ids.to_vector<int64_t>() == Ids{0, 0, 0, 0, 0, 0, 0, 0, 1, 1});
  CHECK(batch.lengths.to_vector<int64_t>() == Ids{3, 5});
  CHECK(tokenizer.encode_batch({"a a a", ""}, {.max_length = 3}).input_ids.to_vector<int64_t>() ==
        Ids{1, 4, 2, 1, 2, 3});
  CHECK(tokenizer.encode_batch({}).input_ids.shape() == Shape{0, 0});
  check_error("text 1: ", [&] { tokenizer.encode_batch({"a", "\xFF"}); });
}

TEST_CASE("truncation takes from the text and the side that are asked for") {
  const Tokenizer tokenizer = WordPieces().load();
  CHECK(tokenizer.encode_pair("a a a", "looms", {7, Truncation::only_second}).ids ==
        Ids{1, 4, 4, 4, 2, 5, 2});
  CHECK(tokenizer.encode_pair("a a a", "looms", {6, Truncation::only_first}).ids == Ids{1, 4, 2, 5, 6, 2});
  check_error("the second text has only 2",
              [&] { tokenizer.encode_pair("a a a", "looms", {6, Truncation::only_second}); });
  check_error("no room beside 2 special tokens", [&] { tokenizer.encode("a", {.max_length = 2}); });
  CHECK(WordPieces(R"({"truncation_side": "left"})").load().encode("a looms", {.max_length = 4}).ids ==
        Ids{1, 5, 6, 2});
}

TEST_CASE("special tokens may be left out, kept or taken for text") {
  const Tokenizer tokenizer = WordPieces().load();
  CHECK(tokenizer.encode("a [SEP]", {.add_special_tokens = false}).ids == Ids{4, 2});
  CHECK(tokenizer.encode("[SEP]", {.split_special_tokens = true}).ids == Ids{1, 8, 10, 9, 2});
  CHECK(WordPieces(R"({"split_special_tokens": true})").load().encode("[SEP]").ids == Ids{1, 8, 10, 9, 2});
  CHECK(tokenizer.decode(Ids{1, 5, 6, 2}, false) == "[CLS] looms [SEP]");
  CHECK(tokenizer.special("sep") == 2);
  CHECK(!tokenizer.special("eos"));
  CHECK((tokenizer.size() == 11 && tokenizer.find("##s") == 6 && tokenizer.token(6) == "##s" &&
         !tokenizer.token(11)));
}

TEST_CASE("a tokenizer is saved with its settings") {
  const Tokenizer tokenizer =
      WordPieces(
          R"({"do_lower_case": false, "model_max_length": 64, "eos_token": "<end>", "chat_template": "{{ eos_token }}"})")
          .load();
  const TemporaryFolder folder;
  tokenizer.save(folder / "saved");
  for (const Tokenizer& copy : {Tokenizer::load(folder / "saved"), Tokenizer::parse(tokenizer.to_json())}) {
    CHECK(copy.encode("Loom<end>").ids == Ids{1, 7, 11, 2});
    CHECK(copy.max_length() == 64);
    CHECK(copy.encode_chat({{"user", "a"}}) == Ids{11});
  }
}
