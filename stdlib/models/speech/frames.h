#pragma once

#include <cstdint>

namespace weft::models {

/// In samples: the length of a frame of Whisper's spectrogram, and the distance from one to the next.
inline constexpr int64_t frame_length = 400, frame_step = 160;

}  // namespace weft::models
