#pragma once

#include <span>

#include "weft/models/generation.h"
#include "weft/text/decoder.h"

namespace weft::models {

/// The samples in a second of the sound that Whisper takes.
inline constexpr int speech_rate = 16000;

/// Whisper's features of [batch, samples], as [batch, mel_bins, samples / 160]. The model takes 30 seconds,
/// so pad a shorter sound with zeros.
Value log_mel_spectrogram(const Operand& samples, int64_t mel_bins = 80);

/// What a `Transcriber` writes.
struct TranscriptionOptions {
  std::string language;    ///< The code of the one that is spoken, such as "de". By default it is detected.
  bool translate = false;  ///< Whether the text is to be English, whatever is spoken.
};

/// Turns speech into text with Whisper, by greedy decoding. Use it from one thread at a time.
class Transcriber {
 public:
  /// Compiles the model. Throws unless it is a Whisper with its tokenizer.
  explicit Transcriber(const Model& model, const CompileOptions& options = {},
                       const ContextOptions& context = {});

  /// `samples` is one channel at `speech_rate`, from -1 to 1. A sound that is longer than the model takes is
  /// cut at its quietest moments.
  std::string operator()(std::span<const float> samples, const TranscriptionOptions& options = {});

 private:
  struct Settings;
  std::vector<int64_t> tokens_of(std::span<const float> window, std::vector<int64_t>& prompt,
                                 const TranscriptionOptions& options);

  std::shared_ptr<const Settings> settings_;
  text::Tokenizer tokenizer_;
  text::Decoder decoder_;
};

}  // namespace weft::models
