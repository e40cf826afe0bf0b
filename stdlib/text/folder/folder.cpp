#include "folder.h"

#include "weft/runtime/files.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

#include "text/tokenizer/model.h"
#include "text/tokenizer/unicode.h"
#include "weft/runtime/fail.h"

namespace weft::text {
namespace {

/// The name of each, its key in the member "config", and its file.
constexpr std::array<std::array<const char*, 3>, 2> chat_templates{
    {{"default", "chat_template", "chat_template.jinja"},
     {"tool_use", "tool_use_template", "additional_chat_templates/tool_use.jinja"}}};

/// A token is written as its text, or as an object with its flags.
const std::string& content_of(const Json& token) {
  return token.is_text() ? token.text() : token["content"].text();
}

/// The added tokens of a tokenizer.json, to which more can be added.
class TokenList {
 public:
  explicit TokenList(const Json& tokenizer) : vocabulary_(tokenizer["model"]["vocab"]) {
    next_id_ = static_cast<int64_t>(tokenizer["model"]["vocab"].value().size());
    if (!tokenizer["added_tokens"]) return;
    for (const Json& token : tokenizer["added_tokens"].items())
      put(content_of(token), token["id"].index(), token, token["special"].flag(false));
  }

  bool contains(const std::string& content) const { return ids_.contains(content); }

  /// Adds a token, or replaces its flags by those of `source` if that is an object. As in `tokenizers`, a new
  /// one takes the next id, and that must be the id which the file states.
  void add(const std::string& content, const Json& source, bool is_special,
           std::optional<int64_t> stated = {}) {
    if (content.empty()) return;
    const int64_t id = contains(content) ? ids_.at(content) : vocabulary_.find(content).value_or(next_id_);
    if (stated && stated != id)
      source.fail(
          fmt::format("'{}' has the id {} here, but with tokenizer.json it gets {}", content, *stated, id));
    put(content, id, source, is_special);
  }

  nlohmann::json json() const {
    nlohmann::json list = nlohmann::json::array();
    for (const auto& [id, token] : tokens_) list.push_back(token);
    return list;
  }

 private:
  void put(const std::string& content, int64_t id, const Json& source, bool is_special) {
    nlohmann::json& token = tokens_[id] = {{"id", id}, {"content", content}, {"special", is_special}};
    for (const auto& [flag, otherwise] :
         {std::pair{"single_word", false}, {"lstrip", false}, {"rstrip", false}, {"normalized", !is_special}})
      token[flag] = source.is_object() ? source[flag].flag(otherwise) : otherwise;
    ids_[content] = id;
    next_id_ = std::max(next_id_, id + 1);
  }

  Vocabulary vocabulary_;
  std::map<std::string, int64_t> ids_;
  std::map<int64_t, nlohmann::json> tokens_;
  int64_t next_id_;
};

/// Those such as `eos_token` and the extra ones, in the order in which they get their ids. `preferred`
/// overrides `config`.
std::vector<Json> special_tokens(const Json& config, const Json& preferred) {
  std::vector<std::string> keys;
  keys.reserve(roles.size());
  for (const std::string_view role : roles) keys.push_back(fmt::format("{}_token", role));
  for (const auto& [key, value] : config.members())
    if (key.ends_with("_token") && value.is_text() && std::ranges::count(keys, key) == 0) keys.push_back(key);
  const auto setting = [&](const std::string& key) {
    return preferred.contains(key) ? preferred[key] : config[key];
  };
  std::vector<Json> tokens;
  for (const std::string& key : keys)
    if (const Json token = setting(key)) tokens.push_back(token);
  for (const char* key : {"extra_special_tokens", "additional_special_tokens"}) {
    const Json extra = setting(key);
    if (extra.is_array()) std::ranges::move(extra.items(), std::back_inserter(tokens));
    if (extra.is_object())
      for (const auto& [name, token] : extra.members()) tokens.push_back(token);
  }
  return tokens;
}

nlohmann::json added_tokens(const std::filesystem::path& folder, const Json& tokenizer, const Json& config,
                            const Json& preferred) {
  TokenList list(tokenizer);
  std::map<int64_t, std::pair<std::string, Json>> numbered;

  const Json decoder = config["added_tokens_decoder"];
  const std::vector<Json> specials = special_tokens(config, preferred);
  if (decoder) {
    for (const auto& [key, token] : decoder.members()) {
      int64_t id = 0;
      const char* end = key.data() + key.size();
      if (std::from_chars(key.data(), end, id) != std::from_chars_result{end, std::errc()})
        token.fail("expected an id as its key");
      numbered.emplace(id, std::pair(content_of(token), token));
    }
  } else {
    for (const auto& [content, id] : Json::read_optional(folder / "added_tokens.json").members())
      if (!list.contains(content)) numbered.emplace(id.index(), std::pair(content, id));
  }
  for (const auto& [id, entry] : numbered) {
    const auto& [content, source] = entry;
    const bool is_named = std::ranges::count(specials, content, content_of) > 0;
    list.add(content, source,
             source.is_object() ? source["special"].flag(false) || (is_named && !list.contains(content))
                                : is_named,
             id);
  }
  for (const Json& token : specials)
    if (!list.contains(content_of(token))) list.add(content_of(token), token, /*is_special=*/true);
  return list.json();
}

void set_prefix_space(nlohmann::json& pre_tokenizer, bool adds_space) {
  if (pre_tokenizer.contains("type") && pre_tokenizer["type"] == "ByteLevel")
    pre_tokenizer["add_prefix_space"] = adds_space;
  if (pre_tokenizer.contains("pretokenizers"))
    for (nlohmann::json& step : pre_tokenizer["pretokenizers"]) set_prefix_space(step, adds_space);
}

/// The tokenizer's class in `transformers`, or nothing if that takes tokenizer.json as it is.
std::string class_of(const Json& config, const std::string& family) {
  static const std::map<std::string, std::string> usual{{"bart", "BartTokenizer"},
                                                        {"bert", "BertTokenizer"},
                                                        {"distilbert", "DistilBertTokenizer"},
                                                        {"gpt2", "GPT2Tokenizer"},
                                                        {"roberta", "RobertaTokenizer"}};
  if (family == "mistral") return "";
  return config["tokenizer_class"].text(usual.contains(family) ? usual.at(family) : "");
}

/// For these classes, `transformers` takes the handling of spaces and of letter case from
/// tokenizer_config.json.
void settle_stages(const std::string& kind, const Json& tokenizer, const Json& config,
                   nlohmann::json& result) {
  const Json prefix = config["add_prefix_space"];
  if ((kind.empty() || is_like_bert(kind)) && tokenizer["normalizer"]["type"].text("") == "BertNormalizer")
    for (const auto& [setting, member] : {std::pair{"do_lower_case", "lowercase"},
                                          {"strip_accents", "strip_accents"},
                                          {"tokenize_chinese_chars", "handle_chinese_chars"}})
      if (config[setting]) result["normalizer"][member] = config[setting].flag(false);
  if ((kind.starts_with("GPT2Tokenizer") || is_like_roberta(kind)) && prefix)
    set_prefix_space(result["pre_tokenizer"], prefix.flag(false));
  if (kind.starts_with("LlamaTokenizer") && tokenizer["model"]["byte_fallback"].flag(false)) {
    const bool adds_space = prefix.flag(true);
    result["normalizer"] = nullptr;
    result["pre_tokenizer"] = {{"type", "Metaspace"},
                               {"replacement", "\u2581"},
                               {"prepend_scheme", !adds_space                    ? "never"
                                                  : config["legacy"].flag(false) ? "always"
                                                                                 : "first"},
                               {"split", false}};
    result["decoder"] = nlohmann::json::parse(R"({"type": "Sequence", "decoders": [
        {"type": "Replace", "pattern": {"String": "\u2581"}, "content": " "}, {"type": "ByteFallback"},
        {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]})");
    if (!adds_space) result["decoder"]["decoders"].erase(3);
  }
}

/// The template of this name: "default", or "tool_use" for conversations with tools. It may be empty.
std::string template_named(const std::string& name, const std::filesystem::path& file,
                           const Json& templates) {
  if (exists(file)) return read_utf8(file);
  if (!templates.is_array()) return name == "default" ? templates.text("") : "";
  for (const Json& each : templates.items())
    if (each["name"].text() == name) return each["template"].text();
  return "";
}

/// The member "config". A role that no file fills goes to the special token that usually has it.
nlohmann::json settings_of(const std::filesystem::path& folder, const Json& config, const Json& preferred,
                           const nlohmann::json& added) {
  static const std::multimap<std::string_view, std::string> usual{
      {"bos", "<s>"},   {"bos", "<|endoftext|>"}, {"eos", "</s>"},    {"eos", "<|endoftext|>"},
      {"unk", "[UNK]"}, {"unk", "<unk>"},         {"sep", "[SEP]"},   {"pad", "[PAD]"},
      {"pad", "<pad>"}, {"cls", "[CLS]"},         {"mask", "[MASK]"}, {"mask", "<mask>"}};
  nlohmann::json settings{{"split_special_tokens", config["split_special_tokens"].flag(false)},
                          {"truncation_side", config["truncation_side"].text("right")}};
  for (const std::string_view role : roles) {
    const std::string key = fmt::format("{}_token", role);
    if (const Json token = preferred.contains(key) ? preferred[key] : config[key])
      settings[key] = content_of(token);
    if (preferred.contains(key) || config.contains(key)) continue;
    for (auto [each, end] = usual.equal_range(role); each != end && !settings.contains(key); ++each)
      for (const nlohmann::json& token : added)
        if (token["content"] == each->second) settings[key] = each->second;
  }
  for (const Json& names : {config, config["extra_special_tokens"]})
    if (names.is_object())
      for (const auto& [key, token] : names.members())
        if (key.ends_with("_token") && token.is_text()) settings.emplace(key, token.text());
  // A tokenizer without a limit is saved with 1e30.
  if (const double most = config["model_max_length"].number(0); most >= 1 && most <= 1 << 24)
    settings["model_max_length"] = static_cast<int64_t>(most);
  for (const auto& [name, key, file] : chat_templates)
    if (const std::string source = template_named(name, folder / file, config["chat_template"]);
        !source.empty())
      settings[key] = source;
  return settings;
}

}  // namespace

std::string read_utf8(const std::filesystem::path& path) {
  const std::string text = files::read(path);
  try {
    expect_utf8(text);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
  return replaced(std::string_view(text).substr(text.starts_with("\uFEFF") ? 3 : 0), "\r\n", "\n");
}

Json read_folder(const std::filesystem::path& folder) {
  const Json config = Json::read_optional(folder / "tokenizer_config.json");
  const std::string family = Json::read_optional(folder / "config.json")["model_type"].text(""),
                    kind = class_of(config, family);
  const Json tokenizer =
      exists(folder / "tokenizer.json")
          ? Json::read(folder / "tokenizer.json")
          : read_vocabulary_files(folder, kind.empty() && family.empty() ? "BertTokenizer" : kind, config);
  // Where tokenizer_config.json numbers the tokens, the older files do not count.
  const Json preferred =
      config["added_tokens_decoder"] ? config : Json::read_optional(folder / "special_tokens_map.json");
  nlohmann::json result = tokenizer.value();
  result["added_tokens"] = added_tokens(folder, tokenizer, config, preferred);
  result["config"] = settings_of(folder, config, preferred, result["added_tokens"]);
  // For `transformers`, which leaves the types out once the class has lost its name.
  if (const Json names = config["model_input_names"])
    result["config"]["model_input_names"] = names.value();
  else if (is_like_bert(kind) && !kind.starts_with("Distil"))
    result["config"]["model_input_names"] = {"input_ids", "token_type_ids", "attention_mask"};
  settle_stages(kind, tokenizer, config, result);
  return Json::of(std::move(result), tokenizer.file_name());
}

void write_folder(nlohmann::json tokenizer, const std::filesystem::path& folder) {
  nlohmann::json config = tokenizer["config"];
  tokenizer.erase("config");
  // This class leaves tokenizer.json as it is, and the empty list keeps older files of the folder from
  // counting.
  config["tokenizer_class"] = "PreTrainedTokenizerFast";
  config["added_tokens_decoder"] = nlohmann::json::object();
  files::replace_in(folder, "tokenizer.json", tokenizer.dump());
  files::replace_in(folder, "tokenizer_config.json", config.dump(2));
  for (const auto& [name, key, file] : chat_templates)
    if (config.contains(key)) files::replace_in(folder, file, config[key].get<std::string>());
}

}  // namespace weft::text
