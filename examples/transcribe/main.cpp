// Writes down what is said in a sound file:
//     transcribe whisper-tiny talk.wav

#include <weft/media.h>
#include <weft/models.h>

#include <iostream>

using namespace weft;

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: transcribe FOLDER SOUND_FILE");
  const media::Audio sound = media::load_audio(argv[2], {.rate = models::speech_rate, .mono = true});
  models::Transcriber transcribe(models::load(argv[1]));
  std::cout << transcribe(sound.samples.span<float>()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
