// Input past a limit is refused before it takes memory, and weights are not copied on their way to the
// compiler.

#include <malloc.h>
#include <onnx/onnx_pb.h>
#include <sys/resource.h>
#include <zlib.h>

#include <fstream>

#include "frontend/expect.h"
#include "onnx_import/text_model.h"
#include "weft/data.h"
#include "weft/nn.h"
#include "weft/runtime/files.h"

using namespace std::string_literals;

namespace weft::testing {
namespace {

constexpr int64_t mebibyte = 1 << 20;

/// A figure of the process, such as "VmRSS:", in bytes.
int64_t status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) continue;
  int64_t kibibytes = 0;
  REQUIRE(static_cast<bool>(status >> kibibytes));
  return kibibytes << 10;
}

/// Checks that `read` gives this error while the process may grow by only 128 MiB.
void check_refused(std::string_view expected, const std::function<void()>& read) {
  rlimit before{};
  getrlimit(RLIMIT_DATA, &before);
  const rlimit cap{static_cast<rlim_t>(status_bytes("VmData:") + 128 * mebibyte), before.rlim_max};
  REQUIRE(setrlimit(RLIMIT_DATA, &cap) == 0);
  check_error(expected, read);
  setrlimit(RLIMIT_DATA, &before);
}

/// A file of this size that starts with `head`, and takes no room for the rest.
std::filesystem::path hollow(const TemporaryFolder& folder, const char* name, const std::string& head,
                             int64_t size) {
  std::filesystem::path path = folder.write(name, head);
  resize_file(path, size);
  return path;
}

/// gzip of so many mebibytes of zeros, each a member of its own.
std::string bomb(int mebibytes) {
  const TemporaryFolder folder;
  gzFile file = gzopen((folder / "a").c_str(), "wb");
  gzwrite(file, std::string(mebibyte, '\0').data(), mebibyte);
  gzclose(file);
  const std::string member = files::read(folder / "a");
  std::string all;
  for (int i = 0; i < mebibytes; ++i) all += member;
  return all;
}

std::string npy(const std::string& shape) {
  const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (" + shape + ")}\n";
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header;
}

TEST_CASE("tensor files past a limit") {
  const TemporaryFolder folder;
  std::string ones;
  for (int i = 0; i < 33; ++i) ones += "1,";
  check_refused("32", [&] { load_npy(folder.write("rank.npy", npy(ones) + "abcd")); });
  check_refused("too large", [&] { load_npy(folder.write("size.npy", npy("16777217, 16777216"))); });
  check_refused("expected", [&] { load_npy(folder.write("short.npy", npy("1000000000,"))); });
  check_refused("the limit is 65535",
                [&] { load_npy(hollow(folder, "a.npy", "\x93NUMPY\2\0\0\0\0\x40"s, 2048 * mebibyte)); });
  check_refused("at most 100000000 bytes", [&] {
    load_safetensors(hollow(folder, "a.safetensors", "\0\0\0\x40\0\0\0\0{"s, 2048 * mebibyte));
  });
}

TEST_CASE("data sets past a limit") {
  const TemporaryFolder folder;
  const std::string zeros = bomb(1025);
  check_refused("more than the limit of 17179869184 bytes",
                [&] { data::load_idx(folder.write("a.idx", "\0\0\x0d\2\0\2\0\0\0\1\0\0"s)); });
  check_refused("more than the limit of 1073741824 bytes", [&] {
    data::load_cifar10(folder.write("test_batch.bin.gz", zeros).parent_path(), data::Split::test);
  });
  check_refused("more than the limit of 268435456 bytes",
                [&] { data::read_csv(folder.write("a.csv.gz", zeros), {.max_bytes = 256 * mebibyte}); });
}

TEST_CASE("a file that is counted first is read whole") {
  const TemporaryFolder folder;
  std::string records(6000 * 3073, '\0');
  records[records.size() - 3073] = 7;
  const data::Dataset all =
      data::load_cifar10(folder.write("test_batch.bin", records).parent_path(), data::Split::test);
  CHECK(all.size() == 6000);
  CHECK(all.targets.get(5999).as<int>() == 7);
}

TEST_CASE("graph text past a limit") {
  const TemporaryFolder folder;
  check_refused("the limit is 268435456",
                [&] { Graph::load(hollow(folder, "a.mlir", "module {", 257 * mebibyte)); });
  check_refused("nest more than 160 deep",
                [&] { Graph::load(folder.write("b.mlir", std::string(mebibyte, '['))); });
}

TEST_CASE("ONNX models past a limit") {
  const TemporaryFolder folder;
  check_refused("at most 2 GiB", [&] { onnx::Model::load(hollow(folder, "a.onnx", "", 2048 * mebibyte)); });

  // Each function calls the next twice.
  std::string doubling = "(float x) => (float y) { y = local.F0(x) }";
  for (int i = 0; i < 40; ++i)
    doubling += fmt::format(
        R"( <domain: "local", opset_import: ["local" : 1]> F{0} (a) => (c) {{ b = local.F{1}(a) c = local.F{1}(b) }})",
        i, i + 1);
  check_refused("more than the limit of 1000000 nodes", [&] { TextModel{doubling}.load(); });

  const auto add_sparse = [](::onnx::ModelProto& model) {
    auto* sparse = model.mutable_graph()->add_sparse_initializer();
    sparse->add_dims(int64_t{1} << 30);
    sparse->mutable_values()->set_data_type(::onnx::TensorProto::FLOAT);
    sparse->mutable_values()->add_dims(0);
    sparse->mutable_indices()->set_data_type(::onnx::TensorProto::INT64);
    sparse->mutable_indices()->add_dims(0);
  };
  check_refused("more than the limit of 2 GiB",
                [&] { TextModel{"(float x) => (float y) { y = Relu(x) }", 17, add_sparse}.load(); });
}

constexpr int64_t width = 2048, layers = 12, weight_bytes = layers * width * width * 4;

/// How far the process grows at the most while `action` runs, in copies of the weights.
double copies_held(const std::function<void()>& action) {
  malloc_trim(0);
  REQUIRE(static_cast<bool>(std::ofstream("/proc/self/clear_refs") << "5" << std::flush));  // resets the peak
  const int64_t before = status_bytes("VmRSS:");
  action();
  return static_cast<double>(status_bytes("VmHWM:") - before) / weight_bytes;
}

Graph large_graph() {
  Graph graph;
  Value x = graph.input("x", f32, {8, width});
  for (int i = 0; i < layers; ++i) x = relu(nn::Linear(width, width)(x));
  graph.output("y", x);
  return graph;
}

TEST_CASE("weights are held once while a model is built or read, and compiled") {
  const TemporaryFolder folder;
  evaluate([] { return matmul(noise({8, 8}, 1), noise({8, 8}, 2)); });  // pages LLVM in
  CHECK(copies_held([] { compile(large_graph()); }) < 1.3);
  large_graph().save(folder / "a.mlir");
  onnx::save(large_graph(), folder / "a.onnx");
  CHECK(copies_held([&] { compile(Graph::load(folder / "a.mlir")); }) < 1.3);
  CHECK(copies_held([&] { compile(onnx::Model::load(folder / "a.onnx").graph()); }) < 1.3);
  // Beside them, `save` holds the packed form that goes into the file.
  CHECK(copies_held([&] { compile(Graph::load(folder / "a.mlir")).save(folder / "a.weft"); }) < 2.3);
}

TEST_CASE("the forms of a jit function share one prepared copy of variables and of captured tensors") {
  evaluate([] { return matmul(noise({8, 8}, 1), noise({8, 8}, 2)); });
  std::vector<Tensor> weights;
  std::vector<Variable> variables;
  for (int i = 0; i < layers / 2; ++i) {
    weights.push_back(Tensor::full({f32, {width, width}}, 0x1p-11));
    weights.back().set(i, 0);
    variables.emplace_back("weight", weights.back());
  }
  const auto model = jit([&](Value x) {
    for (size_t i = 0; i < weights.size(); ++i) x = matmul(matmul(x, variables[i]), weights[i]);
    return x;
  });
  // Half a copy is the graphs' own of the tensors.
  CHECK(copies_held([&] {
          for (const int64_t rows : {1, 2, 5, 8}) model(Tensor(f32, {rows, width}));
        }) < 1.8);
}

}  // namespace
}  // namespace weft::testing
