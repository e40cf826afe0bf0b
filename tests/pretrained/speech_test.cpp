// Sound files, and generation by models with an encoder.

#include <numbers>

#include "fixtures.h"
#include "weft/media.h"
#include "weft/text.h"

using namespace weft;
using namespace weft::testing;

namespace {

std::string little_endian(uint64_t number, size_t bytes) {
  return {reinterpret_cast<const char*>(&number), bytes};
}

double tone(int64_t frame, int rate) {
  return 0.5 * std::sin(2 * std::numbers::pi * 440 * static_cast<double>(frame) / rate);
}

struct Wav {
  int rate, channels, bytes;
  bool is_float = false;
  bool is_streamed = false;  ///< whether its lengths were left unknown, as in a pipe

  /// A tenth of a second of the tone, after a chunk of an odd length.
  std::string contents() const {
    std::string data;
    for (int64_t i = 0; i < rate / 10 * channels; ++i) {
      const double x = tone(i / channels, rate);
      const int64_t level = std::llround(std::ldexp(x, 8 * bytes - 1)) + (bytes == 1 ? 128 : 0);
      data += little_endian(is_float ? std::bit_cast<uint32_t>(static_cast<float>(x)) : level, bytes);
    }
    const auto length = [&](size_t size) { return little_endian(is_streamed ? ~0U : size, 4); };
    const std::string body = "WAVEfmt " + little_endian(16, 4) + little_endian(is_float ? 3 : 1, 2) +
                             little_endian(channels, 2) + little_endian(rate, 4) +
                             little_endian(rate * channels * bytes, 4) + little_endian(channels * bytes, 2) +
                             little_endian(8 * bytes, 2) + "note" + little_endian(3, 4) +
                             std::string("abc\0", 4) + "data" + length(data.size()) + data;
    return "RIFF" + length(body.size()) + body;
  }
};

}  // namespace

TEST_CASE("a WAV file gives the same sound at any rate and depth") {
  const TemporaryFolder folder;
  for (const Wav& wav : std::vector<Wav>{{16000, 1, 2},
                                         {8000, 1, 1},
                                         {44100, 2, 2},
                                         {48000, 2, 3},
                                         {96000, 6, 4},
                                         {22050, 1, 4, true},
                                         {16000, 2, 2, false, true}}) {
    INFO(wav.rate, " Hz, ", wav.channels, " channels of ", wav.bytes, " bytes");
    const std::filesystem::path path = folder.write("tone.wav", wav.contents());
    const media::Audio whole = media::load_audio(path);
    CHECK(whole.rate == wav.rate);
    CHECK(whole.samples.shape() == Shape{wav.channels, wav.rate / 10});
    const Tensor mono = media::load_audio(path, {.rate = 16000, .mono = true}).samples;
    REQUIRE(mono.shape() == Shape{1, 1600});
    double worst = 0;
    for (int64_t i = 300; i < 1300; ++i)
      worst = std::max(worst, std::abs(mono.span<float>()[i] - tone(i, 16000)));
    CHECK(worst < (wav.bytes == 1 ? 1e-2 : 1e-4));
  }
  for (const std::string& contents :
       {std::string(), std::string("not a sound"), Wav{16000, 1, 2}.contents().substr(0, 30)})
    check_error("bad.wav: ", [&] { media::load_audio(folder.write("bad.wav", contents)); });
  check_error("absent.wav: ", [&] { media::load_audio(folder / "absent.wav"); });
}

TEST_CASE("a sound file that was cut short or never finished is refused, and one from a pipe is not") {
  const TemporaryFolder folder;
  const std::string whole = Wav{16000, 1, 2}.contents();
  const size_t data = whole.find("data") + 4;
  const auto stating = [&](uint32_t riff, uint32_t samples) {
    return std::string(whole)
        .replace(4, 4, little_endian(riff, 4))
        .replace(data, 4, little_endian(samples, 4));
  };
  const auto load = [&](const std::string& contents) {
    return media::load_audio(folder.write("tone.wav", contents)).samples;
  };
  check_error("truncated: its header states 3200 bytes, but there are 3198",
              [&] { load(whole.substr(0, whole.size() - 2)); });
  check_error("truncated", [&] { load(whole.substr(0, data + 4)); });
  for (const uint32_t riff : {0, 36}) check_error("interrupted recording", [&] { load(stating(riff, 0)); });
  const std::string chunks = whole.substr(12, 24) + "data" + little_endian(~0U, 4) + whole.substr(data + 4);
  const std::string rf64 = "RF64" + little_endian(~0U, 4) + "WAVEds64" + little_endian(28, 4) +
                           little_endian(40 + chunks.size(), 8) + little_endian(3200, 8) +
                           little_endian(1600, 8) + little_endian(0, 4) + chunks;
  check_values(load(rf64), load(whole), 0);
  check_error("truncated", [&] { load(rf64.substr(0, 2000)); });
  // Those of eSpeak, GStreamer and arecord.
  for (const uint32_t unknown : {0x7FFFF000U, 0x7FFF0000U, 0x80000000U})
    check_values(load(stating(unknown + 36, unknown)), load(whole), 0);
}

TEST_CASE("narrow weights leave the spectrogram exact, and Whisper's encoder eight bits") {
  const TensorMap tensors = case_of("speech");
  const auto features = [](Value x) {
    return models::log_mel_spectrogram(pad(unsqueeze(x, 0), {0, 12000}), 10);
  };
  for (const WeightType weights : {WeightType::bf16, WeightType::int8, WeightType::int4})
    check_values(jit(features, {.compile = {.weights = weights}})(tensors.at("samples")),
                 tensors.at("features"), 1e-4);

  const models::Model model = models::load(pretrained("WhisperForConditionalGeneration"));
  // The decoder's own projection of the encoded sound is the same in both, so only the encoder differs.
  std::vector<std::string> decoder;
  for (const auto& [name, weight] : model.named_parameters())
    if (name.find(".decoder.") != std::string::npos) decoder.push_back(weight.name());
  const Tensor sound = evaluate([&] { return pad(tensors.at("samples"), {0, 12000}); });
  const auto heard = [&](const Executable& executable) {
    Context context(executable);
    context.run("encode", {sound});
    return context.variable("memory.0.values").value();
  };
  const Tensor exact = heard(models::compile(model));
  const auto error = [&](const Executable& executable) {
    const Tensor found = heard(executable);
    return evaluate([&] { return max(abs(constant(found) - exact)); }).item<double>();
  };
  const CompileOptions options{.weights = WeightType::int4, .sensitive_weights = decoder};
  CHECK(error(models::compile(model, {}, options)) <
        error(compile(models::generation_graph(model), options)) / 4);
}

TEST_CASE("Whisper's features and text are those of transformers") {
  const TensorMap tensors = case_of("speech");
  const Tensor& samples = tensors.at("samples");
  check_values(
      evaluate([&] { return models::log_mel_spectrogram(pad(unsqueeze(samples, 0), {0, 12000}), 10); }),
      tensors.at("features"), 1e-4);

  const FolderCopy folder(pretrained("WhisperForConditionalGeneration"));
  copy(fixture("gpt2/tokenizer.json"), folder.path());
  const models::Model model = models::load(folder.path());
  models::Transcriber transcribe(model);
  const auto text_of = [&](const char* name) {
    return model.tokenizer().decode(tensors.at(name).span<int64_t>());
  };
  const std::string detected = transcribe(samples.span<float>());
  CHECK(detected == text_of("detected"));
  CHECK(transcribe(samples.span<float>(), {.language = "de", .translate = true}) == text_of("translated"));
  check_error("knows no language 'xx'", [&] { transcribe(samples.span<float>(), {.language = "xx"}); });
  CHECK(transcribe({}).empty());

  // The first window ends in silence, so it is as the sound alone. The second has all that is left.
  std::vector<float> longer(20000);
  std::ranges::copy(samples.span<float>(), longer.begin());
  const std::string both = transcribe(longer);
  CHECK(both.starts_with(detected));
  CHECK(both.size() > detected.size());
  check_error("takes sound, not text", [&] { text::Engine(models::compile(model)).generate("a"); });
}

TEST_CASE("T5 answers as in transformers") {
  const TensorMap tensors = case_of("speech");
  const Executable executable =
      models::compile(models::load(pretrained("T5ForConditionalGeneration")), {.chunk = 8});
  const std::vector<int64_t> tokens = tensors.at("t5/tokens").to_vector<int64_t>();
  text::Engine engine(executable);
  engine.generate(std::vector<int64_t>(30, 5), {.max_tokens = 3});
  const text::Completion answer =
      engine.generate(tensors.at("t5/source").to_vector<int64_t>(), {.max_tokens = 20});
  CHECK(std::ranges::equal(answer.tokens, tokens, {}, &text::Choice::token));

  text::Decoder decoder(executable);
  check_error("needs its source first", [&] { decoder.append(tokens); });
  decoder.encode(tensors.at("t5/source"));
  decoder.append(decoder.facts().start_tokens);
  const auto logits = decoder.append(std::span(tokens).first(tokens.size() - 1));
  check_values(Tensor::from(std::vector(logits.begin(), logits.end())),
               tensors.at("t5/logits").rows(std::ssize(tokens) - 1, std::ssize(tokens)).to_vector<double>(),
               1e-5);
}
