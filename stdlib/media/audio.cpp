#include <sndfile.h>
#include <soxr.h>

#include <cmath>
#include <memory>
#include <numeric>
#include <regex>

#include "weft/media.h"
#include "weft/runtime/fail.h"

namespace weft::media {
namespace {

constexpr int64_t max_samples = int64_t{1} << 30;
constexpr int max_rate = 768000;

/// Interleaved samples.
struct Frames {
  int64_t count() const { return std::ssize(samples) / channels; }

  std::vector<float> samples;
  int channels, rate;
};

/// libsndfile reads what there is of a WAV, RF64, W64, AIFF or AU file that was cut short, and tells only its
/// log.
void expect_whole(SNDFILE* file) {
  // A program that writes to a pipe cannot know the length, and states one near 2 or 4 GiB.
  constexpr double unknown = 0x7F000000;
  static const std::regex shortfall(R"((?:data|SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\))");
  char log[1 << 14] = "";
  sf_command(file, SFC_GET_LOG_INFO, log, sizeof log);
  std::cmatch sizes;
  if (!std::regex_search(log, sizes, shortfall)) return;
  if (const double stated = std::stod(sizes[1]); stated < unknown && stated > std::stod(sizes[2]))
    fail("the file is truncated: its header states {} bytes, but there are {}", sizes.str(1), sizes.str(2));
}

/// A header may state any length, so memory follows what is read.
Frames read_frames(const std::filesystem::path& path, bool mono) {
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file(sf_open(path.c_str(), SFM_READ, &info), sf_close);
  if (!file) fail("{}", sf_strerror(nullptr));
  expect_whole(file.get());
  if (info.seekable != 0 && info.frames != SF_COUNT_MAX && info.frames > max_samples / info.channels)
    fail("it has more than {} samples", max_samples);
  Frames frames{{}, mono ? 1 : info.channels, info.samplerate};
  constexpr int64_t piece = 4096;
  std::vector<float> buffer(piece * info.channels);
  for (int64_t count = piece; count == piece;) {
    count = sf_readf_float(file.get(), buffer.data(), piece);
    if (sf_error(file.get()) != SF_ERR_NO_ERROR) fail("{}", sf_strerror(file.get()));
    if ((frames.count() + count) * info.channels > max_samples)
      fail("it has more than {} samples", max_samples);
    const int group = info.channels / frames.channels;
    for (auto next = buffer.begin(); next != buffer.begin() + count * info.channels; next += group)
      frames.samples.push_back(std::accumulate(next, next + group, 0.0F) / static_cast<float>(group));
  }
  if (frames.samples.empty())
    fail("it has no samples, or its header states a length of 0, as after an interrupted recording");
  return frames;
}

Frames resampled(const Frames& given, int rate) {
  const int64_t count = (given.count() * rate + given.rate - 1) / given.rate;
  if (count * given.channels > max_samples) fail("at {} Hz it has more than {} samples", rate, max_samples);
  Frames result{std::vector<float>(count * given.channels), given.channels, rate};
  if (count == 0) return result;
  size_t made = 0;
  if (const soxr_error_t error =
          soxr_oneshot(given.rate, rate, given.channels, given.samples.data(), given.count(), nullptr,
                       result.samples.data(), count, &made, nullptr, nullptr, nullptr))
    fail("{}", error);
  result.samples.resize(made * given.channels);
  return result;
}

}  // namespace

Audio load_audio(const std::filesystem::path& path, const AudioOptions& options) try {
  if (options.rate < 0 || options.rate > max_rate)
    fail("the rate is {}, but must be from 0 to {}", options.rate, max_rate);
  Frames frames = read_frames(path, options.mono);
  if (frames.rate > max_rate) fail("its rate is {}, but may be at most {}", frames.rate, max_rate);
  if (options.rate > 0 && options.rate != frames.rate) frames = resampled(frames, options.rate);
  const Tensor samples = Tensor::uninitialized({f32, {frames.channels, frames.count()}});
  const std::span<float> all = samples.span<float>();
  for (size_t i = 0; i < all.size(); ++i)
    all[i % frames.channels * frames.count() + i / frames.channels] = frames.samples[i];
  return {samples, frames.rate};
} catch (const Error& error) {
  fail("{}: {}", path.string(), error.what());
}

}  // namespace weft::media
