#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/nn/module.h"
#include "weft/text/tokenizer.h"

namespace weft::models {

/// What a model computes, which decides its head.
enum class Task : uint8_t {
  features,                 ///< the last states, [batch, tokens, width]
  sentence_embedding,       ///< those states pooled, [batch, width]
  sequence_classification,  ///< logits, [batch, labels]
  token_classification,     ///< logits, [batch, tokens, labels]
  question_answering,       ///< the logits of an answer's start and end, [batch, tokens, 2]
  masked_lm,                ///< the logits of each token, [batch, tokens, vocabulary]
  causal_lm,                ///< the logits of the token after each, in that shape
  seq2seq_lm,               ///< the same for the decoder's tokens
  image_classification      ///< logits, [batch, labels]
};

/// What `load` makes of a file.
struct LoadOptions {
  /// By default the one that the file was saved for. A head for classes or answers that the file lacks starts
  /// random.
  std::optional<Task> task;
  /// The names of the classes, for a new head. The file's own head stays if they are its own.
  std::vector<std::string> labels;
  /// The type of the weights. By default each stays as it is stored, and quantised ones stay packed and
  /// frozen.
  std::optional<DType> dtype;
  /// With `false` the matrices are mapped from the file, which may then not be written into while the model
  /// lives.
  bool copy = true;
};

/// The arguments of a model, under their names in `transformers`. The batch and the tokens may be bounded
/// axes, and each text may have its own length.
struct Inputs {
  std::optional<Value> input_ids;          ///< [batch, tokens]
  std::optional<Value> attention_mask;     ///< the same shape, with 0 for padding
  std::optional<Value> token_type_ids;     ///< the same shape; by default zeros
  std::optional<Value> pixel_values;       ///< [batch, channels, rows, columns], normalised
  std::optional<Value> input_features;     ///< [batch, mel bins, frames], as `log_mel_spectrogram` gives them
  std::optional<Value> decoder_input_ids;  ///< [batch, tokens]; without them the features are the encoder's
};

struct Pretrained;

/// A pretrained transformer with a head. It computes in f32, or in f64 if its weights are that. The linear
/// layers of every family are named "query", "key", "value", "out", "gate", "up" and "down"; GPT-2 has one
/// "query_key_value".
class Model : public nn::Module {
 public:
  /// What its `task` says. Throws for an input that its family does not take.
  Value operator()(const Inputs& inputs) const;
  /// The same with only its main input: tokens, pixels or a spectrogram.
  Value operator()(const Operand& input) const;

  /// All but the head.
  nn::Module backbone() const;
  /// As it was loaded.
  Task task() const;
  /// The name of each class, if it classifies.
  const std::vector<std::string>& labels() const;
  /// The most tokens of a text, which are those of its training where its positions set no limit.
  int64_t max_length() const;
  /// That of its folder or file. Throws if there is none, or if it was refused.
  const text::Tokenizer& tokenizer() const;

  /// Writes a folder that `load` and `from_pretrained` read, with the tokenizer. Throws if a `LoRA` is not
  /// merged.
  void save(const std::filesystem::path& folder) const;

 private:
  friend Pretrained;
  explicit Model(std::shared_ptr<const Pretrained> parts);

  std::shared_ptr<const Pretrained> parts_;
};

/// Loads a Hugging Face folder or a GGUF file, in eval mode. Throws, with the file and the member, for
/// anything that is malformed or not supported.
///
///     const models::Model model = models::load("all-MiniLM-L6-v2");
///     const auto embed = jit([&](Value ids, Value lengths) { return model(with_lengths(ids, 1, lengths));
///     });
Model load(const std::filesystem::path& path, const LoadOptions& options = {});

}  // namespace weft::models
