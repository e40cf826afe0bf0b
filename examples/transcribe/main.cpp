// Writes down what is said in a sound file:
//     transcribe whisper-tiny talk.wav [int8]

#include <weft/media.h>
#include <weft/models.h>

#include <iostream>

using namespace weft;

int main(int argc, char** argv) try {
  const std::optional<WeightType> weights = argc == 4 ? parse_weight_type(argv[3]) : WeightType::unchanged;
  if (argc < 3 || argc > 4 || !weights) throw Error("usage: transcribe FOLDER SOUND_FILE [f16|int8|int4]");
  const media::Audio sound = media::load_audio(argv[2], {.rate = models::speech_rate, .mono = true});
  models::Transcriber transcribe(models::load(argv[1]), {.weights = *weights});
  std::cout << transcribe(sound.samples.span<float>()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
