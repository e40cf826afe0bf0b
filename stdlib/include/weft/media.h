#pragma once

// Sound files. Link `weft::media`.

#include <filesystem>

#include "weft/tensor.h"

namespace weft::media {

/// How a sound is read.
struct AudioOptions {
  int rate = 0;       ///< The samples in a second, up to 768,000. 0 keeps the file's.
  bool mono = false;  ///< Whether the channels are averaged into one.
};

/// A sound in memory.
struct Audio {
  Tensor samples;  ///< f32[channels, frames], with full scale from -1 to 1
  int rate = 0;    ///< the frames in a second
};

/// Reads a WAV file, or another that libsndfile reads, such as FLAC or Ogg. Throws for a file that is
/// damaged, or that has more than 2^30 samples before or after resampling.
///
///     const Tensor speech = media::load_audio("talk.wav", {.rate = 16000, .mono = true}).samples;
Audio load_audio(const std::filesystem::path& path, const AudioOptions& options = {});

}  // namespace weft::media
