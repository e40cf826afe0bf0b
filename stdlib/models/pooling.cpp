#include "pooling.h"

#include <cmath>

#include "weft/runtime/fail.h"

namespace weft::models {
namespace {

/// Each mode with its flag in older files, in the order of their results.
constexpr std::pair<const char*, const char*> modes[] = {
    {"cls", "pooling_mode_cls_token"},
    {"max", "pooling_mode_max_tokens"},
    {"mean", "pooling_mode_mean_tokens"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {"weightedmean", "pooling_mode_weightedmean_tokens"},
    {"lasttoken", "pooling_mode_lasttoken"}};

Value pooled(const std::string& mode, const Value& states, const Value& is_token) {
  if (mode == "cls") return select(states, 1, 0);
  if (mode == "lasttoken") return last_state(states, is_token);
  const Value counts = unsqueeze(is_token, -1);
  if (mode == "max") return max(where(counts, states, -INFINITY), 1);
  Value weights = cast(counts, states.dtype());
  if (mode == "weightedmean") weights *= unsqueeze(arange(states.shape(1)) + 1, -1);
  const Value total = maximum(sum(weights, 1), 1e-9);
  return sum(states * weights, 1) / (mode == "mean_sqrt_len_tokens" ? sqrt(total) : total);
}

}  // namespace

Value last_state(const Value& states, const Value& is_token) {
  const Value places = arange(states.shape(1)), last = max(where(is_token, places, 0), 1, /*keepdim=*/true);
  return sum(where(unsqueeze(places == last, -1), states, 0), 1);
}

std::map<std::string, std::string> pooling_files(std::string_view mode, int64_t width) {
  // Older versions take the mean unless it is turned off, so each flag is stated.
  std::string flags;
  for (const auto& [name, flag] : modes) flags += fmt::format(R"(, "{}": {})", flag, name == mode);
  return {{"modules.json",
           R"([{"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"},
 {"idx": 1, "name": "1", "path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}])"},
          {"1_Pooling/config.json", fmt::format(R"({{"word_embedding_dimension": {}{}}})", width, flags)}};
}

SentencePooling::SentencePooling(const Source& source) {
  const auto listed = source.side_files.find("modules.json");
  if (listed == source.side_files.end()) {
    modes_ = {"mean"};
    return;
  }
  // The file is a list, and the reader takes objects.
  const Json modules =
      Json::parse("{\"modules\": " + listed->second + "}", source.path / "modules.json")["modules"];
  for (const Json& module : modules.items()) {
    const std::string& type = module["type"].text();
    const std::string path = module["path"].text("");
    if (type.ends_with(".Normalize") && !modes_.empty())
      normalizes_ = true;
    else if (type.ends_with(".Pooling") && path == "1_Pooling" &&
             source.side_files.contains("1_Pooling/config.json"))
      read_modes(source.json("1_Pooling/config.json"));
    else if (type.ends_with(".Pooling"))
      module["path"].fail("expected 1_Pooling, with a config.json in it");
    else if (!type.ends_with(".Transformer") || !path.empty())
      module["type"].refuse("a Transformer in the folder itself, then Pooling, and perhaps Normalize");
  }
  if (modes_.empty()) modules.fail("there is no Pooling");

  const Json settings = source.json("sentence_bert_config.json");
  max_length = settings["max_seq_length"].size(0);
  if (settings["do_lower_case"].flag(false)) settings["do_lower_case"].fail("this setting is not supported");
  if (const Json prompt = source.json("config_sentence_transformers.json")["default_prompt_name"])
    prompt.fail("weft adds no prompt; remove this setting, and put the prompt before each text");
}

void SentencePooling::read_modes(const Json& config) {
  if (const Json named = config["pooling_mode"]) {
    for (const Json& mode : named.is_array() ? named.items() : std::vector{named}) {
      if (std::ranges::none_of(modes, [&](const auto& known) { return mode.text() == known.first; }))
        mode.refuse("cls, max, mean, mean_sqrt_len_tokens, weightedmean or lasttoken");
      modes_.push_back(mode.text());
    }
  } else {
    for (const auto& [mode, flag] : modes)
      if (config[flag].flag(false)) modes_.emplace_back(mode);
  }
  if (modes_.empty()) config.fail("no mode of pooling is on");
}

Value SentencePooling::operator()(const Value& states, const Value& is_token) const {
  std::vector<Value> parts;
  parts.reserve(modes_.size());
  for (const std::string& mode : modes_) parts.push_back(pooled(mode, states, is_token));
  Value all = concat(parts, 1);
  if (normalizes_) all /= maximum(sqrt(sum(all * all, 1, /*keepdim=*/true)), 1e-12);
  return all;
}

}  // namespace weft::models
