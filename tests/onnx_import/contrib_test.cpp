// The ops of ONNX Runtime's own domain. make_contrib_fixtures.py writes the models and that runtime's
// results.

#include <onnx/onnx_pb.h>

#include <set>

#include "frontend/expect.h"
#include "support/devices.h"
#include "support/random_tensors.h"
#include "text_model.h"
#include "weft/inspect.h"
#include "weft/io.h"

using namespace weft;
using namespace weft::testing;
using weft::onnx::GraphOptions;
using weft::onnx::Model;

namespace {

const std::filesystem::path fixtures = WEFT_CONTRIB_FIXTURES;

struct Fixture {
  explicit Fixture(std::string stem)
      : name(std::move(stem)), model(Model::load(fixtures / (name + ".onnx"))) {
    static const TensorMap tensors = load_safetensors(fixtures / "tensors.safetensors");
    for (const auto& input : model.inputs()) inputs.push_back(tensors.at(name + "/" + input.name));
    for (const auto& output : model.outputs()) expected.push_back(tensors.at(name + "/" + output.name));
  }

  GraphOptions exact() const {
    GraphOptions options;
    for (size_t i = 0; i < inputs.size(); ++i) options.shapes[model.inputs()[i].name] = inputs[i].shape();
    return options;
  }

  GraphOptions bounded() const {
    const std::map<std::string, std::pair<int64_t, int64_t>> ranges{
        {"b", {1, 5}}, {"s", {1, 4}}, {"p", {0, 9}}, {"t", {1, 13}}};
    GraphOptions options;
    for (const auto& input : model.inputs())
      for (const auto& axis : input.shape.value_or(std::vector<weft::onnx::Dimension>()))
        if (!axis.symbol.empty()) options.bounds[axis.symbol] = ranges.at(axis.symbol);
    return options;
  }

  void check(const GraphOptions& options, const Device& device) const {
    INFO(name, " on ", device.name);
    const std::vector<Tensor> found = Context(compile(model.graph(options), device.options)).run(inputs);
    REQUIRE(found.size() == expected.size());
    for (size_t i = 0; i < found.size(); ++i) {
      REQUIRE(found[i].type() == expected[i].type());
      check_values(found[i], expected[i], found[i].dtype() == f16 ? 3e-3 : 1e-5);
    }
  }

  std::string name;
  Model model;
  std::vector<Tensor> inputs, expected;
};

std::vector<Fixture> all_fixtures() {
  std::set<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(fixtures))
    if (file.path().extension() == ".onnx") names.insert(file.path().stem());
  REQUIRE(names.size() > 30);
  return {names.begin(), names.end()};
}

/// An initializer of random bytes or scales.
struct Weight {
  std::string name;
  int type;
  Shape shape;
};
constexpr int floats_type = 1, bytes_type = 2, signed_type = 3, halves_type = 10, uint4_type = 21;

TextModel contrib_model(const std::string& text, const std::vector<Weight>& weights = {}) {
  return {text, 21, [=](::onnx::ModelProto& model) {
            auto* opset = model.add_opset_import();
            opset->set_domain("com.microsoft");
            opset->set_version(1);
            for (const auto& [name, type, shape] : weights) {
              const Tensor data =
                  type == floats_type || type == halves_type
                      ? noise(shape, 0, type == floats_type ? f32 : f16)
                      : RandomTensors(name)({u8, {element_count(shape) / (type == uint4_type ? 2 : 1)}},
                                            {0, 255});
              auto* tensor = model.mutable_graph()->add_initializer();
              tensor->set_name(name);
              tensor->set_data_type(type);
              for (const int64_t extent : shape) tensor->add_dims(extent);
              tensor->set_raw_data(reinterpret_cast<const char*>(data.raw()), data.bytes());
            }
          }};
}

std::string schedules_of(const Graph& graph, const CompileOptions& options = {}) {
  std::string schedules;
  for (const Report::Kernel& kernel : report(graph, options).kernels) schedules += kernel.schedule;
  return schedules;
}

}  // namespace

TEST_CASE("each op gives ONNX Runtime's results, at exact sizes and within bounds") {
  for (uint64_t turn = 0; const Fixture& each : all_fixtures()) {
    each.check(each.exact(), devices()[deal(devices(), turn++)]);
    each.check(each.bounded(), devices()[deal(devices(), turn++)]);
  }
}

// ONNX Runtime has these forms only on GPUs.
TEST_CASE("MultiHeadAttention takes its operands packed too") {
  const Model model =
      contrib_model(R"((float[2,3,2,3,4] all) => (float[2,3,8] apart, float[2,3,8] two, float[2,3,8] three)
      <int64[3] joined = {2, 3, 8}> {
        a, b, c = Split<axis = 3, num_outputs = 3>(all)
        q = Reshape(a, joined)  k = Reshape(b, joined)  v = Reshape(c, joined)  kv = Concat<axis = 3>(b, c)
        apart = com.microsoft.MultiHeadAttention<num_heads = 2>(q, k, v)
        two = com.microsoft.MultiHeadAttention<num_heads = 2>(q, kv)
        three = com.microsoft.MultiHeadAttention<num_heads = 2>(all) })")
          .load();
  const std::vector<Tensor> found = run(model, {noise({2, 3, 2, 3, 4}, 0)});
  check_values(found[1], found[0]);
  check_values(found[2], found[0]);
}

TEST_CASE("gradients agree with differences") {
  for (const char* name : {"bits_zero_points", "bits_two", "nf4", "attention_past", "heads_past",
                           "rotary_part", "grouped_padded_prompts", "grouped_buffer", "grouped_sinks",
                           "skip_norm", "skip_simplified_norm", "fast_gelu", "convolution"}) {
    INFO(name);
    const Fixture each(name);
    const auto output = [&](const Value& x) {
      std::vector<Value> inputs{x};
      for (size_t i = 1; i < each.inputs.size(); ++i) inputs.push_back(constant(each.inputs[i]));
      return each.model(inputs)[0];
    };
    const Tensor &x = each.inputs[0], direction = noise(x.shape(), 1),
                 weights = noise(each.expected[0].shape(), 2);
    const auto loss = [&](const Value& at) { return sum(output(at) * constant(weights)); };
    const auto slopes = jit([&](Value at, Value way) {
      constexpr double step = 0.01;
      return stack(
          {sum(grad(loss(at), at) * way), (loss(at + way * step) - loss(at - way * step)) / (2 * step)});
    });
    const std::vector<float> both = slopes(x, direction).to_vector<float>();
    CHECK(std::abs(both[0]) > 0.01);
    CHECK(both[0] == doctest::Approx(both[1]).epsilon(2e-3));
  }
}

TEST_CASE("a model of integer ops has the gradient of its float model, but where a code saturates") {
  // It multiplies by 1.5, and then the largest of each window by 0.5 and by 1.5.
  const Model model = contrib_model(R"((float[1,1,2,4] x) => (float[1,1] y)
      <float s = {0.5}, uint8 z = {10}, int8 zero = {0}, int8[1,1,1,1] w = {1}, int8[2,1] v = {1, 3}> {
    q = QuantizeLinear(x, s, z)
    a = QLinearConv(q, s, z, w, s, zero, s, z)
    b = com.microsoft.QLinearAdd(a, s, z, q, s, z, s, z)
    c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
    d = Flatten(c)
    e = com.microsoft.QGemm(d, s, z, v, s, zero, , s, z)
    y = DequantizeLinear(e, s, z) })")
                          .load();
  const auto slope = jit([&](Value x) { return grad(sum(model({x})[0]), x); });
  check_values(slope(floats({1, 2, 0, 1, 0, 1, 4, 2}, {1, 1, 2, 4})), {0, 0.75, 0, 0, 0, 0, 2.25, 0});
  check_values(slope(floats({-9, -9, 0, 1, -9, -9, 4, 2}, {1, 1, 2, 4})), {0, 0, 0, 0, 0, 0, 2.25, 0});
}

TEST_CASE("the gradient passes straight through dynamic quantisation") {
  for (const char* nodes :
       {"y = com.microsoft.DynamicQuantizeMatMul(x, w, s, z)",
        "q, t, u = DynamicQuantizeLinear(x)  y = com.microsoft.MatMulIntegerToFloat(q, w, t, s, u, z)",
        "q, t, u = DynamicQuantizeLinear(x)  i = MatMulInteger(q, w, u, z)  f = Cast<to = 1>(i)  m = Mul(t, "
        "s)  y = Mul(f, m)"}) {
    const Model model = contrib_model(fmt::format("(float[1,2] x) => (float[1,2] y) <uint8[2,2] w = {{1, 2, "
                                                  "5, 9}}, float s = {{0.5}}, uint8 z = {{1}}> {{ {} }}",
                                                  nodes))
                            .load();
    check_values(jit([&](Value x) { return grad(sum(model({x})[0]), x); })(floats({0.3, -1}, {1, 2})),
                 {0.5, 6});
  }
}

TEST_CASE("weights and biases train, but scales and tables of angles do not") {
  const std::map<std::string, std::vector<std::string>> trained{{"attention_past", {"x1", "x2"}},
                                                                {"bits_zero_points", {"x5"}},
                                                                {"grouped_sinks", {"x11"}},
                                                                {"rotary_offset", {}},
                                                                {"nf4", {}},
                                                                {"skip_norm", {"x2", "x3", "x4"}},
                                                                {"dynamic_lstm", {"x3"}}};
  for (const auto& [name, expected] : trained) {
    INFO(name);
    std::vector<std::string> found;
    for (const Variable& each : Fixture(name).model.parameters()) found.push_back(each.name());
    CHECK(found == expected);
  }
}

TEST_CASE("quantised weights stay packed, and one row streams them") {
  constexpr int64_t channels = 1024, depth = 512;
  const auto product = [](std::string_view nodes) {
    return fmt::format("(float[n,512] x) => (float[n,1024] y) {{ {} }}", nodes);
  };
  const auto of_bits = [&](int bits) {
    return contrib_model(
        product(fmt::format(
            "y = com.microsoft.MatMulNBits<K = 512, N = 1024, block_size = 32, bits = {}>(x, w, s, z)",
            bits)),
        {{"w", bytes_type, {channels, 16, 4 * bits}},
         {"s", floats_type, {channels, 16}},
         {"z", bytes_type, {channels, 2 * bits}}});
  };
  const std::vector<TextModel> models{
      of_bits(2), of_bits(4), of_bits(8),
      contrib_model(
          product(
              "y = com.microsoft.MatMulBnb4<K = 512, N = 1024, block_size = 64, quant_type = 1>(x, w, s)"),
          {{"w", bytes_type, {channels * depth / 2}}, {"s", floats_type, {channels * 8}}}),
      contrib_model(product("d = DequantizeLinear<axis = 0, block_size = 128>(w, s, z)  y = MatMul(x, d)"),
                    {{"w", uint4_type, {depth, channels}},
                     {"s", floats_type, {4, channels}},
                     {"z", uint4_type, {4, channels}}}),
      // The embedding is tied to the output layer.
      contrib_model(R"((int64[n] ids) => (float[n,1024] y) <int64[2] rows = {1024, 256}> {
          table = Reshape(w, rows)
          x = com.microsoft.GatherBlockQuantized<block_size = 32>(table, ids, s)
          y = com.microsoft.MatMulNBits<K = 512, N = 1024, block_size = 32>(x, w, s) })",
                    {{"w", bytes_type, {channels, 16, 16}}, {"s", floats_type, {channels, 16}}})};
  for (const TextModel& each : models) {
    INFO(each.text);
    const Graph graph = each.load().graph({.dims = {{"n", {1, 4}}}});
    CHECK(count_in(schedules_of(graph), "the weight streams") == 1);
    for (const char* target : {"cpu", "opencl"}) {
      INFO(target);
      const Executable executable = compile(graph, {.target = target});
      const TemporaryFolder folder;
      executable.save(folder / "model.weft");
      CHECK(file_size(folder / "model.weft") < 1.3 * each.bytes().size());
      for (const size_t entry : {0, 1}) CHECK(executable.statistics(entry).arena_bytes < 1 << 16);
    }
  }
}

TEST_CASE("weights of dynamic quantisation stay bytes") {
  const TextModel model = contrib_model(
      "(float[4,512] x) => (float[4,1024] y) { y = com.microsoft.DynamicQuantizeMatMul(x, w, s, z) }",
      {{"w", signed_type, {512, 1024}}, {"s", floats_type, {1024}}, {"z", signed_type, {1024}}});
  const TemporaryFolder folder;
  compile(model.load().graph()).save(folder / "model.weft");
  CHECK(file_size(folder / "model.weft") < 1.3 * model.bytes().size());
}

TEST_CASE("four bits with scales of f16 reach tensor cores") {
  const Graph graph =
      contrib_model(
          "(float16[4,256] x) => (float16[4,64] y) { y = com.microsoft.MatMulNBits<K = 256, N = 64, "
          "block_size = 32>(x, w, s, z) }",
          {{"w", bytes_type, {64, 8, 16}}, {"s", halves_type, {64, 8}}, {"z", bytes_type, {64, 4}}})
          .load()
          .graph();
  CHECK(count_in(schedules_of(graph, {.target = "cuda"}), "streams to mma.sync") == 1);
}

TEST_CASE("a padded query among grouped heads makes no other read the padding of the values") {
  const Model model =
      contrib_model(
          R"((float[3,s,192] x, float[3,1,p,32] past, int32[3] ends, int32 total) => (float[3,s,128] y) {
      y = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 1, local_window_size = 3>(x, , , past, past, ends, total) })")
          .load();
  Context context(compile(model.graph({.bounds = {{"s", {1, 7}}, {"p", {0, 18}}}})));
  const auto attend = [&](int64_t tokens, int64_t past, double filler) {
    return context.run(
        {Tensor::full({f32, {3, tokens, 192}}, filler), Tensor::full({f32, {3, 1, past, 32}}, filler),
         Tensor::full({i32, {3}}, tokens + past - 1), Tensor::full({i32, {}}, tokens + past)})[0];
  };
  for (const int64_t tokens : {2, 5}) {
    attend(7, 18, NAN);  // which stays in the padding of the next run
    const Tensor y = attend(tokens, 3, 2);
    check_values(y, std::vector<double>(y.size(), 2));
  }
}

TEST_CASE("a decoder whose mask counts the past too has an entry for one token") {
  const Fixture each("grouped_window");
  GraphOptions options = each.bounded();
  options.bounds.erase("b");
  options.dims["b"] = {1};
  const Executable executable = compile(each.model.graph(options));
  REQUIRE(executable.entries().size() == 2);
  CHECK(std::ranges::count_if(executable.entries(), [](const Signature& entry) {
          return entry.inputs.back().type.shape == Shape{1, 2, 1, 13};
        }) == 1);
}

TEST_CASE("lengths that do not fit the cache fail the run") {
  Fixture each("grouped_buffer");
  Context context(compile(each.model.graph(each.exact())));
  each.inputs[3] = Tensor::from(std::vector<int32_t>{5, 7});
  CHECK(count_in(error_of([&] { context.run(each.inputs); }), "seqlens_k does not fit") == 1);
  each.inputs[4].set(0, 10);
  CHECK(count_in(error_of([&] { context.run(each.inputs); }), "total_sequence_length is more than") == 1);
}

TEST_CASE("what weft lacks of an op is refused by name") {
  const std::map<std::string, std::string> refusals{
      {"Attention<num_heads = 1, do_rotary = 1>(x, m)", "do_rotary is 1"},
      {"Attention<num_heads = 1, past_present_share_buffer = 1>(x, m)", "past_present_share_buffer is 1"},
      {"MultiHeadAttention<num_heads = 1>(x, x, x, , , , , , n)", "'past_sequence_length'"},
      {"MultiHeadAttention<num_heads = 5>(x, x, x)", "is not 5 whole heads"},
      {"GroupQueryAttention<num_heads = 1, kv_num_heads = 1, k_quant_type = \"PER_TENSOR\">(x, x, x, , , n, "
       "n)",
       "k_quant_type is 'PER_TENSOR'"},
      {"GroupQueryAttention<num_heads = 1, kv_num_heads = 1>(x, x, x, , , n, n, , , , , , , , m, m)",
       "'q_norm_weight'"},
      {"RotaryEmbedding<is_packed_batching = 1>(x, n, m, m)", "is_packed_batching is 1"},
      {"FusedGemm<activation = \"Swirl\">(m, m)", "activation 'Swirl'"},
      {"MatMulNBits<K = 32, N = 1, block_size = 16, bits = 3>(x, w, s)", "bits is 3"},
      {"MatMulNBits<K = 32, N = 2, block_size = 16>(x, w, s)", "in its input 'B'"},
      {"MatMulNBits<K = 32, N = 1, block_size = 16>(x, w, s, , w2)", "g_idx"},
      {"nchwc.Conv(x, m)", "ORT_ENABLE_EXTENDED"},
  };
  for (const auto& [node, message] : refusals) {
    const std::string error = error_of([&] {
      contrib_model(
          fmt::format("(float[1,2,32] x, int32[1] n) => (float[1] y) {{ y = com.microsoft.{} }}", node),
          {{"m", floats_type, {32, 3}},
           {"w", bytes_type, {16}},
           {"w2", bytes_type, {32}},
           {"s", floats_type, {2}}})
          .load()
          .graph();
    });
    INFO(error);
    CHECK(count_in(error, message) == 1);
  }
}
