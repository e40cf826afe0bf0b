
#include <nlohmann/json.hpp>
#include <sstream>

#include "folder.h"

#include "weft/runtime/fail.h"

namespace weft::text {
namespace {

std::vector<std::string> lines_of(const std::filesystem::path& path) {
  std::istringstream stream(read_utf8(path));
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// Adds those of these tokens that the vocabulary has. The last takes the spaces before it if `strips_last`.
void add_special_tokens(nlohmann::json& tokenizer, std::initializer_list<const char*> tokens,
                        bool strips_last) {
  const nlohmann::json& vocabulary = tokenizer["model"]["vocab"];
  for (const char* token : tokens)
    if (vocabulary.contains(token))
      tokenizer["added_tokens"].push_back({{"id", vocabulary[token]},
                                           {"content", token},
                                           {"special", true},
                                           {"lstrip", strips_last && token == tokens.end()[-1]}});
}

nlohmann::json with_id(const nlohmann::json& tokenizer, const char* token,
                       const std::filesystem::path& path) {
  const nlohmann::json& vocabulary = tokenizer["model"]["vocab"];
  if (!vocabulary.contains(token)) fail("{}: there is no token {}", path.string(), token);
  return nlohmann::json::array({token, vocabulary[token]});
}

Json read_word_pieces(const std::filesystem::path& path) {
  nlohmann::json tokenizer = nlohmann::json::parse(R"({
      "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
      "pre_tokenizer": {"type": "BertPreTokenizer"},
      "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
      "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100, "vocab": {}}})");
  for (int64_t id = 0; const std::string& token : lines_of(path)) tokenizer["model"]["vocab"][token] = id++;
  tokenizer["post_processor"] = {{"type", "BertProcessing"},
                                 {"cls", with_id(tokenizer, "[CLS]", path)},
                                 {"sep", with_id(tokenizer, "[SEP]", path)}};
  add_special_tokens(tokenizer, {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}, false);
  return Json::of(std::move(tokenizer), path);
}

Json read_byte_pairs(const std::filesystem::path& path, bool is_roberta) {
  const nlohmann::json bytes{{"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", false}};
  nlohmann::json tokenizer{
      {"pre_tokenizer", bytes},
      {"decoder", bytes},
      {"model", {{"type", "BPE"}, {"vocab", Json::read(path).value()}, {"merges", nlohmann::json::array()}}}};
  for (const std::string& merge : lines_of(path.parent_path() / "merges.txt"))
    if (!merge.empty() && !merge.starts_with("#version")) tokenizer["model"]["merges"].push_back(merge);
  if (is_roberta) {
    tokenizer["post_processor"] = {{"type", "RobertaProcessing"},
                                   {"cls", with_id(tokenizer, "<s>", path)},
                                   {"sep", with_id(tokenizer, "</s>", path)},
                                   {"trim_offsets", true},
                                   {"add_prefix_space", false}};
    add_special_tokens(tokenizer, {"<s>", "<pad>", "</s>", "<unk>", "<mask>"}, true);
  } else {
    add_special_tokens(tokenizer, {"<|endoftext|>"}, false);
  }
  return Json::of(std::move(tokenizer), path.string() + " and merges.txt");
}

}  // namespace

bool is_like_bert(std::string_view kind) {
  return kind.starts_with("BertTokenizer") || kind.starts_with("DistilBertTokenizer") ||
         kind.starts_with("ElectraTokenizer");
}

bool is_like_roberta(std::string_view kind) {
  return kind.starts_with("RobertaTokenizer") || kind.starts_with("BartTokenizer");
}

Json read_vocabulary_files(const std::filesystem::path& folder, const std::string& kind, const Json& config) {
  const bool is_bert = is_like_bert(kind);
  const auto expect_usual = [&](const char* key, bool is_usual) {
    if (!is_usual) config[key].fail("this setting is not supported in a folder without tokenizer.json");
  };
  for (const char* key : {"add_bos_token", "add_eos_token"}) expect_usual(key, !config[key].flag(false));
  for (const auto& [key, usual] : {std::pair{"cls_token", is_bert ? "[CLS]" : "<s>"},
                                   {"sep_token", is_bert ? "[SEP]" : "</s>"},
                                   {"unk_token", is_bert ? "[UNK]" : ""}})
    if (const Json token = config[key]; token && *usual != '\0')
      expect_usual(key, (token.is_text() ? token : token["content"]).text() == usual);
  if (exists(folder / "vocab.txt") && is_bert) return read_word_pieces(folder / "vocab.txt");
  if (exists(folder / "vocab.json") && (kind.starts_with("GPT2Tokenizer") || is_like_roberta(kind)))
    return read_byte_pairs(folder / "vocab.json", is_like_roberta(kind));
  fail(
      "{}: there is no tokenizer.json. Only the tokenizers of BERT, GPT-2 and RoBERTa are read from their "
      "vocabularies; for "
      "another, `save_pretrained` in transformers writes that file",
      folder.string());
}

}  // namespace weft::text
