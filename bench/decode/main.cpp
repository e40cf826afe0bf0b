// weft's side of bench/decode/run; worker.py describes the work and the protocol.
//
//     weft-bench-decode MODEL WEIGHTS CACHE DIR THREADS
//     weft-bench-decode probe THREADS    answers with the GB/s of a stream of reads

#include <fmt/core.h>

#include <chrono>
#include <iostream>
#include <numeric>
#include <set>

#include "../probe.h"
#include "weft/io.h"
#include "weft/models.h"
#include "weft/runtime/fail.h"
#include "weft/text.h"

using namespace weft;

namespace {

// As in rows.py.
constexpr int64_t context = 512, decode_from = 56, steps = 16, sequences = 16;

using Clock = std::chrono::steady_clock;
using Times = std::vector<double>;

double milliseconds(const std::function<void()>& work) {
  const auto start = Clock::now();
  work();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// The median of the times that `pass` adds, called at least once.
double median_over(double seconds, const std::function<void(Times&)>& pass) {
  Times times;
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  while (times.empty() || Clock::now() < deadline) pass(times);
  std::ranges::sort(times);
  return std::midpoint(times[(times.size() - 1) / 2], times[times.size() / 2]);
}

void serve(const std::function<std::string(double seconds)>& turn) {
  std::cout << "ready\n";
  for (double seconds = 0; std::cin >> seconds;) std::cout << turn(seconds) << '\n';  // reading flushes
}

Tensor checked_logits(text::Decoder& decoder, std::span<const int64_t> prompt) {
  std::vector<float> all;
  const auto keep = [&](std::span<const float> logits) {
    all.insert(all.end(), logits.begin(), logits.end());
  };
  keep(decoder.append(prompt));
  decoder.rewind(decode_from);
  for (const int64_t& token : prompt.subspan(decode_from, steps)) keep(decoder.append({&token, 1}));
  return Tensor::from(all, {1 + steps, std::ssize(all) / (1 + steps)});
}

/// Times the steps in which all sequences run. Each has a prompt of its own, which the engine finds again in
/// its cache.
void decode_together(text::Engine& engine, std::span<const int64_t> prompt, Times& times) {
  std::vector<int64_t> numbers;
  numbers.reserve(sequences);
  for (int64_t i = 0; i < sequences; ++i)
    numbers.push_back(
        engine.add({prompt.begin() + i, prompt.begin() + i + decode_from}, {.max_tokens = 4 * steps}));
  for (std::set<int64_t> started; std::ssize(started) < sequences;)
    for (const text::Update& update : engine.step()) started.insert(update.sequence);
  for (int64_t step = 0; step < steps; ++step)
    times.push_back(milliseconds([&] {
      if (std::ssize(engine.step()) != sequences) fail("a sequence has ended early");
    }));
  for (const int64_t number : numbers) engine.cancel(number);
}

void serve_model(const Executable& model, const Executable& server, const std::filesystem::path& folder,
                 int threads) {
  text::Decoder decoder(model, {.threads = threads});
  const std::vector<int64_t> prompt = load_npy(folder / "prompt.npy").to_vector<int64_t>();
  if (std::ssize(prompt) < decode_from + steps) fail("the prompt is too short");
  save_npy(folder / "result.weft.npy", checked_logits(decoder, prompt));
  text::Engine engine(server, {.threads = threads});
  serve([&](double seconds) {
    const double decode = median_over(seconds, [&](Times& times) {
      decoder.rewind(decode_from);
      for (const int64_t& token : std::span(prompt).subspan(decode_from, steps))
        times.push_back(milliseconds([&] { decoder.append({&token, 1}); }));
    });
    const double prefill = median_over(seconds, [&](Times& times) {
      decoder.rewind();
      times.push_back(milliseconds([&] { decoder.append(prompt); }));
    });
    const double batch = median_over(seconds, [&](Times& times) { decode_together(engine, prompt, times); });
    return fmt::format("{} {} {}", decode, prefill, batch);
  });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 3 && std::string_view(argv[1]) == "probe") {
    const int threads = std::stoi(argv[2]);
    serve([&](double seconds) { return fmt::format("{}", bench::read_bandwidth_gbs(threads, seconds)); });
    return 0;
  }
  const std::optional<WeightType> weights = argc == 6 ? parse_weight_type(argv[2]) : std::nullopt;
  const std::optional<DType> cache = argc == 6 ? parse_dtype(argv[3]) : std::nullopt;
  if (!weights || !cache) {
    std::cerr << "usage: weft-bench-decode MODEL WEIGHTS CACHE DIR THREADS, or probe THREADS; "
                 "bench/decode/run calls it\n";
    return 2;
  }
  // The rows name the type that is read, so f32 is not left in a narrower one of the file's.
  const models::Model model = models::load(argv[1], {.dtype = f32});
  const auto compiled = [&](int64_t count) {
    return models::compile(model, {.context = context, .cache = *cache, .sequences = count},
                           {.weights = *weights});
  };
  serve_model(compiled(1), compiled(sequences), argv[4], std::stoi(argv[5]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft-bench-decode: %s\n", error.what());
  return 1;
}
