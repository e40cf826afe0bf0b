// Damaged files, and external data.

#include <doctest/doctest.h>
#include <onnx/onnx_pb.h>

#include <random>

#include "support/comparison.h"
#include "text_model.h"

using namespace weft;
using namespace weft::testing;
namespace fs = std::filesystem;

namespace {

const char* const scaled =
    "(float[2] x) => (float[2] y) <float[2] weight = {2.0, 3.0}> { y = Mul(x, weight) }";

/// model/model.onnx, whose weight is somewhere else. There is a data.bin beside it, and another one level up.
struct ExternalData {
  ExternalData() {
    const float numbers[] = {0, 5, 7};
    fs::create_directories(folder / "model/inner");
    for (const char* name : {"data.bin", "model/data.bin", "model/inner/data.bin"})
      folder.write(name, {reinterpret_cast<const char*>(numbers), sizeof numbers});
  }

  weft::onnx::Model load(const std::string& location, const std::string& offset = "4") const {
    const auto edit = [&](::onnx::ModelProto& model) {
      ::onnx::TensorProto& tensor = *model.mutable_graph()->mutable_initializer(0);
      tensor.clear_float_data();
      tensor.set_data_location(::onnx::TensorProto::EXTERNAL);
      for (const auto& [key, value] : {std::pair("location", location), {"offset", offset}}) {
        auto& entry = *tensor.add_external_data();
        entry.set_key(key);
        entry.set_value(value);
      }
    };
    return weft::onnx::Model::load(folder.write("model/model.onnx", TextModel{scaled, 17, edit}.bytes()));
  }

  TemporaryFolder folder;
};

}  // namespace

TEST_CASE("external data is read from the model's folder and below") {
  const ExternalData data;
  for (const char* location : {"data.bin", "inner/data.bin", "inner/../data.bin"}) {
    const auto model = data.load(location);
    CHECK(model.files().size() == 2);
    CHECK(mismatch(run(model, {floats({1, 2})})[0], floats({5, 14})) == "");
  }
}

TEST_CASE("external data elsewhere, or out of bounds, is refused") {
  const ExternalData data;
  fs::create_symlink("../data.bin", data.folder / "model/link.bin");
  fs::create_directory_symlink("..", data.folder / "model/up");
  const std::vector<std::array<std::string, 3>> cases{
      {"../data.bin", "4", "not in the model's folder"},
      {"inner/../../data.bin", "4", "not in the model's folder"},
      {data.folder / "data.bin", "4", "not in the model's folder"},
      {"", "4", "not in the model's folder"},
      {"link.bin", "4", "links out of the model's folder"},
      {"up/data.bin", "4", "links out of the model's folder"},
      {"inner", "4", "not a file"},
      {"absent.bin", "4", "No such file"},
      {"data.bin", "8", "has only 12"},
      {"data.bin", "18446744073709551612", "has only 12"},
      {"data.bin", "-4", "the offset of its data is '-4'"},
  };
  for (const auto& each : cases) {
    const std::string message = error_of([&] { data.load(each[0], each[1]); });
    INFO(each[0], ": ", message);
    CHECK(message.find(each[2]) != std::string::npos);
    CHECK(message.find("tensor 'weight'") != std::string::npos);
  }
}

TEST_CASE("external data is read from Hugging Face's cache, but not from what else its links may reach") {
  // Where the repository's blobs of the model and of its data link to, if they are links.
  struct Layout {
    std::string model, data;
    bool is_read;
    std::string link = "../models--a--b/blobs/data";
  };
  for (const Layout& layout : {Layout{"", "", true},
                               {"hub/blobs/1f/model", "hub/blobs/c4/data", true},
                               {"", "hub/blobs/c4/data", true},
                               {"hub/blobs/1f/model", "", true},
                               {"hub/blobs/1f/model", "hub/token", false},
                               {"", "secret", false},
                               {"", "hub/models--c--d/blobs/data", false},
                               {"", "hub/blobs/c4/data", false, "../blobs/c4/data"}}) {
    INFO(layout.model, " and ", layout.data, " by ", layout.link);
    const ExternalData data;
    data.load("data.bin");
    const fs::path repository = data.folder / "hub/models--a--b", snapshot = repository / "snapshots/0/onnx";
    fs::create_directories(snapshot);
    fs::create_directories(repository / "blobs");
    const auto store = [&](const std::string& file, const fs::path& blob, const std::string& elsewhere) {
      const fs::path real = elsewhere.empty() ? blob : data.folder / elsewhere;
      fs::create_directories(real.parent_path());
      fs::rename(data.folder / file, real);
      if (real != blob) fs::create_symlink(real.lexically_relative(blob.parent_path()), blob);
    };
    store("model/model.onnx", repository / "blobs/model", layout.model);
    store("model/data.bin", repository / "blobs/data", layout.data);
    fs::create_symlink("../../../blobs/model", snapshot / "model.onnx");
    fs::create_symlink("../../../" + layout.link, snapshot / "data.bin");
    const auto load = [&] { return weft::onnx::Model::load(snapshot / "model.onnx"); };
    if (layout.is_read)
      CHECK(mismatch(run(load(), {floats({1, 2})})[0], floats({5, 14})) == "");
    else
      CHECK(error_of(load).find("links out of the model's folder") != std::string::npos);
  }
}

TEST_CASE("a file that is no model says what it is") {
  const TemporaryFolder folder;
  const auto message = [&](const std::string& bytes) {
    return doctest::String(
        error_of([&] { weft::onnx::Model::load(folder.write("model.onnx", bytes)); }).c_str());
  };
  CHECK(message("") == doctest::Contains("it has no graph"));
  CHECK(message("version https://git-lfs.github.com/spec/v1\n") == doctest::Contains("Git LFS pointer"));
  CHECK(message(TextModel{scaled}.bytes().substr(0, 40)) == doctest::Contains("cut short"));
}

TEST_CASE("a model with changed bytes is imported or refused") {
  const std::string bytes = TextModel{R"((float[1,2,4,4] x) => (float[1,2] y)
      <float[2,2,1,1] w = {1.0, 2.0, 3.0, 4.0}, int64[2] shape = {1, -1}> {
    c = Conv<strides = [2, 2], pads = [0, 0, 0, 0]>(x, w)
    t = Transpose<perm = [0, 1, 3, 2]>(c)
    p = MaxPool<kernel_shape = [2, 2]>(t)
    r = Reshape(p, shape)
    y = Softmax<axis = 1>(r)
  })"}
                                .bytes();
  const TemporaryFolder folder;
  std::mt19937 random(bytes.size());
  int refused = 0;
  constexpr int trials = 2000;
  for (int trial = 0; trial < trials; ++trial) {
    std::string changed = bytes;
    changed[random() % bytes.size()] = static_cast<char>(random() % (trial % 2 == 0 ? 8 : 256));
    refused +=
        !error_of([&] { weft::onnx::Model::load(folder.write("model.onnx", changed)).graph(); }).empty();
  }
  CHECK(refused > 0);
  CHECK(refused < trials);
}

TEST_CASE("a function's overload and defaults are read, whether or not ONNX's classes know these fields") {
  const auto edit = [](::onnx::ModelProto& model) {
    ::onnx::FunctionProto& leaky = *model.mutable_functions(0);
    ::onnx::AttributeProto slope;
    slope.set_name("slope");
    slope.set_type(::onnx::AttributeProto::FLOAT);
    ::onnx::AttributeProto& alpha = *leaky.mutable_node(0)->add_attribute() = slope;
    alpha.set_name("alpha");
    alpha.set_ref_attr_name("slope");
    slope.set_f(0.5);
    const auto field = [](int number, const std::string& bytes) {
      return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
    };
    REQUIRE(leaky.MergeFromString(field(11, slope.SerializeAsString()) + field(13, "leaky")));
    REQUIRE(model.mutable_graph()->mutable_node(0)->MergeFromString(field(8, "leaky")));
  };
  const TextModel model{R"((float[2] x) => (float[2] y) { y = local.F(x) }
    <domain: "local", opset_import: ["" : 17]> F (a) => (b) { b = LeakyRelu(a) }
    <domain: "local", opset_import: ["" : 17]> F (a) => (b) { b = Neg(a) })",
                        17, edit};
  CHECK(run(model.load(), {floats({-4, 3})})[0].to_vector<float>() == std::vector<float>{-2, 3});
}
