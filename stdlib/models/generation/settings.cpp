#include "settings.h"

namespace weft::models {
namespace {

/// Settings that are not applied, by the value that turns them off.
constexpr const char* off_at_one[] = {"encoder_repetition_penalty", "guidance_scale", "num_beams"};
constexpr const char* off_at_zero[] = {"encoder_no_repeat_ngram_size", "min_length", "min_new_tokens",
                                       "no_repeat_ngram_size", "penalty_alpha"};
constexpr const char* off_when_empty[] = {"bad_words_ids",
                                          "begin_suppress_tokens",
                                          "constraints",
                                          "dola_layers",
                                          "exponential_decay_length_penalty",
                                          "force_words_ids",
                                          "forced_bos_token_id",
                                          "forced_eos_token_id",
                                          "sequence_bias",
                                          "stop_strings",
                                          "suppress_tokens",
                                          "watermarking_config"};

}  // namespace

void expect_plain_decoding(const Json& settings, bool suppresses_tokens) {
  const auto expect_off = [&](const char* key, bool is_off) {
    if (!is_off) settings[key].fail("this setting is not supported; remove it to generate without it");
  };
  for (const char* key : off_at_one) expect_off(key, settings[key].number(1) == 1);
  for (const char* key : off_at_zero) expect_off(key, settings[key].number(0) == 0);
  for (const char* key : off_when_empty)
    expect_off(key, !settings[key] ||
                        (suppresses_tokens && std::string_view(key).ends_with("suppress_tokens")) ||
                        (settings[key].is_array() && settings[key].items().empty()));
  expect_off("token_healing", !settings["token_healing"].flag(false));
}

std::vector<int64_t> tokens_of(const Json& listed) {
  std::vector<int64_t> tokens;
  if (listed)
    for (const Json& token : listed.is_array() ? listed.items() : std::vector{listed})
      tokens.push_back(token.index());
  return tokens;
}

GenerationSettings::GenerationSettings(const Json& settings, const Json& config)
    : repetition_penalty(settings["repetition_penalty"].positive(1)) {
  const auto tokens = [&](const std::string& key) {
    return tokens_of(settings[key] ? settings[key] : config[key]);
  };
  start_tokens = tokens(config["is_encoder_decoder"].flag(false) ? "decoder_start_token_id" : "bos_token_id");
  end_tokens = tokens("eos_token_id");
}

}  // namespace weft::models
