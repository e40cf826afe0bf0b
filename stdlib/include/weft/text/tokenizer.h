#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/tensor.h"

namespace weft::text {

/// Which text of a pair loses tokens when the two are too long.
enum class Truncation : uint8_t {
  longest_first,  ///< the longer one, until they are level, and then both
  only_first,     ///< the first
  only_second     ///< the second, as for a question and its passage
};

/// How a text becomes tokens.
struct EncodeOptions {
  /// The most tokens, with the special ones around them. The rest of the text is dropped. 0 keeps it all.
  int64_t max_length = 0;
  Truncation truncation = Truncation::longest_first;  ///< for a pair
  bool add_special_tokens = true;                     ///< those around the text, such as [CLS] and [SEP]
  /// Whether a special token that the text spells out is only text. Otherwise it is recognised.
  bool split_special_tokens = false;
};

/// Where a token came from.
struct Offsets {
  int text = -1;  ///< 0 for the first text, 1 for the second, and -1 for a token that was added around them
  size_t begin = 0, end = 0;  ///< its bytes in that text, which are whole characters
};

/// The tokens of a text or of a pair.
struct Encoding {
  std::vector<int64_t> ids;       ///< their numbers in the vocabulary
  std::vector<int64_t> type_ids;  ///< the segment of each, as BERT takes it
  std::vector<Offsets> offsets;   ///< of each
};

/// Several encodings as the inputs of a model, padded to the longest.
struct Batch {
  Tensor input_ids;       ///< i64[texts, tokens]
  Tensor attention_mask;  ///< the same shape, with 1 for a token and 0 for padding
  Tensor token_type_ids;  ///< the same shape
  Tensor lengths;         ///< i64[texts], without the padding
};

/// A turn of a conversation.
struct Message {
  std::string role;     ///< as a rule "system", "user" or "assistant"
  std::string content;  ///< in UTF-8
};

/// How a conversation becomes a prompt.
struct ChatOptions {
  bool add_generation_prompt = true;  ///< whether it ends with the start of the assistant's turn
  /// A JSON object of further variables for the template, such as `{"enable_thinking": false}`.
  std::string variables = "{}";
};

/// A BPE, WordPiece or Unigram tokenizer, which gives the tokens of Hugging Face's `tokenizers`. It never
/// changes, so copies and threads share it.
///
///     const auto tokenizer = text::Tokenizer::load("bert-base-uncased");
///     const text::Batch batch = tokenizer.encode_batch({"A loom.", "Warp and weft."}, {.max_length = 512});
class Tokenizer {
 public:
  /// From a model's folder, a GGUF file, or one tokenizer.json alone. Throws, with the file and the member,
  /// for a part that is malformed or not supported.
  static Tokenizer load(const std::filesystem::path& path);
  /// From the text of a tokenizer.json or of `to_json`. Errors call it `name`.
  static Tokenizer parse(std::string_view json, const std::string& name = "tokenizer.json");
  /// All of it as one text, with what the other files of its folder have added.
  const std::string& to_json() const;
  /// Writes tokenizer.json and tokenizer_config.json, which `load` and `transformers` read.
  void save(const std::filesystem::path& folder) const;

  /// Throws unless `text` is UTF-8 of at most 256 MiB, or if the vocabulary has no way to write it.
  Encoding encode(std::string_view text, const EncodeOptions& options = {}) const;
  /// The same for two texts, such as a question and a passage.
  Encoding encode_pair(std::string_view first, std::string_view second,
                       const EncodeOptions& options = {}) const;
  /// Pads on the right, with the padding token, or else the end token, or else 0.
  Batch pad(const std::vector<Encoding>& encodings) const;
  /// Encodes each text, and pads them.
  Batch encode_batch(const std::vector<std::string>& texts, const EncodeOptions& options = {}) const;
  /// Bytes that form no character become U+FFFD.
  std::string decode(std::span<const int64_t> ids, bool skip_special_tokens = true) const;

  /// Whether its folder had a template for conversations.
  bool has_chat_template() const;
  /// The text that the template makes of a conversation, as `apply_chat_template` in `transformers` gives it.
  std::string chat_text(const std::vector<Message>& messages, const ChatOptions& options = {}) const;
  /// The tokens of that text. A special token that a message spells out stays text, so that it cannot end its
  /// turn.
  std::vector<int64_t> encode_chat(const std::vector<Message>& messages,
                                   const ChatOptions& options = {}) const;

  /// One more than the largest id.
  int64_t size() const;
  /// The id of a token as the vocabulary spells it, such as "##ing".
  std::optional<int64_t> find(const std::string& token) const;
  /// That spelling of an id, if it has one.
  std::optional<std::string> token(int64_t id) const;
  /// The id of the token with this role: "bos", "eos", "unk", "sep", "pad", "cls" or "mask".
  std::optional<int64_t> special(const std::string& role) const;
  /// The most tokens that its model takes, if the folder says so, and else 0.
  int64_t max_length() const;

 private:
  friend class TextStream;
  struct State;
  explicit Tokenizer(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// Decodes tokens as they come. It holds back the bytes of a character until that is whole.
class TextStream {
 public:
  /// For one text, from its first token on.
  explicit TextStream(Tokenizer tokenizer, bool skip_special_tokens = true);

  /// The text that this token completes. One that the tokenizer lacks has none, since vocabularies are often
  /// padded.
  std::string push(int64_t id);
  /// What was held back, at the end.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  bool skips_special_tokens_, is_first_ = true;
  int64_t spaces_to_drop_;
  std::string pending_;
};

}  // namespace weft::text
