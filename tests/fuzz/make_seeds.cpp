// `make-fuzz-seeds FOLDER` writes small valid files into a folder for each format, for the fuzzer to start
// from. It fails unless each is accepted, since a seed that is refused at its first byte leads nowhere.

#include <fmt/core.h>
#include <zlib.h>

#include "fuzz/readers.h"
#include "weft/collectives.h"
#include "weft/media.h"
#include "weft/onnx.h"
#include "weft/runtime/fail.h"
#include "weft/runtime/files.h"
#include "weft/weft.h"

using namespace weft;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

Graph perceptron() {
  const Variable weight("weight", Tensor::from<float>({1, 2, 3, 4, 5, 6}, {3, 2}));
  Graph graph;
  const Value x =
      graph.input("x", f32, {2, 3}, {.axes = {batch_axis, ""}, .columns = {{"a"}, {"b"}, {"c", {"red"}}}});
  graph.output("y", softmax(relu(matmul(x, weight) + 1), -1), {.axes = {batch_axis, ""}});
  return graph;
}

Graph convolution() {
  const Variable filter("filter", Tensor(f32, {2, 1, 3, 3}));
  Graph graph;
  graph.output("y", max_pool2d(conv2d(graph.input("x", f32, {1, 1, 6, 6}), filter, {.padding = 1}), 2));
  return graph;
}

Graph control_flow() {
  Graph graph;
  const Value x = graph.input("x", f32, {3, 2});
  const Value last =
      scan([](Value h, Value row) { return std::pair{tanh(h + row), h}; }, zeros({2}), x).first;
  graph.output("y", cond(sum(last) > 0, [&] { return last * 2; }, [&] { return cumsum(last, 0); }));
  return graph;
}

Graph exchange() {
  const Variable total("total", Tensor(f32, {2}));
  Graph graph;
  assign(total, total + all_reduce(graph.input("x", f32, {2})));
  return graph;
}

void write_compressed(const fs::path& path, std::string_view contents) {
  gzFile file = gzopen(path.c_str(), "wb");
  if (file == nullptr || gzfwrite(contents.data(), contents.size(), 1, file) != 1 || gzclose(file) != Z_OK)
    fail("cannot write {}", path.string());
}

void write_seeds(const fs::path& folder) {
  const auto seed = [&](const char* format, const std::string& name) {
    create_directories(folder / format);
    return folder / format / name;
  };
  const auto plain_and_compressed = [&](const char* format, const std::string& name,
                                        std::string_view contents) {
    files::write(seed(format, name), contents);
    write_compressed(seed(format, name + ".gz"), contents);
  };

  using Named = std::pair<const char*, Graph (*)()>;
  for (const auto& [name, build] : {Named{"perceptron", perceptron}, Named{"convolution", convolution},
                                    Named{"control-flow", control_flow}, Named{"exchange", exchange}}) {
    const Graph graph = build();
    for (const char* target : {"cpu", "cuda"})
      compile(graph, {.target = target, .cpu = target == "cpu"s ? "native" : ""})
          .save(seed("artifact", fmt::format("{}-{}", name, target)));
    if (build != exchange) onnx::save(graph, seed("onnx", name));
  }

  for (const char* name : {"graph.mlir", "ops.mlir"})
    files::write(seed("graph", name), files::read(fs::path(WEFT_SAMPLES) / name));
  for (const fs::path& fitted : fs::directory_iterator(fs::path(WEFT_SAMPLES) / "estimators"))
    files::write(seed("estimator", fitted.filename()), files::read(fitted));

  const TensorMap tensors = {{"flags", Tensor(boolean, {3})},
                             {"halves", Tensor(f16, {2, 1, 3})},
                             {"empty", Tensor(i32, {0, 2})},
                             {"scalar", Tensor::scalar(1.5)}};
  for (const auto& [name, tensor] : tensors) save_npy(seed("npy", name), tensor);
  files::write(seed("npy", "column-major"),
               "\x93NUMPY\2\0\x39\0\0\0{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2)}\n12345678"s);
  media::save_npz(seed("npz", "stored"), tensors);
  media::save_npz(seed("npz", "compressed"), tensors, {.compress = true});
  for (const fs::path& image : fs::directory_iterator(fs::path(MEDIA) / "images"))
    files::write(seed("image", image.filename()), files::read(image));
  save_safetensors(seed("safetensors", "mixed"), tensors, {.metadata = {{"format", "pt"}}});

  plain_and_compressed("idx", "bytes", "\0\0\x08\2\0\0\0\2\0\0\0\3uvwxyz"s);
  plain_and_compressed("idx", "floats", "\0\0\x0d\1\0\0\0\2stuvwxyz"s);
  plain_and_compressed("cifar", "record", std::string(1 + 3 * 32 * 32, '\7'));
  const std::string stages =
      R"("added_tokens": [{"id": 3, "content": "<s>", "special": true, "lstrip": true}],
      "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}, {"type": "BertNormalizer"}]},
      "pre_tokenizer": {"type": "Metaspace", "replacement": "_"}, "decoder": {"type": "WordPiece"},
      "post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 3], "sep": ["<s>", 3]},
      "config": {"chat_template": "{% set n = namespace(i=0) %}{% for m in messages[::-1] if m.role %})"
      R"({% set n.i = n.i + 1 %}{{ m.content.split('a') | tojson ~ loop.last }}{% endfor %}"}})";
  for (const auto& [name, model] :
       {std::pair{"bpe", R"({"vocab": {"?": 0, "a": 1, "aa": 2}, "merges": ["a a"], "unk_token": "?"})"},
        {"word-piece", R"({"vocab": {"?": 0, "_a": 1, "##b": 2}, "unk_token": "?"})"},
        {"unigram", R"({"vocab": [["?", 0], ["a", -1.5], ["_b", -2]], "unk_id": 0})"}})
    files::write(seed("tokenizer", name), fmt::format(R"({{"model": {}, {})", model, stages));
  for (const char* name :
       {"blocks.gguf", "llama.gguf", "qwen3.gguf", "tokenizer.llama-bpe.gguf", "tokenizer.pieces.gguf"})
    files::write(seed("gguf", name), files::read(fs::path(PRETRAINED) / name));
  plain_and_compressed("csv", "commas", "age,\"height, m\",member\r\n31,1.8e0,true\r\nNA,\"1.65\",false\r\n");
  plain_and_compressed("csv", "semicolons", "\xef\xbb\xbfprice;count\n1.234,5;7\n-0,25;8\n");
  plain_and_compressed("csv", "utf-16", "\xff\xfex\0\t\0y\0\n\0\x31\0\t\0\x32\0\n\0"s);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) fail("usage: make-fuzz-seeds FOLDER");
  write_seeds(arguments[1]);
  for (const fs::path& format : fs::directory_iterator(arguments[1]))
    for (const fs::path& file : fs::directory_iterator(format)) {
      fmt::print("{}\n", file.string());
      testing::reader_of(format.filename().string())(files::read(file));
    }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
