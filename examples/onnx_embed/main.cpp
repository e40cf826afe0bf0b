// Compiles MiniLM into one artifact, and embeds sequences of 1 to 512 tokens with it on eight threads.

#include <fmt/core.h>
#include <weft/onnx.h>
#include <weft/weft.h>

#include <atomic>
#include <chrono>
#include <future>

using namespace weft;

namespace {

constexpr int64_t max_tokens = 512;
constexpr int threads = 8;

/// One entry serves every length up to the bound.
void compile_encoder(const std::filesystem::path& source, const std::filesystem::path& artifact) {
  const auto bert = onnx::Model::load(source);
  Graph graph;
  const Value ids = graph.input("ids", i64, {1, max_tokens}, {.axes = {"", "tokens"}});
  const Value total = sum(bert({ids, ones_like(ids), zeros_like(ids)})[0], 1);
  graph.output("embedding", total / sqrt(sum(square(total))));
  compile(graph).save(artifact);
}

/// Stands in for a tokeniser.
Tensor sentence(int64_t tokens) {
  const Tensor ids(i64, {1, tokens});
  for (int64_t i = 0; i < tokens; ++i) ids.set(i, 2000 + (tokens + 37 * i) % 1000);
  return ids;
}

/// Needs only `weft::runtime`.
Tensor embed_all(const Executable& encoder) {
  const Tensor embeddings(f32, {max_tokens, encoder.entries()[0].outputs[0].type.shape[1]});
  std::atomic<int64_t> next = 1;
  const auto work = [&] {
    Context context(encoder, {.threads = 1});
    for (int64_t tokens = next++; tokens <= max_tokens; tokens = next++) {
      const Tensor inputs[] = {sentence(tokens)};
      const Tensor outputs[] = {embeddings.rows(tokens - 1, tokens)};
      context.run_into(inputs, outputs);
    }
  };
  std::vector<std::future<void>> workers(threads);
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
  return embeddings;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2 || argv[1][0] == '-') {
    std::fputs(
        "usage: onnx_embed MODEL.onnx\n"
        "The model is onnx/model.onnx of https://huggingface.co/Xenova/all-MiniLM-L6-v2.\n",
        stderr);
    return 2;
  }
  compile_encoder(argv[1], "minilm.weft");
  const auto start = std::chrono::steady_clock::now();
  const Tensor embeddings = embed_all(Executable::load("minilm.weft"));
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  save_npy("embeddings.npy", embeddings);
  fmt::print("embedded {} sequences with minilm.weft in {:.1f} s; wrote embeddings.npy\n", max_tokens,
             time.count());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "onnx_embed: %s\n", error.what());
  return 1;
}
